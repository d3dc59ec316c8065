"""The routes of a pod or a logical port, as `ip route` takes them."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.model.addresses import MULTICAST, network
from ryu_apps.model.cluster import View
from ryu_apps.model.logical import ADDRESS_ANNOTATION, LogicalPort, LogicalSwitch, RouterPort
from ryu_apps.model.network import ClusterNetwork
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.pods import ROUTES_ANNOTATION, Pod
from ryu_apps.node.network import DEVICE
from ryu_apps.pipelines.ovn.switches import first_router_port


def via(gateway: str) -> str:
    return f"via {gateway} dev {DEVICE} onlink"


def pod_routes(pod: Pod, node: HostSubnet, cluster: ClusterNetwork) -> Iterator[str]:
    yield f"default {via(node.gateway)}"
    if pod.metadata.annotations.get(ROUTES_ANNOTATION) != "gateway":
        yield f"{network(cluster.service_network)} {via(node.gateway)}"
        for cidr in (node.subnet, *cluster.cidrs, MULTICAST):
            yield f"{network(cidr)} dev {DEVICE}"


def port_routes(port: LogicalPort, view: View) -> Iterator[str]:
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
