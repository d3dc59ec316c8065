"""Checks selectors and port names: those that match nothing, and peers that were split in two."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, count, islice

from ryu_apps.analysis.lint.findings import Finding, field_of, field_of_peer, listed, selector_text
from ryu_apps.analysis.lint.scope import Scope, may_match
from ryu_apps.intent.address_sets import AddressSet, Blocks, Pods
from ryu_apps.intent.policy import subjects_of
from ryu_apps.intent.rules import Rule, Side
from ryu_apps.intent.services import selected_pods
from ryu_apps.resources.fields import near_miss
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL, Namespace
from ryu_apps.resources.kubernetes.network_policies import NetworkPolicy
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.state.resource import Key, Resource, every

MAX_COMPARED = 500
"""The pods or namespaces among which a near miss is sought."""
MAX_HINTS = 200
"""The selectors for which one is sought."""

_OPENSHIFT_MONITORING = {
    NAME_LABEL: "openshift-monitoring",
    "network.openshift.io/policy-group": "monitoring",
    "openshift.io/cluster-monitoring": "true",
}
_ELSEWHERE = "If it is in other files, check those too"


def unmatched_selectors(scope: Scope) -> Iterator[Finding]:
    explained, unselected = count(), cache(partial(_unselected, scope))

    @cache
    def why_empty(pods: Pods) -> tuple[str, str]:
        return _why_empty(scope, pods, MAX_COMPARED * (next(explained) < MAX_HINTS))

    for key, subjects in idle_policies(scope).items():
        message, mend = why_empty(subjects)
        if key.namespace and (open_ones := unselected(key.namespace)):
            message += f"; no policy selects {open_ones}"
        yield Finding(key, ("spec", "podSelector" if key.namespace else "subject"), message, mend)

    is_empty = cache(partial(_is_empty, scope))
    for rule in scope.policy_rules:
        split = {index for index, _ in _split_pairs(scope, rule)}
        for index, peer in enumerate(rule.peers):
            if isinstance(peer, Pods) and index not in split and is_empty(peer):
                yield Finding(rule.source, field_of_peer(rule, index), *why_empty(peer))

    for service in chain(*scope.podless_services.values()):
        pods = Pods(service.namespace, Selector(match_labels=service.spec.selector))
        if _is_orphan(scope, service, pods):
            yield Finding(service.key, ("spec", "selector"), *why_empty(pods))


def idle_policies(scope: Scope) -> dict[Key, Pods]:
    """The policies that govern no pod, with their subjects."""
    enforced = {rule.source for rule in scope.policy_rules}
    return {
        key: subjects
        for key, resource in scope.manifests.resources.items()
        if key in enforced or (key.kind.endswith("NetworkPolicy") and not key.namespace)
        if (subjects := subjects_of(resource)) and _is_empty(scope, subjects)
    }


def _is_empty(scope: Scope, pods: Pods) -> bool:
    """Whether a set matches nothing. A namespace with no pod in the input has them elsewhere."""
    if any(scope.members(pods)) or scope.may_hold_operators_pods(pods):
        return False
    if pods.namespace:
        return not (pods.pods.selects_all and _is_declared(scope, pods.namespace))
    if pods.namespaces.selects_all:
        return True
    if scope.platform.router and pods.namespaces.matches(_OPENSHIFT_MONITORING):
        return False
    if any(scope.covers(pods, one.name) for one in scope.platform.namespaces):
        return bool(_near_miss(pods.pods, [scope.platform.dns.metadata.labels]))
    return all(scope.cluster.count(PODS_IN("", one.name)) for one in _namespaces(scope, pods))


def _is_declared(scope: Scope, namespace: str) -> bool:
    return Key("Namespace", "", namespace) in scope.manifests.resources


def _namespaces(scope: Scope, pods: Pods) -> list[Namespace]:
    every_one = (*scope.cluster.find(every(Namespace)), *scope.platform.namespaces)
    return [one for one in every_one if scope.covers(pods, one.name)]


def _why_empty(scope: Scope, pods: Pods, compared: int) -> tuple[str, str]:
    """The message and the mend for a set that matches nothing."""
    if hosts := scope.host_members(pods):
        return (
            f"it matches only hostNetwork pods ({listed(pod.key.path for pod in hosts)}), which "
            "policy takes for their nodes",
            "Remove it; as a peer, name the nodes' addresses in an ipBlock.",
        )
    if not pods.namespace and not pods.namespaces.selects_all and not _namespaces(scope, pods):
        known = islice(
            chain(scope.platform.namespaces, scope.cluster.find(every(Namespace))), compared
        )
        return (
            f"no namespace has {selector_text(pods.namespaces)}",
            _mend(pods.namespaces, known, "namespaces", "If it is elsewhere, add its Namespace"),
        )
    homes = listed(
        [pods.namespace] if pods.namespace else (n.name for n in _namespaces(scope, pods))
    )
    where = "" if not pods.namespace and pods.namespaces.selects_all else f" in {homes}"
    if pods.pods.selects_all:
        return f"there is no pod{where}", f"Mend the namespace. {_ELSEWHERE}."
    neighbours = scope.members(Pods(pods.namespace, namespaces=pods.namespaces))
    mend = _mend(pods.pods, islice(neighbours, compared), "pods there", _ELSEWHERE)
    if pods.namespace and (far := next(Pods("", pods.pods).members(scope.cluster), None)):
        mend += f" {far.key} matches, but a podSelector alone stays in its own namespace."
    return f"no pod{where} has {selector_text(pods.pods)}", mend


def _mend(selector: Selector, near: Iterable[Resource], what: str, otherwise: str) -> str:
    label_sets = [one.metadata.labels for one in near]
    if meant := _near_miss(selector, label_sets):
        return f"Did you mean {meant}?"
    keys = selector.keys
    used = [f"{key}={labels[key]}" for labels in label_sets for key in keys if key in labels]
    found = f" The {what} have {listed(used)}." if used else ""
    return f"Mend the labels, or remove it.{found} {otherwise}."


def _near_miss(selector: Selector, label_sets: Iterable[Mapping[str, str]]) -> str | None:
    """A label that would make a selector match, in place of one that resembles it."""
    candidates: dict[tuple[str, str], set[tuple[str, str]]] = {}
    for labels in label_sets:
        if len(lacking := selector.match_labels.items() - labels.items()) == 1:
            candidates.setdefault(lacking.pop(), set()).update(labels.items())
    for (key, value), labels_seen in candidates.items():
        if meant := near_miss(value, sorted(v for k, v in labels_seen if k == key), 0.8):
            return f"{key}={meant}"
        keys = sorted(k for k, v in labels_seen if v == value and k not in selector.match_labels)
        if meant := near_miss(key, keys, 0.3) or next(iter(keys), None):
            return f"{meant}={value}"
    return None


def _unselected(scope: Scope, namespace: str) -> str:
    """The workloads of a namespace that no policy selects."""
    return listed(
        workload_of(scope.cluster, pod).path
        for pod in scope.cluster.find(PODS_IN("", namespace))
        if not any(scope.rules_governing(pod, side) for side in (Side.INGRESS, Side.EGRESS))
    )


def _is_orphan(scope: Scope, service: Service, pods: Pods) -> bool:
    """Whether a Service's pods are more likely misspelt than made by an operator."""
    neighbours = islice(scope.cluster.find(PODS_IN("", service.namespace)), MAX_COMPARED)
    if _near_miss(pods.pods, (pod.metadata.labels for pod in neighbours)):
        return True
    policies = scope.cluster.find(every(NetworkPolicy, service.namespace))
    selectors = (subjects.pods for subjects in map(subjects_of, policies) if subjects)
    return service.namespace not in scope.manifests.operated and not any(
        not selector.selects_all and may_match(selector, service.spec.selector)
        for selector in selectors
    )


