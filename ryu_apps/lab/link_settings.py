"""Reads a link's settings as Mininet's users write them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ryu_apps.errors import InvalidError
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.links import SHAPE_SETTINGS, Settings, link_settings

_HOW_TO_SHAPE = {"use_htb", "use_tbf", "use_hfsc"}
"""Mininet's choices of a qdisc, which change nothing of what a link carries."""


def settings_of(title: str, given: str | Mapping[str, Any]) -> Settings:
    """`tc,bw=10,delay=5ms`, or the same as a dict. `title` begins the error."""
    try:
        return link_settings(title, given if isinstance(given, str) else _chosen(given))
    except FieldError as error:
        raise InvalidError(str(error)) from None


def from_mininet(title: str, options: Mapping[str, Any]) -> tuple[Settings, set[str]]:
    """The settings among a Topo's options for a link, and the names of the others."""
    known = {name: options[name] for name in SHAPE_SETTINGS if options.get(name) is not None}
    others = {name for name, value in _chosen(options).items() if value and name not in known}
    return settings_of(title, known), others - set(SHAPE_SETTINGS)


def _chosen(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _HOW_TO_SHAPE}
