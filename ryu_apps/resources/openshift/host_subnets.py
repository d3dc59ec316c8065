"""HostSubnet: a node's address, its pods' subnet and its egress IPs. Every node has one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.implied import (
    DECLARED_NODES,
    adopt,
    is_implied,
)
from ryu_apps.resources.links import declared_link
from ryu_apps.resources.openshift.cluster_network import OPENSHIFT_API
from ryu_apps.state.addresses import ip_text, network
from ryu_apps.state.resource import AT_ADDRESS, Index, Lookup, Resource, Value

WITH_SUBNET: Index[HostSubnet] = Index("subnet")
"""(subnet)"""
HOSTING: Index[HostSubnet] = Index()
"""(egress IP): the nodes that list it."""
EGRESS_NODES: Index[HostSubnet] = Index()
"""(): the nodes that have egress IPs or may be given some."""


class HostSubnetStatus(Value, frozen=True):
    lost: bool = False
    """The controller has lost the node's switch, so its egress IPs are not usable."""
    invented: tuple[str, ...] = ()
    """Which of `hostIP` and `subnet` were allocated, because the input did not say."""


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


def tidy_host_subnet(document: dict[str, Any], notices: list[str]) -> None:
    document["metadata"].setdefault("name", document.get("host"))
    adopt(document, "egressIPs", "egressCIDRs")


def check_host_subnet(host: HostSubnet) -> None:
    declared_link(host)
    fields.expect(host.host in ("", host.name), "host", f"its name, {host.name}", host.host)
    if host.host_ip:
        fields.address("hostIP", host.host_ip)
    if host.subnet:
        fields.subnet("subnet", host.subnet)
    fields.addresses("egressIPs", host.egress_ips)
    for index, cidr in enumerate(host.egress_cidrs):
        fields.cidr(f"egressCIDRs[{index}]", cidr)
