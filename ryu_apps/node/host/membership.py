"""Joining a cluster, and leaving it."""

from __future__ import annotations

import shutil
from contextlib import ExitStack
from typing import Any

from ryu_apps.api.client import Client
from ryu_apps.compute.drivers.agent import ServerAgent
from ryu_apps.compute.drivers.instance import SERVERS, VOLUMES
from ryu_apps.errors import ConflictError, RyushiftError, UnavailableError
from ryu_apps.node.bridges import BRIDGE, GATEWAY
from ryu_apps.node.host import service
from ryu_apps.node.host.cluster import Controller
from ryu_apps.node.host.record import NodeRecord, folder, found, joined, turn
from ryu_apps.node.host.survey import Wishes, check_ranges, survey
from ryu_apps.node.host.switch import HostSwitch
from ryu_apps.node.readiness import await_flows, await_until
from ryu_apps.resources.implied import IMPLIED_ANNOTATION
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet


def join(wishes: Wishes, token: str | None) -> NodeRecord:
    """Returns once the node works. After a failure, all is as it was."""
    with turn(), ExitStack() as undo:
        old = found()
        record = survey(wishes, token, old)
        api = Controller(record, token)
        check_ranges(cluster_network(api.view("clusternetworks")))
        _register(api, record, undo)
        undo.callback(_go_back, record, old)
        record.save()
        _start(api, record)
        undo.pop_all()
    return record


def leave(token: str | None, *, force: bool) -> tuple[NodeRecord, list[str]]:
    """The machine is restored even with no controller. The notices say what the cluster keeps."""
    with turn():
        record = joined()
        HostSwitch(record.fabric).require_running()
        if not force and any(any((folder() / name).glob("*")) for name in (SERVERS, VOLUMES)):
            raise ConflictError("this node has servers or volumes; delete them, or give --force")
        _dismantle(record)
        api = Controller(record, token)
        pods = [name for name, attachment in record.attachments.items() if attachment.created]
        notices = [*(api.remove("pod", name) for name in pods), _deregister(api, record)]
        return record, list(filter(None, notices))


def _register(api: Controller, record: NodeRecord, undo: ExitStack) -> None:
    """A node that is declared with this address needs no write, and so no token."""
    name, address = record.fabric.node, record.fabric.address
    former = (api.find(f"hostsubnets/{name}") or {}).get("hostIP", "")
    if former == address:
        return
    if former and any(one["connected"] for one in _switches(api, name)):
        raise ConflictError(f"node {name} is another machine, at {former}")
    record.former_address = former
    undo.callback(_deregister, api, record)
    _give_address(api, name, address)


def _give_address(api: Controller, name: str, address: str) -> None:
    new = {"apiVersion": HostSubnet.api_version, "kind": "HostSubnet", "metadata": {"name": name}}
    manifest: dict[str, Any] = api.find(f"hostsubnets/{name}") or new
    manifest["metadata"].get("annotations", {}).pop(IMPLIED_ANNOTATION, None)
    api.write({**manifest, "hostIP": address})


def _deregister(api: Controller, record: NodeRecord) -> str:
    """Returns a notice if it cannot."""
    name, former = record.fabric.node, record.former_address
    try:
        if former and api.find(f"hostsubnets/{name}"):
            _give_address(api, name, former)
    except RyushiftError as error:
        return f"in the cluster, {name} keeps this machine's address: {error}"
    return api.remove("node", name) if former == "" else ""


def _switches(api: Client, node: str) -> list[dict[str, Any]]:
    return [one for one in api.get("/v1/switches")["items"] if one["node"] == node]


def _start(api: Client, record: NodeRecord) -> None:
    revision, child = api.get("/healthz")["revision"], service.start()

    def lack() -> str:
        if trouble := service.trouble():
            raise UnavailableError(trouble)
        if child and child.poll() is not None:
            raise UnavailableError(f"the node's agent ended: {service.last_words()}")
        return "the node's agent has not started" if trouble is None else ""

    await_until(lack, "see the controller's log" if child else f"see {service.log_place()}")
    for status in _switches(api, record.fabric.node):
        ports = [GATEWAY] * (status["bridge"] == BRIDGE)
        await_flows(api, HostSwitch(record.fabric), status["bridge"], ports, revision)


def _go_back(record: NodeRecord, old: NodeRecord | None) -> None:
    if old:
        old.save()
        service.start()
    else:
        _dismantle(record)


def _dismantle(record: NodeRecord) -> None:
    service.remove()
    switch = HostSwitch(record.fabric)
    if record.runs_servers:
        ServerAgent(Client(record.url), record.fabric.node, folder(), switch.br_int).clear()
    switch.unplug([attachment.port for attachment in record.attachments.values()])
    switch.tear_down(record.sysctls)
    shutil.rmtree(folder())
