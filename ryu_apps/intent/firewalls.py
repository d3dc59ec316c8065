"""Turns an EgressNetworkPolicy into rules, with its DNS names as their present addresses."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.address_sets import Blocks, Pods
from ryu_apps.intent.rules import Decision, Rule, Side, Tier
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.resources.external_hosts import HOSTS_NAMED
from ryu_apps.resources.openshift.egress_network_policies import (
    EVERYWHERE,
    EgressNetworkPolicy,
    FirewallRule,
)
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

UNANSWERED = "until DNS answers, an Allow matches nothing and a Deny matches everything: "
"""Begins a notice that lists names."""
_EVERYWHERE = Blocks((EVERYWHERE,))


def firewall_rules(view: View, policy: EgressNetworkPolicy) -> Iterator[Rule]:
    """A policy's rules. As in OpenShift, one that is not alone on its VNID denies everything."""

    def rule(priority: int, action: Decision, name: str, peers: Blocks) -> Rule:
        subjects = Pods(policy.namespace)
        return Rule(
            Side.FIREWALL, Tier.NAMESPACE, priority, action, subjects, policy.key, name, (peers,)
        )

    vnid, entries = vnid_of(view, policy.namespace), policy.spec.egress
    if vnid != GLOBAL_VNID and view.count(WITH_VNID(vnid)) > 1:
        yield rule(1, Decision.DENY, "since its VNID is shared", _EVERYWHERE)
    elif view.count(every(EgressNetworkPolicy, policy.namespace)) > 1:
        yield rule(1, Decision.DENY, "since its namespace has another", _EVERYWHERE)
    else:
        for index, entry in enumerate(entries):
            action = Decision.ALLOW if entry.type == "Allow" else Decision.DENY
            name, peers = f"egress[{index}]", _destinations(view, policy, entry)
            if peers is None and action is Decision.DENY:
                name, peers = f"{name}, until DNS has answered for its name", _EVERYWHERE
            if peers:
                yield rule(len(entries) - index, action, name, peers)


def dns_names(policy: object) -> set[str]:
    """The names that a resource needs resolved, if it is a firewall."""
    entries = policy.spec.egress if isinstance(policy, EgressNetworkPolicy) else ()
    return {entry.to.dns_name for entry in entries if entry.to.dns_name}


def unanswered_names(view: View, policy: object) -> list[str]:
    """Those of its `dns_names` that no ExternalHost has, and that DNS has not yet answered for."""
    known = policy.status.addresses if isinstance(policy, EgressNetworkPolicy) else {}
    return [
        name
        for name in dns_names(policy)
        if name not in known and not view.count(HOSTS_NAMED(name))
    ]


def _destinations(view: View, policy: EgressNetworkPolicy, entry: FirewallRule) -> Blocks | None:
    """The addresses that an entry covers, or None until DNS has answered for it."""
    if name := entry.to.dns_name:
        hosts = tuple(sorted(host.spec.ip for host in view.find(HOSTS_NAMED(name))))
        resolved = hosts or policy.status.addresses.get(name)
        return None if resolved is None else Blocks(resolved)
    # OpenShift's own documentation once wrote "everything" as 0.0.0.0/32.
    return (
        _EVERYWHERE if entry.to.cidr_selector == "0.0.0.0/32" else Blocks((entry.to.cidr_selector,))
    )
