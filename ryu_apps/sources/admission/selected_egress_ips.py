"""Admits EgressIPs, and gives their addresses to the nodes that are labelled to take some."""

from __future__ import annotations

from collections import Counter
from operator import attrgetter

from msgspec.structs import replace

from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.egress_ips import (
    ASSIGNABLE_LABEL,
    LISTING,
    Assignment,
    EgressIP,
    EgressIPStatus,
    check_egress_ip,
)
from ryu_apps.resources.openshift.host_subnets import HOSTING, HostSubnet
from ryu_apps.resources.openshift.net_namespaces import CLAIMING
from ryu_apps.sources.admission.cluster_network import check_outside
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import AT_ADDRESS, every

_CONCERNED_KINDS = {"EgressIP", "Node", "HostSubnet", "NetNamespace", "ExternalHost"}


def admit(write: Write) -> None:
    draft = write.draft
    if write.network_changed:
        write.give_again(draft.find(every(EgressIP)))
    for egress in write.make_way(write.given(EgressIP)):
        for address in egress.addresses:
            check_outside(write, egress, "spec.egressIPs", address)
            write.claim(egress, "spec.egressIPs", address, AT_ADDRESS(address))
            write.claim(egress, "spec.egressIPs", address, LISTING(address))
            if not _is_free(draft, address):
                what = "unassigned while a NetNamespace or a HostSubnet lists it"
                write.notice(what, f"{address} of {egress.key}")
        old = write.old(EgressIP, egress.name)
        draft.put(replace(egress, status=old.status) if old else egress)
        if write.network.mode is Mode.SUBNET:
            write.notice("not enforced in subnet mode", egress.key)
        elif not _assignable(draft):
            what = f"unassigned, as no live node has the label {ASSIGNABLE_LABEL}"
            write.notice(what, egress.key)


def assign_selected(draft: Draft) -> None:
    """Put each address on the least loaded node. It stays there for as long as it can.

    As in OVN-Kubernetes, no node gets two addresses of one EgressIP.
    """
    if not draft.count(every(EgressIP)):
        return
    if not any(change.key.kind in _CONCERNED_KINDS for change in draft.changes()):
        return
    nodes, wanted = _assignable(draft), sorted(draft.find(every(EgressIP)), key=attrgetter("name"))
    load = Counter(one.node for egress in wanted for one in egress.status.items)
    for egress in wanted:
        usable = [address for address in egress.addresses if _is_free(draft, address)]
        held = {
            one.egress_ip: one.node
            for one in egress.status.items
            if one.node in nodes and one.egress_ip in usable
        }
        for address in usable:
            if address not in held and (idle := nodes.difference(held.values())):
                held[address] = min(idle, key=lambda name: (load[name], name))
                load[held[address]] += 1
        items = tuple(Assignment(node=held[one], egress_ip=one) for one in usable if one in held)
        if items != egress.status.items:
            draft.put(replace(egress, status=EgressIPStatus(items=items)))


def _assignable(view: View) -> set[str]:
    labelled = (one for one in view.find(every(Node)) if ASSIGNABLE_LABEL in one.metadata.labels)
    hosts = (view.get(HostSubnet, node.name) for node in labelled)
    return {host.name for host in hosts if host and not host.status.lost}


def _is_free(view: View, address: str) -> bool:
    return not any(view.count(index(address)) for index in (AT_ADDRESS, CLAIMING, HOSTING))


GROUP = Group(admit, (Handler(EgressIP, ("eip",), check=check_egress_ip),))
