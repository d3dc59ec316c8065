"""Egress IPs: the address and the node by which a namespace leaves the cluster."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HOSTING, HostSubnet
from ryu_apps.resources.openshift.net_namespaces import CLAIMING, NetNamespace
from ryu_apps.state.cluster import View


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
