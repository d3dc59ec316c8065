"""Turns an EgressNetworkPolicy or an EgressFirewall into rules."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.address_sets import Blocks, Pods
from ryu_apps.intent.destinations import NamingPolicy, ipv4_blocks, named_blocks, node_blocks
from ryu_apps.intent.rules import Decision, Ports, Rule, Side, Tier
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.resources.dns_names import WILDCARD, plain_name
from ryu_apps.resources.external_hosts import HOSTS_NAMED
from ryu_apps.resources.openshift.egress_firewalls import (
    FIREWALL_KINDS,
    MAX_EGRESS_FIREWALL_RULES,
    EgressFirewall,
    EgressFirewallRule,
    Firewall,
    FirewallDestination,
)
from ryu_apps.resources.openshift.egress_network_policies import (
    EVERYWHERE,
    Destination,
    EgressNetworkPolicy,
)
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

UNANSWERED = "until DNS answers, an Allow matches nothing and a Deny matches everything: "
"""Begins a notice that lists names."""
FIRST_PRIORITY = MAX_EGRESS_FIREWALL_RULES + 1
"""No firewall rule has a higher one."""
_EVERYWHERE = Blocks((EVERYWHERE,))


def firewalls_over(view: View, namespace: str) -> Iterator[Firewall]:
    """A namespace's own firewalls, and the EgressNetworkPolicies that close its whole VNID."""
    for kind in FIREWALL_KINDS:
        yield from view.find(every(kind, namespace))
    if vnid := vnid_of(view, namespace):
        for sharer in (one for one in view.find(WITH_VNID(vnid)) if one.name != namespace):
            yield from view.find(every(EgressNetworkPolicy, sharer.name))


def firewall_rules(view: View, policy: Firewall) -> Iterator[Rule]:
    """A firewall's rules. A namespace's EgressFirewall supersedes its EgressNetworkPolicies."""

    def rule(priority: int, action: Decision, name: str, peers: Blocks) -> Rule:
        subjects = Pods(policy.namespace)
        return Rule(
            Side.FIREWALL, Tier.NAMESPACE, priority, action, subjects, policy.key, name, (peers,)
        )

    if isinstance(policy, EgressNetworkPolicy):
        if view.count(every(EgressFirewall, policy.namespace)):
            return
        if reason := closing_reason(view, policy):
            yield rule(FIRST_PRIORITY, Decision.DENY, reason, _EVERYWHERE)
            return
    for index in range(count := len(policy.spec.egress)):
        entry = policy.spec.egress[index]
        action = Decision.ALLOW if entry.type == "Allow" else Decision.DENY
        name, peers = f"egress[{index}]", _destinations(view, policy, entry.to)
        if peers is None and action is Decision.DENY:
            name, peers = f"{name}, until DNS has answered for its name", _EVERYWHERE
        if peers:
            ports = tuple(
                Ports(one.protocol, one.port, one.port) if one.port else Ports(one.protocol)
                for one in (entry.ports if isinstance(entry, EgressFirewallRule) else ())
            )
            yield rule(count - index, action, name, peers)._replace(ports=ports)


def closing_reason(view: View, policy: EgressNetworkPolicy) -> str:
    """Why a policy denies everything, as one that is not alone on its VNID does in OpenShift."""
    vnid = vnid_of(view, policy.namespace)
    if vnid != GLOBAL_VNID and view.count(WITH_VNID(vnid)) > 1:
        return "since its VNID is shared"
    has_another = view.count(every(EgressNetworkPolicy, policy.namespace)) > 1
    return "since its namespace has another" if has_another else ""


def dns_names(policy: object) -> set[str]:
    """The names that a resource needs resolved, if it is a policy. No wildcard can be."""
    names = policy.dns_names if isinstance(policy, NamingPolicy) else ()
    return {name for name in names if not name.startswith(WILDCARD)}


def unanswered_names(view: View, policy: object) -> list[str]:
    """Those of its `dns_names` that no ExternalHost has, and that DNS has not yet answered for."""
    known = policy.status.addresses if isinstance(policy, NamingPolicy) else {}
    return [
        name
        for name in dns_names(policy)
        if name not in known and not view.count(HOSTS_NAMED(name))
    ]


def _destinations(view: View, policy: Firewall, to: Destination) -> Blocks | None:
    """The addresses that an entry covers, or None until DNS has answered for it."""
    if to.dns_name:
        return named_blocks(view, policy, plain_name(to.dns_name))
    if isinstance(to, FirewallDestination):
        nodes = to.node_selector
        return node_blocks(view, nodes) if nodes else ipv4_blocks([to.cidr_selector])
    return Blocks((plain_cidr(to.cidr_selector),))


def plain_cidr(cidr: str) -> str:
    """OpenShift's documentation of EgressNetworkPolicy once wrote "everything" as 0.0.0.0/32."""
    return EVERYWHERE if cidr == "0.0.0.0/32" else cidr
