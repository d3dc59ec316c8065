"""From plain values to a typed resource, or to an error that names the field."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec import inspect

from ryu_apps.model.fields import FieldError, expect, near_miss, shown, suggestion
from ryu_apps.model.resource import R

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DECIMAL = re.compile(r"0|[1-9][0-9]{0,17}")

_shape = cache(inspect.type_info)


def typed(document: dict[str, Any], kind: type[R], notices: list[str]) -> R:
    try:
        resource = msgspec.convert(document, kind)
    except msgspec.ValidationError:
        # Nulls and unquoted labels are rare enough to leave to a slow walk, which also explains.
        body = {key: value for key, value in document.items() if key != "kind"}
        resource = msgspec.convert(_fit(body, _shape(kind), "", notices), kind)
    notices += _misspelt(kind, "", tuple(document))
    if isinstance(spec := document.get("spec"), dict):
        notices += _misspelt(kind, "spec", tuple(spec))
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
            return _choice(value, [str(choice) for choice in choices], path)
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
            notices.append(f"{path}[{index}].{needed}: {_missing(needed, value)}; passed over")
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


@lru_cache(maxsize=1024)
def _misspelt(kind: type, section: str, keys: tuple[str, ...]) -> list[str]:
    """Notices of fields that are passed over, though they look like ones that are read."""
    shape: Any = _shape(kind)
    if section:
        shape = next((field.type for field in shape.fields if field.name == section), None)
    known = [field.encode_name for field in getattr(shape, "fields", ())]
    # Kubernetes has plurals beside several of our fields: clusterIPs, podCIDRs.
    strange = (key for key in keys[:100] if key not in known and key[:-1] not in known)
    return [
        f"{section}{section and '.'}{key}: passed over{hint}"
        for key in strange
        if key.isidentifier() and (hint := suggestion(key, known, 0.85))
    ]
