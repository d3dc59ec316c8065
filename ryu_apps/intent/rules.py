"""Ordered rules: the one form into which every kind of policy, and tenancy, is turned.

A connection must be let through on each side that it passes. On a side, the first rule that
matches decides: by tier, and then by priority. A connection that no rule decides is allowed.
"""

from __future__ import annotations

from enum import Enum, IntEnum
from typing import NamedTuple

from ryu_apps.intent.address_sets import AddressSet
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.resource import Key
from ryu_apps.state.spans import Span


class Side(Enum):
    """Where a connection is judged."""

    EGRESS = "egress"
    """As it leaves its client, which is the subject."""
    INGRESS = "ingress"
    """As it reaches its server, which is the subject."""
    FIREWALL = "firewall"
    """As it leaves the cluster. Its client is the subject."""


class Tier(IntEnum):
    """Lower tiers are asked first."""

    TRANSITION = 0
    TENANCY = 1
    ADMIN = 2
    NAMESPACE = 3
    BASELINE = 4


class Decision(Enum):
    ALLOW = "allow"
    DENY = "deny"
    PASS = "pass"
    """Skip the rest of this tier, and leave the connection to the next."""


class Ports(NamedTuple):
    """A range of one protocol's ports, or the port that the server calls `name`."""

    protocol: str
    first: int = 0
    last: int = 65535
    name: str = ""

    def on(self, server: Pod | None) -> Span | None:
        """Its numbers on a server. Only a pod has names for its ports."""
        if not self.name:
            return self.first, self.last
        number = server.port_named(self.name, self.protocol) if server else None
        return (number, number) if number else None


class Rule(NamedTuple):
    side: Side
    tier: Tier
    priority: int
    """Higher ones are asked first. Rules of one priority never disagree."""
    action: Decision
    subjects: AddressSet
    source: Key
    """The resource that it was made from."""
    name: str = ""
    """Its name there, such as `ingress[0]`. A policy's closing deny has none."""
    peers: tuple[AddressSet, ...] = ()
    """The other end is in one of these. With none, it may be anybody."""
    ports: tuple[Ports, ...] = ()
    """With none, every port and protocol."""
    id: int = 0
    """Unique and lasting among the rules of its tier, where flows need a number for it."""

    title: str = ""
    """What its author called it, in the kinds that let them."""

    @property
    def order(self) -> tuple[int, int, Key]:
        return self.tier, -self.priority, self.source

    def __str__(self) -> str:
        """As in `AdminNetworkPolicy guard, ingress[0] "no-dev", in the admin tier`."""
        title = f' "{self.title}"' if self.title else ""
        is_tiered = self.tier in (Tier.ADMIN, Tier.BASELINE)
        tier = f"in the {self.tier.name.lower()} tier" if is_tiered else ""
        return ", ".join(filter(None, (str(self.source), self.name + title, tier)))
