"""Reads a request's query and body into the types that its handler declares."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qs

import msgspec
from msgspec import inspect
from webob import Request

from ryu_apps.api.replies import RefusedError
from ryu_apps.api.routes import Query
from ryu_apps.errors import InvalidError
from ryu_apps.resources.fields import suggestion

S = TypeVar("S", bound=msgspec.Struct)
Q = TypeVar("Q", bound=Query)

MAX_APPLY_BYTES = 1 << 30
MAX_DOCUMENT_BYTES = 4 << 20


def read_query(request: Request, kind: type[Q]) -> Q:
    try:
        given = parse_qs(request.query_string, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InvalidError("the query is not UTF-8") from None
    declared = _parameters(kind)
    for name in given:
        if name not in declared:
            hint = (
                suggestion(name, declared) or f"; this call takes {', '.join(declared) or 'none'}"
            )
            raise InvalidError(f'unknown query parameter "{name}"{hint}')
    values = {}
    for name, (field, shape) in declared.items():
        if name in given:
            values[field.name] = _parameter(field, shape, given[name])
        elif field.required:
            raise InvalidError(f'the query parameter "{name}" is required')
    return kind(**values)


def read_bytes(request: Request, limit: int) -> bytes:
    """The body. One that declares itself too long is refused unread."""
    declared = request.content_length or 0
    if declared <= limit:
        try:
            body: bytes = request.body_file_raw.read(limit + 1)
        except (OSError, ValueError) as error:
            raise RefusedError(400, f"the body could not be read: {error}") from None
        if len(body) < declared:
            raise RefusedError(400, f"the body ended after {len(body)} of its {declared} bytes")
        if len(body) <= limit:
            return body
    raise RefusedError(413, f"the body is larger than this call's limit of {limit >> 20} MiB")


def decode(body: bytes, kind: type[S]) -> S:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.ValidationError as error:
        fields = (field.encode_name for field in msgspec.structs.fields(kind))
        unknown = re.fullmatch("Object contains unknown field `(.*)`", str(error))
        hint = suggestion(unknown[1], fields) if unknown else ""
        raise InvalidError(f"the body: {error}{hint}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidError(f"the body is not JSON: {error}") from None


@cache
def _parameters(kind: type[Query]) -> dict[str, tuple[msgspec.structs.FieldInfo, inspect.Type]]:
    parameters = {}
    for field in msgspec.structs.fields(kind):
        shape = inspect.type_info(field.type)
        shape = shape.type if isinstance(shape, inspect.Metadata) else shape
        parameters[field.encode_name] = field, shape
    return parameters


def _parameter(field: msgspec.structs.FieldInfo, shape: inspect.Type, texts: list[str]) -> Any:
    value: str | list[str]
    if isinstance(shape, inspect.CollectionType):
        value = texts
    elif len(texts) > 1:
        raise InvalidError(f'the query parameter "{field.encode_name}" is given more than once')
    elif isinstance(shape, inspect.BoolType):
        value = texts[0] or "true"
    else:
        value = texts[0]
    try:
        if _is_whole_number(shape):
            value = list(map(_unpadded, value)) if isinstance(value, list) else _unpadded(value)
        return msgspec.convert(value, field.type, strict=False)
    except msgspec.ValidationError as error:
        given = f"?{field.encode_name}={','.join(texts)}"
        raise InvalidError(f"{given}: {_expected(shape) or error}") from None


def _is_whole_number(shape: inspect.Type) -> bool:
    if isinstance(shape, inspect.CollectionType):
        return _is_whole_number(shape.item_type)
    choices = shape.types if isinstance(shape, inspect.UnionType) else [shape]
    return any(isinstance(choice, inspect.IntType) for choice in choices)


def _unpadded(text: str) -> str:
    """msgspec reads numbers as JSON does, which refuses 05432."""
    if not (number := re.fullmatch(r"(-?)0*([0-9]{1,19})", text)):
        raise msgspec.ValidationError("give a whole number")
    return number[1] + number[2]


def _expected(shape: inspect.Type) -> str:
    """Better words than msgspec's, where its own would not say what to give."""
    for choice in shape.types if isinstance(shape, inspect.UnionType) else [shape]:
        if isinstance(choice, inspect.BoolType):
            return "give true or false"
        if isinstance(choice, inspect.LiteralType):
            return f"give one of {', '.join(map(str, choice.values))}"
    return ""
