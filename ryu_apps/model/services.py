"""Services, Endpoints, and the backends that the two come to."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import field

from ryu_apps.model.cluster import View
from ryu_apps.model.network import cluster_network
from ryu_apps.model.pods import HOST_PODS, Pod, Protocol
from ryu_apps.model.resource import AT_ADDRESS, Index, Lookup, Resource, Value
from ryu_apps.model.selectors import Selector

HEADLESS = "None"

ON_NODE_PORT: Index[Service] = Index("node-port")
"""(port)"""
WITHOUT_SELECTOR: Index[Service] = Index()
"""(): the Services whose backends are listed in Endpoints."""


class ServicePort(Value, frozen=True):
    port: int
    name: str = ""
    protocol: Protocol = "TCP"
    target_port: int | str = 0
    """A number, the name of a container port, or 0 for the same as `port`."""
    node_port: int = 0


class ClientIPConfig(Value, frozen=True):
    timeout_seconds: int = 10800


class SessionAffinityConfig(Value, frozen=True):
    client_ip: ClientIPConfig = field(name="clientIP", default=ClientIPConfig())


class ServiceSpec(Value, frozen=True):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"] = "ClusterIP"
    cluster_ip: str = field(name="clusterIP", default="")
    selector: dict[str, str] = {}
    ports: tuple[ServicePort, ...] = ()
    session_affinity: Literal["None", "ClientIP"] = "None"
    session_affinity_config: SessionAffinityConfig = SessionAffinityConfig()
    external_name: str = ""


class Service(Resource, frozen=True):
    plural: ClassVar[str] = "services"
    namespaced: ClassVar[bool] = True

    spec: ServiceSpec = field(default_factory=ServiceSpec)

    @property
    def ip(self) -> str:
        """The virtual address; empty for a headless or ExternalName Service."""
        return "" if self.spec.cluster_ip == HEADLESS else self.spec.cluster_ip

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield from (ON_NODE_PORT(port.node_port) for port in self.spec.ports if port.node_port)
        if self.ip:
            yield AT_ADDRESS(self.ip)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from self.identifiers()
        if not self.spec.selector:
            yield WITHOUT_SELECTOR()


class EndpointAddress(Value, frozen=True):
    ip: str
    hostname: str = ""


class EndpointPort(Value, frozen=True):
    port: int
    name: str = ""
    protocol: Protocol = "TCP"


class EndpointSubset(Value, frozen=True):
    addresses: tuple[EndpointAddress, ...] = ()
    ports: tuple[EndpointPort, ...] = ()


class Endpoints(Resource, frozen=True):
    """The backends of the Service of the same name. As in Kubernetes, a selector overrules it."""

    plural: ClassVar[str] = "endpoints"
    namespaced: ClassVar[bool] = True

    subsets: tuple[EndpointSubset, ...] = ()


class Backend(NamedTuple):
    ip: str
    port: int


def selected_pods(view: View, service: Service) -> list[Pod]:
    """The running pods that a Service selects, `hostNetwork` ones included."""
    if not service.spec.selector:
        return []
    selector = Selector(match_labels=service.spec.selector)
    lookups = [*selector.pod_lookups(service.namespace, view), HOST_PODS(service.namespace)]
    pods = (pod for lookup in lookups for pod in view.find(lookup))
    return [pod for pod in pods if selector.matches(pod.metadata.labels)]


def backends(view: View, service: Service, port: ServicePort) -> list[Backend]:
    """Where a connection to one port of a Service may end, in a fixed order."""
    found = set()
    target = port.target_port or port.port
    for pod in selected_pods(view, service):
        if number := target if isinstance(target, int) else pod.port_named(target, port.protocol):
            found.add(Backend(pod.ip, number))
    if not service.spec.selector and (
        endpoints := view.get(Endpoints, service.name, service.namespace)
    ):
        found.update(
            Backend(address.ip, listed.port)
            for subset in endpoints.subsets
            for listed in subset.ports
            if (listed.name, listed.protocol) == (port.name, port.protocol)
            for address in subset.addresses
        )
    if port.protocol == "UDP":
        # A `hostNetwork` pod on a tunnel's port would let any client forge a VNID.
        cluster = cluster_network(view)
        found = {
            b for b in found if b.port not in cluster.tunnel_ports or cluster.is_for_pods(b.ip)
        }
    return sorted(found)