def unmatched_ports(scope: Scope) -> Iterator[Finding]:
    for rule in scope.policy_rules:
        sets = (rule.subjects,) if rule.side is Side.INGRESS else rule.peers
        for index, ports in enumerate(rule.ports):
            members = (pod for one in sets if isinstance(one, Pods) for pod in scope.members(one))
            if not ports.name or not sets or any(map(ports.on, members)):
                continue
            servers = _servers(scope, sets)
            if servers is not None and not any(map(ports.on, servers)):
                field = (*field_of(rule), "ports", index, "port")
                yield Finding(rule.source, field, *_no_port(ports.name, ports.protocol, servers))
    for service in scope.cluster.find(every(Service)):
        for index, port in enumerate(service.spec.ports):
            if isinstance(name := port.target_port, str) and name:
                pods = selected_pods(scope.cluster, service)
                if pods and not any(pod.port_named(name, port.protocol) for pod in pods):
                    field = ("spec", "ports", index, "targetPort")
                    yield Finding(service.key, field, *_no_port(name, port.protocol, pods))


def _servers(scope: Scope, sets: Iterable[AddressSet]) -> list[Pod] | None:
    """The pods whose port names a rule could mean, or None if the input lacks some of them."""
    servers: list[Pod] = []
    for pods in sets:
        if isinstance(pods, Blocks):
            continue
        if not isinstance(pods, Pods) or scope.may_hold_operators_pods(pods):
            return None
        # Behind a selector that matches nothing, any pod of its namespace may have been meant.
        found = [*scope.members(pods), *scope.host_members(pods)]
        if not (found := found or [*scope.cluster.find(every(Pod, pods.namespace or "-"))]):
            return None
        servers += found
    return servers


