"""Nodes, and the hosts beside them. Every node has both a Node and a HostSubnet."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.model.addresses import ip_text, network
from ryu_apps.model.implied import is_implied
from ryu_apps.model.network import OPENSHIFT_API
from ryu_apps.model.resource import AT_ADDRESS, Index, Lookup, Resource, StrictValue, Value

RYUSHIFT_API = "ryushift.io/v1"
FIRST_NODES = ("node-1", "node-2")
"""The nodes of a cluster that declares none."""

DECLARED_NODES: Index[Resource] = Index()
"""(): the Nodes and HostSubnets that a user wrote."""
WITH_SUBNET: Index[HostSubnet] = Index("subnet")
"""(subnet)"""
HOSTING: Index[HostSubnet] = Index()
"""(egress IP): the nodes that list it."""
EGRESS_NODES: Index[HostSubnet] = Index()
"""(): the nodes that have egress IPs or may be given some."""
HOSTS_NAMED: Index[ExternalHost] = Index()
"""(DNS name)"""


class NodeAddress(Value, frozen=True):
    type: str
    address: str


class NodeSpec(Value, frozen=True):
    pod_cidr: str = field(name="podCIDR", default="")
    unschedulable: bool = False


class NodeStatus(Value, frozen=True):
    addresses: tuple[NodeAddress, ...] = ()


class Node(Resource, frozen=True):
    plural: ClassVar[str] = "nodes"

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def internal_ip(self) -> str:
        internal = (entry.address for entry in self.status.addresses if entry.type == "InternalIP")
        return next((address for address in internal if ":" not in address), "")

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if not is_implied(self):
            yield DECLARED_NODES()


class HostSubnetStatus(Value, frozen=True):
    lost: bool = False
    """The controller has lost the node's switch, so its egress IPs are not usable."""


class HostSubnet(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OPENSHIFT_API
    plural: ClassVar[str] = "hostsubnets"

    host: str = ""
    host_ip: str = field(name="hostIP", default="")
    subnet: str = ""
    egress_ips: tuple[str, ...] = field(name="egressIPs", default=())
    egress_cidrs: tuple[str, ...] = field(name="egressCIDRs", default=())
    status: HostSubnetStatus = HostSubnetStatus()

    @property
    def gateway(self) -> str:
        """The node's own address in its subnet, which `tun0` holds."""
        return ip_text(int(network(self.subnet).network_address) + 1)

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield WITH_SUBNET(self.subnet)
        yield AT_ADDRESS(self.host_ip)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if not is_implied(self):
            yield DECLARED_NODES()
        if self.subnet:
            yield WITH_SUBNET(self.subnet)
            yield AT_ADDRESS(self.gateway)
        yield AT_ADDRESS(self.host_ip)
        yield from map(HOSTING, self.egress_ips)
        if self.egress_ips or self.egress_cidrs:
            yield EGRESS_NODES()


class ExternalHostSpec(StrictValue, frozen=True):
    ip: str = ""
    ports: tuple[int, ...] = (80,)
    """Where it answers in the lab, over TCP and UDP."""
    dns_names: tuple[str, ...] = ()
    """Names that resolve to it, besides its own."""


class ExternalHost(Resource, frozen=True, forbid_unknown_fields=True):
    """A host outside the cluster, inside the lab."""

    api_version: ClassVar[str] = RYUSHIFT_API
    plural: ClassVar[str] = "externalhosts"

    spec: ExternalHostSpec = ExternalHostSpec()

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield AT_ADDRESS(self.spec.ip)
        yield from map(HOSTS_NAMED, (self.name, *self.spec.dns_names))
