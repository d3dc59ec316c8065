"""Endpoints and EndpointSlice: the two ways to list a Service's backends."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.pods import Protocol
from ryu_apps.resources.kubernetes.services import check_address
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import Index, Lookup, Resource, Value

SERVICE_LABEL = "kubernetes.io/service-name"
MANAGER_LABEL = "endpointslice.kubernetes.io/managed-by"
SELECTOR_MANAGER = "endpointslice-controller.k8s.io"
MIRROR_MANAGER = "endpointslicemirroring-controller.k8s.io"
MAX_SLICE_ENDPOINTS = 1000

LISTINGS_OF: Index[Listing] = Index()
"""(namespace, name of a Service)"""


class EndpointPort(Value, frozen=True):
    port: int = 0
    """A slice may leave it out, and then gives the port no backends."""
    name: str = ""
    protocol: Protocol = "TCP"


class Endpoint(NamedTuple):
    """One IPv4 address behind a Service, whether a pod or a listing tells of it."""

    ip: str
    ready: bool = True
    draining: bool = False
    """It is terminating but still serves, so it is used when no ready one is left."""
    node: str = ""
    hostname: str = ""


class EndpointGroup(NamedTuple):
    """Endpoints that all have the same ports."""

    endpoints: tuple[Endpoint, ...]
    ports: tuple[EndpointPort, ...]


class EndpointAddress(Value, frozen=True):
    ip: str
    hostname: str = ""
    node_name: str = ""


class EndpointSubset(Value, frozen=True):
    addresses: tuple[EndpointAddress, ...] = ()
    ports: tuple[EndpointPort, ...] = ()
    not_ready_addresses: tuple[EndpointAddress, ...] = ()


class Endpoints(Resource, frozen=True):
    """The backends of the Service of the same name. As in Kubernetes, a selector overrules it."""

    plural: ClassVar[str] = "endpoints"
    namespaced: ClassVar[bool] = True

    subsets: tuple[EndpointSubset, ...] = ()

    @property
    def service(self) -> str:
        return self.name

    def groups(self) -> Iterator[EndpointGroup]:
        for subset in self.subsets:
            endpoints = tuple(
                Endpoint(one.ip, ready, node=one.node_name, hostname=one.hostname)
                for ready, listed in ((True, subset.addresses), (False, subset.not_ready_addresses))
                for one in listed
                if not is_ipv6(one.ip)
            )
            yield EndpointGroup(endpoints, subset.ports)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield LISTINGS_OF(self.namespace, self.service)


class EndpointConditions(Value, frozen=True):
    ready: bool = True
    serving: bool = True
    terminating: bool = False


class SliceEndpoint(Value, frozen=True):
    addresses: tuple[str, ...]
    """As in kube-proxy, only the first is used."""
    conditions: EndpointConditions = EndpointConditions()
    hostname: str = ""
    node_name: str = ""


class EndpointSlice(Resource, frozen=True):
    """Some backends of the Service that its `kubernetes.io/service-name` label names."""

    api_version: ClassVar[str] = "discovery.k8s.io/v1"
    plural: ClassVar[str] = "endpointslices"
    namespaced: ClassVar[bool] = True

    address_type: Literal["IPv4", "IPv6", "FQDN"]
    endpoints: tuple[SliceEndpoint, ...] = ()
    ports: tuple[EndpointPort, ...] = ()

    @property
    def service(self) -> str:
        return self.metadata.labels.get(SERVICE_LABEL, "")

    def groups(self) -> Iterator[EndpointGroup]:
        if self.address_type == "IPv4":
            yield EndpointGroup(tuple(map(_from_slice, self.endpoints)), self.ports)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield LISTINGS_OF(self.namespace, self.service)


Listing = Endpoints | EndpointSlice


def _from_slice(listed: SliceEndpoint) -> Endpoint:
    state = listed.conditions
    draining = state.serving and state.terminating
    return Endpoint(listed.addresses[0], state.ready, draining, listed.node_name, listed.hostname)


def check_endpoints(endpoints: Endpoints) -> None:
    for number, subset in enumerate(endpoints.subsets):
        lists = {"addresses": subset.addresses, "notReadyAddresses": subset.not_ready_addresses}
        for name, addresses in lists.items():
            for index, address in enumerate(addresses):
                field = f"subsets[{number}].{name}[{index}]"
                check_address(f"{field}.ip", address.ip)
                _check_names(field, address)
        for index, port in enumerate(subset.ports):
            fields.port(f"subsets[{number}].ports[{index}].port", port.port)
            _check_port(f"subsets[{number}].ports[{index}]", port)


def tidy_slice(document: dict[str, Any], notices: list[str]) -> None:
    labels = document["metadata"].get("labels")
    if not isinstance(labels, dict) or not labels.get(SERVICE_LABEL):
        notices.append(f"belongs to no Service, as it has no label {SERVICE_LABEL}")
    if document.get("addressType") == "FQDN":
        notices.append("addressType: FQDN gives no backends, as in kube-proxy")


def check_slice(listing: EndpointSlice) -> None:
    check = {"IPv4": fields.address, "IPv6": fields.address6, "FQDN": _check_domain}
    fields.at_most("endpoints", listing.endpoints, MAX_SLICE_ENDPOINTS)
    for number, endpoint in enumerate(listing.endpoints):
        field = f"endpoints[{number}]"
        if not endpoint.addresses:
            raise FieldError(f"{field}.addresses", "needs at least one")
        for index, address in enumerate(endpoint.addresses):
            check[listing.address_type](f"{field}.addresses[{index}]", address)
        _check_names(field, endpoint)
    for index, port in enumerate(listing.ports):
        _check_port(f"ports[{index}]", port)
    fields.distinct("ports", (port.name for port in listing.ports))


def _check_domain(field: str, name: str) -> None:
    fields.dns_name(field, name.removesuffix("."))


def _check_names(field: str, endpoint: EndpointAddress | SliceEndpoint) -> None:
    if endpoint.hostname:
        fields.dns_label(f"{field}.hostname", endpoint.hostname)
    if endpoint.node_name:
        fields.dns_name(f"{field}.nodeName", endpoint.node_name)


def _check_port(field: str, port: EndpointPort) -> None:
    if port.port:
        fields.port(f"{field}.port", port.port)
    if port.name:
        fields.dns_label(f"{field}.name", port.name)
