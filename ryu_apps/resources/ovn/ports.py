"""LogicalPort: a host's place on a logical switch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.pods import (
    COMMAND_ANNOTATION,
    LEARN,
    ON_PORT,
    check_annotations,
    check_port_name,
)
from ryu_apps.resources.ovn.logical import HOLDING, WITH_PORT_KEY, WITH_ZONE, Logical
from ryu_apps.state.resource import Index, Lookup, StrictValue, Value

MAX_VLAN = 4094
ADDRESS_ANNOTATION = "ryushift.io/address"
"""`dhcp`: the lab's host asks for its address, and is not given it."""
PORTS_OF: Index[LogicalPort] = Index()
"""(switch)"""
PORTS_ON: Index[LogicalPort] = Index()
"""(node)"""
PORTS_AT: Index[LogicalPort] = Index()
"""(switch, node)"""
UNSECURED: Index[LogicalPort] = Index()
"""(switch): its ports that have no port security."""
CHILDREN_OF: Index[LogicalPort] = Index()
"""(name of the parent port)"""
ON_VLAN: Index[LogicalPort] = Index()
"""(name of the parent port, VLAN)"""
WITH_MORE_ADDRESSES: Index[LogicalPort] = Index()
"""(switch): its ports that have `allowedAddresses`."""


class LogicalPortSpec(StrictValue, frozen=True):
    switch: str
    node: str = ""
    ip: str = ""
    ip6: str = ""
    mac: str = ""
    """A MAC, or `learn`: unknown to the controller, and found by ARP."""
    port: str = ""
    """The OVS port's name. A child has its parent's."""
    parent: str = ""
    vlan: int = 0
    """The tag of a child's frames on its parent's interface."""
    port_security: bool = True
    allowed_addresses: tuple[str, ...] = ()
    """CIDRs, of either family, that it may use besides its own addresses."""


class LogicalPortStatus(Value, frozen=True):
    key: int = 0
    """Unique within its switch, and carried in Geneve's option."""
    zone: int = 0
    """Its conntrack zone, unique on its node."""


class LogicalPort(Logical, frozen=True):
    plural: ClassVar[str] = "logicalports"

    spec: LogicalPortSpec
    status: LogicalPortStatus = LogicalPortStatus()

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.spec.ip, self.spec.ip6) if self.spec.ip6 else (self.spec.ip,)

    @property
    def learns(self) -> bool:
        return self.spec.mac == LEARN

    def identifiers(self) -> Iterator[Lookup[Any]]:
        spec = self.spec
        yield WITH_PORT_KEY(spec.switch, self.status.key)
        yield WITH_ZONE(spec.node, self.status.zone)
        yield from (HOLDING(spec.switch, address) for address in self.addresses)
        if not self.learns:
            yield HOLDING(spec.switch, spec.mac)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        spec = self.spec
        yield PORTS_OF(spec.switch)
        yield PORTS_ON(spec.node)
        yield PORTS_AT(spec.switch, spec.node)
        yield from self.identifiers()
        if spec.parent:
            yield CHILDREN_OF(spec.parent)
            yield ON_VLAN(spec.parent, spec.vlan)
        else:
            yield ON_PORT(spec.node, spec.port)
        if not spec.port_security:
            yield UNSECURED(spec.switch)
        if spec.allowed_addresses:
            yield WITH_MORE_ADDRESSES(spec.switch)


def server_name(port: LogicalPort) -> str:
    """The server that a port was made for, if any. Such a port is plugged by that server's node."""
    owners = port.metadata.owner_references
    return next((owner.name for owner in owners if owner.kind == "Server"), "")


PORT_ANNOTATIONS = (COMMAND_ANNOTATION, ADDRESS_ANNOTATION)
MAX_ALLOWED_ADDRESSES = 1024


def check_logical_port(port: LogicalPort) -> LogicalPort:
    spec, annotations = port.spec, port.metadata.annotations
    if port.name[0].isdigit() and fields.is_address(port.name):
        raise FieldError("metadata.name", "as an endpoint, it would be taken for an address")
    if annotations:
        check_annotations("metadata.annotations", annotations)
        way = annotations.get(ADDRESS_ANNOTATION, "dhcp")
        fields.expect(way == "dhcp", f"metadata.annotations.{ADDRESS_ANNOTATION}", '"dhcp"', way)
    fields.dns_name("spec.switch", spec.switch)
    if spec.node:
        fields.dns_name("spec.node", spec.node)
    if spec.ip:
        fields.address("spec.ip", spec.ip)
    if spec.mac not in ("", LEARN):
        fields.mac("spec.mac", spec.mac)
    if spec.port:
        check_port_name("spec.port", spec.port)
    _check_child(spec)
    fields.at_most("spec.allowedAddresses", spec.allowed_addresses, MAX_ALLOWED_ADDRESSES)
    spec = replace(
        spec,
        ip6=spec.ip6 and fields.address6("spec.ip6", spec.ip6),
        mac=spec.mac.lower(),
        allowed_addresses=fields.prefixes("spec.allowedAddresses", spec.allowed_addresses),
    )
    return replace(port, spec=spec)


def _check_child(spec: LogicalPortSpec) -> None:
    if spec.parent:
        fields.dns_name("spec.parent", spec.parent)
        if not spec.vlan:
            raise FieldError("spec.vlan", f"a child port needs one, from 1 to {MAX_VLAN}")
        fields.within("spec.vlan", spec.vlan, 1, MAX_VLAN)
    elif spec.vlan:
        raise FieldError("spec.vlan", "only a port that has a parent is on a VLAN")
