"""The addresses and ports that nodes translate: those of Services, and pods' host ports."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from ipaddress import collapse_addresses
from typing import NamedTuple

from ryu_apps.intent.services import Backend, backends
from ryu_apps.resources.fields import is_host_address
from ryu_apps.resources.kubernetes.pods import WITH_HOST_PORTS, Pod
from ryu_apps.resources.kubernetes.services import (
    AT_EXTERNAL_ADDRESS,
    ON_NODE_PORT,
    Service,
    ServicePort,
)
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import contains, is_ipv6, network
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, Key, every

ANY_NODE = "0.0.0.0"
"""Stands for the address of a NodePort, which is every node's."""


class Via(IntEnum):
    """The sorts of frontend. Of two on one address and port the first wins, and then by owner."""

    CLUSTER_IP = 0
    HOST_PORT = 1
    LOAD_BALANCER = 2
    EXTERNAL_IP = 3
    NODE_PORT = 4


class Frontend(NamedTuple):
    via: Via
    owner: Key
    """A Service or, for a host port, a pod."""
    address: str
    port: int
    target: ServicePort
    """The Service's port. For a host port, one that is made of the container's."""
    local: bool = False
    """Whether its traffic policy is `Local`."""
    source_ranges: tuple[str, ...] | None = None
    """The clients that it admits, as disjoint IPv4 CIDRs; None for all."""

    @property
    def protocol(self) -> str:
        return self.target.protocol

    @property
    def masquerades(self) -> bool:
        """Whether a client that is no pod takes the address of the node that it calls."""
        return self.via not in (Via.CLUSTER_IP, Via.HOST_PORT) and not self.local

    def admits(self, client: str) -> bool:
        ranges = self.source_ranges
        return ranges is None or any(contains(cidr, client) for cidr in ranges)

    def confined_to(self, node: str, called_node: str, *, outside: bool) -> str:
        """The node whose backends alone serve a call that `node` translates; empty for any.

        `called_node` is the one whose address was called. A client that is not `outside` the
        cluster is free of the external policy, but for another node's NodePort.
        """
        if not self.local:
            return ""
        if self.via is Via.NODE_PORT and called_node != node:
            return called_node
        return node if outside or self.via is Via.CLUSTER_IP else ""


def is_external(cluster: ClusterNetwork, address: str) -> bool:
    """Whether a Service may have this as an external address."""
    internal = cluster.holds(address) or contains(cluster.service_network, address)
    return is_host_address(address) and not internal


def service_frontends(view: View, service: Service) -> Iterator[Frontend]:
    """Everywhere that a Service answers. A headless or ExternalName one answers nowhere."""
    spec, key = service.spec, service.key
    if not service.ip:
        return
    for port in spec.ports:
        local = spec.internal_traffic_policy == "Local"
        yield Frontend(Via.CLUSTER_IP, key, service.ip, port.port, port, local)
        if port.node_port and not _is_tunnel_port(view, port.protocol, port.node_port):
            local = spec.external_traffic_policy == "Local"
            yield Frontend(Via.NODE_PORT, key, ANY_NODE, port.node_port, port, local)
    yield from external_frontends(view, service)


def external_frontends(view: View, service: Service) -> Iterator[Frontend]:
    """Those at a Service's load balancer addresses and external IPs."""
    addresses = dict.fromkeys(service.external_ips, Via.EXTERNAL_IP)
    addresses |= dict.fromkeys(service.load_balancer_ips, Via.LOAD_BALANCER)
    if not addresses or not service.ip:
        return
    local, admitted = service.spec.external_traffic_policy == "Local", _admitted(service)
    for address, via in addresses.items():
        ranges = admitted if via is Via.LOAD_BALANCER else None
        for port in service.spec.ports if is_external(cluster_network(view), address) else ():
            if not _is_tunnel_port(view, port.protocol, port.port):
                yield Frontend(via, service.key, address, port.port, port, local, ranges)


def _admitted(service: Service) -> tuple[str, ...] | None:
    if not (ranges := service.source_ranges):
        return None
    return tuple(map(str, collapse_addresses(network(one) for one in ranges if not is_ipv6(one))))


def host_frontends(view: View, pod: Pod) -> Iterator[Frontend]:
    """A pod's host ports, at its node's address. A `hostNetwork` pod needs no translation."""
    if not pod.status.port or not (node := view.get(HostSubnet, pod.node)):
        return
    for port in pod.ports:
        is_open = port.host_port and port.host_ip in ("", ANY_NODE, node.host_ip)
        if is_open and not _is_tunnel_port(view, port.protocol, port.host_port):
            target = ServicePort(port=port.container_port, protocol=port.protocol)
            yield Frontend(Via.HOST_PORT, pod.key, node.host_ip, port.host_port, target)


def _is_tunnel_port(view: View, protocol: str, port: int) -> bool:
    """A frontend there would be handed the tunnels' packets."""
    return protocol == "UDP" and port in cluster_network(view).tunnel_ports


def frontend_at(view: View, address: str, protocol: str, port: int | None) -> Frontend | None:
    """The frontend that a connection calls, if any."""
    holder = view.first(AT_ADDRESS(address))
    services, addresses = [*view.find(AT_EXTERNAL_ADDRESS(address))], [address]
    found: list[Frontend] = []
    if isinstance(holder, Service):
        services.append(holder)
    elif isinstance(holder, HostSubnet) and holder.host_ip == address:
        services += view.find(ON_NODE_PORT(port))
        addresses.append(ANY_NODE)
        for pod in view.find(WITH_HOST_PORTS(holder.name)):
            found += host_frontends(view, pod)
    for service in services:
        found += service_frontends(view, service)
    called = (
        one
        for one in found
        if one.address in addresses and (one.protocol, one.port) == (protocol, port)
    )
    return min(called, key=lambda one: (one.via, one.owner), default=None)


def backends_of(view: View, frontend: Frontend, node: str = "") -> list[Backend]:
    """Where a new connection to a frontend may end. `node` counts only its own backends."""
    owner = view.at(frontend.owner)
    if isinstance(owner, Service):
        return backends(view, owner, frontend.target, node)
    return [Backend(owner.ip, frontend.target.port)] if isinstance(owner, Pod) else []


def entry_node(view: View, address: str) -> HostSubnet | None:
    """The node to which the lab, and so a trace, routes a Service's external address.

    It is the first by name; under a `Local` policy, the first with a backend, which is what a load
    balancer's health checks would find.
    """
    services = view.find(AT_EXTERNAL_ADDRESS(address))
    frontends = [
        one for service in services for one in external_frontends(view, service)
        if one.address == address
    ]  # fmt: skip
    if not frontends:
        return None
    nodes = sorted(view.find(every(HostSubnet)), key=lambda node: node.name)
    local = [one for one in frontends if one.local]
    serving = (n for n in nodes if all(backends_of(view, one, n.name) for one in local))
    return next(serving, nodes[0] if nodes else None)
