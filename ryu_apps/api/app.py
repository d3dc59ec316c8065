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
    drift,
    export,
    kubernetes,
    logical,
    monitoring,
    pasted,
    resources,
    switches,
    tables,
    tracing,
    underlay,
    unplugged,
    vnids,
    watch,
)
from ryu_apps.api.access import READS, Access
from ryu_apps.api.inputs import MAX_DOCUMENT_BYTES, decode, read_bytes, read_query
from ryu_apps.api.openapi import openapi
from ryu_apps.api.replies import RefusedError, document, problem
from ryu_apps.api.routes import Document, Paths, Route, Routes
from ryu_apps.api.writes import refuse_if_followed
from ryu_apps.compute.api import calls as nova
from ryu_apps.compute.api import (
    discovery,
    flavors,
    groups,
    keypairs,
    lookups,
    server_agents,
    servers,
    volumes,
)
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import NotFoundError, RyushiftError
from ryu_apps.openflow.listeners import Application as WsgiApplication
from ryu_apps.resources.fields import suggestion
from ryu_apps.web import page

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
        tables,
        drift,
        unplugged,
        underlay,
        pasted,
        watch,
        tracing,
        agents,
        server_agents,
        kubernetes,
        monitoring,
        export,
        resources,
    )
    for route in module.routes
] + [*kubernetes.agent_routes, *kubernetes.open_routes, *routes]
NOVA_ROUTES: list[Route] = [
    route
    for module in (discovery, servers, flavors, keypairs, groups, lookups, volumes)
    for route in module.routes
]
_PATHS, _NOVA_PATHS = Paths(ROUTES), Paths(NOVA_ROUTES)
_OPEN = {*page.routes, *discovery.routes, *kubernetes.open_routes}
"""They tell nothing of the cluster, and are asked for before our token is sent."""
_FOR_AGENTS = {*agents.routes, *server_agents.routes, *kubernetes.agent_routes}


class Application:
    def __init__(self, plane: ControlPlane, access: Access) -> None:
        self._plane, self._access = plane, access

    def serves(self, path: str) -> bool:
        """Whether a path is ours, rather than that of another Ryu app on the same server."""
        return path.startswith("/v1/") or nova.is_ours(path) or bool(_PATHS.at(path))

    def guarded(self, other: WsgiApplication) -> WsgiApplication:
        """Put other Ryu apps' routes behind the same token, `Host` and `Origin` checks as ours."""

        def answer(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
            try:
                self._access.check(Request(environ))
            except RyushiftError as error:
                return problem(error)(environ, start_response)
            return other(environ, start_response)

        return answer

    def __call__(
        self, environ: dict[str, Any], start_response: Callable[..., Any]
    ) -> Iterable[bytes]:
        began, request, call = perf_counter(), Request(environ), "none"
        is_nova = nova.is_ours(environ.get("PATH_INFO", ""))
        refuse = nova.fault if is_nova else problem
        try:
            route, parts = self._admit(request, is_nova=is_nova)
            call = str(route)
            headers = nova.version_headers(request)
            response = self._answer(route, request, parts)
            response.headerlist += headers
        except RyushiftError as error:
            response = refuse(error)
        except Exception:
            log.exception("%s failed", call)
            response = refuse(RyushiftError("an internal error; the controller's log has more"))
        monitoring.REQUESTS.labels(call, response.status_code).inc()
        monitoring.REQUEST_SECONDS.labels(call).observe(perf_counter() - began)
        response.headerlist += [
            ("Cache-Control", "no-store"),
            ("X-Content-Type-Options", "nosniff"),
        ]
        return response(environ, start_response)

    def _admit(self, request: Request, *, is_nova: bool) -> tuple[Route, dict[str, str]]:
        try:
            route, parts = _find(request, is_nova=is_nova)
        except RyushiftError:
            self._access.check(request, nova=is_nova)
            raise
        if route not in _OPEN:
            agent_of = parts.get("node", "") if route in _FOR_AGENTS else ""
            self._access.check(
                request, agent_of=agent_of, nova=is_nova, is_question=route.is_question
            )
        if request.method not in READS and (is_nova or route in server_agents.routes):
            refuse_if_followed(self._plane)
        return route, parts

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


def _find(request: Request, *, is_nova: bool) -> tuple[Route, dict[str, str]]:
    try:
        path = request.path_info.rstrip("/") or "/"
    except UnicodeDecodeError:
        raise NotFoundError("the path is not UTF-8") from None
    if not (offered := (_NOVA_PATHS if is_nova else _PATHS).at(path)):
        if is_nova:
            raise nova.unknown_call(request.method, path)
        hint = suggestion(path, {route.path for route in ROUTES})
        raise NotFoundError(f"there is no call {path}{hint or '; GET /v1 lists them'}")
    if "GET" in offered:
        offered["HEAD"] = offered["GET"]
    if (route := offered.get(request.method)) and (found := route.pattern.fullmatch(path)):
        return route, found.groupdict()
    allowed = ", ".join(sorted(offered))
    raise RefusedError(405, f"{path} takes {allowed}, not {request.method}", {"Allow": allowed})
