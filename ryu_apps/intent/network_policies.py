"""Turns a NetworkPolicy into rules: an allow for each of its own, and a deny behind them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ryu_apps.intent.address_sets import EVERYTHING, AddressSet, Blocks, Pods
from ryu_apps.intent.ipv6_blocks import Ipv6Blocks
from ryu_apps.intent.rules import Decision, Ports, Rule, Side, Tier
from ryu_apps.resources.kubernetes.network_policies import (
    MAX_RULES,
    POLICIES_NEEDING,
    Direction,
    IPBlock,
    NetworkPolicy,
    Peer,
    PolicyPort,
)
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import Key, Lookup
from ryu_apps.state.spans import address_span, cidrs, without

ALLOWING, ISOLATING = 2, 1
"""The priorities of its rules. Any policy's allow comes before every policy's deny."""
_SIDES: dict[Direction, Side] = {"Ingress": Side.INGRESS, "Egress": Side.EGRESS}
_MOST_REMEMBERED = 4096
_remembered: dict[Key, tuple[NetworkPolicy, tuple[Rule, ...]]] = {}


def network_policy_rules(policy: NetworkPolicy) -> tuple[Rule, ...]:
    """All of a policy's rules. They are remembered, since each pod that it selects asks again."""
    known = _remembered.get(key := policy.key)
    if not known or known[0] is not policy:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        known = _remembered[key] = policy, tuple(_rules(policy))
    return known[1]


def network_policy_subjects(policy: NetworkPolicy) -> Pods:
    return Pods(policy.namespace, policy.spec.pod_selector)


def policy_lookups(pod: Pod) -> list[Lookup[NetworkPolicy]]:
    """Look-ups that find, once each, at least the policies that select a pod."""
    labels = ((), *pod.metadata.labels.items())
    return [POLICIES_NEEDING(pod.namespace, *label) for label in labels]


def _rules(policy: NetworkPolicy) -> Iterator[Rule]:
    subjects, key = network_policy_subjects(policy), policy.key
    for direction in policy.directions:
        side = _SIDES[direction]
        first_id = (2 * policy.status.id + (side is Side.EGRESS)) * MAX_RULES
        for index, written in enumerate(policy.rules(direction)):
            yield Rule(
                side, Tier.NAMESPACE, ALLOWING, Decision.ALLOW, subjects, key,
                f"{side.value}[{index}]",
                tuple(_peers(peer, policy.namespace) for peer in written.peers),
                tuple(map(_ports, written.ports)),
                first_id + index,
            )  # fmt: skip
        yield Rule(side, Tier.NAMESPACE, ISOLATING, Decision.DENY, subjects, key)


def _peers(peer: Peer, namespace: str) -> AddressSet:
    if peer.ip_block:
        return _blocks(peer.ip_block)
    pods = peer.pod_selector or EVERYTHING
    return (
        Pods("", pods, peer.namespace_selector)
        if peer.namespace_selector
        else Pods(namespace, pods)
    )


@lru_cache(maxsize=1 << 13)
def _blocks(block: IPBlock) -> Blocks:
    """What is left of an `ipBlock` after its exceptions."""
    left = without([address_span(block.cidr)], map(address_span, block.except_))
    return Ipv6Blocks((), tuple(left)) if is_ipv6(block.cidr) else Blocks(tuple(cidrs(left)))


def _ports(entry: PolicyPort) -> Ports:
    if entry.port is None:
        return Ports(entry.protocol)
    if isinstance(entry.port, str):
        return Ports(entry.protocol, name=entry.port)
    return Ports(entry.protocol, entry.port, entry.end_port or entry.port)
