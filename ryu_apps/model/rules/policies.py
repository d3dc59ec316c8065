"""Admitting NetworkPolicies: Kubernetes' own validation, an id, and whether they are enforced."""

from __future__ import annotations

from ipaddress import ip_network
from typing import Any

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.cluster import View
from ryu_apps.model.fields import FieldError
from ryu_apps.model.network import Mode
from ryu_apps.model.policies import (
    MAX_POLICY_ID,
    MAX_RULES,
    POLICIES_NEEDING,
    WITH_POLICY_ID,
    Direction,
    IPBlock,
    NetworkPolicy,
    NetworkPolicyStatus,
    Peer,
    PolicyPort,
)
from ryu_apps.model.pools import allocate
from ryu_apps.model.resource import every
from ryu_apps.model.rules.write import Group, Rules, Write
from ryu_apps.model.selectors import Selector

PEERS_FIELD: dict[Direction, str] = {"Ingress": "from", "Egress": "to"}


def check(policy: NetworkPolicy) -> None:
    check_selector("spec.podSelector", policy.spec.pod_selector)
    fields.distinct("spec.policyTypes", policy.spec.policy_types)
    for direction, peers in PEERS_FIELD.items():
        field, rules = f"spec.{direction.lower()}", policy.rules(direction)
        fields.at_most(field, rules, MAX_RULES)
        for number, rule in enumerate(rules):
            for index, peer in enumerate(rule.peers):
                _check_peer(f"{field}[{number}].{peers}[{index}]", peer)
            for index, port in enumerate(rule.ports):
                _check_port(f"{field}[{number}].ports[{index}]", port)


def check_selector(field: str, selector: Selector) -> None:
    fields.labels(f"{field}.matchLabels", selector.match_labels)
    for index, requirement in enumerate(selector.match_expressions):
        here, operator = f"{field}.matchExpressions[{index}]", requirement.operator
        for value in requirement.values or ("",):
            fields.label(here, requirement.key, value)
        if (operator in ("In", "NotIn")) != bool(requirement.values):
            needs = "takes none" if requirement.values else "needs at least one"
            raise FieldError(f"{here}.values", f"the operator {operator} {needs}")


def _check_peer(field: str, peer: Peer) -> None:
    selectors = {"podSelector": peer.pod_selector, "namespaceSelector": peer.namespace_selector}
    for name, selector in selectors.items():
        if selector and peer.ip_block:
            raise FieldError(field, f"ipBlock cannot stand beside {name}; make them two peers")
        if selector:
            check_selector(f"{field}.{name}", selector)
    if peer.ip_block:
        _check_block(f"{field}.ipBlock", peer.ip_block)
    elif not any(selectors.values()):
        raise FieldError(
            field, "a peer needs podSelector, namespaceSelector or ipBlock; for all, write {} there"
        )


def _check_block(field: str, block: IPBlock) -> None:
    version = fields.ip_version(block.cidr)
    fields.expect(version, f"{field}.cidr", "a CIDR such as 10.0.0.0/24", block.cidr)
    whole: Any = ip_network(block.cidr, strict=False)
    for index, cidr in enumerate(block.except_):
        part: Any = fields.ip_version(cidr) == version and ip_network(cidr, strict=False)
        inside = part and part != whole and part.subnet_of(whole)
        fields.expect(inside, f"{field}.except[{index}]", f"a smaller CIDR within {whole}", cidr)


def _check_port(field: str, port: PolicyPort) -> None:
    if port.port is not None:
        fields.port(f"{field}.port", port.port)
    if port.end_port is not None:
        if not isinstance(port.port, int):
            raise FieldError(f"{field}.endPort", "needs a port beside it that is a number")
        fields.within(f"{field}.endPort", port.end_port, port.port, 65535)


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
    admit, (Rules(NetworkPolicy, ("netpol",), check=check, check_name=fields.loose_name),)
)
