"""Admits admin policies and user-defined networks: an id, and whether they are enforced."""

from __future__ import annotations

from operator import attrgetter

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.dns_names import WILDCARD
from ryu_apps.resources.kubernetes.admin_policies import (
    ADMIN_KINDS,
    AdminNetworkPolicy,
    AdminPolicy,
    BaselineAdminNetworkPolicy,
    ClusterNetworkPolicy,
    check_admin_policy,
)
from ryu_apps.resources.kubernetes.cluster_policies import (
    MAX_ADMIN_POLICIES,
    MAX_CLUSTER_POLICY_ID,
    WITH_CLUSTER_POLICY_ID,
    ClusterPolicy,
    ClusterPolicyStatus,
)
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.user_defined_networks import (
    NETWORK_KINDS,
    ClusterUserDefinedNetwork,
    UserDefinedNetwork,
    check_defined_network,
)
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.state.pools import allocate
from ryu_apps.state.resource import every

_KINDS: tuple[type[ClusterPolicy], ...] = (*ADMIN_KINDS, *NETWORK_KINDS)


def admit(write: Write) -> None:
    draft, mode = write.draft, write.network.mode
    for kind in _KINDS if write.mode_changed else ():
        write.give_again(draft.find(every(kind)))
    free = allocate(draft, range(1, MAX_CLUSTER_POLICY_ID + 1), WITH_CLUSTER_POLICY_ID)
    for policy in sorted((p for kind in _KINDS for p in write.given(kind)), key=attrgetter("key")):
        old = draft.get(type(policy), policy.name, policy.namespace)
        status = old.status if old else ClusterPolicyStatus(id=next(free, 0))
        if not status.id:
            raise write.conflict(policy, f"a cluster may have {MAX_CLUSTER_POLICY_ID:,} of these")
        names = policy.dns_names if isinstance(policy, AdminPolicy) else set()
        kept = {name: found for name, found in status.addresses.items() if name in names}
        enforced = mode is Mode.NETWORKPOLICY and bool(policy.namespaces)
        draft.put(replace(policy, status=replace(status, enforced=enforced, addresses=kept)))
        if sum(draft.count(every(kind)) for kind in ADMIN_KINDS) > MAX_ADMIN_POLICIES:
            problem = f"a cluster may have {MAX_ADMIN_POLICIES:,} admin policies"
            raise write.conflict(policy, problem)
        if not policy.namespaces:
            write.notice("traffic on secondary networks is not judged", policy.key)
        elif not enforced:
            write.notice(f"not enforced in {mode.short} mode", policy.key)
        if any(name.startswith(WILDCARD) for name in names):
            write.notice("a DNS name with a wildcard matches only ExternalHosts", policy.key)


GROUP = Group(
    admit,
    (
        Handler(
            AdminNetworkPolicy, ("anp",), check=check_admin_policy, check_name=fields.loose_name
        ),
        Handler(BaselineAdminNetworkPolicy, ("banp",), check=check_admin_policy),
        Handler(
            ClusterNetworkPolicy, ("cnp",), check=check_admin_policy, check_name=fields.loose_name
        ),
        Handler(UserDefinedNetwork, ("udn",), check=check_defined_network),
        Handler(ClusterUserDefinedNetwork, ("cudn",), check=check_defined_network),
    ),
)
