"""Admitting nodes: each gets a Node and a HostSubnet, whether it is declared or only implied."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count, islice
from typing import Any

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.implied import IMPLIED_ANNOTATION, adopt, implied, is_implied
from ryu_apps.model.logical import LogicalPort, LogicalRouter, LogicalSwitch
from ryu_apps.model.nodes import DECLARED_NODES, FIRST_NODES, HostSubnet, Node
from ryu_apps.model.pods import Pod, PodStatus
from ryu_apps.model.resource import Key, every
from ryu_apps.model.rules import departures, subnets
from ryu_apps.model.rules.hosts import claim_name
from ryu_apps.model.rules.network import range_holding
from ryu_apps.model.rules.placement import in_order
from ryu_apps.model.rules.write import Group, Rules, Write
from ryu_apps.model.workloads import DaemonSet, Workload

PODS_PER_NODE = 250
"""With no nodes declared, there is one for each so many pods. It is OpenShift's own limit."""
MAX_ADDED_NODES = 5000

_NUMBERED = re.compile(r"node-[0-9]+")


def tidy(document: dict[str, Any], notices: list[str]) -> None:
    document["metadata"].setdefault("name", document.get("host"))
    adopt(document, "egressIPs", "egressCIDRs")


def tidy_node(document: dict[str, Any], notices: list[str]) -> None:
    adopt(document, "spec", "status")


def check(host: HostSubnet) -> None:
    fields.expect(host.host in ("", host.name), "host", f"its name, {host.name}", host.host)
    if host.host_ip:
        fields.address("hostIP", host.host_ip)
    if host.subnet:
        fields.subnet("subnet", host.subnet)
    fields.addresses("egressIPs", host.egress_ips)
    for index, cidr in enumerate(host.egress_cidrs):
        fields.cidr(f"egressCIDRs[{index}]", cidr)


def check_node(node: Node) -> None:
    if (cidr := node.spec.pod_cidr) and fields.ip_version(cidr) != 6:
        fields.subnet("spec.podCIDR", cidr)
    for index, entry in enumerate(node.status.addresses):
        if entry.type == "InternalIP" and ":" not in entry.address:
            fields.address(f"status.addresses[{index}].address", entry.address)


def admit(write: Write) -> None:
    draft, named = write.draft, _named(write)
    names = dict.fromkeys(found.name for kind in (HostSubnet, Node) for found in write.given(kind))
    declared = bool(names) or bool(draft.count(DECLARED_NODES()))
    names |= dict.fromkeys(departures.see_off(write, named))
    missing = [name for name in named if name not in names and not draft.get(HostSubnet, name)]
    if declared:
        for name in missing:
            write.notice("added nodes that are named but not declared", name)
    elif not names and all(map(_NUMBERED.fullmatch, missing)):
        missing = sorted({*missing, *_first_nodes(write)}, key=in_order)
    names |= dict.fromkeys(missing)
    if write.network_changed:
        names |= dict.fromkeys(
            sorted((h.name for h in draft.find(every(HostSubnet))), key=in_order)
        )
    _settle(write, names, named)
    if not declared:
        _settle(write, _further_nodes(write), {})


def _settle(write: Write, names: Collection[str], named: Mapping[str, PodStatus]) -> None:
    if not names:
        return
    draft, wanted = write.draft, []
    nodes = {node.name: node for node in write.given(Node)}
    hosts = {host.name: host for host in write.given(HostSubnet)}
    for name in names:
        old = write.old(Node, name)
        node = nodes.get(name) or draft.get(Node, name) or Node(metadata=implied(name))
        claim_name(write, node)
        host = hosts.get(name) or _standing(write, name)
        if write.starting and write.network_changed:
            host = _as_node_says(write, host, node, None)
        elif node != old:
            host = _as_node_says(write, host, node, old)
        write.nodes_changed |= node != old
        wanted.append(host)
        draft.put(node)
    subnets.settle(write, list(_as_pods_say(write, wanted, named)))


def _standing(write: Write, name: str) -> HostSubnet:
    """A HostSubnet that is not given, without the values that were only allocated."""
    host = write.draft.get(HostSubnet, name) or HostSubnet(metadata=implied(name))
    written = host if is_implied(host) else write.input.get(host.key)
    if not isinstance(written, HostSubnet):
        return host
    subnet, address = ("", "") if written is host else (written.subnet, written.host_ip)
    return replace(host, subnet=subnet and host.subnet, host_ip=address and host.host_ip)


