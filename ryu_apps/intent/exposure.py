"""The ports of pods that Routes, Services and host ports open to clients outside the cluster."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from ryu_apps.intent.services import backends, selected_pods
from ryu_apps.resources.kubernetes.pods import HOST_PODS, WITH_HOST_PORTS, Pod
from ryu_apps.resources.kubernetes.routes import ROUTES, Ingress, Route
from ryu_apps.resources.kubernetes.services import WITH_NODE_PORTS, Service, ServicePort
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, Key, every


class Seen(Enum):
    """Whom policy sees as the client."""

    ROUTER = "the platform's router or ingress controller"
    GATEWAY = "a Gateway's proxy"
    NODE = "the node that received the connection, which masquerades it"
    CLIENT = "the client itself"


class Exposure(NamedTuple):
    via: Key
    seen: Seen
    pod: Key
    """The pod or, for a Service that selects none, the Service."""
    protocol: str
    port: int
    source_ranges: tuple[str, ...] = ()
    """The only clients that are let in, if there is a limit."""
    port_name: str = ""
    """The name of a port whose number only absent pods could tell; `port` is the Service's."""


def exposures(view: View) -> Iterator[Exposure]:
    for route in view.find(ROUTES()):
        seen = Seen.ROUTER if isinstance(route, Route | Ingress) else Seen.GATEWAY
        for target in dict.fromkeys(route.targets()):
            if service := view.get(Service, target.service, target.namespace):
                for port in (one for one in service.spec.ports if route.uses(target, one)):
                    found = _behind(view, service, port, route.key, seen)
                    number = isinstance(route, Route) and isinstance(target.port, int)
                    yield from (one for one in found if not number or target.port in (0, one.port))
    for service in view.find(every(Service)):
        spec = service.spec
        if spec.type in WITH_NODE_PORTS or spec.external_ips:
            seen = Seen.CLIENT if spec.external_traffic_policy == "Local" else Seen.NODE
            ranges = () if spec.external_ips else tuple(service.source_ranges)
            for port in spec.ports:
                found = _behind(view, service, port, service.key, seen)
                yield from (one._replace(source_ranges=ranges) for one in found)
    for pod in (*view.find(WITH_HOST_PORTS("")), *view.find(HOST_PODS(""))):
        for one in pod.ports:
            if one.host_port and not one.host_ip.startswith("127."):
                via = workload_of(view, pod)
                yield Exposure(via, Seen.CLIENT, pod.key, one.protocol, one.container_port)


def _behind(
    view: View, service: Service, port: ServicePort, via: Key, seen: Seen
) -> Iterator[Exposure]:
    """Pods that are not ready count too, since they may be at any moment."""
    target = port.target_port or port.port
    pods: list[Pod] = selected_pods(view, service)
    for pod in pods:
        if number := target if isinstance(target, int) else pod.port_named(target, port.protocol):
            yield Exposure(via, seen, pod.key, port.protocol, number)
    selected = {pod.ip for pod in pods}
    for address, number in backends(view, service, port):
        listed = None if address in selected else view.first(AT_ADDRESS(address))
        if isinstance(listed, Pod) and listed.real_ip == address:
            yield Exposure(via, seen, listed.key, port.protocol, number)
    if service.spec.selector and not pods:
        number, name = (target, "") if isinstance(target, int) else (port.port, target)
        yield Exposure(via, seen, service.key, port.protocol, number, port_name=name)
