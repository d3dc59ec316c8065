"""Writes JSON's values as block YAML, which every reader of YAML 1.1 or 1.2 reads back alike.

PyYAML takes ten times as long, and leaves `y`, `1e3` and `0o7` bare, which kubectl reads as true
and as numbers. So it writes only the scalars that need escapes.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

_BARE = re.compile(
    r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)[A-Za-z][-\w./]*|(\d+\.){3}\d+(/\d+)?", re.ASCII
)
"""Names and IPv4 addresses, which no reader takes for anything but text."""
_LONGEST_KEY = 1000
"""A reader looks no further than 1,024 characters for a key's colon."""
_UNFOLDED = 1 << 30


def yaml_text(mapping: dict[str, Any]) -> str:
    """One document, without a leading `---`."""
    lines: list[str] = []
    _write_mapping(mapping, "", "", lines.append)
    return "".join(lines) or "{}\n"


def _write_mapping(
    mapping: dict[str, Any], start: str, indent: str, write: Callable[[str], None]
) -> None:
    """The first line begins with `start`, and the others with `indent`."""
    inner = indent + "  "
    for name, value in mapping.items():
        if len(key := _text(name)) > _LONGEST_KEY:
            key = f"? {key}\n{indent}"
        if type(value) is str:
            write(f"{start}{key}: {_text(value)}\n")
        elif type(value) is dict and value:
            write(f"{start}{key}:\n")
            _write_mapping(value, inner, inner, write)
        elif type(value) is list and value:
            write(f"{start}{key}:\n")
            _write_list(value, indent, indent, write)
        else:
            write(f"{start}{key}: {_scalar(value)}\n")
        start = indent


def _write_list(values: list[Any], start: str, indent: str, write: Callable[[str], None]) -> None:
    for value in values:
        if type(value) is dict and value:
            _write_mapping(value, start + "- ", indent + "  ", write)
        elif type(value) is list and value:
            _write_list(value, start + "- ", indent + "  ", write)
        else:
            write(f"{start}- {_scalar(value)}\n")
        start = indent


def _scalar(value: object) -> str:
    """Any value that takes one line, as an empty mapping or list does."""
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int | dict | list):
        return str(value).lower()
    return _by_pyyaml(value, None)


@lru_cache(maxsize=1 << 12)
def _text(text: str) -> str:
    if _BARE.fullmatch(text):
        return text
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return _by_pyyaml(text, '"')


def _by_pyyaml(value: object, style: str | None) -> str:
    import yaml

    text = yaml.dump(value, Dumper=yaml.CSafeDumper, default_style=style, width=_UNFOLDED)
    return text.partition("\n")[0]
