"""Admits EgressNetworkPolicies, the firewalls between a namespace and the outside."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_network_policies import (
    EgressNetworkPolicy,
    EgressNetworkPolicyStatus,
    check_firewall,
    plain_rule,
)
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID, NetNamespace
from ryu_apps.sources.admission.write import Group, Handler, Write, some
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every


def admit(write: Write) -> None:
    draft = write.draft
    if write.mode_changed:
        write.give_again(draft.find(every(EgressNetworkPolicy)))
    for policy in write.given(EgressNetworkPolicy):
        policy = replace(
            policy, spec=replace(policy.spec, egress=tuple(map(plain_rule, policy.spec.egress)))
        )
        if old := draft.get(EgressNetworkPolicy, policy.name, policy.namespace):
            names = {rule.to.dns_name for rule in policy.spec.egress}
            kept = {name: found for name, found in old.status.addresses.items() if name in names}
            policy = replace(policy, status=EgressNetworkPolicyStatus(addresses=kept))
        draft.put(policy)
    namespaces = [policy.namespace for policy in write.given(EgressNetworkPolicy)]
    namespaces += (tenant.name for tenant in write.given(NetNamespace))
    for vnid in dict.fromkeys(draft.require(NetNamespace, name).vnid for name in namespaces):
        draft.notices += firewall_notices(draft, vnid)


def firewall_notices(view: View, vnid: int) -> list[str]:
    """Why the firewalls of a VNID's namespaces do not do what they say, if they do not."""
    tenants = sorted(tenant.name for tenant in view.find(WITH_VNID(vnid)))
    keys = sorted(p.key for name in tenants for p in view.find(every(EgressNetworkPolicy, name)))
    if not keys:
        return []
    if cluster_network(view).mode is Mode.SUBNET:
        what = "not enforced in subnet mode"
    elif vnid != GLOBAL_VNID and len(tenants) > 1:
        what = f"all outside traffic is dropped, as {some(tenants)} share a VNID with a firewall"
    elif keys := [key for key in keys if view.count(every(EgressNetworkPolicy, key.namespace)) > 1]:
        what = "all outside traffic is dropped, as a namespace may have one firewall only"
    else:
        return []
    return [f"{what}: {some(keys)}"]


GROUP = Group(
    admit, (Handler(EgressNetworkPolicy, check=check_firewall, check_name=fields.loose_name),)
)
