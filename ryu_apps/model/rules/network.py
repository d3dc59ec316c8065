"""Admitting the ClusterNetwork. The other kinds' rules check that they still fit it."""

from __future__ import annotations

from itertools import combinations
from typing import Any

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.addresses import contains, network
from ryu_apps.model.fields import FieldError
from ryu_apps.model.implied import IMPLIED_ANNOTATION
from ryu_apps.model.network import DEFAULT_NETWORK, GENEVE_PORT, ClusterNetwork, Mode
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.resource import Resource, every, without_annotation
from ryu_apps.model.rules.write import Group, Rules, Write, in_use

MAX_RANGES = 64

_KEPT = {
    "clusterNetworks": "cluster_networks",
    "serviceNetwork": "service_network",
    "pluginName": "plugin_name",
    "vxlanPort": "vxlan_port",
}
"""The fields that keep their values when a manifest leaves them out, with their attributes."""
_LEFT_OUT = "ryushift.io/left-out"
"""The annotation that lists such fields, from reading a manifest until it is admitted."""
_MODES = {mode.short: mode.value for mode in Mode}


def tidy(document: dict[str, Any], notices: list[str]) -> None:
    document["metadata"]["name"] = DEFAULT_NETWORK.name
    document.pop("mtu", None)
    # Before 3.7 there was one range. Later releases repeat their first in these two fields.
    cidr, length = document.pop("network", None), document.pop("hostsubnetlength", None)
    left_out = [name for name in _KEPT if document.get(name) in (None, [], "")]
    if cidr or length:
        left_out = [name for name in left_out if name != "clusterNetworks"]
    if left_out and isinstance(annotations := document["metadata"].get("annotations") or {}, dict):
        document["metadata"]["annotations"] = annotations | {_LEFT_OUT: " ".join(left_out)}
    if document.get("clusterNetworks") in (None, []):
        [default] = DEFAULT_NETWORK.cidrs
        document["clusterNetworks"] = [{"CIDR": cidr or default, "hostSubnetLength": length}]
    if isinstance(plugin := document.get("pluginName"), str):
        document["pluginName"] = _MODES.get(plugin, plugin)


def check(cluster: ClusterNetwork) -> None:
    fields.at_most("clusterNetworks", cluster.cluster_networks, MAX_RANGES)
    fields.subnet("serviceNetwork", cluster.service_network)
    ranges = {"serviceNetwork": cluster.service_network}
    for index, entry in enumerate(cluster.cluster_networks):
        field = f"clusterNetworks[{index}]"
        fields.subnet(f"{field}.CIDR", entry.cidr)
        host_bits = 32 - network(entry.cidr).prefixlen
        fields.within(f"{field}.hostSubnetLength", entry.host_subnet_length, 2, host_bits)
        ranges[f"{field}.CIDR"] = entry.cidr
    for name in cluster.metadata.annotations.get(_LEFT_OUT, "").split():
        ranges = {field: cidr for field, cidr in ranges.items() if not field.startswith(name)}
    for (first, one), (second, other) in combinations(ranges.items(), 2):
        if network(one).overlaps(network(other)):
            raise FieldError(second, f"{other} overlaps {first} {one}")
    fields.port("vxlanPort", cluster.vxlan_port)
    if cluster.vxlan_port == GENEVE_PORT:
        raise FieldError("vxlanPort", f"{GENEVE_PORT} is Geneve's")


def admit(write: Write) -> None:
    draft, old = write.draft, write.old_network
    [new] = write.given(ClusterNetwork) or [draft.get(ClusterNetwork, old.name) or DEFAULT_NETWORK]
    if draft.at(new.key) is new:
        return
    write.network = new = _completed(write, new)
    if node := draft.first(every(HostSubnet)):
        if new.vxlan_port != old.vxlan_port and not write.starting:
            problem = f"vxlanPort: the tunnels of {node.key} use {old.vxlan_port}"
            raise write.conflict(new, f"{problem}; it can change only in a start-up file")
        if write.mode_changed:
            write.notice("the mode has changed", f"from {old.mode.short} to {new.mode.short}")
    draft.put(new)


def _completed(write: Write, given: ClusterNetwork) -> ClusterNetwork:
    """Fill in what a manifest leaves out from the present ClusterNetwork, lest the mode change."""
    left_out = given.metadata.annotations.get(_LEFT_OUT, "").split()
    kept = {
        name: getattr(write.old_network, name) for key, name in _KEPT.items() if key in left_out
    }
    whole = replace(without_annotation(given, _LEFT_OUT), **kept)
    try:
        check(whole)
    except FieldError as error:
        raise write.invalid(whole, str(error)) from None
    return whole


def delete(write: Write, cluster: ClusterNetwork) -> None:
    if nodes := list(write.draft.find(every(HostSubnet))):
        raise in_use(cluster, nodes)
    write.remove(cluster)


def range_holding(cluster: ClusterNetwork, address: str) -> str | None:
    """Which of the cluster's ranges an address lies in, in words."""
    if contains(cluster.service_network, address):
        return f"the service range {cluster.service_network}"
    return next((f"the pod range {c}" for c in cluster.cidrs if contains(c, address)), None)


def check_outside(write: Write, resource: Resource, field: str, address: str) -> None:
    if block := range_holding(write.network, address):
        raise write.conflict(resource, f"{field}: {address} lies in {block} of {write.network.key}")


GROUP = Group(
    admit,
    (
        Rules(
            ClusterNetwork,
            tidy=tidy,
            check=check,
            annotations=(IMPLIED_ANNOTATION, _LEFT_OUT),
            delete=delete,
        ),
    ),
)
