"""Servers: create, list, show, delete, and the console's log."""

from __future__ import annotations

import secrets
from functools import partial
from typing import Annotated, Any

from msgspec import Meta, field
from msgspec.structs import replace
from webob import Request, Response

from ryu_apps.api.replies import paced
from ryu_apps.api.routes import Routes
from ryu_apps.compute.api import calls, views
from ryu_apps.compute.api.boot import Create, Hints, NewServer, boot
from ryu_apps.compute.api.calls import COMPUTE, Body, Json, reply
from ryu_apps.compute.api.search import ServerQuery, current, search
from ryu_apps.compute.claims import compute_node
from ryu_apps.compute.resources.servers import Server
from ryu_apps.compute.steps import secrets_of
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import ConflictError, InvalidError, UnavailableError
from ryu_apps.state.cluster import Draft

routes = Routes()

SERVERS = f"{COMPUTE}/servers"
CONSOLE_SECONDS = 10


class ConsoleOutput(Body, frozen=True):
    length: Annotated[int, Meta(ge=-1)] | None = None


class Action(Body, frozen=True):
    console: ConsoleOutput | None = field(name="os-getConsoleOutput")


@routes.post(SERVERS)
def create(plane: ControlPlane, request: Request, body: Create) -> Response:
    new = calls.unwrap(body.server, NewServer, "server")
    hints = calls.unwrap(body.older_hints | body.hints, Hints, "scheduler_hints")
    if isinstance(new.networks, str):
        calls.needs_version(request, 37, f'"networks": "{new.networks}"')
    elif not new.networks and calls.version(request) >= 37:
        raise InvalidError('Invalid input for server: "networks" is required')
    server = calls.added(plane.revisions.write(partial(boot, new, hints)), Server)[0]
    links = calls.links(request, "servers", server.id)
    response = reply(
        {"server": {"id": server.id, "links": links, "adminPass": secrets.token_urlsafe(9)}}, 202
    )
    response.headers["Location"] = links[0]["href"]
    return response


@routes.get(SERVERS)
def list_servers(plane: ControlPlane, query: ServerQuery, request: Request) -> Json:
    found = search(plane.cluster, query)
    links = calls.page_links(request, query, "servers", [server.id for server in found])
    return {"servers": paced(map(partial(views.brief, request), found)), **links}


@routes.get(f"{SERVERS}/detail")
def list_details(plane: ControlPlane, query: ServerQuery, request: Request) -> Json:
    found = search(plane.cluster, query)
    links = calls.page_links(request, query, "servers", [server.id for server in found])
    details = map(partial(views.detail, plane.cluster, request), current(plane.cluster, found))
    return {"servers": paced(details), **links}


@routes.get(f"{SERVERS}/{{id}}")
def get(plane: ControlPlane, request: Request, id: str) -> Json:
    server = calls.with_id(plane.cluster, Server, id)
    return {"server": views.detail(plane.cluster, request, server)}


@routes.get(f"{SERVERS}/{{id}}/ips")
def get_addresses(plane: ControlPlane, id: str) -> Json:
    return {"addresses": views.addresses(plane.cluster, calls.with_id(plane.cluster, Server, id))}


@routes.delete(f"{SERVERS}/{{id}}")
def delete(plane: ControlPlane, id: str) -> Response:
    plane.revisions.write(calls.deletion(Server, id))
    return reply(None, 204)


@routes.post(f"{SERVERS}/{{id}}/action")
def act(plane: ControlPlane, body: Any, id: str) -> Json:
    server = calls.with_id(plane.cluster, Server, id)
    wanted = calls.unwrap(body, Action, "a server's action").console
    lines = _console(plane, server).splitlines(keepends=True)
    if wanted and wanted.length is not None and wanted.length >= 0:
        lines = lines[max(0, len(lines) - wanted.length) :]
    return {"output": "".join(lines)}


def _console(plane: ControlPlane, server: Server) -> str:
    """The question and its answer pass through the store: the agent may be another controller's."""
    node, number = server.status.node, 0

    def ask(draft: Draft) -> None:
        nonlocal number
        status = calls.with_id(draft, Server, server.id).status
        if not status.launched or status.step not in ("active", "stopped"):
            raise ConflictError(f"{server.key} has no console while its step is {status.step}")
        if not compute_node(draft, status.node).status.session:
            raise UnavailableError(f"the node of {server.key}, {status.node}, is down")
        held = secrets_of(draft, server)
        number = held.asked + 1
        draft.put(replace(held, asked=number, asked_of=status.node))

    plane.revisions.write(ask)
    held = partial(secrets_of, plane.cluster, server)
    if not plane.revisions.advanced.wait_for(lambda: held().answered >= number, CONSOLE_SECONDS):
        raise UnavailableError(f"{node} has not sent the console's log in {CONSOLE_SECONDS} s")
    return held().console
