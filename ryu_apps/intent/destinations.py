"""Destinations that policies give by DNS name or by node selector, as their present addresses."""

from __future__ import annotations

from collections.abc import Iterable

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.resources.dns_names import WILDCARD
from ryu_apps.resources.external_hosts import HOSTS_NAMED, ExternalHost
from ryu_apps.resources.fields import is_address
from ryu_apps.resources.kubernetes.admin_policies import AdminPolicy
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.openshift.egress_firewalls import Firewall
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import is_ipv6, network
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

NamingPolicy = Firewall | AdminPolicy
"""The kinds that may have DNS names."""


def ipv4_blocks(cidrs: Iterable[str]) -> Blocks:
    """Pods have no IPv6 for a CIDR to match."""
    return Blocks(tuple(str(network(cidr)) for cidr in cidrs if not is_ipv6(cidr)))


def named_blocks(view: View, policy: NamingPolicy, name: str) -> Blocks | None:
    """The addresses of a name: its ExternalHosts', or else DNS's, or None until DNS answers.

    DNS cannot be asked about a wildcard, so one matches ExternalHosts alone.
    """
    hosts: Iterable[ExternalHost] = view.find(HOSTS_NAMED(name))
    if name.startswith(WILDCARD):
        hosts = [
            host
            for host in view.find(every(ExternalHost))
            if any(one.endswith(name[1:]) for one in (host.name, *host.spec.dns_names))
        ]
    found = tuple(sorted(host.spec.ip for host in hosts)) or policy.status.addresses.get(name)
    return None if found is None else Blocks(found)


def node_blocks(view: View, selector: Selector) -> Blocks:
    """The addresses of the selected nodes, with the gateway by which their pods reach them too."""
    nodes = (node for node in view.find(every(Node)) if selector.matches(_labels(node)))
    addresses: set[str] = set()
    for node in nodes:
        listed = (one.address for one in node.status.addresses if one.type.endswith("IP"))
        addresses.update(filter(is_address, listed))
        if host := view.get(HostSubnet, node.name):
            addresses.update((host.host_ip, host.gateway))
    return Blocks(tuple(sorted(addresses)))


def _labels(node: Node) -> dict[str, str]:
    """With those that a kubelet would add, which hand-written and implied nodes lack."""
    return {"kubernetes.io/os": "linux", "kubernetes.io/hostname": node.name} | node.metadata.labels
