"""The cluster's address ranges and its isolation mode."""

from __future__ import annotations

from enum import Enum
from typing import ClassVar

from msgspec import field

from ryu_apps.model.addresses import contains
from ryu_apps.model.cluster import View
from ryu_apps.model.resource import Metadata, Resource, Value

OPENSHIFT_API = "network.openshift.io/v1"
GENEVE_PORT = 6081


class Mode(str, Enum):
    """How tenants are kept apart, by the name of OpenShift's plugin."""

    SUBNET = "redhat/openshift-ovs-subnet"
    MULTITENANT = "redhat/openshift-ovs-multitenant"
    NETWORKPOLICY = "redhat/openshift-ovs-networkpolicy"

    @property
    def short(self) -> str:
        return self.name.lower()


class PodRange(Value, frozen=True):
    cidr: str = field(name="CIDR")
    host_subnet_length: int = 9
    """The number of host bits in each node's subnet."""


class ClusterNetwork(Resource, frozen=True, omit_defaults=False):
    api_version: ClassVar[str] = OPENSHIFT_API
    plural: ClassVar[str] = "clusternetworks"

    cluster_networks: tuple[PodRange, ...] = (PodRange(cidr="10.128.0.0/14"),)
    service_network: str = "172.30.0.0/16"
    plugin_name: Mode = Mode.NETWORKPOLICY
    vxlan_port: int = 4789

    @property
    def mode(self) -> Mode:
        return self.plugin_name

    @property
    def cidrs(self) -> list[str]:
        return [entry.cidr for entry in self.cluster_networks]

    def holds(self, address: str) -> bool:
        """Whether `address` lies in the pods' ranges."""
        return any(contains(cidr, address) for cidr in self.cidrs)


DEFAULT_NETWORK = ClusterNetwork(metadata=Metadata(name="default"))


def cluster_network(view: View) -> ClusterNetwork:
    return view.get(ClusterNetwork, "default") or DEFAULT_NETWORK
