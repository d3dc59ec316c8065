"""The calls of node agents, and their state."""

from __future__ import annotations

import socket
from contextlib import suppress

import eventlet
from eventlet.hubs import trampoline
from msgspec.structs import replace
from webob import Request

from ryu_apps.api.replies import Items, paced
from ryu_apps.api.routes import Document, Routes
from ryu_apps.control.agents import AgentStatus, RemoteAgent
from ryu_apps.control.plane import ControlPlane
from ryu_apps.openflow.listeners import NODE, OPENFLOW
from ryu_apps.pipelines.netfilter.updates import Poll, Update

routes = Routes()


class Connection(Document, frozen=True):
    node: str
    """What the caller's certificate names, if it showed one."""
    openflow_protocol: str
    openflow_port: int


@routes.get("/v1/connection")
def connection(request: Request) -> Connection:
    """For a machine that joins: the node that it is taken for, and how its bridges connect."""
    return Connection(request.environ.get(NODE, ""), *request.environ[OPENFLOW])


@routes.get("/v1/agents")
def list_agents(plane: ControlPlane) -> Items[AgentStatus]:
    """List every node's agent, with the last revision that each has confirmed."""
    return Items(plane.agents.statuses())


@routes.post("/v1/agents/{node}/poll")
def poll(plane: ControlPlane, request: Request, body: Poll, node: str) -> Update:
    """For a node's agent: acknowledge a change to its nftables table, and wait for the next."""
    agent = plane.agents.admit(node, body)
    if (served := request.environ.get("eventlet.input")) is None:
        return agent.poll(body)
    watcher = eventlet.spawn(_stop_on_hang_up, served.get_socket(), agent)
    try:
        update = agent.poll(body)
    finally:
        watcher.kill()
    return replace(update, put=paced(update.put))


def _stop_on_hang_up(connection: socket.socket, agent: RemoteAgent) -> None:
    """An agent sends nothing while it waits, so anything to read is the end of its connection."""
    with suppress(OSError):
        trampoline(connection, read=True)
    agent.stop()
