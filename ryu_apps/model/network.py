"""The cluster's address ranges and its isolation mode."""

from __future__ import annotations

from enum import Enum
from typing import ClassVar

from msgspec import field

from ryu_apps.model.addresses import contains, ip_number, ip_text, network
from ryu_apps.model.cluster import View
from ryu_apps.model.implied import implied
from ryu_apps.model.pools import host_numbers
from ryu_apps.model.resource import Resource, StrictValue

OPENSHIFT_API = "network.openshift.io/v1"
VXLAN_PORT = 4789
GENEVE_PORT = 6081


class Mode(str, Enum):
    """How tenants are kept apart, by the name of OpenShift's plugin."""

    SUBNET = "redhat/openshift-ovs-subnet"
    MULTITENANT = "redhat/openshift-ovs-multitenant"
    NETWORKPOLICY = "redhat/openshift-ovs-networkpolicy"

    @property
    def short(self) -> str:
        return self.name.lower()


class PodRange(StrictValue, frozen=True, omit_defaults=False):
    cidr: str = field(name="CIDR")
    host_subnet_length: int = 9
    """The number of host bits in each node's subnet."""


class ClusterNetwork(Resource, frozen=True, omit_defaults=False, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OPENSHIFT_API
    plural: ClassVar[str] = "clusternetworks"

    cluster_networks: tuple[PodRange, ...] = (PodRange(cidr="10.128.0.0/14"),)
    service_network: str = "172.30.0.0/16"
    plugin_name: Mode = Mode.NETWORKPOLICY
    vxlan_port: int = VXLAN_PORT

    @property
    def mode(self) -> Mode:
        return self.plugin_name

    @property
    def cidrs(self) -> list[str]:
        return [entry.cidr for entry in self.cluster_networks]

    @property
    def tunnel_ports(self) -> set[int]:
        """The UDP ports on which a node might take a packet for a tunnel's."""
        return {self.vxlan_port, VXLAN_PORT, GENEVE_PORT}

    @property
    def subnet_count(self) -> int:
        ranges = self.cluster_networks
        return sum(network(r.cidr).num_addresses >> r.host_subnet_length for r in ranges)

    @property
    def smallest_room(self) -> int:
        """The pods that the smallest subnet holds, beside its gateway."""
        return min((1 << entry.host_subnet_length) - 3 for entry in self.cluster_networks)

    def subnet_around(self, address: str) -> str:
        """The node's subnet that `address` would lie in; empty outside the pods' ranges."""
        for entry in self.cluster_networks:
            if contains(entry.cidr, address):
                bits = entry.host_subnet_length
                return f"{ip_text(ip_number(address) >> bits << bits)}/{32 - bits}"
        return ""

    def is_for_pods(self, address: str) -> bool:
        """Whether only a pod can ever have `address`: no gateway, and nothing outside."""
        subnet = self.subnet_around(address)
        return bool(subnet) and ip_number(address) in host_numbers(subnet, skip=1)

    def holds(self, address: str) -> bool:
        """Whether `address` lies in the pods' ranges."""
        return any(contains(cidr, address) for cidr in self.cidrs)


DEFAULT_NETWORK = ClusterNetwork(metadata=implied("default"))


def cluster_network(view: View) -> ClusterNetwork:
    return view.get(ClusterNetwork, "default") or DEFAULT_NETWORK
