"""Gathers the rules that govern a pod or a namespace, from every kind that the mode enforces."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

from ryu_apps.intent.address_sets import ALL_PODS, Pods, Tenant
from ryu_apps.intent.firewalls import firewall_rules
from ryu_apps.intent.network_policies import (
    network_policy_rules,
    network_policy_subjects,
    policy_lookups,
)
from ryu_apps.intent.rules import Rule, Side
from ryu_apps.intent.tenancy import shared_tenancy_rules, tenant_rules, vnid_of
from ryu_apps.resources.kubernetes.network_policies import RESTRICTING_EGRESS, NetworkPolicy
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_network_policies import EgressNetworkPolicy
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Resource, every


def rules_governing(view: View, pod: Pod) -> list[Rule]:
    """The rules of which a pod is a subject, on every side, in the order of asking."""
    return sorted(_rules(view, pod.namespace, pod), key=attrgetter("order"))


def rules_in(view: View, namespace: str) -> Iterator[Rule]:
    """The rules of which any pod of a namespace could be a subject."""
    return _rules(view, namespace, None)


def restricts_egress(view: View) -> bool:
    """Whether any rule of the cluster could keep a pod from opening a connection."""
    return bool(view.count(RESTRICTING_EGRESS()) or view.count(every(EgressNetworkPolicy)))


def subjects_of(policy: Resource | None) -> Pods | None:
    """The pods that a resource governs, if it is a policy."""
    if isinstance(policy, NetworkPolicy):
        return network_policy_subjects(policy)
    return Pods(policy.namespace) if isinstance(policy, EgressNetworkPolicy) else None


def sides_of(policy: Resource | None) -> set[Side]:
    """The sides on which a resource has rules."""
    if isinstance(policy, NetworkPolicy):
        return {rule.side for rule in network_policy_rules(policy)}
    return {Side.FIREWALL} if isinstance(policy, EgressNetworkPolicy) else set()


def _rules(view: View, namespace: str, pod: Pod | None) -> Iterator[Rule]:
    mode, vnid = cluster_network(view).mode, vnid_of(view, namespace)
    for rule in shared_tenancy_rules(mode):
        if rule.subjects in (ALL_PODS, Tenant(vnid or 0)):
            yield rule
    yield from tenant_rules(mode, namespace, vnid or 0)
    if mode is Mode.NETWORKPOLICY:
        for lookup in policy_lookups(pod) if pod else [every(NetworkPolicy, namespace)]:
            for policy in view.find(lookup):
                if not pod or network_policy_subjects(policy).holds(view, pod):
                    yield from network_policy_rules(policy)
    for firewall in (
        view.find(every(EgressNetworkPolicy, namespace)) if mode is not Mode.SUBNET else ()
    ):
        yield from firewall_rules(view, firewall)
