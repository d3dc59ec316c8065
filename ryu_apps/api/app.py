"""The WSGI application: checks access, finds the call, and turns every failure into a problem."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from functools import cache
from time import perf_counter
from typing import Any

from webob import Request, Response

from ryu_apps import __version__
from ryu_apps.api import (
    agents,
    export,
    logical,
    monitoring,
    page,
    resources,
    switches,
    tracing,
    vnids,
    watch,
)
from ryu_apps.api.access import Access
from ryu_apps.api.inputs import MAX_DOCUMENT_BYTES, decode, read_bytes, read_query
from ryu_apps.api.openapi import openapi
from ryu_apps.api.replies import RefusedError, document, problem
from ryu_apps.api.routes import Document, Route, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import NotFoundError, RyushiftError
from ryu_apps.model.fields import suggestion

log = logging.getLogger(__name__)

routes = Routes()


class Index(Document, frozen=True):
    name: str
    version: str
    openapi: str
    calls: list[str]


@routes.get("/v1")
def index() -> Index:
    """What this is, and the calls that it answers."""
    return Index("ryushift", __version__, "/openapi.json", sorted(map(str, ROUTES)))


@routes.get("/openapi.json")
@cache
def schema() -> dict[str, Any]:
    """This document."""
    return openapi(ROUTES)


ROUTES: list[Route] = [
    route
    for module in (
        page,
        vnids,
        switches,
        logical,
        watch,
        tracing,
        agents,
        monitoring,
        export,
        resources,
    )
    for route in module.routes
] + routes


class Application:
    def __init__(self, plane: ControlPlane, access: Access) -> None:
        self._plane, self._access = plane, access

    def serves(self, path: str) -> bool:
        """Whether a path is ours, rather than that of another Ryu app on the same server."""
        return path.startswith("/v1/") or bool(_routes_at(path))

    def __call__(
        self, environ: dict[str, Any], start_response: Callable[..., Any]
    ) -> Iterable[bytes]:
        began, request, call = perf_counter(), Request(environ), "none"
        try:
            self._access.check(request)
            route, parts = _find(request)
            call = str(route)
            response = self._answer(route, request, parts)
        except RyushiftError as error:
            response = problem(error)
        except Exception:
            log.exception("%s failed", call)
            response = problem(RyushiftError("an internal error; the controller's log has more"))
        monitoring.REQUESTS.labels(call, response.status_code).inc()
        monitoring.REQUEST_SECONDS.labels(call).observe(perf_counter() - began)
        response.headerlist += [
            ("Cache-Control", "no-store"),
            ("X-Content-Type-Options", "nosniff"),
        ]
        return response(environ, start_response)

    def _answer(self, route: Route, request: Request, parts: dict[str, str]) -> Response:
        query = read_query(request, route.types["query"])
        offered = {"plane": self._plane, "request": request, "query": query, **parts}
        if "body" in route.takes:
            offered["body"] = decode(read_bytes(request, MAX_DOCUMENT_BYTES), route.types["body"])
        result = route.handler(**{name: offered[name] for name in route.takes & offered.keys()})
        return result if isinstance(result, Response) else document(result)


def create_app(plane: ControlPlane, token: str, listen_host: str) -> Application:
    """`listen_host` is an address, a name, or the path of a Unix socket."""
    return Application(plane, Access(token, listen_host))


def _routes_at(path: str) -> dict[str, Route]:
    """By method. A literal path, such as `/v1/vnids/join`, wins over a template."""
    fitting = [route for route in ROUTES if route.pattern.fullmatch(path)]
    literal = [route for route in fitting if not route.pattern.groups]
    return {route.method: route for route in literal or fitting}


def _find(request: Request) -> tuple[Route, dict[str, str]]:
    try:
        path = request.path_info.rstrip("/") or "/"
    except UnicodeDecodeError:
        raise NotFoundError("the path is not UTF-8") from None
    if not (offered := _routes_at(path)):
        hint = suggestion(path, {route.path for route in ROUTES})
        raise NotFoundError(f"there is no call {path}{hint or '; GET /v1 lists them'}")
    if "GET" in offered:
        offered["HEAD"] = offered["GET"]
    if (route := offered.get(request.method)) and (found := route.pattern.fullmatch(path)):
        return route, found.groupdict()
    allowed = ", ".join(sorted(offered))
    raise RefusedError(405, f"{path} takes {allowed}, not {request.method}", {"Allow": allowed})
