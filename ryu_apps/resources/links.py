"""What manifests say of links: a pod's bandwidth, and the shape of a node's link in the lab."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import asdict

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.state.resource import Resource, Value

LINK_ANNOTATION = "ryushift.io/link"
INGRESS_BANDWIDTH = "kubernetes.io/ingress-bandwidth"
EGRESS_BANDWIDTH = "kubernetes.io/egress-bandwidth"

_NUMBER = r"\+?((?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?)"
_QUANTITY_UNITS = {
    "": 1,
    **{unit: 1000**power for power, unit in enumerate("kMGTP", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGTP", 1)},
}


class _Setting(NamedTuple):
    units: Mapping[str, float]
    """The first is the one in which a `Shape` holds it."""
    least: float
    most: float
    wanted: str


_TIME = _Setting({"ms": 1, "s": 1000, "us": 0.001}, 0.001, 60_000, "a time such as 5ms, up to 60s")
_SETTINGS = {
    "bw": _Setting({"": 1}, 0.001, 1_000_000, "Mbit/s, as a number from 0.001 to 1000000"),
    "delay": _TIME,
    "jitter": _TIME,
    "loss": _Setting({"": 1, "%": 1}, 0, 100, "a percentage from 0 to 100"),
    "max_queue_size": _Setting({"": 1}, 1, 1_000_000, "a number of packets from 1 to 1000000"),
}
SHAPE_SETTINGS = tuple(_SETTINGS)


class Shape(Value, frozen=True):
    """How an interface sends, by the names and units of Mininet's `TCLink`. Zero is no effect."""

    bw: float = 0
    """In Mbit/s."""
    delay: float = 0
    """In milliseconds, as is `jitter`."""
    jitter: float = 0
    loss: float = 0
    """A percentage."""
    max_queue_size: float = 0
    """In packets."""

    def __bool__(self) -> bool:
        return any(asdict(self).values())

    def __str__(self) -> str:
        given = ((name, value) for name, value in asdict(self).items() if value)
        return ",".join(
            f"{name}={value:g}{next(iter(_SETTINGS[name].units))}" for name, value in given
        )


Settings = dict[str, float]
"""Some of a `Shape`'s fields."""


def _amount(text: str, units: Mapping[str, float]) -> float | None:
    parts = re.fullmatch(rf"{_NUMBER}(\D*)", text.strip())
    if parts and not float(parts[1]):
        return 0
    return float(parts[1]) * units[parts[2]] if parts and parts[2] in units else None


def link_settings(field: str, given: str | Mapping[str, Any]) -> Settings:
    """Read `bw=10,delay=5ms`, with or without Mininet's `tc,` before it, or the same as a dict."""
    settings = {}
    for name, value in _pairs(field, given) if isinstance(given, str) else given.items():
        if not (setting := _SETTINGS.get(name)):
            hint = fields.suggestion(name, _SETTINGS) or f"; there are {', '.join(_SETTINGS)}"
            raise FieldError(field, f"unknown setting {fields.shown(name)}{hint}")
        amount = 0 if value is None else _amount(str(value), setting.units)
        if amount is None or (amount and not setting.least <= amount <= setting.most):
            raise FieldError(
                field, f"{name}: expected {setting.wanted}, not {fields.shown(str(value))}"
            )
        if name in settings:
            raise FieldError(field, f"{name} is given twice")
        settings[name] = amount
    return settings


def _pairs(field: str, text: str) -> Iterable[tuple[str, str]]:
    words = re.findall(r"[^,\s]+", re.sub(r" ?= ?", "=", text))
    for word in words[words[:1] == ["tc"] :]:
        name, equals, value = word.partition("=")
        fields.expect(equals, field, "settings such as bw=10,delay=5ms,loss=1", text)
        yield name, value


def declared_link(resource: Resource | None) -> Settings:
    """The settings of a node's or an external host's link."""
    text = resource.metadata.annotations.get(LINK_ANNOTATION, "") if resource else ""
    return link_settings(f"metadata.annotations.{LINK_ANNOTATION}", text) if text else {}


def _bits_per_second(field: str, text: str) -> float:
    rate = _amount(text, _QUANTITY_UNITS) or 0
    wanted = "bits per second as a quantity from 1k to 1P, such as 10M"
    fields.expect(1e3 <= rate <= 1e15, field, wanted, text)
    return rate


def check_bandwidth(field: str, annotations: Mapping[str, str]) -> None:
    for name in (INGRESS_BANDWIDTH, EGRESS_BANDWIDTH):
        if name in annotations:
            _bits_per_second(f"{field}.{name}", annotations[name])


class Bandwidth(NamedTuple):
    """A pod's limits in Mbit/s. Zero is none."""

    ingress: float = 0
    egress: float = 0


def bandwidth(pod: Resource) -> Bandwidth:
    def limit(name: str) -> float:
        if text := pod.metadata.annotations.get(name):
            with suppress(FieldError):  # a stored pod need not have passed today's admission
                return min(_bits_per_second(name, text) / 1e6, _SETTINGS["bw"].most)
        return 0

    return Bandwidth(limit(INGRESS_BANDWIDTH), limit(EGRESS_BANDWIDTH))
