"""The steps of a server's life, each as an edit of a draft.

scheduling -> networking -> preparing -> plugged -> starting -> active
   claim       its ports     the node    the switch  the node
"""

from __future__ import annotations

import uuid
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from ryu_apps.compute import claims
from ryu_apps.compute.protocol import MAX_CONSOLE_BYTES, Report
from ryu_apps.compute.resources.compute_nodes import ComputeNode, Machine
from ryu_apps.compute.resources.flavors import WITH_ID
from ryu_apps.compute.resources.servers import BUILDING, Server, ServerSecrets, Volume, volumes_of
from ryu_apps.compute.scheduler import NoValidHostError, schedule
from ryu_apps.errors import ConflictError
from ryu_apps.kinds import manifest
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.ports import LogicalPort, LogicalPortSpec
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import Key, Metadata, OwnerReference, Resource

Step = Callable[[Draft, Server], object]

MAX_ATTEMPTS = 3
MAX_FAULT = 1000


def submit(draft: Draft, *resources: Resource) -> None:
    """Check and admit resources exactly as if a user had applied them."""
    text = msgspec.json.encode([manifest(resource) for resource in resources])
    admit.apply(draft, read([Source("request", text)]))


def take(step: Step, seen: Server, draft: Draft) -> None:
    """Take a step, unless another writer has moved the server on since it was seen."""
    server = draft.get(Server, seen.name)
    if server and stage(server) == stage(seen):
        step(draft, server)


def stage(server: Server) -> tuple[str, str, str]:
    return server.id, server.status.step, server.status.node


def place(draft: Draft, server: Server) -> None:
    try:
        node, claim = schedule(draft, server)
    except NoValidHostError as error:
        last = f" The last failure: {server.status.fault}" if server.status.fault else ""
        claims.update(draft, server, step="error", fault=f"{error}{last}")
        return
    for volume in volumes_of(draft, server):
        stale = tuple(name for name in volume.status.stale if name != node)
        claims.update_volume(draft, volume, node=node, stale=stale)
    claims.update(draft, server, step="networking", node=node, claim=claim)


def port_id(server: Server, name: str) -> str:
    return str(uuid.uuid5(uuid.UUID(server.id), name))


def connect(draft: Draft, server: Server) -> None:
    owner = (OwnerReference(Server.__name__, server.name),)
    ports = [
        LogicalPort(
            metadata=Metadata(name=name, labels=server.metadata.labels, owner_references=owner),
            spec=LogicalPortSpec(
                switch=network.switch,
                ip=network.ip,
                node=server.status.node,
                port=f"tap{port_id(server, name)[:11]}",
            ),
        )
        for name, network in zip(server.port_names, server.spec.networks, strict=True)
    ]
    for port in ports:
        if draft.at(port.key):
            raise ConflictError(f"{port.key} already exists")
    submit(draft, *ports)
    claims.update(draft, server, step="preparing", ports=tuple(server.port_names))


def start(draft: Draft, server: Server) -> None:
    claims.update(draft, server, step="starting")


def abort(reason: str, draft: Draft, server: Server) -> None:
    fault = f"Build of instance {server.id} aborted: {reason}"
    _let_go(draft, server, step="error", fault=fault)


def fail(reason: str, draft: Draft, server: Server, *, retry: bool = True) -> None:
    """The server's node has let it down. Another is tried, if that could help."""
    name, tried = server.status.node, (*server.status.tried, server.status.node)
    reason = f"{name}: {reason}"
    if not retry or server.status.step not in BUILDING:
        abort(reason, draft, server)
        return
    if len(tried) < MAX_ATTEMPTS:
        _let_go(draft, server, step="scheduling", tried=tried, fault=reason)
    else:
        fault = f"Exceeded maximum number of retries. The last failure: {reason}"
        _let_go(draft, server, step="error", tried=tried, fault=fault)
    node = claims.compute_node(draft, name)
    claims.update_node(draft, node, failures=node.status.failures + 1)


def finish_deleting(draft: Draft, server: Server) -> None:
    claims.remove(draft, server)
    _delete_ports(draft, server)


def give_up(seconds: float, draft: Draft, server: Server) -> None:
    """Nothing has happened for too long. A node destroys, when it can, what it is not to have."""
    node, step = server.status.node, server.status.step
    if step == "plugged":
        fail(f"br-int has not confirmed its ports in {seconds:g} s", draft, server)
        return
    if step == "deleting":
        finish_deleting(draft, server)
    else:
        fail(f"the agent has not reported in {seconds:g} s", draft, server)
    leave(draft, node, claims.compute_node(draft, node).status.session)


def join(draft: Draft, name: str, machine: Machine, session: str) -> None:
    draft.require(HostSubnet, name)
    node = claims.compute_node(draft, name)
    claims.update_node(draft, node, machine=machine, session=session, failures=0)


def leave(draft: Draft, name: str, session: str) -> None:
    if node := in_session(draft, name, session):
        claims.update_node(draft, node, session="")


def in_session(view: View, name: str, session: str) -> ComputeNode | None:
    node = view.get(ComputeNode, name)
    return node if node and session and node.status.session == session else None


def hear(draft: Draft, node: str, report: Report) -> None:
    """Take in a node's report. One that is late, or repeated, changes nothing."""
    if report.event == "discarded":
        if volume := draft.first(WITH_ID(Volume, report.id)):
            claims.discarded(draft, volume, node)
        return
    server = draft.first(WITH_ID(Server, report.id))
    if not server or server.status.node != node:
        return
    match server.status.step, report.event:
        case _, "console":
            _note_console(draft, server, report)
        case "deleting", "gone":
            finish_deleting(draft, server)
        case "preparing", "plugged":
            claims.update(draft, server, step="plugged")
        case "starting", "running":
            _launch(draft, server, "active")
        case "starting", "stopped":
            _launch(draft, server, "stopped")
        case "active", "stopped":
            claims.update(draft, server, step="stopped")
        case step, "failed" if step != "deleting":
            fail(report.text[:MAX_FAULT], draft, server, retry=report.retry)


def secrets_of(view: View, server: Server) -> ServerSecrets:
    return view.get(ServerSecrets, server.name) or ServerSecrets(Metadata(name=server.name))


def _note_console(draft: Draft, server: Server, report: Report) -> None:
    secrets = secrets_of(draft, server)
    if secrets.answered < report.console <= secrets.asked:
        waiting = secrets.asked_of if report.console < secrets.asked else ""
        text = report.text[-MAX_CONSOLE_BYTES:]
        draft.put(replace(secrets, console=text, answered=report.console, asked_of=waiting))


def _launch(draft: Draft, server: Server, step: str) -> None:
    for volume in volumes_of(draft, server):
        claims.update_volume(draft, volume, written=True)
    claims.update(draft, server, step=step, launched=claims.now(), fault="")
    claims.update_node(draft, claims.compute_node(draft, server.status.node), failures=0)


def _let_go(draft: Draft, server: Server, **status: object) -> None:
    claims.release(draft, server, **status)
    _delete_ports(draft, server)


def _delete_ports(draft: Draft, server: Server) -> None:
    for name in server.status.ports:
        admit.delete(draft, Key(LogicalPort.__name__, "", name))
