"""Turns admin policies and user-defined networks into chains: lists of rules that are in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from ryu_apps.intent.address_sets import ALL_PODS, EVERYTHING, AddressSet, Blocks, Pods
from ryu_apps.intent.destinations import ipv4_blocks, named_blocks, node_blocks
from ryu_apps.intent.platform import DNS_PROTOCOLS, PLATFORM_NAMED
from ryu_apps.intent.rules import Decision, Ports, Rule, Side, Tier
from ryu_apps.resources.dns_names import plain_name
from ryu_apps.resources.kubernetes.admin_policies import (
    AdminPolicy,
    AdminRule,
    EgressPeer,
    PortEntry,
    Subject,
)
from ryu_apps.resources.kubernetes.cluster_policies import (
    MAX_ADMIN_POLICIES,
    MAX_CLUSTER_POLICY_ID,
    ClusterPolicy,
)
from ryu_apps.resources.kubernetes.pods import Protocol
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key

CHAIN_LENGTH = 128
"""More than the rules of any chain."""

_IDS = MAX_CLUSTER_POLICY_ID + 1
_ACTIONS = {
    "Allow": Decision.ALLOW,
    "Accept": Decision.ALLOW,
    "Deny": Decision.DENY,
    "Pass": Decision.PASS,
}
_DNS_PODS = tuple(
    Pods(platform.dns.namespace, Selector(match_labels=platform.dns.metadata.labels))
    for platform in PLATFORM_NAMED.values()
)
_DNS_PORTS = tuple(
    Ports(protocol, platform.dns_port, platform.dns_port)
    for platform in PLATFORM_NAMED.values()
    for protocol in DNS_PROTOCOLS
)
_remembered: dict[Key, list[tuple[ClusterPolicy, tuple[Rule, ...]]]] = {}
"""The rules of each policy's last two versions, which a write compares."""


class Chain(NamedTuple):
    """What the rules that one resource has on one side share."""

    side: Side
    tier: Tier
    rank: int
    """Of the chains on one side, those of lower rank are asked first. No two have the same."""
    subjects: Pods
    source: Key

    @property
    def id(self) -> int:
        return 2 * (self.rank % _IDS) + (self.side is Side.EGRESS)

    def rule(
        self, index: int, action: Decision, name: str, peers: tuple[AddressSet, ...],
        ports: tuple[Ports, ...] = (), title: str = "",
    ) -> Rule:  # fmt: skip
        return Rule(
            self.side, self.tier, -(self.rank * CHAIN_LENGTH + index), action, self.subjects,
            self.source, name, peers, ports, self.id * CHAIN_LENGTH + index, title,
        )  # fmt: skip


def policy_id_of(chain_id: int) -> int:
    return chain_id % (2 * _IDS) // 2


def chain_subjects(policy: ClusterPolicy) -> Pods | None:
    if isinstance(policy, AdminPolicy):
        return _pods(policy.spec.subject)
    return Pods("", EVERYTHING, selector) if (selector := policy.namespaces) else None


def chains_of(policy: ClusterPolicy) -> list[Chain]:
    if not (subjects := chain_subjects(policy)):
        return []
    tier, rank, sides = Tier.TENANCY, policy.status.id, [Side.INGRESS, Side.EGRESS]
    if isinstance(policy, AdminPolicy):
        tier = Tier.BASELINE if policy.is_baseline else Tier.ADMIN
        rank += (policy.priority + 1) * _IDS
        sides = [side for side in sides if _written(policy, side)]
    return [Chain(side, tier, rank, subjects, policy.key) for side in sides]


def chain_rules(view: View, policy: ClusterPolicy) -> tuple[Rule, ...]:
    """The rules of all of a resource's chains, with nodes and names as their present addresses."""
    if not isinstance(policy, AdminPolicy):
        return tuple(rule for chain in chains_of(policy) for rule in _network_rules(chain))
    versions = _remembered.get(policy.key, [])
    for version, known in versions:
        if version is policy:
            return known
    rules = tuple(rule for chain in chains_of(policy) for rule in _admin_rules(view, policy, chain))
    peers = (peer for rule in policy.spec.egress for peer in rule.peers)
    if not any(peer.nodes or peer.domain_names for peer in peers):  # no view would give others
        if len(_remembered) > MAX_ADMIN_POLICIES:
            _remembered.clear()
        _remembered[policy.key] = [(policy, rules), *versions[:1]]
    return rules


def _network_rules(chain: Chain) -> Iterator[Rule]:
    """The network's own pods are judged on both sides, so that no other pod needs a rule."""
    yield chain.rule(0, Decision.PASS, "same network", (chain.subjects,))
    if chain.side is Side.EGRESS:
        yield chain.rule(1, Decision.PASS, "cluster DNS", _DNS_PODS, _DNS_PORTS)
    yield chain.rule(2, Decision.DENY, "other network", (ALL_PODS,))


def _written(policy: AdminPolicy, side: Side) -> Sequence[AdminRule]:
    return policy.spec.ingress if side is Side.INGRESS else policy.spec.egress


def _admin_rules(view: View, policy: AdminPolicy, chain: Chain) -> Iterator[Rule]:
    for index, written in enumerate(_written(policy, chain.side)):
        peers = tuple(one for peer in written.peers for one in _peers(view, policy, peer))
        ports = tuple(one for port in written.ports for one in _ports(port.entry))
        name = f"{chain.side.value}[{index}]"
        yield chain.rule(index, _ACTIONS[written.action], name, peers, ports, written.name)


def _peers(view: View, policy: AdminPolicy, peer: Subject) -> Iterator[AddressSet]:
    """At least one set, since a rule with none would match anybody."""
    if not isinstance(peer, EgressPeer) or peer.pods or peer.namespaces:
        yield _pods(peer)
    elif peer.nodes:
        yield node_blocks(view, peer.nodes)
    elif peer.domain_names:
        for name in map(plain_name, peer.domain_names):
            yield named_blocks(view, policy, name) or Blocks(())
    else:
        yield ipv4_blocks(peer.networks)


def _pods(peer: Subject) -> Pods:
    if peer.pods:
        return Pods("", peer.pods.pod_selector, peer.pods.namespace_selector)
    return Pods("", EVERYTHING, peer.namespaces or EVERYTHING)


def _ports(entry: PortEntry) -> list[Ports]:
    """A name has whichever protocol the server gives it."""
    if isinstance(entry, str):
        return [Ports(protocol, name=entry) for protocol in get_args(Protocol)]
    protocol, first, last = entry
    return [Ports(protocol) if (first, last) == (1, 65535) else Ports(protocol, first, last)]
