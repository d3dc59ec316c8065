"""The sets and maps of a node's table, and their elements as values."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from msgspec import Struct

NETFILTER = "netfilter"
"""What a node's agent is called, where its bridges go by their names."""
NEEDS_EGRESS_IP = "0a:58:00:00:00:01"
"""The source MAC by which br0 tells netfilter that a packet may leave only with an egress IP.

A userspace datapath cannot pass a packet mark to the kernel.
"""
NEEDS_DNAT = "0a:58:00:00:00:02"
"""The source MAC of a call to a Service's external address, which br0 has not judged.

It is judged by its backend, so it may go nowhere untranslated.
"""
READY, DRAINING = "ready", "draining"


class Set(str, Enum):
    """A frontend is `address . protocol . port`; a backend, `address . port`."""

    CLUSTER_NETWORK = "cluster_network"
    SERVICE_NETWORK = "service_network"
    LOCAL_SUBNET = "local_subnet"
    TUNNEL_PORTS = "tunnel_ports"
    NODES = "nodes"
    FRONTENDS = "frontends"
    """To the chain that picks among as many backends as the frontend has."""
    OUTSIDE_FRONTENDS = "outside_frontends"
    """The same, where clients outside the cluster get other backends than those inside."""
    BACKENDS = "backends"
    """From a frontend and a number."""
    CLAIMED = "claimed"
    """The frontends of host ports and external addresses."""
    UNMASQUERADED = "unmasqueraded"
    """The frontends, besides ClusterIPs, whose backends see an outside client's own address."""
    RESTRICTED = "restricted"
    """The frontends that have source ranges."""
    SOURCE_RANGES = "source_ranges"
    """A frontend, and a CIDR that it admits."""
    HAIRPINS = "hairpins"
    """Each local backend's address, twice."""
    STICKY = "sticky"
    """From a frontend with session affinity to the chain that remembers its clients."""
    EGRESS_IPS = "egress_ips"
    """Those that this node holds."""
    EGRESS_PODS = "egress_pods"
    """The pods that leave by them. Older kernels cannot test a map for a key."""
    EGRESS_SOURCES = "egress_sources"
    """From a pod's address to its egress IP."""

    ENDPOINTS = "endpoints"
    """A pool, `ready` or `draining`, and a backend. The agent makes `backends` of these."""
    POOLS = "pools"
    """From a frontend to its pool, and the pool of all its Service port's backends."""
    OUTSIDE_POOLS = "outside_pools"
    """As `pools`, for `outside_frontends`."""
    OWN_ADDRESS = "own_address"
    """Egress IPs go on the interface that has it."""
    TIMEOUTS = "timeouts"
    """The affinity timeouts in use, each of which needs a chain."""
    OCCUPANTS = "occupants"
    """From a local address to a hash of its holder, whose connections go when it does."""


AGENTS_OWN = frozenset(
    {Set.ENDPOINTS, Set.POOLS, Set.OUTSIDE_POOLS, Set.OWN_ADDRESS, Set.TIMEOUTS, Set.OCCUPANTS}
)
"""These guide the agent. The kernel has no such sets."""


class Element(NamedTuple):
    """Key and value are in nft's words. They hold only addresses, numbers and our own names."""

    set: Set
    key: str
    value: str = ""

    @property
    def slot(self) -> tuple[Set, str]:
        return self.set, self.key

    def merged(self, claims: Sequence[Element]) -> Sequence[Element]:
        return [self]


class OnNode(Struct, frozen=True, order=True, gc=False):
    """An element for one node, among those that are compiled once for all nodes."""

    node: str
    element: Element

    @property
    def slot(self) -> OnNode:
        return self

    def merged(self, claims: Sequence[OnNode]) -> Sequence[OnNode]:
        return [self]


def joined(*fields: object) -> str:
    """A concatenation."""
    return " . ".join(map(str, fields))
