"""Checks of admin policies: against each other, and against the NetworkPolicies under them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import combinations, product

from ryu_apps.analysis.lint.findings import Finding, field_of
from ryu_apps.analysis.lint.scope import Scope
from ryu_apps.intent.address_sets import ALL_PODS, AddressSet, Blocks, Pods
from ryu_apps.intent.chains import chain_rules
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, first_matches, permitted, spans_of
from ryu_apps.intent.rules import Decision, Rule, Side, Tier
from ryu_apps.resources.kubernetes.admin_policies import ADMIN_KINDS, AdminPolicy
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.resource import Key, every
from ryu_apps.state.spans import Span, address_span, common, merged, without


def equal_priorities(scope: Scope) -> Iterator[Finding]:
    """One finding for each two policies, at the first rules of theirs that disagree."""
    tied: dict[tuple[bool, int], list[AdminPolicy]] = defaultdict(list)
    for kind in ADMIN_KINDS:
        policies: list[AdminPolicy] = list(scope.cluster.find(every(kind)))
        for policy in (one for one in policies if one.status.enforced):
            tied[policy.is_baseline, policy.priority].append(policy)
    overlaps = _Overlaps(scope)
    for (_, priority), policies in tied.items():
        for both in combinations(sorted(policies, key=lambda one: one.status.id), 2):
            pairs = product(*(chain_rules(scope.cluster, one) for one in both))
            if pair := next((pair for pair in pairs if overlaps.disagree(*pair)), None):
                first, second = pair
                yield Finding(
                    second.source,
                    ("spec", "priority"),
                    f"{first.source} has priority {priority} too, and its {first.name} disagrees"
                    f" with {second.name} here on some connections; which one wins is undefined",
                    "Give each policy a priority of its own.",
                )


class _Overlaps:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._members = cache(self._find_members)
        self._pod_network = _pod_network(scope)
        self._servers = {tuple(pod.ports): pod for pod in _pods(scope)}.values()

    def disagree(self, one: Rule, other: Rule) -> bool:
        return (
            one.side is other.side
            and one.action is not other.action
            and self._meet(one.subjects, other.subjects)
            and any(self._meet(*pair) for pair in product(one.peers, other.peers))
            and self._share_a_port(one, other)
        )

    def _find_members(self, pods: Pods) -> set[Key]:
        """Its pods and, where it holds whole namespaces, those too, even if they are empty."""
        view = self._scope.cluster
        whole = view.find(every(Namespace)) if pods.pods.selects_all else ()
        covered = {one.key for one in whole if pods.covers(view, one.name)}
        return covered | {pod.key for pod in pods.members(view)}

    def _meet(self, one: AddressSet, other: AddressSet) -> bool:
        if isinstance(one, Pods) and isinstance(other, Pods):
            is_plain = one == other or ALL_PODS in (one, other)
            return is_plain or not self._members(one).isdisjoint(self._members(other))
        if isinstance(one, Blocks) and isinstance(other, Blocks):
            return bool(common(_spans(one), _spans(other)))
        if isinstance(one, Pods) and isinstance(other, Blocks):
            real = (pod.real_ip for pod in one.members(self._scope.cluster) if pod.real_ip)
            return not any(without(self._pod_network, _spans(other))) or any(map(other.holds, real))
        return isinstance(other, Pods) and isinstance(one, Blocks) and self._meet(other, one)

    def _share_a_port(self, one: Rule, other: Rule) -> bool:
        if not one.ports or not other.ports or set(one.ports) & set(other.ports):
            return True
        has_names = any(ports.name for ports in (*one.ports, *other.ports))
        return any(
            common(spans_of(one, protocol, server), spans_of(other, protocol, server))
            for server in (None, *(self._servers if has_names else ()))
            for protocol in PORTED_PROTOCOLS
        )


def overridden_policies(scope: Scope) -> Iterator[Finding]:
    if not scope.policy_rules or not any(scope.cluster.count(every(one)) for one in ADMIN_KINDS):
        return
    pods = _pods(scope)
    classifier = Classifier(scope.cluster, {pod.namespace for pod in pods})
    classes = classifier.classify(pods)
    ends = [*classes, *classifier.outside()]
    for subject, side in product(classes, (Side.INGRESS, Side.EGRESS)):
        tiers = {rule.tier for rule, _ in subject.rules if rule.side is side}
        if not tiers >= {Tier.ADMIN, Tier.NAMESPACE}:
            continue
        unlike: dict[Hashable, Class] = {
            (end.sets & subject.named_sets, end.named_ports): end for end in ends
        }
        for peer in unlike.values():
            yield from _overridden(scope, subject, side, peer)


def _overridden(scope: Scope, subject: Class, side: Side, peer: Class) -> Iterator[Finding]:
    matching = [
        rule
        for rule, peers in subject.rules
        if rule.side is side and (not rule.peers or peers & peer.sets)
    ]
    admin, own = ([r for r in matching if r.tier is t] for t in (Tier.ADMIN, Tier.NAMESPACE))
    is_guessed = bool(peer.pods) and not peer.pods[0].real_ip
    if not admin or (is_guessed and any(_splits_pods(scope, rule) for rule in (*admin, *own))):
        return
    server = next(iter((subject if side is Side.INGRESS else peer).pods), None)
    for protocol in PORTED_PROTOCOLS:
        allowed = permitted(own, protocol, server)
        for first, spans in first_matches(admin, protocol, server):
            is_opened = first.action is Decision.ALLOW and any(without(spans, allowed))
            for rule in own:
                if rule.action is Decision.DENY:
                    if is_opened:
                        yield _finding(rule, f"{first}, allows connections that this policy denies")
                elif first.action is Decision.DENY and common(
                    spans, spans_of(rule, protocol, server)
                ):
                    yield _finding(rule, f"{first}, denies connections that this rule allows")


def _finding(rule: Rule, message: str) -> Finding:
    mend = "Admin rules come first. To leave this to the namespace, have that one Pass."
    return Finding(rule.source, field_of(rule), message, mend)


def _splits_pods(scope: Scope, rule: Rule) -> bool:
    """Whether a pod's address matters to a rule, which then cannot be judged on an invented one."""
    whole = _pod_network(scope)
    blocks = (peers for peers in rule.peers if isinstance(peers, Blocks))
    return any(common(whole, _spans(one)) not in ([], whole) for one in blocks)


def _pods(scope: Scope) -> list[Pod]:
    return [pod for pods in scope.workloads.values() for pod in pods]


def _pod_network(scope: Scope) -> list[Span]:
    return merged(map(address_span, cluster_network(scope.cluster).cidrs))


def _spans(blocks: Blocks) -> list[Span]:
    return merged(map(address_span, blocks.cidrs))
