"""Admits the nodes by a NetworkPolicy's peer that selects OpenShift's host network namespace."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.platform import holds_nodes
from ryu_apps.intent.rules import Rule, Side
from ryu_apps.openflow.fields import IP_SRC
from ryu_apps.openflow.match import Match, match, term
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.openshift.tables import CLIENT
from ryu_apps.resources.openshift.cluster_network import cluster_network


def node_clients(site: Site, rule: Rule) -> Iterator[Match]:
    """Every node's gateway, from which it sends to pods: host number 1 of any subnet."""
    if rule.side is Side.INGRESS and any(holds_nodes(site, peers) for peers in rule.peers):
        for pods in cluster_network(site).cluster_networks:
            block, host_bits = term(IP_SRC, pods.cidr), (1 << pods.host_subnet_length) - 1
            yield match(CLIENT.equals(block.value | 1, block.mask | host_bits))
