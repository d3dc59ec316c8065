"""Gathers the rules that govern a pod or a namespace, from every kind that the mode enforces."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import attrgetter

from ryu_apps.intent.address_sets import ALL_PODS, Pods, Tenant
from ryu_apps.intent.chains import chain_rules, chain_subjects, chains_of
from ryu_apps.intent.firewalls import firewall_rules, firewalls_over
from ryu_apps.intent.network_policies import (
    network_policy_rules,
    network_policy_subjects,
    policy_lookups,
)
from ryu_apps.intent.rules import Rule, Side, Tier
from ryu_apps.intent.tenancy import shared_tenancy_rules, tenant_rules, vnid_of
from ryu_apps.resources.kubernetes.admin_policies import ADMIN
from ryu_apps.resources.kubernetes.cluster_policies import (
    CLUSTER_POLICIES,
    JUDGING_EGRESS,
    ClusterPolicy,
    governing,
)
from ryu_apps.resources.kubernetes.network_policies import RESTRICTING_EGRESS, NetworkPolicy
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_firewalls import FIREWALL_KINDS, Firewall
from ryu_apps.resources.openshift.egress_ips import EgressIP
from ryu_apps.resources.openshift.user_defined_networks import NETWORK
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key, Resource, every

Run = tuple[Rule, ...] | Key
"""Rules that follow each other. An admin policy's, which are many and shared, go by its key."""
_BY_RANK = attrgetter("rank")


def rules_governing(view: View, pod: Pod) -> list[Rule]:
    """The rules of which a pod is a subject, on every side, in the order of asking."""
    return [rule for run in runs_in(view, pod.namespace, pod) for rule in rules_of_run(view, run)]


def rules_in(view: View, namespace: str) -> Iterator[Rule]:
    """The rules of which any pod of a namespace could be a subject."""
    return (rule for run in runs_in(view, namespace) for rule in rules_of_run(view, run))


def runs_in(view: View, namespace: str, pod: Pod | None = None) -> list[Run]:
    """The rules of a namespace, or of one of its pods, as runs in the order of asking."""
    own = sorted(_rules(view, namespace, pod), key=attrgetter("order"))
    is_enforced = cluster_network(view).mode is Mode.NETWORKPOLICY
    policies = _chained(view, ADMIN, namespace, pod) if is_enforced else ()
    chains = sorted((chain for one in policies for chain in chains_of(one)[:1]), key=_BY_RANK)
    return [
        tuple(rule for rule in own if rule.tier < Tier.ADMIN),
        *(chain.source for chain in chains if chain.tier is Tier.ADMIN),
        tuple(rule for rule in own if rule.tier > Tier.ADMIN),
        *(chain.source for chain in chains if chain.tier is Tier.BASELINE),
    ]


def rules_of_run(view: View, run: Run) -> Iterable[Rule]:
    return rules_of(view, view.at(run)) if isinstance(run, Key) else run


def namespace_rules(view: View, pod: Pod) -> list[Rule]:
    """The rules of the NetworkPolicies that select a pod, in the order of asking."""
    return sorted(_network_policy_rules(view, pod.namespace, pod), key=attrgetter("order"))


def is_isolated(view: View, pod: Pod, side: Side) -> bool:
    """Whether a NetworkPolicy selects a pod on one side, where no baseline is then asked."""
    return any(rule.side is side for rule in _network_policy_rules(view, pod.namespace, pod))


def has_egress_rules(view: View) -> bool:
    """Whether any connection is judged as it leaves its client."""
    return bool(view.count(RESTRICTING_EGRESS()) or view.count(JUDGING_EGRESS()))


def restricts_egress(view: View) -> bool:
    """Whether any rule of the cluster could keep a pod from opening a connection."""
    return has_egress_rules(view) or any(view.count(every(kind)) for kind in FIREWALL_KINDS)


def subjects_of(policy: Resource | None) -> Pods | None:
    """The pods that a resource governs, if it is a policy."""
    if isinstance(policy, NetworkPolicy):
        return network_policy_subjects(policy)
    if isinstance(policy, ClusterPolicy):
        return chain_subjects(policy)
    return Pods(policy.namespace) if isinstance(policy, Firewall) else None


def rules_of(view: View, policy: Resource | None) -> Iterable[Rule]:
    """The rules of a resource, if it is a policy, whether or not the mode enforces them."""
    if isinstance(policy, NetworkPolicy):
        return network_policy_rules(policy)
    if isinstance(policy, ClusterPolicy):
        return chain_rules(view, policy)
    return firewall_rules(view, policy) if isinstance(policy, Firewall) else ()


def unenforced_kinds(view: View) -> list[str]:
    """The kinds of policy that the cluster has, and that its mode does not enforce."""
    if cluster_network(view).mode is Mode.NETWORKPOLICY:
        return []
    kinds = {policy.key.kind for policy in view.find(CLUSTER_POLICIES())}
    return ["NetworkPolicy"] * bool(view.count(every(NetworkPolicy))) + sorted(kinds)


def shared_inputs(view: View) -> list[Resource]:
    """What the rules of any namespace may be made from, besides its own NetworkPolicies."""
    kinds = (*FIREWALL_KINDS, Node, EgressIP)
    return [*view.find(CLUSTER_POLICIES()), *(one for k in kinds for one in view.find(every(k)))]


def _rules(view: View, namespace: str, pod: Pod | None) -> Iterator[Rule]:
    """All but those of admin policies."""
    mode, vnid = cluster_network(view).mode, vnid_of(view, namespace)
    for rule in shared_tenancy_rules(mode):
        if rule.subjects in (ALL_PODS, Tenant(vnid or 0)):
            yield rule
    yield from tenant_rules(mode, namespace, vnid or 0)
    if mode is Mode.NETWORKPOLICY:
        yield from _network_policy_rules(view, namespace, pod)
        for network in _chained(view, NETWORK, namespace, pod):
            yield from chain_rules(view, network)
    for firewall in firewalls_over(view, namespace) if mode is not Mode.SUBNET else ():
        yield from firewall_rules(view, firewall)


def _chained(view: View, family: str, namespace: str, pod: Pod | None) -> Iterator[ClusterPolicy]:
    for policy in governing(view, family, namespace):
        if (subjects := chain_subjects(policy)) and (not pod or subjects.holds(view, pod)):
            yield policy


def _network_policy_rules(view: View, namespace: str, pod: Pod | None) -> Iterator[Rule]:
    for lookup in policy_lookups(pod) if pod else [every(NetworkPolicy, namespace)]:
        for policy in view.find(lookup):
            if not pod or network_policy_subjects(policy).holds(view, pod):
                yield from network_policy_rules(policy)
