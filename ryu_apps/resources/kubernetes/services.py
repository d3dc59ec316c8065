"""Service and Endpoints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.pods import Protocol
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import AT_ADDRESS, Index, Lookup, Resource, Value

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


NODE_PORTS = range(30000, 32768)
MAX_AFFINITY_SECONDS = 86400
WITH_NODE_PORTS = ("NodePort", "LoadBalancer")
_NOT_IMPLEMENTED = ("externalIPs", "loadBalancerSourceRanges")
_POLICIES = ("externalTrafficPolicy", "internalTrafficPolicy")


def tidy_service(document: dict[str, Any], notices: list[str]) -> None:
    if isinstance(spec := document.get("spec"), dict):
        asked = [key for key in _NOT_IMPLEMENTED if spec.get(key)]
        asked += [key for key in _POLICIES if spec.get(key) == "Local"]
        notices += (f"spec.{key}: not implemented; passed over" for key in asked)


def check_service(service: Service) -> None:
    spec = service.spec
    fields.labels("spec.selector", spec.selector)
    if service.ip and not is_ipv6(service.ip):
        fields.address("spec.clusterIP", service.ip)
    if spec.type == "ExternalName":
        fields.dns_name("spec.externalName", spec.external_name.removesuffix("."))
        fields.expect(not service.ip, "spec.clusterIP", "none for ExternalName", service.ip)
    elif spec.cluster_ip != HEADLESS and not spec.ports:
        raise FieldError("spec.ports", "missing; only a headless Service may have none")
    if spec.cluster_ip == HEADLESS and spec.type in WITH_NODE_PORTS:
        raise FieldError("spec.clusterIP", f"a {spec.type} Service cannot be headless")
    timeout = spec.session_affinity_config.client_ip.timeout_seconds
    field = "spec.sessionAffinityConfig.clientIP.timeoutSeconds"
    fields.within(field, timeout, 1, MAX_AFFINITY_SECONDS)
    for index, port in enumerate(spec.ports):
        _check_port(f"spec.ports[{index}]", port, spec.type)
        if not port.name and not spec.selector and len(spec.ports) > 1:
            raise FieldError(f"spec.ports[{index}].name", "missing; Endpoints find a port by it")
    fields.distinct("spec.ports", (port.name for port in spec.ports if port.name))
    fields.distinct("spec.ports", (f"{port.protocol} {port.port}" for port in spec.ports))
    opened = (f"{port.protocol} nodePort {port.node_port}" for port in spec.ports if port.node_port)
    fields.distinct("spec.ports", opened)


def _check_port(field: str, port: ServicePort, service_type: str) -> None:
    fields.port(f"{field}.port", port.port)
    if port.name:
        fields.dns_label(f"{field}.name", port.name)
    if port.target_port:
        fields.port(f"{field}.targetPort", port.target_port)
    if port.node_port:
        if service_type not in WITH_NODE_PORTS:
            raise FieldError(f"{field}.nodePort", f"needs type NodePort, not {service_type}")
        fields.within(f"{field}.nodePort", port.node_port, NODE_PORTS[0], NODE_PORTS[-1])


def check_endpoints(endpoints: Endpoints) -> None:
    for number, subset in enumerate(endpoints.subsets):
        for index, address in enumerate(subset.addresses):
            field = f"subsets[{number}].addresses[{index}]"
            fields.address(f"{field}.ip", address.ip)
            if address.hostname:
                fields.dns_label(f"{field}.hostname", address.hostname)
        for index, port in enumerate(subset.ports):
            field = f"subsets[{number}].ports[{index}]"
            fields.port(f"{field}.port", port.port)
            if port.name:
                fields.dns_label(f"{field}.name", port.name)
