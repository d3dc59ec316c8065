"""Admitting nodes: each gets a Node and a HostSubnet, whether it is declared or only implied."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.cluster import View
from ryu_apps.model.nodes import DECLARED_NODES, IMPLIED_ANNOTATION, HostSubnet, Node, is_implied
from ryu_apps.model.owners import owner_keys
from ryu_apps.model.pods import Pod, PodStatus, pods_on
from ryu_apps.model.pools import host_numbers
from ryu_apps.model.resource import Metadata, Resource, every
from ryu_apps.model.rules import subnets
from ryu_apps.model.rules.network import range_holding
from ryu_apps.model.rules.write import Group, Rules, Write, in_use
from ryu_apps.model.workloads import DaemonSet, Workload

FIRST_NODES = ("node-1", "node-2")
PODS_PER_NODE = 250
"""With no nodes declared, one is added for each so many pods. It is OpenShift's own limit."""

_NUMBERED = re.compile(r"node-[0-9]+")


def tidy(document: dict[str, Any], notices: list[str]) -> None:
    document["metadata"].setdefault("name", document.get("host"))


def check(host: HostSubnet) -> None:
    fields.expect(host.host in ("", host.name), "host", f"its name, {host.name}", host.host)
    if host.host_ip:
        fields.address("hostIP", host.host_ip)
    if host.subnet:
        fields.subnet("subnet", host.subnet)
    for index, address in enumerate(host.egress_ips):
        fields.address(f"egressIPs[{index}]", address)
    fields.distinct("egressIPs", host.egress_ips)
    for index, cidr in enumerate(host.egress_cidrs):
        fields.cidr(f"egressCIDRs[{index}]", cidr)


def check_node(node: Node) -> None:
    if (cidr := node.spec.pod_cidr) and fields.ip_version(cidr) != 6:
        fields.subnet("spec.podCIDR", cidr)
    for index, entry in enumerate(node.status.addresses):
        if entry.type == "InternalIP" and ":" not in entry.address:
            fields.address(f"status.addresses[{index}].address", entry.address)


def admit(write: Write) -> None:
    draft = write.draft
    named = _named_by_pods(write)
    back = list(_still_needed(write, named))
    nodes = {node.name: node for node in write.given(Node)}
    hosts = {host.name: host for host in write.given(HostSubnet)}
    names = dict.fromkeys([*hosts, *nodes, *back])
    missing = [name for name in named if name not in names and not draft.get(HostSubnet, name)]
    if nodes or hosts or draft.count(DECLARED_NODES()):
        for name in missing:
            write.notice("added nodes that pods name but nothing declares", name)
    elif all(map(_NUMBERED.fullmatch, missing)):
        missing = sorted({*missing, *_first_nodes(write)}, key=lambda name: (len(name), name))
    names |= dict.fromkeys(missing)
    if write.network != write.old_network:
        names |= dict.fromkeys(sorted(host.name for host in draft.find(every(HostSubnet))))
    _settle(write, list(names), nodes, hosts, named)
    if not draft.count(DECLARED_NODES()):
        _settle(write, _further_nodes(write), {}, {}, {})


def _settle(
    write: Write,
    names: list[str],
    nodes: dict[str, Node],
    hosts: dict[str, HostSubnet],
    named: dict[str, PodStatus],
) -> None:
    if not names:
        return
    draft, wanted = write.draft, []
    for name in names:
        implied = Metadata(name=name, annotations={IMPLIED_ANNOTATION: "true"})
        old = write.old(Node, name)
        node = nodes.get(name) or draft.get(Node, name) or Node(metadata=implied)
        host = hosts.get(name) or draft.get(HostSubnet, name) or HostSubnet(metadata=implied)
        if name not in hosts and is_implied(host):
            host = replace(host, subnet="", host_ip="")
        if node != old:
            write.changed_nodes.add(name)
            host = _as_node_says(write, host, node, old)
        wanted.append(host)
        draft.put(node)
    subnets.settle(write, list(_as_pods_say(write, wanted, named)))


def _as_node_says(write: Write, host: HostSubnet, node: Node, old: Node | None) -> HostSubnet:
    """Take a Node's `podCIDR` and InternalIP, where they are new and suit the cluster's ranges."""
    cidr, address = node.spec.pod_cidr, node.internal_ip
    if cidr and not host.subnet and not (old and old.spec.pod_cidr == cidr):
        if fields.ip_version(cidr) == 4 and subnets.fits(write.network, cidr):
            host = replace(host, subnet=cidr)
        else:
            write.notice("podCIDR passed over, as no subnet of the cluster's ranges", node.key)
    if address and not host.host_ip and not (old and old.internal_ip == address):
        if range_holding(write.network, address):
            write.notice("InternalIP passed over, as it lies in the cluster's ranges", node.key)
        else:
            host = replace(host, host_ip=address)
    return host


