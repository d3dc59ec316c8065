"""Admits EgressNetworkPolicies and EgressFirewalls, which stand between pods and the outside."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.intent.destinations import node_blocks
from ryu_apps.resources import fields
from ryu_apps.resources.dns_names import WILDCARD
from ryu_apps.resources.kubernetes.admin_policies import ADMIN_KINDS, AdminPolicy
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_firewalls import (
    FIREWALL_KINDS,
    EgressFirewall,
    Firewall,
    check_egress_firewall,
)
from ryu_apps.resources.openshift.egress_network_policies import (
    EgressNetworkPolicy,
    FirewallStatus,
    check_firewall,
    plain_rule,
)
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID, NetNamespace
from ryu_apps.sources.admission.write import Group, Handler, Write, some
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every


def admit(write: Write) -> None:
    draft = write.draft
    for kind in FIREWALL_KINDS if write.mode_changed else ():
        write.give_again(draft.find(every(kind)))
    given = [policy for kind in FIREWALL_KINDS for policy in write.given(kind)]
    for policy in given:
        if isinstance(policy, EgressNetworkPolicy):
            spec = replace(policy.spec, egress=tuple(map(plain_rule, policy.spec.egress)))
            policy = replace(policy, spec=spec)
        else:
            _note_limits(write, policy)
        if isinstance(old := draft.at(policy.key), Firewall):
            names = policy.dns_names
            kept = {name: found for name, found in old.status.addresses.items() if name in names}
            policy = replace(policy, status=FirewallStatus(addresses=kept))
        draft.put(policy)
    _note_unmatched_nodes(write)
    namespaces = [policy.namespace for policy in given]
    namespaces += (tenant.name for tenant in write.given(NetNamespace))
    for vnid in dict.fromkeys(draft.require(NetNamespace, name).vnid for name in namespaces):
        draft.notices += firewall_notices(draft, vnid)


def _note_limits(write: Write, firewall: EgressFirewall) -> None:
    if write.network.mode is Mode.SUBNET:
        write.notice("not enforced in subnet mode", firewall.key)
    if any(name.startswith(WILDCARD) for name in firewall.dns_names):
        what = "a DNS name with a wildcard matches only ExternalHosts; a Deny that matches none"
        write.notice(f"{what} denies every address", firewall.key)


def _note_unmatched_nodes(write: Write) -> None:
    """For admin policies too, which are admitted before there are nodes."""
    policies: list[AdminPolicy | EgressFirewall] = [*write.given(EgressFirewall)]
    for kind in ADMIN_KINDS:
        policies += (one for one in write.given(kind) if isinstance(one, AdminPolicy))
    for policy in policies:
        if not all(node_blocks(write.draft, one).cidrs for one in policy.node_selectors):
            write.notice("a node selector matches nothing, as no Node has its labels", policy.key)


def firewall_notices(view: View, vnid: int) -> list[str]:
    """Why the firewalls of a VNID's namespaces do not do what they say, if they do not."""
    tenants = sorted(tenant.name for tenant in view.find(WITH_VNID(vnid)))
    keys = sorted(p.key for name in tenants for p in view.find(every(EgressNetworkPolicy, name)))
    if not keys:
        return []
    if cluster_network(view).mode is Mode.SUBNET:
        what = "not enforced in subnet mode"
    elif gone := [key for key in keys if view.count(every(EgressFirewall, key.namespace))]:
        what, keys = "not enforced, as the namespace's EgressFirewall supersedes it", gone
    elif vnid != GLOBAL_VNID and len(tenants) > 1:
        what = f"all outside traffic is dropped, as {some(tenants)} share a VNID with a firewall"
    elif keys := [key for key in keys if view.count(every(EgressNetworkPolicy, key.namespace)) > 1]:
        what = "all outside traffic is dropped, as a namespace may have one firewall only"
    else:
        return []
    return [f"{what}: {some(keys)}"]


GROUP = Group(
    admit,
    (
        Handler(EgressNetworkPolicy, check=check_firewall, check_name=fields.loose_name),
        Handler(EgressFirewall, check=check_egress_firewall),
    ),
)
