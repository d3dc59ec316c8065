"""PortGroups, and the ACLs that guard them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.ovn.logical import Logical
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import Index, Lookup, StrictValue, Value

MAX_PRIORITY = 32767
MAX_ACL_ID = (1 << 30) - 1

GROUPS_WITH: Index[PortGroup] = Index()
"""(name of a port)"""
GUARDING_GROUP: Index[ACL] = Index()
"""(name of a PortGroup)"""
GUARDING_SWITCH: Index[ACL] = Index()
"""(name of a switch)"""
NAMING_GROUP: Index[ACL] = Index()
"""(name of a PortGroup): the ACLs that have it as a source or a destination."""
RANKED: Index[ACL] = Index()
"""(*rank, action)"""
BY_SOURCE_PORT: Index[ACL] = Index()
"""(protocol): the ACLs that have `sourcePorts`."""
WITH_ACL_ID: Index[ACL] = Index("acl-id")
"""(id)"""


class PortGroupSpec(StrictValue, frozen=True):
    ports: tuple[str, ...] = ()


class PortGroup(Logical, frozen=True):
    plural: ClassVar[str] = "portgroups"

    spec: PortGroupSpec = PortGroupSpec()

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from map(GROUPS_WITH, self.spec.ports)


class Addresses(StrictValue, frozen=True):
    """Any of the CIDRs, or any address of the groups' ports."""

    cidrs: tuple[str, ...] = ()
    port_groups: tuple[str, ...] = ()


class PortRange(StrictValue, frozen=True):
    port: int
    end_port: int | None = None


class IcmpType(StrictValue, frozen=True):
    type: int
    code: int | None = None


class AclMatch(StrictValue, frozen=True):
    """IP packets that meet all of the conditions given."""

    ip_version: Literal[4, 6] | None = None
    protocol: Literal["TCP", "UDP", "SCTP", "ICMP"] | None = None
    source: Addresses | None = None
    destination: Addresses | None = None
    ports: tuple[PortRange, ...] = ()
    """Destination ports."""
    source_ports: tuple[PortRange, ...] = ()
    icmp_types: tuple[IcmpType, ...] = ()


class AclSpec(StrictValue, frozen=True):
    direction: Literal["from-lport", "to-lport"]
    action: Literal["allow", "drop", "reject"]
    port_group: str = ""
    switch: str = ""
    """It guards either a PortGroup's ports, or every LogicalPort of a switch."""
    priority: int = 1000
    stateful: bool = True
    match: AclMatch = AclMatch()


class AclStatus(Value, frozen=True):
    id: int = 0
    """Allocated from 1 and unique, so that conjunction ids never collide and never move."""


class ACL(Logical, frozen=True):
    plural: ClassVar[str] = "acls"
    restricts: ClassVar[bool] = True

    spec: AclSpec
    status: AclStatus = AclStatus()

    @property
    def rank(self) -> tuple[str, str, str, int]:
        """Between two ACLs of the same rank, nothing says which comes first."""
        return self.spec.port_group, self.spec.switch, self.spec.direction, self.spec.priority

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield WITH_ACL_ID(self.status.id)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        spec = self.spec
        yield WITH_ACL_ID(self.status.id)
        yield RANKED(*self.rank, spec.action)
        yield GUARDING_GROUP(spec.port_group) if spec.port_group else GUARDING_SWITCH(spec.switch)
        if spec.match.source_ports:
            yield BY_SOURCE_PORT(spec.match.protocol)
        for end in (spec.match.source, spec.match.destination):
            yield from map(NAMING_GROUP, end.port_groups if end else ())


MAX_MEMBERS = 100_000
MAX_CIDRS = 10_000
MAX_GROUPS = 256
MAX_PORT_RANGES = 1024
MAX_ICMP_TYPES = 256


def check_port_group(group: PortGroup) -> None:
    fields.at_most("spec.ports", group.spec.ports, MAX_MEMBERS)
    fields.names("spec.ports", group.spec.ports)


def check_acl(acl: ACL) -> ACL:
    spec = acl.spec
    if bool(spec.port_group) == bool(spec.switch):
        raise FieldError("spec", "expected exactly one of portGroup and switch")
    fields.dns_name(
        "spec.switch" if spec.switch else "spec.portGroup", spec.switch or spec.port_group
    )
    fields.within("spec.priority", spec.priority, 0, MAX_PRIORITY)
    _check_ports("spec.match.ports", spec.match.ports, spec.match.protocol)
    _check_ports("spec.match.sourcePorts", spec.match.source_ports, spec.match.protocol)
    match = replace(
        spec.match,
        source=_check_end("spec.match.source", spec.match.source),
        destination=_check_end("spec.match.destination", spec.match.destination),
    )
    versions: set[int] = {match.ip_version} if match.ip_version else {4, 6}
    versions &= _versions(match.source) & _versions(match.destination)
    if not versions:
        raise FieldError("spec.match", "it asks for IPv4 and IPv6 at once, so no packet meets it")
    _check_icmp_types(match, versions)
    return replace(acl, spec=replace(spec, match=match))


def _check_ports(field: str, ranges: tuple[PortRange, ...], protocol: str | None) -> None:
    if ranges and protocol in (None, "ICMP"):
        raise FieldError(field, "they need a protocol of TCP, UDP or SCTP")
    fields.at_most(field, ranges, MAX_PORT_RANGES)
    for number, ports in enumerate(ranges):
        fields.port(f"{field}[{number}].port", ports.port)
        if ports.end_port is not None:
            fields.within(f"{field}[{number}].endPort", ports.end_port, ports.port, 65535)


def _check_icmp_types(match: AclMatch, versions: set[int]) -> None:
    field = "spec.match.icmpTypes"
    if match.icmp_types and match.protocol != "ICMP":
        raise FieldError(field, "they need the protocol ICMP")
    if match.icmp_types and len(versions) > 1:
        raise FieldError(field, "IPv4 and IPv6 number them differently; give an ipVersion")
    fields.at_most(field, match.icmp_types, MAX_ICMP_TYPES)
    for number, one in enumerate(match.icmp_types):
        fields.within(f"{field}[{number}].type", one.type, 0, 255)
        fields.within(f"{field}[{number}].code", one.code or 0, 0, 255)


def _check_end(field: str, end: Addresses | None) -> Addresses | None:
    if end is None:
        return None
    if not end.cidrs and not end.port_groups:
        raise FieldError(field, "it is empty; give cidrs or portGroups, or leave it out for any")
    fields.at_most(f"{field}.cidrs", end.cidrs, MAX_CIDRS)
    fields.at_most(f"{field}.portGroups", end.port_groups, MAX_GROUPS)
    fields.names(f"{field}.portGroups", end.port_groups)
    return replace(end, cidrs=fields.prefixes(f"{field}.cidrs", end.cidrs))


def _versions(end: Addresses | None) -> set[int]:
    if end is None or end.port_groups:
        return {4, 6}
    return {6 if is_ipv6(cidr) else 4 for cidr in end.cidrs}
