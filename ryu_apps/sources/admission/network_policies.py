"""Admits NetworkPolicies: Kubernetes' own validation, an id, and whether they are enforced."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.network_policies import (
    MAX_POLICY_ID,
    PEERS_FIELD,
    POLICIES_NEEDING,
    WITH_POLICY_ID,
    NetworkPolicy,
    NetworkPolicyStatus,
    check_network_policy,
)
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.state.cluster import View
from ryu_apps.state.pools import allocate
from ryu_apps.state.resource import every


def admit(write: Write) -> None:
    draft, mode = write.draft, write.network.mode
    if write.mode_changed:
        write.give_again(draft.find(every(NetworkPolicy)))
    free = allocate(draft, range(1, MAX_POLICY_ID + 1), WITH_POLICY_ID)
    for policy in write.given(NetworkPolicy):
        old = draft.get(NetworkPolicy, policy.name, policy.namespace)
        if not (id_ := old.status.id if old else next(free, 0)):
            raise write.conflict(policy, f"a cluster may have {MAX_POLICY_ID:,} policies")
        enforced = mode is Mode.NETWORKPOLICY
        status = NetworkPolicyStatus(id=id_, enforced=enforced, found_by=_label(draft, policy, old))
        draft.put(replace(policy, status=status))
        if not status.enforced:
            write.notice(f"not enforced in {mode.short} mode", policy.key)
        for direction in PEERS_FIELD:
            if policy.rules(direction) and direction not in policy.directions:
                what = f"{direction.lower()} rules have no effect, as policyTypes lacks {direction}"
                write.notice(what, policy.key)


def _label(view: View, policy: NetworkPolicy, old: NetworkPolicy | None) -> str:
    """Every pod that has the label is tried against the policy, so policies should not share it."""
    selector = policy.spec.pod_selector
    if old and old.spec.pod_selector == selector:
        return old.status.found_by
    if len(selector.match_labels) < 2:
        return ""
    [(key, _)] = selector.needed_labels(
        lambda one: view.count(POLICIES_NEEDING(policy.namespace, *one))
    )
    return key


GROUP = Group(
    admit,
    (
        Handler(
            NetworkPolicy, ("netpol",), check=check_network_policy, check_name=fields.loose_name
        ),
    ),
)