def _as_pods_say(
    write: Write, hosts: list[HostSubnet], named: dict[str, PodStatus]
) -> Iterator[HostSubnet]:
    """Give a node that only exported pods tell of the address and subnet that it had for them."""
    exported = [
        host
        for host in hosts
        if host.name in named
        and named[host.name].host_ip
        and is_implied(write.draft.require(Node, host.name))
        and is_implied(host)
        and not write.old(HostSubnet, host.name)
    ]
    others = [*hosts, *write.draft.find(every(HostSubnet))] if exported else []
    used = {value for host in others for value in (host.host_ip, host.subnet)}
    learned = {}
    for host in exported:
        status = named[host.name]
        address, subnet = status.host_ip, ""
        if not fields.is_host_address(address) or range_holding(write.network, address):
            address = ""
        if fields.is_address(status.pod_ip):
            subnet = write.network.subnet_around(status.pod_ip)
        address, subnet = ("" if value in used else value for value in (address, subnet))
        used |= {address, subnet}
        learned[host.name] = replace(host, host_ip=address, subnet=subnet)
    return (learned.get(host.name, host) for host in hosts)


def _named_by_pods(write: Write) -> dict[str, PodStatus]:
    """The nodes that the pods and workloads given ask for, each with a pod's view of it."""
    named: dict[str, PodStatus] = {}
    for resource in write.all_given():
        if isinstance(resource, Pod):
            if resource.node and (resource.node not in named or not resource.spec.host_network):
                named[resource.node] = resource.status
        elif isinstance(resource, Workload) and (node := resource.pods.template.spec.node_name):
            named.setdefault(node, PodStatus())
    return named


def _first_nodes(write: Write) -> tuple[str, ...]:
    runs = any(isinstance(resource, Pod | Workload) for resource in write.all_given())
    return FIRST_NODES if runs and not write.draft.count(every(HostSubnet)) else ()


def _further_nodes(write: Write) -> list[str]:
    """Names for as many more nodes as the pods need."""
    draft, pods = write.draft, 0
    nodes = draft.count(every(HostSubnet))
    daemons = draft.count(every(DaemonSet))
    for resource in write.all_given():
        if isinstance(resource, Pod):
            pods += not resource.node and not draft.at(resource.key)
        elif isinstance(resource, Workload):
            old = draft.at(resource.key)
            pods += resource.replicas - (old.replicas if isinstance(old, Workload) else 0)
            daemons += isinstance(resource, DaemonSet) and not old
    if pods <= 0:
        return []
    smallest = min(entry.host_subnet_length for entry in write.network.cluster_networks)
    room = max(1, min(PODS_PER_NODE, len(host_numbers(f"0.0.0.0/{32 - smallest}", 1))) - daemons)
    pods += draft.count(every(Pod)) - nodes * draft.count(every(DaemonSet))
    needed = min(-(-pods // room), write.network.subnet_count)
    free = (name for n in count(1) if not draft.get(HostSubnet, name := f"node-{n}"))
    return list(islice(free, max(0, needed - nodes)))


def _still_needed(write: Write, named: dict[str, PodStatus]) -> Iterator[str]:
    """The nodes that lost one of their two resources, but come back with a bare one."""
    draft = write.draft
    lost = [r for r in write.removed.values() if isinstance(r, Node | HostSubnet)]
    declared = {resource.name for resource in lost if not is_implied(resource)}
    any_declared = bool(lost) and any(key.kind in ("Node", "HostSubnet") for key in write.input)
    for name in dict.fromkeys(resource.name for resource in lost):
        twin = draft.get(Node, name) or draft.get(HostSubnet, name)
        pods = _residents(draft, name)
        movable = any_declared and all(_may_move(write, pod) for pod in pods)
        if (twin and twin.key in write.input) or name in named or (pods and not (movable and name in declared)) or (name in FIRST_NODES and name not in declared and write.input and not any_declared):
            yield name
        else:
            _evict(write, name)


def _residents(view: View, node: str) -> list[Pod]:
    """The pods on a node, but for those of DaemonSets, which come and go with it."""
    pods = pods_on(view, node)
    return [pod for pod in pods if all(key.kind != "DaemonSet" for key in owner_keys(pod))]


def _may_move(write: Write, pod: Pod) -> bool:
    """Whether the input has this pod, and leaves its placement to us."""
    for key in (pod.key, *owner_keys(pod)):
        match write.input.get(key):
            case Pod(spec=spec):
                return spec.node_name != pod.node
            case Workload() as workload:
                return workload.pods.template.spec.node_name != pod.node
    return False


def _evict(write: Write, name: str) -> None:
    """Remove a node. Its pods, but for those of DaemonSets, are placed anew."""
    draft, residents = write.draft, _residents(write.draft, name)
    for resource in (*pods_on(draft, name), draft.get(Node, name), draft.get(HostSubnet, name)):
        if resource:
            write.remove(resource)
    for pod in residents:
        write.notice("moved from nodes that are gone", pod.key)
        unplaced = replace(pod, spec=replace(pod.spec, node_name=""), status=PodStatus())
        write.give_again([unplaced])


def delete(write: Write, either: Resource) -> None:
    if pods := _residents(write.draft, either.name):
        raise in_use(either, pods)
    _evict(write, either.name)


_BOTH: dict[str, Any] = {"annotations": (IMPLIED_ANNOTATION,), "delete": delete}
GROUP = Group(
    admit,
    (
        Rules(Node, ("no",), check=check_node, reads_status=True, **_BOTH),
        Rules(HostSubnet, tidy=tidy, check=check, **_BOTH),
    ),
)
