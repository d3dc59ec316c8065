"""Making responses: documents, long lists, streams and RFC 9457 problems."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from itertools import islice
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


def paced(values: Iterable[T]) -> Sequence[T]:
    """Stands in a reply for a long list, which it encodes with pauses to serve the switches.

    The cluster may change during a pause, so `values` must not iterate over one of its look-ups.
    """
    rest, slices = iter(values), []
    while batch := list(islice(rest, _ITEMS_BETWEEN_PAUSES)):
        slices.append(json.encode(batch)[1:-1])
        if len(batch) == _ITEMS_BETWEEN_PAUSES:
            eventlet.sleep()
    return cast("Sequence[T]", Raw(b"[%b]" % b",".join(slices)))


def respond(body: bytes, media_type: str, status: int = 200) -> Response:
    return Response(body, status, [("Content-Type", media_type)])


def document(value: object) -> Response:
    return respond(json.encode(value) + b"\n", JSON)


def stream(request: Request, chunks: Iterable[bytes]) -> Response:
    """JSON lines, each chunk of which is sent as soon as it is made, even through a proxy."""
    request.environ["eventlet.minimum_write_chunk_size"] = 0
    headers = [("Content-Type", JSON_LINES), ("X-Accel-Buffering", "no")]
    return Response(headerlist=headers, app_iter=chunks)


def problem(error: RyushiftError, **members: Any) -> Response:
    basics = Problem("about:blank", HTTPStatus(error.status).phrase, error.status, str(error))
    response = respond(json.encode(to_builtins(basics) | members) + b"\n", PROBLEM, error.status)
    if isinstance(error, RefusedError):
        response.headers.update(error.headers.items())
    return response
