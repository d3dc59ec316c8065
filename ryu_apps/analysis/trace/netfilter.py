"""Predicts what a node's kernel does with a packet, from the cluster. OVS traces only br0."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.analysis.trace.endpoints import at_address
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.analysis.trace.steps import listed
from ryu_apps.intent.egress import egress_node_at, exit_of
from ryu_apps.intent.services import Backend, backends
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import ON_NODE_PORT, Service
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import View


class Call(NamedTuple):
    """A packet for a Service. With no backends, `refusal` says why."""

    service: str
    backends: list[Backend]
    refusal: str = ""


def service_call(view: View, packet: Packet) -> Call | None:
    """The Service that a packet calls, by its address or by any node's NodePort."""
    target, protocol = at_address(view, packet.destination), packet.protocol.upper()
    if isinstance(service := target.holder, Service):
        called = [(service, port) for port in service.spec.ports if port.port == packet.port]
    elif isinstance(node := target.holder, HostSubnet) and node.host_ip == target.ip:
        called = [
            (one, port)
            for one in view.find(ON_NODE_PORT(packet.port))
            for port in one.spec.ports
            if port.node_port == packet.port
        ]
    elif contains(cluster_network(view).service_network, target.ip):
        return Call(target.name, [], f"no Service has the address {target.ip}")
    else:
        return None
    for one, port in called:
        if port.protocol == protocol:
            return Call(
                f"svc/{one.key.path}", backends(view, one, port), f"{one.key} has no backend"
            )
    if not isinstance(service, Service):
        return None
    ports = [f"{port.protocol.lower()} {port.port}" for port in service.spec.ports]
    return Call(target.name, [], f"{service.key} answers only on {listed(ports or ['no port'])}")


def obstacle(view: View, packet: Packet) -> str:
    """Why the kernel stops a packet that is not for the pod network, if it does."""
    if egress_node_at(view, packet.destination):
        return f"{packet.destination} is an egress IP, which takes no connections"
    if contains(cluster_network(view).service_network, packet.destination):
        return "a Service cannot be the backend of another"
    return ""


def snat_source(view: View, node: HostSubnet, packet: Packet, *, dnated: bool) -> tuple[str, str]:
    """The source address of a packet that leaves by a node's own network, and that in words."""
    pod, target = (at_address(view, end).holder for end in (packet.source, packet.destination))
    if isinstance(pod, Pod) and not dnated and not isinstance(target, HostSubnet):
        way = exit_of(view, pod)
        if way and way.node.name == node.name:
            return way.ip, f"from the egress IP {way.ip}"
    if isinstance(pod, Pod) or dnated:
        return node.host_ip, f"masqueraded as {node.host_ip}"
    return node.host_ip, f"from {node.host_ip}"
