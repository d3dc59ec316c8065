"""The cluster's address ranges and its isolation mode."""

from __future__ import annotations

from enum import Enum
from itertools import combinations
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.implied import implied
from ryu_apps.resources.platform import PLATFORM_ANNOTATION, PLATFORMS
from ryu_apps.state.addresses import contains, ip_number, ip_text, network
from ryu_apps.state.cluster import View
from ryu_apps.state.pools import host_numbers
from ryu_apps.state.resource import Resource, StrictValue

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


MAX_RANGES = 64
KEPT_FIELDS = {
    "clusterNetworks": "cluster_networks",
    "serviceNetwork": "service_network",
    "pluginName": "plugin_name",
    "vxlanPort": "vxlan_port",
}
"""The fields that keep their values when a manifest leaves them out, with their attributes."""
LEFT_OUT_ANNOTATION = "ryushift.io/left-out"
"""The annotation that lists such fields, from reading a manifest until it is admitted."""
_MODES = {mode.short: mode.value for mode in Mode}


def tidy_cluster_network(document: dict[str, Any], notices: list[str]) -> None:
    document["metadata"]["name"] = DEFAULT_NETWORK.name
    document.pop("mtu", None)
    # Before 3.7 there was one range. Later releases repeat their first in these two fields.
    cidr, length = document.pop("network", None), document.pop("hostsubnetlength", None)
    left_out = [name for name in KEPT_FIELDS if document.get(name) in (None, [], "")]
    if cidr or length:
        left_out = [name for name in left_out if name != "clusterNetworks"]
    if left_out and isinstance(annotations := document["metadata"].get("annotations") or {}, dict):
        document["metadata"]["annotations"] = annotations | {
            LEFT_OUT_ANNOTATION: " ".join(left_out)
        }
    if document.get("clusterNetworks") in (None, []):
        [default] = DEFAULT_NETWORK.cidrs
        document["clusterNetworks"] = [{"CIDR": cidr or default, "hostSubnetLength": length}]
    if isinstance(plugin := document.get("pluginName"), str):
        document["pluginName"] = _MODES.get(plugin, plugin)


def check_cluster_network(cluster: ClusterNetwork) -> None:
    platform = cluster.metadata.annotations.get(PLATFORM_ANNOTATION, PLATFORMS[0])
    where = f"metadata.annotations.{PLATFORM_ANNOTATION}"
    fields.expect(platform in PLATFORMS, where, " or ".join(PLATFORMS), platform)
    fields.at_most("clusterNetworks", cluster.cluster_networks, MAX_RANGES)
    fields.subnet("serviceNetwork", cluster.service_network)
    ranges = {"serviceNetwork": cluster.service_network}
    for index, entry in enumerate(cluster.cluster_networks):
        field = f"clusterNetworks[{index}]"
        fields.subnet(f"{field}.CIDR", entry.cidr)
        host_bits = 32 - network(entry.cidr).prefixlen
        fields.within(f"{field}.hostSubnetLength", entry.host_subnet_length, 2, host_bits)
        ranges[f"{field}.CIDR"] = entry.cidr
    for name in cluster.metadata.annotations.get(LEFT_OUT_ANNOTATION, "").split():
        ranges = {field: cidr for field, cidr in ranges.items() if not field.startswith(name)}
    for (first, one), (second, other) in combinations(ranges.items(), 2):
        if network(one).overlaps(network(other)):
            raise FieldError(second, f"{other} overlaps {first} {one}")
    fields.port("vxlanPort", cluster.vxlan_port)
    if cluster.vxlan_port == GENEVE_PORT:
        raise FieldError("vxlanPort", f"{GENEVE_PORT} is Geneve's")