def _as_node_says(write: Write, host: HostSubnet, node: Node, old: Node | None) -> HostSubnet:
    """Take a Node's `podCIDR` and InternalIP, where they are new and suit the cluster's ranges."""
    cidr, address = node.spec.pod_cidr, node.internal_ip
    if cidr and not host.subnet and not (old and old.spec.pod_cidr == cidr):
        if fields.ip_version(cidr) == 4 and subnets.fits(write.network, cidr):
            host = replace(host, subnet=cidr)
        else:
            write.notice("podCIDR passed over, as it is no subnet of the ClusterNetwork", node.key)
    if address and not host.host_ip and not (old and old.internal_ip == address):
        if range_holding(write.network, address):
            write.notice("InternalIP passed over, as it lies in the ClusterNetwork", node.key)
        else:
            host = replace(host, host_ip=address)
    return host


def _as_pods_say(
    write: Write, hosts: list[HostSubnet], named: Mapping[str, PodStatus]
) -> Iterator[HostSubnet]:
    """Give a node that only exported pods tell of the address and subnet that it had for them."""
    others = [*hosts, *write.draft.find(every(HostSubnet))] if named else []
    used = {value for host in others for value in (host.host_ip, host.subnet)}
    for host in hosts:
        seen = named.get(host.name)
        keys = (host.key, Key(Node.__name__, "", host.name))
        unknown = not write.old(HostSubnet, host.name) and write.input.keys().isdisjoint(keys)
        if seen and unknown and fields.is_host_address(seen.host_ip):
            address = "" if range_holding(write.network, seen.host_ip) else seen.host_ip
            subnet = (
                write.network.subnet_around(seen.pod_ip) if fields.is_address(seen.pod_ip) else ""
            )
            address, subnet = ("" if value in used else value for value in (address, subnet))
            used |= {address, subnet}
            host = replace(host, host_ip=address, subnet=subnet)
        yield host


def _named(write: Write) -> dict[str, PodStatus]:
    """The nodes that the resources given ask for, each with a pod's view of it."""
    named: dict[str, PodStatus] = {}
    for resource in write.all_given():
        if isinstance(resource, Pod):
            if (node := resource.node) and (node not in named or resource.needs_port):
                named[node] = resource.status
        elif isinstance(resource, Workload) and (node := resource.pods.template.spec.node_name):
            named.setdefault(node, PodStatus())
        elif isinstance(resource, LogicalPort | LogicalRouter) and resource.spec.node:
            named.setdefault(resource.spec.node, PodStatus())
    return named


def _first_nodes(write: Write) -> tuple[str, ...]:
    if write.draft.count(every(HostSubnet)):
        return ()
    wanted = (
        isinstance(r, Pod | LogicalSwitch | LogicalPort)
        or (isinstance(r, Workload) and (r.replicas or not write.draft.at(r.key)))
        for r in write.all_given()
    )
    return FIRST_NODES if any(wanted) else ()


def _further_nodes(write: Write) -> list[str]:
    """Names for as many more nodes as the pods and logical ports to be placed need."""
    draft = write.draft
    wanted = max(_nodes_for_pods(write), _nodes_for_ports(write))
    needed = min(wanted, write.network.subnet_count, MAX_ADDED_NODES)
    free = (name for n in count(1) if not draft.get(HostSubnet, name := f"node-{n}"))
    return list(islice(free, max(0, needed - draft.count(every(HostSubnet)))))


def _nodes_for_ports(write: Write) -> int:
    new = [port.spec for port in write.given(LogicalPort) if not write.draft.at(port.key)]
    if all(spec.node or spec.parent for spec in new):
        return 0
    return -(-(write.draft.count(every(LogicalPort)) + len(new)) // PODS_PER_NODE)


def _nodes_for_pods(write: Write) -> int:
    draft, placed, unplaced, daemons = write.draft, 0, 0, 0
    for resource in write.all_given():
        if isinstance(resource, Pod) and not draft.at(resource.key):
            placed += bool(resource.node)
            unplaced += not resource.node
        elif isinstance(resource, Workload) and resource.key not in write.supplied:
            old = draft.at(resource.key)
            unplaced += resource.replicas - (old.replicas if isinstance(old, Workload) else 0)
            daemons += isinstance(resource, DaemonSet) and not old
    if unplaced <= 0:
        return 0
    nodes, running = draft.count(every(HostSubnet)), draft.count(every(DaemonSet))
    pods = draft.count(every(Pod)) - nodes * running + placed + unplaced
    room = max(1, min(PODS_PER_NODE, write.network.smallest_room) - running - daemons)
    return -(-pods // room)


_BOTH: dict[str, Any] = {"annotations": (IMPLIED_ANNOTATION,), "delete": departures.delete}
GROUP = Group(
    admit,
    (
        Rules(Node, ("no",), tidy=tidy_node, check=check_node, reads_status=True, **_BOTH),
        Rules(HostSubnet, tidy=tidy, check=check, **_BOTH),
    ),
)