def _no_port(name: str, protocol: str, servers: list[Pod]) -> tuple[str, str]:
    if not servers:
        return f'an ipBlock has no port named "{name}"; only pods name ports', "Give the number."
    message = f'no pod that it concerns has a {protocol} port named "{name}"'
    ports = [port for pod in servers[:MAX_COMPARED] for port in pod.ports]
    if other := next((port for port in ports if port.name == name), None):
        return message, f"Add protocol: {other.protocol}, which is that port's."
    if meant := near_miss(name, (port.name for port in ports if port.name)):
        return message, f'Did you mean "{meant}"?'
    have = f" The pods have {listed(p.name or p.container_port for p in ports)}." if ports else ""
    return message, f"Give the number, or add name: {name} to the container's port.{have}"


def split_peers(scope: Scope) -> Iterator[Finding]:
    for rule in scope.policy_rules:
        for index, both in _split_pairs(scope, rule):
            labels = selector_text(both.namespaces)
            namespaces = f"the namespaces with {labels}" if labels else "every namespace"
            yield Finding(
                rule.source,
                field_of_peer(rule, index),
                f"these are two peers: every pod of {namespaces}, "
                f"and the pods with {selector_text(both.pods)} in {rule.source.namespace}",
                'To ask for both at once, make them one peer: remove the "-" before the second.',
            )


def _split_pairs(scope: Scope, rule: Rule) -> Iterator[tuple[int, Pods]]:
    """Each lone podSelector that belongs with the namespaceSelector beside it, and the two as one.

    It does if it matches pods in those namespaces, or none in its own.
    """
    for index, near in enumerate(rule.peers):
        if not isinstance(near, Pods) or not near.namespace or near.pods.selects_all:
            continue
        for far in rule.peers[max(0, index - 1) : index + 2]:
            if isinstance(far, Pods) and not far.namespace and far.pods.selects_all:
                both = Pods("", near.pods, far.namespaces)
                if any(scope.members(both)) or _is_empty(scope, near):
                    yield index, both
                    break
