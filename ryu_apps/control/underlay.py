"""What a lab last reported of its underlay. It is kept in memory, and believed only while fresh."""

from __future__ import annotations

import time

from msgspec import Struct, field

REPORT_SECONDS = 2
"""How often a lab reports."""
FRESH_SECONDS = 3 * REPORT_SECONDS


class _Value(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class LinkEnd(_Value, frozen=True):
    name: str
    """The switch, node or endpoint."""
    device: str
    shape: str = ""
    """The settings for what this end sends, as in `bw=10,delay=5ms`."""


class Link(_Value, frozen=True):
    source: LinkEnd = field(name="from")
    to: LinkEnd
    """The switch, or for an endpoint its node."""
    up: bool
    """Whether it has a carrier."""


class UnderlaySwitch(_Value, frozen=True):
    name: str
    running: bool


class UnderlayReport(_Value, frozen=True):
    switches: list[UnderlaySwitch]
    links: list[Link]
    """All of the underlay's, and those of pods and logical ports that are down or shaped."""


class UnderlayStatus(UnderlayReport, frozen=True):
    """`switches` and `links` are empty unless it is `live`."""

    live: bool
    age: float | None
    """The seconds since a lab last reported; null if none has."""


class Underlay:
    def __init__(self) -> None:
        self._last: tuple[UnderlayReport, float] | None = None

    def take(self, report: UnderlayReport) -> None:
        self._last = report, time.monotonic()

    def status(self) -> UnderlayStatus:
        if not self._last:
            return UnderlayStatus(switches=[], links=[], live=False, age=None)
        report, heard = self._last
        if (age := round(time.monotonic() - heard, 1)) > FRESH_SECONDS:
            return UnderlayStatus(switches=[], links=[], live=False, age=age)
        return UnderlayStatus(switches=report.switches, links=report.links, live=True, age=age)
