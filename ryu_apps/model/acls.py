"""PortGroups, and the ACLs that guard them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from ryu_apps.model.logical import Logical
from ryu_apps.model.resource import Index, Lookup, StrictValue, Value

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


class AclMatch(StrictValue, frozen=True):
    """IP packets that meet all of the conditions given."""

    ip_version: Literal[4, 6] | None = None
    protocol: Literal["TCP", "UDP", "SCTP", "ICMP"] | None = None
    source: Addresses | None = None
    destination: Addresses | None = None
    ports: tuple[PortRange, ...] = ()
    """Destination ports."""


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
        for end in (spec.match.source, spec.match.destination):
            yield from map(NAMING_GROUP, end.port_groups if end else ())
