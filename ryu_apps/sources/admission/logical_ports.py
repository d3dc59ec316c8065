"""Admits logical ports: each gets a node, addresses, a MAC, an OVS port, a key and a zone."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import heapify, heapreplace
from itertools import count
from zlib import crc32

from msgspec.structs import replace

from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import LEARN, ON_PORT
from ryu_apps.resources.ovn.logical import MAX_PORT_KEY, MAX_ZONE, WITH_PORT_KEY, WITH_ZONE
from ryu_apps.resources.ovn.ports import (
    CHILDREN_OF,
    ON_VLAN,
    PORTS_ON,
    LogicalPort,
    LogicalPortSpec,
    LogicalPortStatus,
    server_name,
)
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.external_hosts import claim_name
from ryu_apps.sources.admission.ipam import Ipam, check_on, kept
from ryu_apps.sources.admission.write import Write
from ryu_apps.sources.simulator.scheduler import in_order
from ryu_apps.state.addresses import derived_mac
from ryu_apps.state.resource import every


def wish(ipam: Ipam, port: LogicalPort) -> None:
    ipam.wish(port, port.status.key, MAX_PORT_KEY, WITH_PORT_KEY, port.spec.switch)
    ipam.wish(port, port.status.zone, MAX_ZONE, WITH_ZONE, port.spec.node)


def make_way(write: Write) -> list[LogicalPort]:
    """The ports that change, with what they declare or keep, and out of the draft."""
    parents = {
        port.name: _keeping(write, port)
        for port in write.given(LogicalPort)
        if not port.spec.parent
    }
    changed = write.make_way(parents.values())
    for port in [*changed, *(port for port in write.given(LogicalPort) if port.spec.parent)]:
        write.give_again(write.draft.find(CHILDREN_OF(port.name)))
    given = {port.name: port for port in write.given(LogicalPort)} | parents
    children = [
        _keeping(write, port, _parent(write, port, given.get(port.spec.parent)))
        for port in given.values()
        if port.spec.parent
    ]
    return changed + write.make_way(children)


def _parent(write: Write, child: LogicalPort, given: LogicalPort | None) -> LogicalPort:
    parent = given or write.referent(child, "spec.parent", LogicalPort, child.spec.parent)
    if parent.spec.parent:
        raise write.conflict(child, f"spec.parent: {parent.key} is itself a child")
    if server := server_name(parent):
        raise write.conflict(child, f"spec.parent: {parent.key} belongs to Server {server}")
    return parent


def _keeping(write: Write, port: LogicalPort, parent: LogicalPort | None = None) -> LogicalPort:
    old = write.old(LogicalPort, port.name)
    spec = _as_written(write, port) if port is old else port.spec
    switch = write.referent(port, "spec.switch", LogicalSwitch, spec.switch)
    if switch.spec.external:
        raise write.conflict(port, f"spec.switch: {switch.key} is external, so it has no ports")
    check_on(write, port, "spec.ip", switch, spec.ip)
    check_on(write, port, "spec.ip6", switch, spec.ip6)
    node, device, ip, ip6, key, zone = spec.node, spec.port, spec.ip, spec.ip6, 0, 0
    if parent:
        if node not in ("", parent.spec.node) or device not in ("", parent.spec.port):
            field = "spec.port" if node in ("", parent.spec.node) else "spec.node"
            raise write.conflict(port, f"{field}: a child has that of its parent, {parent.key}")
        node, device = parent.spec.node, parent.spec.port
    elif old and not node and write.draft.get(Node, old.spec.node):
        node = old.spec.node
    if old and old.spec.node == node:
        device, zone = (
            device or ("" if old.spec.parent or parent else old.spec.port),
            old.status.zone,
        )
    if old and old.spec.switch == spec.switch:
        ip = ip or kept(write, port, switch, old.spec.ip)
        ip6 = ip6 or kept(write, port, switch, old.spec.ip6)
        key = old.status.key
    if old and switch.spec.subnet6 and not ip6:
        write.remove(old)  # it is about to change, however like its old self it looks
    mac = spec.mac or (ip and derived_mac(ip))
    spec = replace(spec, node=node, port=device, ip=ip, ip6=ip6, mac=mac)
    return replace(port, spec=spec, status=LogicalPortStatus(key=key, zone=zone))


def _as_written(write: Write, port: LogicalPort) -> LogicalPortSpec:
    """Of a port that is admitted again, drop what may move: whatever the input leaves out."""
    spec = replace(port.spec, node="", port="") if port.spec.parent else port.spec
    if not isinstance(written := write.input.get(port.key), LogicalPort):
        return spec
    return replace(
        spec,
        ip=written.spec.ip and spec.ip,
        ip6=written.spec.ip6 and spec.ip6,
        mac="" if spec.mac == derived_mac(spec.ip) and not written.spec.mac else spec.mac,
    )


def hold(write: Write, ipam: Ipam, port: LogicalPort) -> None:
    spec, status, draft = port.spec, port.status, write.draft
    claim_name(write, port)
    switch = draft.require(LogicalSwitch, spec.switch)
    for field, value in (("spec.ip", spec.ip), ("spec.ip6", spec.ip6), ("spec.mac", spec.mac)):
        if value and value != LEARN:
            ipam.hold_on(port, field, switch, value)
    if spec.parent:
        ipam.hold(port, "spec.vlan", spec.vlan, ON_VLAN(spec.parent, spec.vlan))
    elif spec.node and spec.port:
        _hold_device(write, ipam, port, spec.node)
    if status.key:
        ipam.keep(port, WITH_PORT_KEY(spec.switch, status.key))
    if status.zone:
        ipam.keep(port, WITH_ZONE(spec.node, status.zone))


def _hold_device(write: Write, ipam: Ipam, port: LogicalPort, node: str) -> None:
    if port.spec.port == node:
        raise write.conflict(port, f"spec.port: {node} may name its node's bridge")
    ipam.hold(port, "spec.port", port.spec.port, ON_PORT(node, port.spec.port))


def put(write: Write, ipam: Ipam, ports: list[LogicalPort]) -> None:
    """Fill the gaps. Ports that have a node go first, so that the others spread round them."""
    draft, nodes = write.draft, _emptiest_nodes(write)
    for port in sorted(ports, key=lambda port: (bool(port.spec.parent), not port.spec.node)):
        spec, status = port.spec, port.status
        node, device = spec.node, spec.port
        if spec.parent:
            parent = draft.require(LogicalPort, spec.parent).spec
            node, device = parent.node, parent.port
        elif not node:
            if not (node := next(nodes, "")):
                raise write.conflict(port, "no node can take it: none is schedulable")
            if device:
                _hold_device(write, ipam, port, node)
        switch = draft.require(LogicalSwitch, spec.switch)
        subnet, subnet6 = switch.spec.subnet, switch.spec.subnet6
        ip = spec.ip or ipam.address(port, switch, subnet, skip=1)
        spec = replace(
            spec,
            node=node,
            port=device or _device(ipam, port, node),
            ip=ip,
            ip6=spec.ip6 or (subnet6 and ipam.address(port, switch, subnet6, skip=1)),
            mac=spec.mac or derived_mac(ip),
        )
        status = LogicalPortStatus(
            key=status.key
            or ipam.number(port, "port keys", MAX_PORT_KEY, WITH_PORT_KEY, spec.switch),
            zone=status.zone or ipam.number(port, "conntrack zones", MAX_ZONE, WITH_ZONE, node),
        )
        draft.put(replace(port, spec=spec, status=status))


def _emptiest_nodes(write: Write) -> Iterator[str]:
    """The node with the fewest logical ports, again and again."""
    draft = write.draft
    names = (node.name for node in draft.find(every(Node)) if not node.spec.unschedulable)
    queue = [(draft.count(PORTS_ON(name)), *in_order(name)) for name in names]
    heapify(queue)
    while queue:
        load, length, name = queue[0]
        yield name
        heapreplace(queue, (load + 1, length, name))


def _device(ipam: Ipam, port: LogicalPort, node: str) -> str:
    names = (f"tap{number:08x}" for number in count(crc32(port.name.encode())))
    return next(name for name in names if not ipam.taken(ON_PORT(node, name)))
