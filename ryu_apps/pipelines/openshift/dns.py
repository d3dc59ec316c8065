"""Judges a pod's queries to its node's name server as if they went to the platform's DNS pods."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.dns import dns_verdict
from ryu_apps.intent.platform import DNS_PROTOCOLS
from ryu_apps.intent.rules import Decision
from ryu_apps.openflow.actions import goto
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, match
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.openshift.address_sets import within
from ryu_apps.pipelines.openshift.egress import DNS_PORT
from ryu_apps.pipelines.openshift.tables import CLIENT, PROTOCOL, SERVER, SERVER_PORT, Table
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.resource import Key

_ABOVE_EVERY_TIER = 350


def dns_flows(site: Site, key: Key) -> Iterator[Flow]:
    """For a local pod that has egress rules."""
    pod, node = site.get(Pod, key.name, key.namespace), site.get(HostSubnet, site.node)
    if not pod or not node:
        return
    ends = within(CLIENT, pod.ip), within(SERVER, node.gateway), SERVER_PORT.equals(DNS_PORT)
    for protocol in DNS_PROTOCOLS:
        rule = dns_verdict(site, pod, node.gateway, protocol)
        denies = rule is not None and rule.action is Decision.DENY
        why = f"{'denied' if denies else 'allowed'} by {rule}" if rule else "no rule denies"
        yield Flow(
            Table.EGRESS_POLICY, _ABOVE_EVERY_TIER,
            match(*ends, PROTOCOL.equals(IP_PROTOCOLS[protocol])),
            *() if denies else (goto(Table.ROUTE),),
            says="the name server stands for (dns): " + why.replace("{", "(").replace("}", ")"),
        )
