"""Predicts what a node's kernel does with a packet, from the cluster. OVS traces only br0."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.analysis.trace.endpoints import at_address
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.intent.egress import egress_node_at, exit_of
from ryu_apps.intent.frontends import Frontend, Via, backends_of, entry_node, frontend_at
from ryu_apps.intent.services import Backend, endpoints_of
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import View


class Call(NamedTuple):
    """A packet for a Service or a host port. With no backends, `refusal` says why."""

    service: str
    backends: list[Backend]
    refusal: str = ""
    silent: bool = False
    """Whether it is dropped, where otherwise the client would be told."""
    masquerades: bool = False
    """Whether a pod that it reaches sees the node, and not the client."""

    def failure(self, node: str) -> str:
        fate = "dropped" if self.silent else "refused"
        return f"{fate} by the netfilter of {node}: {self.refusal}"


def service_call(view: View, node: HostSubnet, packet: Packet) -> Call | None:
    """What a packet calls, if `node` translates or refuses it."""
    network, target = cluster_network(view), at_address(view, packet.destination)
    from_pod = network.holds(packet.source) and packet.source != node.gateway
    outside = not from_pod and packet.source not in (node.gateway, node.host_ip)
    if frontend := frontend_at(view, target.ip, packet.protocol.upper(), packet.port):
        called_node = target.holder.name if isinstance(target.holder, HostSubnet) else ""
        only = frontend.confined_to(node.name, called_node, outside=outside)
        call = _call(view, frontend, packet.source, only)
        return call._replace(masquerades=frontend.masquerades and not from_pod)
    if isinstance(service := target.holder, Service):
        ports = [f"{port.protocol.lower()} {port.port}" for port in service.spec.ports]
        return Call(
            target.name, [], f"{service.key} answers only on {listed(ports or ['no port'])}"
        )
    if contains(network.service_network, target.ip):
        return Call(target.name, [], f"no Service has the address {target.ip}")
    if outside and entry_node(view, target.ip):
        return Call(target.name, [], f"no Service has this port of {target.ip}", silent=True)
    return None


def _call(view: View, frontend: Frontend, client: str, only: str) -> Call:
    """`only` names the node whose backends alone may be used, if there is one."""
    owner = frontend.owner
    name = f"host port {frontend.port}" if frontend.via is Via.HOST_PORT else f"svc/{owner.path}"
    if not frontend.admits(client):
        why = f"{client} is not in the loadBalancerSourceRanges of {owner}"
        return Call(name, [], why, silent=True)
    if found := backends_of(view, frontend, only):
        return Call(name, found)
    if only and backends_of(view, frontend):
        side = "internal" if frontend.via is Via.CLUSTER_IP else "external"
        why = f"{owner} has no backend on {only}, and its {side}TrafficPolicy is Local"
        return Call(name, [], why, silent=True)
    endpoints = endpoints_of(view, view.require(Service, owner.name, owner.namespace))
    unready = " that is ready" if any(not one.ready for one in endpoints) else ""
    return Call(name, [], f"{owner} has no backend{unready}")


def as_backend_sees(view: View, node: HostSubnet, packet: Packet, call: Call) -> tuple[Packet, str]:
    """A packet after DNAT with the source that br0 gets, and words for any change to that."""
    if packet.source == packet.destination and contains(node.subnet, packet.source):
        why = "the pod calls itself"
    elif call.masquerades and cluster_network(view).holds(packet.destination):
        why = "the externalTrafficPolicy is Cluster"
    else:
        return packet, ""
    return packet._replace(source=node.gateway), f", masqueraded as {node.gateway} since {why}"


def obstacle(view: View, packet: Packet) -> str:
    """Why the kernel stops a packet that is not for the pod network, if it does."""
    if egress_node_at(view, packet.destination):
        return f"{packet.destination} is an egress IP, which takes no connections"
    is_node = isinstance(at_address(view, packet.destination).holder, HostSubnet)
    if contains(cluster_network(view).service_network, packet.destination) or (
        not is_node and frontend_at(view, packet.destination, packet.protocol.upper(), packet.port)
    ):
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
