"""Makes responses: documents, long lists, streams and RFC 9457 problems."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from http import HTTPStatus
from itertools import chain, islice
from typing import Any, Generic, TypeVar, cast

import eventlet
from msgspec import Raw, Struct, json, to_builtins
from webob import Request, Response

from ryu_apps.api.routes import Document
from ryu_apps.errors import RyushiftError

T = TypeVar("T")

JSON = "application/json"
JSON_LINES = "application/x-ndjson"
PROBLEM = "application/problem+json"

_ITEMS_BETWEEN_PAUSES = 500


class Items(Document, Generic[T], frozen=True):
    items: Sequence[T]


class Problem(Struct):
    """An error, as RFC 9457 has it. A 502 or 504 also has the members of the write's reply."""

    type: str
    title: str
    status: int
    detail: str


class RefusedError(RyushiftError):
    """The request breaks a rule of HTTP's or of the API's own, rather than of the cluster's."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.headers = status, headers or {}


class _LongList:
    """A list that is encoded while it is sent, so that a slow reader holds only one batch."""

    def __init__(self, first: Sequence[Any], rest: Iterator[Any]) -> None:
        self._first, self._rest = first, rest

    def chunks(self) -> Iterator[bytes]:
        if not self._first:
            raise RuntimeError("a long list can be sent only once")
        yield json.encode(self._first)[:-1]
        self._first = ()
        while batch := list(islice(self._rest, _ITEMS_BETWEEN_PAUSES)):
            yield b"," + json.encode(batch)[1:-1]
            eventlet.sleep()
        yield b"]"


def paced(values: Iterable[T]) -> Sequence[T]:
    """Stands in a reply for a list that may be long. It is sent with pauses to serve the switches.

    The cluster may change during a pause, so `values` must not iterate over one of its look-ups.
    The result can be sent once, and so must not be kept.
    """
    first = list(islice(rest := iter(values), _ITEMS_BETWEEN_PAUSES))
    return (
        first if len(first) < _ITEMS_BETWEEN_PAUSES else cast("Sequence[T]", _LongList(first, rest))
    )


def json_line(value: object) -> Iterable[bytes]:
    """A value as one line of JSON: a list of one chunk or, if it has long lists, an iterator."""
    lists: list[_LongList] = []

    def placeholder(long_list: _LongList) -> Raw:
        lists.append(long_list)
        return Raw(b"\0")  # which JSON never holds

    first, *between = (json.encode(value, enc_hook=placeholder) + b"\n").split(b"\0")
    rest = (chain(one.chunks(), [after]) for one, after in zip(lists, between, strict=True))
    return chain([first], chain.from_iterable(rest)) if lists else [first]


def respond(body: bytes, media_type: str, status: int = 200) -> Response:
    return Response(body, status, [("Content-Type", media_type)])


def document(value: object, media_type: str = JSON, status: int = 200) -> Response:
    if isinstance(chunks := json_line(value), list):
        return respond(chunks[0], media_type, status)
    return Response(status=status, headerlist=[("Content-Type", media_type)], app_iter=chunks)


def stream(request: Request, chunks: Iterable[bytes]) -> Response:
    """JSON lines, each chunk of which is sent as soon as it is made, even through a proxy."""
    request.environ["eventlet.minimum_write_chunk_size"] = 0
    headers = [("Content-Type", JSON_LINES), ("X-Accel-Buffering", "no")]
    return Response(headerlist=headers, app_iter=chunks)


def problem(error: RyushiftError, **members: Any) -> Response:
    basics = Problem("about:blank", HTTPStatus(error.status).phrase, error.status, str(error))
    response = document(to_builtins(basics) | members, PROBLEM, error.status)
    if isinstance(error, RefusedError):
        response.headers.update(error.headers.items())
    return response
