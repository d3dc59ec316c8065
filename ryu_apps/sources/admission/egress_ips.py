"""Gives namespaces' egress IPs to the nodes whose `egressCIDRs` cover them."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.resources.openshift.host_subnets import EGRESS_NODES, HOSTING, HostSubnet
from ryu_apps.resources.openshift.net_namespaces import WITH_EGRESS_IPS, NetNamespace
from ryu_apps.sources.admission.selected_egress_ips import assign_selected
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import Change, Draft
from ryu_apps.state.resource import AT_ADDRESS


def assign(draft: Draft) -> None:
    """Put each wanted address on the least loaded live node that may have it.

    As in OpenShift, the `egressIPs` of a node with `egressCIDRs` are ours to write, and those of
    any other node are the user's. An address stays where it is for as long as it can, since
    moving it cuts connections.
    """
    if draft.count(EGRESS_NODES()) and any(map(_concerns_egress, draft.changes())):
        _assign_to_namespaces(draft)
    assign_selected(draft)


def _assign_to_namespaces(draft: Draft) -> None:
    nodes = {node.name: node for node in draft.find(EGRESS_NODES()) if node.egress_cidrs}
    wanted = _wanted(draft)
    held: dict[str, set[str]] = {name: set() for name in sorted(nodes)}
    unplaced = []
    for address in sorted(wanted):
        fitting = [name for name in held if _fits(nodes[name], address)]
        hosts = {node.name for node in draft.find(HOSTING(address))}
        holder = next((name for name in fitting if name in hosts), None)
        if holder:
            held[holder].add(address)
        elif fitting:
            unplaced.append((address, fitting))

    # Those with the least choice go first. A namespace's addresses are kept apart, so that the
    # loss of one node does not take them all.
    for address, fitting in sorted(unplaced, key=lambda entry: len(entry[1])):
        siblings = set(wanted[address].egress_ips)
        _, _, name = min((len(siblings & held[name]), len(held[name]), name) for name in fitting)
        held[name].add(address)

    for name, addresses in held.items():
        if addresses != set(nodes[name].egress_ips):
            draft.put(replace(nodes[name], egress_ips=tuple(sorted(addresses))))


def _wanted(draft: Draft) -> dict[str, NetNamespace]:
    """The claimed addresses that nothing else holds and that no user has placed by hand."""
    return {
        address: tenant
        for tenant in sorted(draft.find(WITH_EGRESS_IPS()), key=lambda tenant: tenant.name)
        for address in tenant.egress_ips
        if not draft.count(AT_ADDRESS(address))
        and all(node.egress_cidrs for node in draft.find(HOSTING(address)))
    }


def _fits(node: HostSubnet, address: str) -> bool:
    return not node.status.lost and any(contains(cidr, address) for cidr in node.egress_cidrs)


def _concerns_egress(change: Change) -> bool:
    return any(
        (isinstance(one, NetNamespace) and one.egress_ips)
        or (isinstance(one, HostSubnet) and (one.egress_ips or one.egress_cidrs))
        for one in (change.old, change.new)
    )
