"""Admits the ClusterNetwork. The other kinds then check that they still fit it."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.implied import IMPLIED_ANNOTATION, is_implied
from ryu_apps.resources.openshift.cluster_network import (
    DEFAULT_NETWORK,
    KEPT_FIELDS,
    LEFT_OUT_ANNOTATION,
    ClusterNetwork,
    check_cluster_network,
    tidy_cluster_network,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.platform import PLATFORM_ANNOTATION
from ryu_apps.sources.admission.ranges import inferred
from ryu_apps.sources.admission.write import Group, Handler, Write, in_use
from ryu_apps.state.addresses import contains
from ryu_apps.state.resource import Resource, every, without_annotation


def admit(write: Write) -> None:
    draft, old = write.draft, write.old_network
    [new] = write.given(ClusterNetwork) or [draft.get(ClusterNetwork, old.name) or DEFAULT_NETWORK]
    if is_implied(new) and not draft.count(every(HostSubnet)):
        new = _holding_the_input(write, new)
    if draft.at(new.key) is new:
        return
    write.network = new = completed(write, new)
    if node := draft.first(every(HostSubnet)):
        if new.vxlan_port != old.vxlan_port and not write.starting:
            problem = f"vxlanPort: the tunnels of {node.key} use {old.vxlan_port}"
            raise write.conflict(new, f"{problem}; it can change only in a start-up file")
        if write.mode_changed:
            write.notice("the mode has changed", f"from {old.mode.short} to {new.mode.short}")
    draft.put(new)


def _holding_the_input(write: Write, cluster: ClusterNetwork) -> ClusterNetwork:
    if (new := inferred(cluster, write.input.values())).cidrs != cluster.cidrs:
        write.notice("the pods' range was inferred from their addresses", ", ".join(new.cidrs))
    return new


def completed(write: Write, given: ClusterNetwork) -> ClusterNetwork:
    """Fill in what a manifest leaves out from the present ClusterNetwork, lest the mode change."""
    left_out = given.metadata.annotations.get(LEFT_OUT_ANNOTATION, "").split()
    kept = {
        name: getattr(write.old_network, name)
        for key, name in KEPT_FIELDS.items()
        if key in left_out
    }
    whole = replace(without_annotation(given, LEFT_OUT_ANNOTATION), **kept)
    try:
        check_cluster_network(whole)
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
        Handler(
            ClusterNetwork,
            tidy=tidy_cluster_network,
            check=check_cluster_network,
            annotations=(IMPLIED_ANNOTATION, LEFT_OUT_ANNOTATION, PLATFORM_ANNOTATION),
            delete=delete,
        ),
    ),
)
