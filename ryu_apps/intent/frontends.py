"""The addresses and ports that nodes translate: those of Services, and pods' host ports."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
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
    for port in service.spec.ports if service.ip else ():
        yield _cluster_ip(service, port)
        if port.node_port and not _is_tunnel_port(view, port.protocol, port.node_port):
            yield _node_port(service, port)
    yield from external_frontends(view, service)


def external_frontends(view: View, service: Service) -> Iterator[Frontend]:
    """Those at a Service's load balancer addresses and external IPs."""
    for address in dict.fromkeys((*service.load_balancer_ips, *service.external_ips)):
        for port in service.spec.ports:
            yield from _external(view, service, address, port)


def _cluster_ip(service: Service, port: ServicePort) -> Frontend:
    local = service.spec.internal_traffic_policy == "Local"
    return Frontend(Via.CLUSTER_IP, service.key, service.ip, port.port, port, local)


def _node_port(service: Service, port: ServicePort) -> Frontend:
    local = service.spec.external_traffic_policy == "Local"
    return Frontend(Via.NODE_PORT, service.key, ANY_NODE, port.node_port, port, local)


def _external(view: View, service: Service, address: str, port: ServicePort) -> Iterator[Frontend]:
    usable = service.ip and is_external(cluster_network(view), address)
    if not usable or _is_tunnel_port(view, port.protocol, port.port):
        return
    via, admitted = Via.EXTERNAL_IP, None
    if address in service.load_balancer_ips:
        via, admitted = Via.LOAD_BALANCER, _admitted(tuple(service.source_ranges))
    local = service.spec.external_traffic_policy == "Local"
    yield Frontend(via, service.key, address, port.port, port, local, admitted)


@lru_cache(maxsize=256)
def _admitted(ranges: tuple[str, ...]) -> tuple[str, ...] | None:
    if not ranges:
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


def frontends_at(view: View, address: str, protocol: str, port: int | None) -> list[Frontend]:
    """All that ask for an address and port. Only the first is served."""
    called = (
        one for one in _near(view, address, port) if (one.protocol, one.port) == (protocol, port)
    )
    return sorted(called, key=lambda one: (one.via, one.owner))


def frontend_at(view: View, address: str, protocol: str, port: int | None) -> Frontend | None:
    """The frontend that a connection calls, if any."""
    return next(iter(frontends_at(view, address, protocol, port)), None)


def _near(view: View, address: str, number: int | None) -> Iterator[Frontend]:
    """Frontends at an address, among them all that have a port's number."""
    holder = view.first(AT_ADDRESS(address))
    if isinstance(holder, Service):
        yield from (_cluster_ip(holder, port) for port in holder.spec.ports)
    for service in view.find(AT_EXTERNAL_ADDRESS(address, number)):
        for port in (port for port in service.spec.ports if port.port == number):
            yield from _external(view, service, address, port)
    if isinstance(holder, HostSubnet) and holder.host_ip == address:
        for pod in view.find(WITH_HOST_PORTS(holder.name)):
            yield from host_frontends(view, pod)
        for service in view.find(ON_NODE_PORT(number)):
            for port in service.spec.ports:
                if not _is_tunnel_port(view, port.protocol, port.node_port):
                    yield _node_port(service, port)


def backends_of(view: View, frontend: Frontend, node: str = "") -> list[Backend]:
    """Where a new connection to a frontend may end. `node` counts only its own backends."""
    owner = view.at(frontend.owner)
    if isinstance(owner, Service):
        return backends(view, owner, frontend.target, node)
    return [Backend(owner.ip, frontend.target.port)] if isinstance(owner, Pod) else []


def entry_node(view: View, address: str) -> HostSubnet | None:
    """The node to which the lab, and so a trace, routes a Service's external address.

    It is the first by name; under a `Local` policy, the first with a backend, which is what a load
    balancer's health checks would find. An address that a node or an ExternalHost holds has none.
    """
    services = view.find(AT_EXTERNAL_ADDRESS(address))
    frontends = [
        one for service in services for one in external_frontends(view, service)
        if one.address == address
    ]  # fmt: skip
    if not frontends or view.count(AT_ADDRESS(address)):
        return None
    nodes = sorted(view.find(every(HostSubnet)), key=lambda node: node.name)
    local = [one for one in frontends if one.local]
    serving = (n for n in nodes if all(backends_of(view, one, n.name) for one in local))
    return next(serving, nodes[0] if nodes else None)


def entry_nodes(view: View) -> dict[str, HostSubnet]:
    """The entry node of each external address that has one."""
    services = view.find(AT_EXTERNAL_ADDRESS())
    addresses = {one.address for service in services for one in external_frontends(view, service)}
    return {address: node for address in sorted(addresses) if (node := entry_node(view, address))}
