"""Converts plain values to a typed resource, or to an error that names the field."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec import inspect

from ryu_apps.resources.fields import FieldError, expect, near_miss, shown, suggestion
from ryu_apps.state.resource import R

MAX_STRANGE_FIELDS = 64
"""In one mapping, that are compared with the known ones."""

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL = re.compile(r"0|[1-9][0-9]{0,17}")

_shape = cache(inspect.type_info)


def typed(document: dict[str, Any], kind: type[R], notices: list[str] | None) -> R:
    try:
        resource = msgspec.convert(document, kind)
    except msgspec.ValidationError:
        # Nulls and unquoted labels are rare enough to leave to a slow walk, which also explains.
        body = {key: value for key, value in document.items() if key != "kind"}
        resource = msgspec.convert(
            _fit(body, _shape(kind), "", [] if notices is None else notices), kind
        )
    if notices is not None:
        _note_misspellings(document, kind, "", notices)
    return resource


def _fit(value: Any, shape: inspect.Type, path: str, notices: list[str]) -> Any:
    """The value as its field wants it, where that can mean one thing only."""
    match shape:
        case inspect.StructType():
            expect(isinstance(value, dict), path, "a mapping", value)
            return dict(_fields(value, shape, path, notices))
        case inspect.DictType(value_type=inner):
            expect(isinstance(value, dict), path, "a mapping", value)
            return {key: _fit(value[key], inner, f"{path}.{key}", notices) for key in value}
        case inspect.VarTupleType(item_type=inner):
            expect(isinstance(value, list), path, "a list", value)
            return list(_items(value, inner, path, notices))
        case inspect.UnionType(types=types):
            named = isinstance(value, str) and any(isinstance(t, inspect.StrType) for t in types)
            return value if named else _fit(value, types[0], path, notices)
        case inspect.LiteralType(values=choices):
            spelt = {str(choice): choice for choice in choices}
            return spelt[_choice(str(value) if type(value) is int else value, list(spelt), path)]
        case inspect.EnumType(cls=choices):
            return _choice(value, [choice.value for choice in choices], path)
        case inspect.StrType():
            expect(isinstance(value, (str, int)), path, "text in quotes", value)
            return value if isinstance(value, str) else str(value).lower()
        case inspect.IntType():
            number = type(value) is int or (isinstance(value, str) and _DECIMAL.fullmatch(value))
            expect(number, path, "a whole number in plain decimal", value)
            return int(value)
        case inspect.BoolType():
            word = str(value).lower() if isinstance(value, (str, bool)) else ""
            expect(word in _TRUTH, path, "true or false", value)
            return _TRUTH[word]
    return value


def _fields(
    value: dict[str, Any], shape: inspect.StructType, path: str, notices: list[str]
) -> Iterator[tuple[str, Any]]:
    known = {field.encode_name: field for field in shape.fields}
    prefix = f"{path}." if path else ""
    if shape.forbid_unknown_fields:
        for key in (key for key in value if key not in known):
            hint = suggestion(key, known) or f"; the fields here are {', '.join(known)}"
            raise FieldError(prefix + shown(key)[1:].removesuffix('"'), f"unknown field{hint}")
    for key, field in known.items():
        if value.get(key) is not None:
            yield key, _fit(value[key], field.type, prefix + key, notices)
        elif field.required:
            raise FieldError(prefix + key, _missing(key, value))


def _items(values: list[Any], shape: inspect.Type, path: str, notices: list[str]) -> Iterator[Any]:
    needed = getattr(getattr(shape, "cls", None), "void_without", None)
    for index, value in enumerate(values):
        if needed and isinstance(value, dict) and needed not in value:
            notices.append(f"{path}[{index}]: passed over, as it has no {needed}")
        else:
            yield _fit(value, shape, f"{path}[{index}]", notices)


def _missing(key: str, value: dict[str, Any]) -> str:
    typo = near_miss(key, value.keys() - {key}, 0.8)
    return f"missing (there is {shown(typo)})" if typo else "missing"


def _choice(value: Any, choices: list[str], path: str) -> Any:
    if value not in choices:
        words = [choice for choice in choices if value and choice.endswith(f"-{value}")]
        hint = suggestion(words[0] if words else value, choices) if isinstance(value, str) else ""
        raise FieldError(path, f"expected {' or '.join(choices)}, not {shown(value)}{hint}")
    return value


def _note_misspellings(value: dict[str, Any], kind: type, path: str, notices: list[str]) -> None:
    """Tell of fields that are passed over, though they look like ones that are read."""
    problems, parts = _survey(kind, tuple(value))
    for problem in problems:
        notices.append(path + problem)
    for key, inner in parts:
        if isinstance(part := value[key], dict):
            _note_misspellings(part, inner, f"{path}{key}.", notices)
        elif part:
            for index, item in enumerate(part):
                _note_misspellings(item, inner, f"{path}{key}[{index}].", notices)


@lru_cache(maxsize=1024)
def _survey(kind: type, keys: tuple[str, ...]) -> tuple[list[str], list[tuple[str, type]]]:
    """The misspelt among a mapping's keys, and those that hold further mappings to look at."""
    shape: Any = _shape(kind)
    known = {field.encode_name: field.type for field in shape.fields} | {"kind": None}
    # Kubernetes has plurals beside several of our fields: clusterIPs, podCIDRs.
    strange = [key for key in keys if key not in known and key[:-1] not in known]
    problems = [
        f"{key}: passed over{hint}"
        for key in strange[:MAX_STRANGE_FIELDS]
        if key.isidentifier() and (hint := suggestion(key, known, 0.85))
    ]
    shapes = ((key, getattr(known[key], "item_type", known[key])) for key in keys if key in known)
    parts = [
        (key, inner.cls)
        for key, inner in shapes
        if isinstance(inner, inspect.StructType) and not inner.forbid_unknown_fields
    ]
    return problems, parts
