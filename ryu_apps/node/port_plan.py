"""How a pod or a logical port is plugged in and configured, in the lab and on a real node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.node import bridges
from ryu_apps.node.network import DEVICE
from ryu_apps.pipelines.ovn.switches import first_router_port
from ryu_apps.resources.kubernetes.pods import ROUTES_ANNOTATION, Pod
from ryu_apps.resources.links import Bandwidth, bandwidth
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.ports import ADDRESS_ANNOTATION, LogicalPort
from ryu_apps.resources.ovn.routers import RouterPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import MULTICAST, network
from ryu_apps.state.cluster import View


class PortPlan(NamedTuple):
    """The OVS port that a host is behind, and what the host is given."""

    node: str
    bridge: str
    port: str
    mac: str
    addresses: tuple[str, ...]
    """With their prefix lengths. A host that asks DHCP is given no IPv4 address."""
    routes: tuple[str, ...]
    name_servers: tuple[str, ...]
    vlan: int = 0
    """For a child port: its tag on the interface of the host that carries it."""
    bandwidth: Bandwidth = Bandwidth()

    @property
    def wiring(self) -> tuple[object, ...]:
        """What cannot change without plugging the host in anew."""
        return self.node, self.bridge, self.port, self.mac, self.addresses, self.vlan


def pod_plan(pod: Pod, view: View) -> PortPlan:
    node = view.require(HostSubnet, pod.node)
    address = f"{pod.ip}/{network(node.subnet).prefixlen}"
    routes = tuple(_pod_routes(pod, node, cluster_network(view)))
    return PortPlan(
        pod.node,
        bridges.BRIDGE,
        pod.status.port,
        pod.status.mac,
        (address,),
        routes,
        (node.gateway,),
        bandwidth=bandwidth(pod),
    )


def logical_port_plan(port: LogicalPort, view: View) -> PortPlan:
    spec, switch = port.spec, view.require(LogicalSwitch, port.spec.switch).spec
    addresses = [f"{spec.ip6}/64"] * bool(spec.ip6)
    if ADDRESS_ANNOTATION not in port.metadata.annotations:
        addresses.insert(0, f"{spec.ip}/{network(switch.subnet).prefixlen}")
    return PortPlan(
        spec.node, bridges.BR_INT, spec.port, spec.mac, tuple(addresses),
        tuple(_port_routes(port, view)), switch.dhcp.dns_servers, spec.vlan,
    )  # fmt: skip


def via(gateway: str) -> str:
    return f"via {gateway} dev {DEVICE} onlink"


def cluster_routes(node: HostSubnet, cluster: ClusterNetwork) -> dict[str, str]:
    """A pod's routes beside the default: each network's gateway, or "" if it is on the link."""
    on_link = {str(network(cidr)): "" for cidr in (node.subnet, *cluster.cidrs, MULTICAST)}
    return {str(network(cluster.service_network)): node.gateway, **on_link}


def _pod_routes(pod: Pod, node: HostSubnet, cluster: ClusterNetwork) -> Iterator[str]:
    yield f"default {via(node.gateway)}"
    if pod.metadata.annotations.get(ROUTES_ANNOTATION) != "gateway":
        for cidr, gateway in cluster_routes(node, cluster).items():
            yield f"{cidr} {via(gateway)}" if gateway else f"{cidr} dev {DEVICE}"


def _port_routes(port: LogicalPort, view: View) -> Iterator[str]:
    """A port that asks DHCP gets its IPv4 routes from there."""
    switch = view.require(LogicalSwitch, port.spec.switch)
    router = first_router_port(view, switch.name) or RouterPort(switch.name)
    if ADDRESS_ANNOTATION not in port.metadata.annotations:
        yield from _subnet_routes(switch.spec.subnet, "0.0.0.0/0", router.ip)
    if port.spec.ip6:
        yield from _subnet_routes(switch.spec.subnet6, "::/0", router.ip6)


def _subnet_routes(subnet: str, everywhere: str, gateway: str) -> Iterator[str]:
    yield f"{subnet} dev {DEVICE}"
    if gateway:
        yield f"{everywhere} {via(gateway)}"
