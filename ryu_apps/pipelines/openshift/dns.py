"""Judges a pod's queries to its node's name server as if they went to the platform's DNS pods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ryu_apps.intent.dns import dns_rule
from ryu_apps.intent.policy import namespace_rules
from ryu_apps.intent.platform import DNS_PROTOCOLS
from ryu_apps.intent.rules import Decision, Rule
from ryu_apps.openflow.actions import goto
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, Match, match
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.openshift.address_sets import within
from ryu_apps.pipelines.openshift.egress import DNS_PORT
from ryu_apps.pipelines.openshift.tables import CLIENT, PROTOCOL, SERVER, SERVER_PORT, Table
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.resource import Key

_ABOVE_NETWORK_POLICY = 315
"""And below the admin tier, whose chains judge queries by themselves."""


def queries(site: Site, rules: Sequence[Rule]) -> Iterator[tuple[Match, Rule | None]]:
    """The queries of each protocol, with the first of some rules that matches them."""
    if node := site.get(HostSubnet, site.node):
        server = within(SERVER, node.gateway), SERVER_PORT.equals(DNS_PORT)
        for protocol in DNS_PROTOCOLS:
            packets = match(*server, PROTOCOL.equals(IP_PROTOCOLS[protocol]))
            yield packets, dns_rule(site, rules, node.gateway, protocol)


def dns_flows(site: Site, key: Key) -> Iterator[Flow]:
    """For a local pod that a NetworkPolicy isolates for egress."""
    if not (pod := site.get(Pod, key.name, key.namespace)):
        return
    for packets, rule in queries(site, namespace_rules(site, pod)):
        denies = rule is not None and rule.action is Decision.DENY
        why = f"{'denied' if denies else 'allowed'} by {rule}" if rule else "no rule denies"
        yield Flow(
            Table.EGRESS_POLICY, _ABOVE_NETWORK_POLICY,
            match(*packets, within(CLIENT, pod.ip)),
            *() if denies else (goto(Table.ROUTE),),
            says="the name server stands for (dns): " + why.replace("{", "(").replace("}", ")"),
        )
