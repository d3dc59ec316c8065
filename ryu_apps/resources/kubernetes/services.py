"""Service: the addresses and ports at which a set of backends answers."""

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
NODE_PORTS = range(30000, 32768)
"""Those that are handed out. A Service may ask for any other, as its cluster may allow it."""
WITH_NODE_PORTS = ("NodePort", "LoadBalancer")
MAX_AFFINITY_SECONDS = 86400
MAX_EXTERNAL_ADDRESSES = 256
MAX_SOURCE_RANGES = 4096
SOURCE_RANGES_ANNOTATION = "service.beta.kubernetes.io/load-balancer-source-ranges"
_POLICIES = ("externalTrafficPolicy", "internalTrafficPolicy")

TrafficPolicy = Literal["Cluster", "Local"]

ON_NODE_PORT: Index[Service] = Index("node-port")
"""(port)"""
WITH_LOCAL_POLICY: Index[Service] = Index()
"""(): the Services that have a `Local` traffic policy, internal or external."""
AT_EXTERNAL_ADDRESS: Index[Service] = Index()
"""(address): by external IP or load balancer address; (address, port); or (): all with one."""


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
    external_ips: tuple[str, ...] = field(name="externalIPs", default=())
    external_traffic_policy: TrafficPolicy = "Cluster"
    internal_traffic_policy: TrafficPolicy = "Cluster"
    load_balancer_source_ranges: tuple[str, ...] = ()
    allocate_load_balancer_node_ports: bool = True
    publish_not_ready_addresses: bool = False

    @property
    def allocates_node_ports(self) -> bool:
        if self.type == "LoadBalancer":
            return self.allocate_load_balancer_node_ports
        return self.type == "NodePort"


class LoadBalancerIngress(Value, frozen=True):
    ip: str = ""
    hostname: str = ""
    ip_mode: Literal["VIP", "Proxy"] = "VIP"
    """A `Proxy` sends to node ports or pods, so no packet for its address reaches a node."""


class LoadBalancerStatus(Value, frozen=True):
    ingress: tuple[LoadBalancerIngress, ...] = ()


class ServiceStatus(Value, frozen=True):
    load_balancer: LoadBalancerStatus = LoadBalancerStatus()


class Service(Resource, frozen=True):
    plural: ClassVar[str] = "services"
    namespaced: ClassVar[bool] = True

    spec: ServiceSpec = field(default_factory=ServiceSpec)
    status: ServiceStatus = ServiceStatus()

    @property
    def ip(self) -> str:
        """The virtual address; empty for a headless or ExternalName Service."""
        return "" if self.spec.cluster_ip == HEADLESS else self.spec.cluster_ip

    @property
    def external_ips(self) -> list[str]:
        """Those of `spec.externalIPs` that are IPv4."""
        return [address for address in self.spec.external_ips if not is_ipv6(address)]

    @property
    def load_balancer_ips(self) -> list[str]:
        """The IPv4 addresses that its load balancer hands on to the nodes unchanged."""
        points = self.status.load_balancer.ingress if self.spec.type == "LoadBalancer" else ()
        return [one.ip for one in points if one.ip and one.ip_mode == "VIP" and not is_ipv6(one.ip)]

    @property
    def source_ranges(self) -> list[str]:
        """The CIDRs, of either family, that its load balancer admits. With none it admits all."""
        if self.spec.type != "LoadBalancer":
            return []
        annotated = self.metadata.annotations.get(SOURCE_RANGES_ANNOTATION, "").strip()
        given = self.spec.load_balancer_source_ranges or (annotated.split(",") if annotated else ())
        return [cidr.strip() for cidr in given]

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield from (ON_NODE_PORT(port.node_port) for port in self.spec.ports if port.node_port)
        if self.ip:
            yield AT_ADDRESS(self.ip)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from self.identifiers()
        if "Local" in (self.spec.internal_traffic_policy, self.spec.external_traffic_policy):
            yield WITH_LOCAL_POLICY()
        if addresses := {*self.external_ips, *self.load_balancer_ips}:
            yield AT_EXTERNAL_ADDRESS()
            for address in addresses:
                yield AT_EXTERNAL_ADDRESS(address)
                yield from (AT_EXTERNAL_ADDRESS(address, port.port) for port in self.spec.ports)


def tidy_service(document: dict[str, Any], notices: list[str]) -> None:
    if isinstance(spec := document.get("spec"), dict):
        # Charts render a policy that nobody chose as empty text.
        document["spec"] = {k: v for k, v in spec.items() if v != "" or k not in _POLICIES}
        if spec.get("trafficDistribution"):
            notices.append("spec.trafficDistribution: not implemented; passed over")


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
    _check_external_addresses(service)


def _check_external_addresses(service: Service) -> None:
    external_ips, points = service.spec.external_ips, service.status.load_balancer.ingress
    fields.at_most("spec.externalIPs", external_ips, MAX_EXTERNAL_ADDRESSES)
    for index, address in enumerate(external_ips):
        check_address(f"spec.externalIPs[{index}]", address)
    fields.at_most("status.loadBalancer.ingress", points, MAX_EXTERNAL_ADDRESSES)
    for index, point in enumerate(points):
        # Desktop clusters report 127.0.0.1, which is valid and never translated.
        valid = not point.ip or fields.is_address(point.ip) or _is_address6(point.ip)
        fields.expect(valid, f"status.loadBalancer.ingress[{index}].ip", "an IP address", point.ip)
    field = "spec.loadBalancerSourceRanges"
    if not service.spec.load_balancer_source_ranges:
        field = f"metadata.annotations.{SOURCE_RANGES_ANNOTATION}"
    fields.at_most(field, service.source_ranges, MAX_SOURCE_RANGES)
    for index, cidr in enumerate(service.source_ranges):
        wanted = "a CIDR such as 198.51.100.0/24"
        fields.expect(fields.ip_version(cidr), f"{field}[{index}]", wanted, cidr)


def check_address(field: str, text: str) -> None:
    """Check a host's address of either family."""
    if is_ipv6(text):
        fields.address6(field, text)
    else:
        fields.address(field, text)


def _is_address6(text: str) -> bool:
    return is_ipv6(text) and "/" not in text


def _check_port(field: str, port: ServicePort, service_type: str) -> None:
    fields.port(f"{field}.port", port.port)
    if port.name:
        fields.dns_label(f"{field}.name", port.name)
    if port.target_port:
        fields.port(f"{field}.targetPort", port.target_port)
    if port.node_port:
        if service_type not in WITH_NODE_PORTS:
            raise FieldError(f"{field}.nodePort", f"needs type NodePort, not {service_type}")
        fields.port(f"{field}.nodePort", port.node_port)
