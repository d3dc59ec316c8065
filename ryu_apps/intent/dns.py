"""Whether a pod's egress rules let it reach the cluster's DNS."""

from __future__ import annotations

from collections.abc import Iterable

from ryu_apps.intent.address_sets import AddressSet, Blocks, Pods
from ryu_apps.intent.platform import Platform, namespace_on, platform_of
from ryu_apps.intent.rules import Rule, Side
from ryu_apps.state.cluster import View


def dns_rule(view: View, rules: Iterable[Rule], address: str, protocol: str) -> Rule | None:
    """The first of some rules that matches a query, if any does. CIDRs go by `address`."""
    platform = platform_of(view)
    for rule in rules:
        if rule.side is not Side.EGRESS:
            continue
        spans = (one.on(platform.dns) for one in rule.ports if one.protocol == protocol)
        if rule.ports and not any(one and one[0] <= platform.dns_port <= one[1] for one in spans):
            continue
        if rule.peers and not any(_holds_dns(view, platform, one, address) for one in rule.peers):
            continue
        return rule
    return None


def _holds_dns(view: View, platform: Platform, peers: AddressSet, address: str) -> bool:
    if isinstance(peers, Blocks):
        # A set of single addresses names nodes or hosts, and the DNS pods are neither.
        return any("/" in cidr for cidr in peers.cidrs) and peers.holds(address)
    dns = platform.dns
    if not isinstance(peers, Pods) or not peers.pods.matches(dns.metadata.labels):
        return False
    if peers.namespace:
        return peers.namespace == dns.namespace
    home = namespace_on(view, platform, dns.namespace)
    return home is not None and peers.namespaces.matches(home.metadata.labels)
