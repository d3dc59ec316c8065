"""Admits nodes: each gets a Node and a HostSubnet, whether it is declared or only implied."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.implied import (
    DECLARED_NODES,
    IMPLIED_ANNOTATION,
    implied,
    is_implied,
)
from ryu_apps.resources.kubernetes.nodes import Node, check_node, tidy_node
from ryu_apps.resources.kubernetes.pods import Pod, PodStatus
from ryu_apps.resources.kubernetes.workloads import Workload
from ryu_apps.resources.links import LINK_ANNOTATION
from ryu_apps.resources.openshift.host_subnets import (
    HostSubnet,
    HostSubnetStatus,
    check_host_subnet,
    tidy_host_subnet,
)
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.sources.admission import host_subnets, node_removal
from ryu_apps.sources.admission.cluster_network import range_holding
from ryu_apps.sources.admission.external_hosts import claim_name
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.sources.simulator.nodes import (
    first_nodes,
    further_nodes,
)
from ryu_apps.sources.simulator.scheduler import in_order
from ryu_apps.state.resource import Key, every

_NUMBERED = re.compile(r"node-[0-9]+")


def admit(write: Write) -> None:
    draft, named = write.draft, _named(write)
    names = dict.fromkeys(found.name for kind in (HostSubnet, Node) for found in write.given(kind))
    declared = bool(names) or bool(draft.count(DECLARED_NODES()))
    names |= dict.fromkeys(node_removal.drain(write, named))
    missing = [name for name in named if name not in names and not draft.get(HostSubnet, name)]
    if declared:
        for name in missing:
            write.notice("added nodes that are named but not declared", name)
    elif not names and all(map(_NUMBERED.fullmatch, missing)):
        missing = sorted({*missing, *first_nodes(write)}, key=in_order)
    names |= dict.fromkeys(missing)
    if write.network_changed:
        names |= dict.fromkeys(
            sorted((h.name for h in draft.find(every(HostSubnet))), key=in_order)
        )
    _settle(write, names, named)
    if not declared:
        _settle(write, further_nodes(write), {})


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
    host_subnets.settle(write, list(_as_pods_say(write, wanted, named)))


def _standing(write: Write, name: str) -> HostSubnet:
    """A HostSubnet that is not given, without the values that were only allocated."""
    host = write.draft.get(HostSubnet, name) or HostSubnet(metadata=implied(name))
    host = replace(host, status=HostSubnetStatus())
    written = host if is_implied(host) else write.input.get(host.key)
    if not isinstance(written, HostSubnet):
        return host
    subnet, address = ("", "") if written is host else (written.subnet, written.host_ip)
    return replace(host, subnet=subnet and host.subnet, host_ip=address and host.host_ip)


def _as_node_says(write: Write, host: HostSubnet, node: Node, old: Node | None) -> HostSubnet:
    """Take a Node's `podCIDR` and InternalIP, where they are new and suit the cluster's ranges."""
    cidr, address = node.spec.pod_cidr, node.internal_ip
    if cidr and not host.subnet and not (old and old.spec.pod_cidr == cidr):
        if fields.ip_version(cidr) == 4 and host_subnets.fits(write.network, cidr):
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
        if seen and unknown:
            usable = fields.is_host_address(seen.host_ip)
            address = (
                seen.host_ip if usable and not range_holding(write.network, seen.host_ip) else ""
            )
            is_real = fields.is_address(seen.pod_ip) and "podIP" not in seen.invented
            subnet = write.network.subnet_around(seen.pod_ip) if is_real else ""
            address, subnet = ("" if value in used else value for value in (address, subnet))
            used |= {address, subnet}
            host = replace(host, host_ip=address, subnet=subnet)
        yield host


def _named(write: Write) -> dict[str, PodStatus]:
    """The nodes that the resources given ask for, each with a pod's view of it."""
    named: dict[str, PodStatus] = {}
    for resource in write.all_given():
        if isinstance(resource, Pod):
            is_telling = resource.needs_port and resource.ip
            if (node := resource.node) and (node not in named or is_telling):
                named[node] = resource.status
        elif isinstance(resource, Workload) and (node := resource.pods.template.spec.node_name):
            named.setdefault(node, PodStatus())
        elif isinstance(resource, LogicalPort | LogicalRouter) and resource.spec.node:
            named.setdefault(resource.spec.node, PodStatus())
    return named


_BOTH: dict[str, Any] = {
    "annotations": (IMPLIED_ANNOTATION, LINK_ANNOTATION),
    "delete": node_removal.delete,
}
GROUP = Group(
    admit,
    (
        Handler(Node, ("no",), tidy=tidy_node, check=check_node, reads_status=True, **_BOTH),
        Handler(
            HostSubnet, tidy=tidy_host_subnet, check=check_host_subnet, reads_status=True, **_BOTH
        ),
    ),
)
