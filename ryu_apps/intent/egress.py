"""Egress IPs: the address and the node by which a pod leaves the cluster."""

from __future__ import annotations

from operator import attrgetter
from typing import NamedTuple

from ryu_apps.intent.address_sets import Pods
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_ips import ASSIGNABLE_LABEL, LISTING, SELECTING, EgressIP
from ryu_apps.resources.openshift.host_subnets import HOSTING, HostSubnet
from ryu_apps.resources.openshift.net_namespaces import CLAIMING, NetNamespace
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every


class Exit(NamedTuple):
    ip: str
    node: HostSubnet


def egress_exit(view: View, tenant: NetNamespace) -> Exit | None:
    """The first egress IP of a namespace that is its alone and is on one live node."""
    for address in tenant.egress_ips:
        nodes = list(view.find(HOSTING(address)))
        if len(nodes) == 1 and not nodes[0].status.lost and view.count(CLAIMING(address)) == 1:
            return Exit(address, nodes[0])
    return None


def has_exit(view: View, tenant: NetNamespace) -> bool:
    """Whether a namespace's pods can leave the cluster: by their nodes, or by an egress IP."""
    needs_one = tenant.egress_ips and cluster_network(view).mode is not Mode.SUBNET
    return not needs_one or egress_exit(view, tenant) is not None


def egress_ip_subjects(egress: EgressIP) -> Pods:
    return Pods("", egress.spec.pod_selector, egress.spec.namespace_selector)


def assigned_exit(view: View, egress: EgressIP) -> Exit | None:
    """The first address of an EgressIP that is on a live node."""
    for one in egress.status.items:
        if (node := view.get(HostSubnet, one.node)) and not node.status.lost:
            return Exit(one.egress_ip, node)
    return None


def exit_of(view: View, pod: Pod) -> Exit | None:
    """The egress IP of a pod: its NetNamespace's, or else the first EgressIP's that selects it."""
    tenant, namespace = view.get(NetNamespace, pod.namespace), view.get(Namespace, pod.namespace)
    if not tenant or cluster_network(view).mode is Mode.SUBNET:
        return None
    if tenant.egress_ips:
        return egress_exit(view, tenant)
    labels = ((), *(namespace.metadata.labels.items() if namespace else ()))
    candidates = (egress for label in labels for egress in view.find(SELECTING(*label)))
    for egress in sorted(candidates, key=attrgetter("name")):
        if egress_ip_subjects(egress).holds(view, pod) and (way := assigned_exit(view, egress)):
            return way
    return None


def may_be_exit(view: View, node: str) -> bool:
    """Whether other nodes' pods may leave by a node, now or after the next failure."""
    host, labelled = view.get(HostSubnet, node), view.get(Node, node)
    is_assignable = labelled is not None and ASSIGNABLE_LABEL in labelled.metadata.labels
    return is_assignable or bool(host and (host.egress_ips or host.egress_cidrs))


def egress_addresses(view: View) -> list[str]:
    """The addresses of EgressIPs that nodes have been given."""
    return [one.egress_ip for egress in view.find(every(EgressIP)) for one in egress.status.items]


def egress_node_at(view: View, address: str) -> HostSubnet | None:
    """The node that has an egress IP of either kind."""
    assigned = (one for egress in view.find(LISTING(address)) for one in egress.status.items)
    nodes = (view.get(HostSubnet, one.node) for one in assigned if one.egress_ip == address)
    return view.first(HOSTING(address)) or next(nodes, None)
