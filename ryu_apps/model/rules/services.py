"""Admitting Services, which get an address and node ports, and Endpoints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.addresses import contains, ip_number
from ryu_apps.model.fields import FieldError
from ryu_apps.model.pools import allocate, free_addresses, host_numbers
from ryu_apps.model.resource import AT_ADDRESS, every
from ryu_apps.model.rules.write import Group, Rules, Write
from ryu_apps.model.services import HEADLESS, ON_NODE_PORT, Endpoints, Service, ServicePort

NODE_PORTS = range(30000, 32768)
MAX_AFFINITY_SECONDS = 86400

_WITH_NODE_PORTS = ("NodePort", "LoadBalancer")
_NOT_IMPLEMENTED = ("externalIPs", "loadBalancerSourceRanges")
_POLICIES = ("externalTrafficPolicy", "internalTrafficPolicy")


def tidy(document: dict[str, Any], notices: list[str]) -> None:
    if isinstance(spec := document.get("spec"), dict):
        asked = [key for key in _NOT_IMPLEMENTED if spec.get(key)]
        asked += [key for key in _POLICIES if spec.get(key) == "Local"]
        notices += (f"spec.{key}: not implemented; passed over" for key in asked)


def check(service: Service) -> None:
    spec = service.spec
    fields.labels("spec.selector", spec.selector)
    if service.ip and ":" not in service.ip:
        fields.address("spec.clusterIP", service.ip)
    if spec.type == "ExternalName":
        fields.dns_name("spec.externalName", spec.external_name.removesuffix("."))
        fields.expect(not service.ip, "spec.clusterIP", "none for ExternalName", service.ip)
    elif spec.cluster_ip != HEADLESS and not spec.ports:
        raise FieldError("spec.ports", "missing; only a headless Service may have none")
    if spec.cluster_ip == HEADLESS and spec.type in _WITH_NODE_PORTS:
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
        if service_type not in _WITH_NODE_PORTS:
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


def admit(write: Write) -> None:
    draft = write.draft
    if write.network_changed:
        write.give_again([*draft.find(every(Service)), *draft.find(every(Endpoints))])
    if write.given(Service):
        _admit_services(write)
    for endpoints in write.given(Endpoints):
        _check_targets(write, endpoints)
        draft.put(endpoints)


def _admit_services(write: Write) -> None:
    draft = write.draft
    services = write.make_way([_keeping(write, service) for service in write.given(Service)])
    for service in services:
        if service.ip:
            write.claim(service, "spec.clusterIP", service.ip, AT_ADDRESS(service.ip))
        for index, port in enumerate(service.spec.ports):
            if number := port.node_port:
                write.claim(service, f"spec.ports[{index}].nodePort", number, ON_NODE_PORT(number))
        draft.put(service)
    # The first address is by custom the Kubernetes API's, which a later write may bring.
    numbers = host_numbers(write.network.service_network)
    addresses = free_addresses(draft, numbers[1:] or numbers)
    node_ports = allocate(draft, NODE_PORTS, ON_NODE_PORT)
    for service in services:
        _complete(write, service, addresses, node_ports)


def _keeping(write: Write, service: Service) -> Service:
    """The Service with the address and node ports that it declares or had before."""
    spec, cluster = service.spec, write.network
    old = write.old(Service, service.name, service.namespace)
    usable, address = host_numbers(cluster.service_network), spec.cluster_ip
    if service.ip and (":" in address or ip_number(address) not in usable):
        address = ""
    if not address and old and old.ip and spec.type != "ExternalName":
        if ip_number(old.ip) in usable:
            address = old.ip
        elif not write.starting:
            problem = f"{old.ip} would lie outside {cluster.service_network} of {cluster.key}"
            raise write.conflict(service, f"spec.clusterIP: {problem}")
    if service.ip and address != service.ip:
        what = f"given other addresses, as their clusterIP is not in {cluster.service_network}"
        write.notice(what, service.key)
    ports = spec.ports
    if old and spec.type in _WITH_NODE_PORTS:
        ports = tuple(_keeping_node_ports(ports, old.spec.ports))
    return replace(service, spec=replace(spec, cluster_ip=address, ports=ports))


def _keeping_node_ports(
    ports: tuple[ServicePort, ...], old: tuple[ServicePort, ...]
) -> Iterator[ServicePort]:
    """A port keeps the node port of the old one with its name, or else with its number."""
    used = {(port.protocol, port.node_port) for port in ports}
    for port in ports:
        alike = [was for was in old if port.name and was.name == port.name]
        alike += [was for was in old if (was.protocol, was.port) == (port.protocol, port.port)]
        kept = (was.node_port for was in alike if (port.protocol, was.node_port) not in used)
        number = port.node_port or next(kept, 0)
        used.add((port.protocol, number))
        yield replace(port, node_port=number)


def _complete(
    write: Write, service: Service, addresses: Iterator[str], node_ports: Iterator[int]
) -> None:
    spec = service.spec
    if not spec.cluster_ip and spec.type != "ExternalName":
        if not (address := next(addresses, None)):
            block = f"{write.network.service_network} of {write.network.key}"
            raise write.conflict(service, f"spec.clusterIP: no address is left in {block}")
        spec = replace(spec, cluster_ip=address)
        write.draft.put(replace(service, spec=spec))
    for index, port in enumerate(spec.ports):
        if spec.type in _WITH_NODE_PORTS and not port.node_port:
            if not (number := next(node_ports, None)):
                problem = f"all from {NODE_PORTS[0]} to {NODE_PORTS[-1]} are in use"
                raise write.conflict(service, f"spec.ports[{index}].nodePort: {problem}")
            ports = (*spec.ports[:index], replace(port, node_port=number), *spec.ports[index + 1 :])
            spec = replace(spec, ports=ports)
            write.draft.put(replace(service, spec=spec))


def _check_targets(write: Write, endpoints: Endpoints) -> None:
    cluster = write.network
    for number, subset in enumerate(endpoints.subsets):
        tunnels = {port.port for port in subset.ports if port.protocol == "UDP"}
        tunnels &= cluster.tunnel_ports
        for index, address in enumerate(subset.addresses):
            field = f"subsets[{number}].addresses[{index}].ip: {address.ip}"
            if contains(cluster.service_network, address.ip):
                block = f"the service range {cluster.service_network} of {cluster.key}"
                raise write.invalid(endpoints, f"{field} lies in {block}")
            if tunnels and not cluster.is_for_pods(address.ip):
                problem = f"is no pod's, and UDP {min(tunnels)} there could forge tunnel packets"
                raise write.invalid(endpoints, f"{field} {problem}")


GROUP = Group(
    admit,
    (
        Rules(Service, ("svc",), tidy=tidy, check=check, check_name=fields.dns_label),
        Rules(Endpoints, ("ep",), check=check_endpoints),
    ),
)
