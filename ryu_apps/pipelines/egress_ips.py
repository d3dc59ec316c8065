"""What a node's netfilter needs for the EgressIPs that are assigned to it."""

from __future__ import annotations

from ryu_apps.intent.egress import assigned_exit, egress_ip_subjects, exit_of
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.netfilter.elements import Element, Set
from ryu_apps.pipelines.openshift.address_sets import each_member
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_ips import ASSIGNED_TO, EgressIP


def assigned_egress_elements(site: Site) -> Output:
    if cluster_network(site).mode is not Mode.SUBNET:
        yield Each(ASSIGNED_TO(site.node), _egress_ip)


def _egress_ip(site: Site, egress: EgressIP) -> Output:
    """Of its addresses, only the one in use is held."""
    if (way := assigned_exit(site, egress)) and way.node.name == site.node:
        yield Element(Set.EGRESS_IPS, way.ip)
        yield from each_member(site, egress_ip_subjects(egress), egress.key, _source, way.ip)


def _source(site: Site, pod: Pod, address: str) -> Output:
    if (way := exit_of(site, pod)) and way.ip == address:
        yield Element(Set.EGRESS_PODS, pod.ip)
        yield Element(Set.EGRESS_SOURCES, pod.ip, address)
