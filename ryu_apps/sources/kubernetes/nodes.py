"""Gives each of a live cluster's nodes its HostSubnet: the recorded one, or else a new one."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from ryu_apps.errors import NotFoundError
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.openshift.host_subnets import WITH_SUBNET, HostSubnet, HostSubnetStatus
from ryu_apps.sources.admission import host_subnets
from ryu_apps.sources.admission.cluster_network import range_holding
from ryu_apps.sources.admission.write import Write
from ryu_apps.sources.kubernetes.facts import Facts
from ryu_apps.state.resource import Key, Metadata


def settle_node(
    write: Write, facts: Facts, key: Key, pod_address: Callable[[str], str]
) -> list[Key]:
    """Put a node's HostSubnet. Returns that of any other node whose subnet this one has taken.

    `pod_address` gives the address of one of a node's pods, for a cluster that is not ours.
    """
    draft, record = write.draft, facts.record(key)
    node, old = draft.get(Node, key.name), draft.get(HostSubnet, key.name)
    draft.delete(key)
    host = record.resource if record else node and HostSubnet(metadata=Metadata(name=key.name))
    if not isinstance(host, HostSubnet):
        return []
    rivals = [one.key for one in draft.find(WITH_SUBNET(host.subnet))]
    if evicted := [rival for rival in rivals if not facts.record(rival)]:
        draft.delete(evicted[0])

    address, invented = (node and node.internal_ip) or host.host_ip, list[str]()
    if not facts.is_ours and (not address or range_holding(write.network, address)):
        address, invented = _invented_address(write, old), ["hostIP"]
    if not address:
        raise NotFoundError(f"Node {key.name} has no IPv4 InternalIP yet")
    if not (subnet := host.subnet or _free(write, node.spec.pod_cidr if node else "")):
        hint = "" if facts.is_ours else write.network.subnet_around(pod_address(key.name))
        subnet = _free(write, hint) or _free(write, old.subnet if old else "") or _new(write, host)
        invented += ["subnet"] * (not facts.is_ours)
    # A node that has egressCIDRs is given its egress IPs by the controller.
    egress_ips = (
        old.egress_ips if old and old.egress_cidrs and host.egress_cidrs else host.egress_ips
    )
    status = HostSubnetStatus(lost=bool(old and old.status.lost), invented=tuple(invented))
    host = replace(
        host, host=key.name, host_ip=address, subnet=subnet, egress_ips=egress_ips, status=status
    )
    host_subnets.check(write, host)
    draft.put(host)
    return evicted


def _free(write: Write, subnet: str) -> str:
    """The subnet, if it is one of the ClusterNetwork's and no node has it."""
    fits = fields.ip_version(subnet) == 4 and host_subnets.fits(write.network, subnet)
    return subnet if fits and not write.draft.count(WITH_SUBNET(subnet)) else ""


def _new(write: Write, host: HostSubnet) -> str:
    if subnet := next(host_subnets.free_subnets(write.draft, write.network), ""):
        return subnet
    raise write.conflict(host, f"no subnet is left in {', '.join(write.network.cidrs)}")


def _invented_address(write: Write, old: HostSubnet | None) -> str:
    if old and "hostIP" in old.status.invented and not range_holding(write.network, old.host_ip):
        return old.host_ip
    return next(host_subnets.free_host_ips(write.draft, write.network), "")
