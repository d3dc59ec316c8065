"""Parses YAML or JSON text into plain values, exactly as they were written.

YAML 1.1 reads `52:54:00:12:34:56` as a number, `1.10` as 1.1 and `no` as false. Here a scalar
stays text unless it reads back exactly, and the type of its field decides the rest.
"""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Annotated, Any, NamedTuple

import msgspec

from ryu_apps.errors import InvalidError

MAX_DEPTH = 100
MAX_ALIASED = 1_000_000
"""The values that the aliases of one file may stand for, in all."""

_LONG_JSON = 1 << 20
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float", "map", "seq")}
_TEXT_TAGS = {"!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "binary", "timestamp"))}


class Document(NamedTuple):
    line: int
    content: Any


class _List(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    items: list[msgspec.Raw]
    kind: Annotated[str, msgspec.Meta(pattern="List$")]
    api_version: Any = msgspec.UNSET
    metadata: Any = msgspec.UNSET


class LongList:
    """The items of a large `List`, each decoded as it is reached.

    Decoded at once, they would take ten times the text's memory and stop every other thread.
    """

    def __init__(self, name: str, text: bytes, items: list[msgspec.Raw]) -> None:
        self._name, self._text, self._items = name, text, items

    def __iter__(self) -> Iterator[Any]:
        for index, item in enumerate(self._items):
            try:
                yield _json(bytes(item))
            except (ValueError, RecursionError):
                [whole] = _YamlReader(self._name, self._text).documents()
                yield from whole.content["items"][index:]
                return


def documents(name: str, data: bytes) -> Iterator[Document]:
    """The documents of one file, without the empty ones."""
    text = data.removeprefix(BOM_UTF8)
    # JSON is YAML too, so whatever this does not settle is read, or explained, below.
    with suppress(ValueError, RecursionError):
        return iter([Document(1, _long_list(name, text) or _json(text))])
    if text.startswith(b"{"):  # kubectl takes objects one after another, as jq prints them
        with suppress(ValueError, RecursionError):
            parts = re.split(rb"(?<=\n)(?=\{)", text)
            lines = accumulate((part.count(b"\n") for part in parts), initial=1)
            return iter([*map(Document, lines, map(_json, parts))])
    return _YamlReader(name, data).documents()


def _json(text: bytes) -> Any:
    content = msgspec.json.decode(text)
    if msgspec.json.encode(content).count(b":") != text.count(b":"):
        raise ValueError("a key may be repeated")
    return content


def _long_list(name: str, text: bytes) -> dict[str, Any] | None:
    """A large `List` in JSON, with its items yet to be decoded; None for any other text."""
    if len(text) < _LONG_JSON:
        return None
    try:
        listing = msgspec.json.decode(text, type=_List)
    except msgspec.ValidationError:
        return None
    content: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(listing, items=[]))
    inside = sum(bytes(item).count(b":") for item in listing.items)
    if msgspec.json.encode(content).count(b":") + inside != text.count(b":"):
        raise ValueError("a key may be repeated")
    return content | {"items": LongList(name, text, listing.items)}


class _YamlReader:
    """Builds values from libyaml's events, which is quicker than its composer and has bounds."""

    def __init__(self, name: str, data: bytes) -> None:
        import yaml  # takes longer to import than the rest of the model

        self._yaml: Any = yaml
        self._data = data
        self._name = name
        self._next: Any = yaml.CBaseLoader(data).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0

    def documents(self) -> Iterator[Document]:
        try:
            while event := self._next():
                if type(event) is self._yaml.DocumentStartEvent:
                    first = self._next()
                    if (content := self._value(first, 0)) is not None:
                        yield Document(first.start_mark.line + 1, content)
        except self._yaml.MarkedYAMLError as error:
            line, column = error.problem_mark.line, error.problem_mark.column
            rest = b"".join(self._data.split(b"\n", line + 1)[line : line + 1])[column:]
            seen = ascii(rest[:30].decode(errors="replace"))
            where = f"{self._name}: line {line + 1}, column {column + 1}"
            raise InvalidError(f"{where}: not YAML or JSON: {error.problem}, at {seen}") from None
        except (self._yaml.YAMLError, UnicodeError) as error:
            problem = str(error).splitlines()[0]
            raise InvalidError(f"{self._name}: not UTF-8 text: {problem}") from None

    def _value(self, event: Any, depth: int) -> Any:
        kind, before = type(event), self._values
        if kind is self._yaml.AliasEvent:
            return self._alias(event)
        if event.tag and event.tag not in _TAGS and event.tag not in _TEXT_TAGS:
            raise self._error(event, f"the tag {event.tag} is not supported")
        self._values += 1
        if kind is self._yaml.ScalarEvent:
            value = event.value
            if not event.style and event.tag not in _TEXT_TAGS:
                value = int(value) if _INTEGER.fullmatch(value) else _WORDS.get(value, value)
        elif depth >= MAX_DEPTH:
            raise self._error(event, f"nested more than {MAX_DEPTH} deep")
        elif kind is self._yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not self._yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not self._yaml.MappingEndEvent:
            if type(event) is not self._yaml.ScalarEvent:
                raise self._error(event, "a key must be text; is this a template, not rendered?")
            key, value = event.value, self._value(self._next(), depth)
            if key == "<<" and not event.style:
                for mapping in value if isinstance(value, list) else [value]:
                    if not isinstance(mapping, dict):
                        raise self._error(event, "only mappings can be merged with <<")
                    merged = mapping | merged
            # Charts often repeat a label, which is harmless while its value is the same.
            elif key in own and (depth == 1 or own[key] != value or key in ("apiVersion", "kind")):
                hint = '; is a "---" missing?' if key in ("apiVersion", "kind") else ""
                raise self._error(event, f'the key "{key}" is given twice{hint}')
            else:
                own[key] = value
        return merged | own if merged else own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"no anchor &{event.anchor} ends before this alias")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise self._error(event, f"aliases expand to more than {MAX_ALIASED:,} values")
        return value

    def _error(self, event: Any, problem: str) -> InvalidError:
        return InvalidError(f"{self._name}: line {event.start_mark.line + 1}: {problem}")
