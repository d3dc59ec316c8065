"""Finds what a write could let through while only some nodes have it, so that it can be denied.

A connection is judged on two nodes, which change at different moments. If a write moves a deny
from one of them to the other, there is a moment when neither has it. So such a write brings
guards: denies, on every node, of just those connections that are denied both before and after.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from ryu_apps.intent.address_sets import ALL_PODS, Blocks, Pods
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, Evaluator
from ryu_apps.intent.policy import (
    has_egress_rules,
    rules_governing,
    rules_in,
    rules_of,
    rules_of_run,
    runs_in,
    subjects_of,
)
from ryu_apps.intent.rules import Decision, Ports, Rule, Side, Tier
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import MULTICAST
from ryu_apps.state.cluster import Change, Cluster, Draft, View
from ryu_apps.state.holds import Guard, Hold
from ryu_apps.state.resource import Key, Resource, every
from ryu_apps.state.spans import (
    EVERY_ADDRESS,
    Span,
    address_span,
    cidrs,
    common,
    merged,
    pieces,
    without,
)

OTHER_PROTOCOLS = "other"
"""In a guard's ports: every protocol that has none."""
_PROTOCOLS = (*PORTED_PROTOCOLS, OTHER_PROTOCOLS)
_Ports = tuple[tuple[str, int, int], ...]
_Verdicts = tuple[tuple[tuple[Span, ...], ...], ...]
"""For each protocol, the ports that one side lets through before a write and after it."""


class _End(NamedTuple):
    """Addresses that are in one class before a write, and in one after."""

    before: Class
    after: Class
    addresses: tuple[Span, ...]


def guard_rules(hold: Hold) -> Iterator[Rule]:
    for index, (clients, servers, ports) in enumerate(hold.guards):
        yield Rule(
            Side.EGRESS, Tier.TRANSITION, 0, Decision.DENY, Blocks(clients), hold.key,
            f"revision {hold.revision}", (Blocks(servers),), tuple(Ports(*one) for one in ports),
            (hold.revision << 16 | index) & 0xFFFFFFFF,
        )  # fmt: skip


def guards_for(after: Draft, changes: Sequence[Change]) -> list[Guard]:
    """The guards that a write needs. Most need none, which is seen without judging anything."""
    before = after.base
    if not (has_egress_rules(before) or has_egress_rules(after)):
        return []
    candidates = _Candidates(before, after, changes).pairs()
    return [guard for clients, servers in candidates for guard in _guards(after, clients, servers)]


class _Candidates:
    """Narrows a write down to the pods between which it may change both ends' verdicts."""

    def __init__(self, before: Cluster, after: Draft, changes: Sequence[Change]) -> None:
        self._before, self._after = before, after
        self._governed: dict[Side, set[Key]] = defaultdict(set)
        """By side, the pods whose own rules may change."""
        self._relabelled: set[Key] = set()
        """The pods that other pods' rules may see differently."""
        self._restricted: dict[Hashable, bool] = {}
        policies: dict[Side, list[Pods]] = defaultdict(list)
        changed: dict[Side, list[Rule]] = defaultdict(list)
        for _, old, new in changes:
            if subjects := [one for one in (subjects_of(old), subjects_of(new)) if one]:
                rules = set(rules_of(before, old)) ^ set(rules_of(after, new))
                for side in {rule.side for rule in rules}:
                    policies[side] += subjects
                    changed[side] += (rule for rule in rules if rule.side is side)
            if old and new:
                self._note(old, new)
        arriving = changed[Side.INGRESS] + changed[Side.FIREWALL]
        if self._relabelled or self._governed or _share_a_port(changed[Side.EGRESS], arriving):
            for side, sets in policies.items():
                members = (pod.key for one in set(sets) for pod in one.members(before))
                self._governed[side].update(members)

    def pairs(self) -> Iterator[tuple[set[Key], set[Key] | None]]:
        """Clients and servers. None stands for the addresses outside the cluster."""
        egress, ingress, seen = (
            self._governed[Side.EGRESS],
            self._governed[Side.INGRESS],
            self._relabelled,
        )
        candidates: list[tuple[set[Key], set[Key] | None]] = [
            (egress, ingress),
            (seen, seen),
            (egress & self._governed[Side.FIREWALL], None),
        ]
        if egress & seen or ingress & seen:
            everybody = self._keys(ALL_PODS)
            candidates += [(egress & seen, everybody), (everybody, ingress & seen)]
        for clients, servers in candidates:
            if (
                clients
                and servers != set()
                and (restricted := set(filter(self._has_egress_rules, clients)))
            ):
                yield restricted, servers

    def _note(self, old: Resource, new: Resource) -> None:
        if isinstance(old, Pod) and isinstance(new, Pod):
            if old.ports != new.ports or old.metadata.labels != new.metadata.labels:
                self._relabelled.add(old.key)
                was, now = rules_governing(self._before, old), rules_governing(self._after, new)
                for side in _changed_sides(was, now):
                    self._governed[side].add(old.key)
                if old.ports != new.ports:
                    self._governed[Side.INGRESS].add(old.key)
        elif isinstance(old, Namespace) and old.metadata.labels != new.metadata.labels:
            self._relabelled |= (pods := self._keys(Pods(old.name)))
            rules = (rules_in(view, old.name) for view in (self._before, self._after))
            for side in _changed_sides(*rules):
                self._governed[side] |= pods
        elif isinstance(old, ClusterNetwork) and old.mode is not cluster_network(self._after).mode:
            for side in Side:
                self._governed[side] = self._keys(ALL_PODS)

    def _keys(self, pods: Pods) -> set[Key]:
        return {pod.key for pod in pods.members(self._before)}

    def _has_egress_rules(self, key: Key) -> bool:
        both = [(view, view.at(key)) for view in (self._before, self._after)]
        pods = [(view, pod) for view, pod in both if isinstance(pod, Pod)]
        labels = tuple(frozenset(pod.metadata.labels.items()) for _, pod in pods)
        looks = key.namespace, labels
        if looks not in self._restricted:
            self._restricted[looks] = any(
                rule.side is Side.EGRESS
                for view, pod in pods
                for run in runs_in(view, pod.namespace, pod)
                for rule in rules_of_run(view, run)
            )
        return self._restricted[looks]


def _share_a_port(some: list[Rule], others: list[Rule]) -> bool:
    """Whether one connection could match a rule of each list, going by ports alone."""

    def spans(rules: list[Rule], protocol: str) -> list[Span]:
        ports = (one for rule in rules for one in rule.ports if one.protocol == protocol)
        return merged((one.first, one.last) for one in ports)  # a name spans every port

    if not some or not others or not all(rule.ports for rule in (*some, *others)):
        return bool(some and others)
    return any(common(spans(some, one), spans(others, one)) for one in PORTED_PROTOCOLS)


def _changed_sides(before: Iterable[Rule], after: Iterable[Rule]) -> list[Side]:
    was, now = list(before), list(after)
    return [
        side
        for side in Side
        if [one for one in was if one.side is side] != [one for one in now if one.side is side]
    ]


def _guards(after: Draft, clients: set[Key], servers: set[Key] | None) -> Iterator[Guard]:
    views = after.base, after
    keys = [key for key in clients | (servers or set()) if _keeps_its_address(*views, key)]
    classifiers = [Classifier(view, {key.namespace for key in keys}) for view in views]
    was, now = (
        {pod.key: one for one in classifier.classify(_pods(view, keys)) for pod in one.pods}
        for view, classifier in zip(views, classifiers, strict=True)
    )

    def ends(wanted: set[Key]) -> list[_End]:
        alike: dict[tuple[Class, Class], list[Span]] = defaultdict(list)
        for pod in _pods(after, wanted.intersection(keys)):
            alike[was[pod.key], now[pod.key]].append(address_span(pod.ip))
        return [_End(*classes, tuple(merged(spans))) for classes, spans in alike.items()]

    receivers = list(_outside(after, *classifiers)) if servers is None else ends(servers)
    leaks: dict[_End, dict[_Ports, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for senders, listeners, ports in _leaks(ends(clients), receivers):
        addresses = merged(span for client in senders for span in client.addresses)
        for server in listeners:
            leaks[server][ports] += addresses
    for server, by_ports in leaks.items():
        for ports, spans in by_ports.items():
            yield Guard(tuple(cidrs(spans)), tuple(cidrs(server.addresses)), ports)


def _leaks(
    clients: list[_End], servers: list[_End]
) -> Iterator[tuple[list[_End], list[_End], _Ports]]:
    """Clients, servers, and the ports between them that are open only while nodes are out of step.

    Ends that have the same rules give the same verdicts, so one of them judges for all.
    """
    evaluator, receiving = Evaluator(), _by_rules(servers)
    for senders, listeners in product(_by_rules(clients), receiving):
        leaving = _changes(evaluator.leaving, ((senders[0], one, one) for one in listeners))
        pairs = ((one, listeners[0], one) for one in senders) if leaving else ()
        for left, arrived in product(leaving, arriving := _changes(evaluator.arriving, pairs)):
            if ports := tuple(_open_between(left, arrived)):
                yield arriving[arrived], leaving[left], ports


def _by_rules(ends: list[_End]) -> list[list[_End]]:
    """An end outside has no rules of its own, and stands alone."""

    def rules(one: Class) -> Hashable:
        return (one.runs, one.named_ports, one.is_closed, one.has_exit) if one.pods else one

    alike: dict[Hashable, list[_End]] = defaultdict(list)
    for end in ends:
        alike[rules(end.before), rules(end.after)].append(end)
    return list(alike.values())


def _changes(
    judge: Callable[[Class, Class, str], list[Span]], cases: Iterable[tuple[_End, _End, _End]]
) -> dict[_Verdicts, list[_End]]:
    """Judge each client and server on one side. Where that changes, file the case's third end."""
    found: dict[_Verdicts, list[_End]] = defaultdict(list)
    for client, server, end in cases:
        both = (client.before, server.before), (client.after, server.after)
        verdicts = tuple(
            tuple(tuple(judge(*ends, protocol)) for ends in both) for protocol in _PROTOCOLS
        )
        if any(was != now for was, now in verdicts):
            found[verdicts].append(end)
    return found


def _open_between(leaving: _Verdicts, arriving: _Verdicts) -> Iterator[tuple[str, int, int]]:
    """The ports that are open when the two nodes are out of step, and neither before nor after."""
    for protocol, out, into in zip(_PROTOCOLS, leaving, arriving, strict=True):
        left, leaves, arrived, arrives = map(list, (*out, *into))
        if left != leaves and arrived != arrives:
            mixed = merged(common(left, arrives) + common(leaves, arrived))
            meant = common(left, arrived) + common(leaves, arrives)
            yield from ((protocol, *span) for span in without(mixed, meant))


def _outside(view: View, before: Classifier, after: Classifier) -> Iterator[_End]:
    """The ranges that a firewall judges, on the node of a namespace's egress IP."""
    network = cluster_network(view)
    nodes = (node.host_ip for node in view.find(every(HostSubnet)))
    own = list(map(address_span, (*network.cidrs, network.service_network, MULTICAST, *nodes)))
    for piece in pieces(EVERY_ADDRESS, [*before.coverage.pieces, *after.coverage.pieces]):
        if spans := tuple(without([piece], own)):
            yield _End(before.outside_at(piece[0]), after.outside_at(piece[0]), spans)


def _keeps_its_address(before: View, after: View, key: Key) -> bool:
    old, new = before.at(key), after.at(key)
    return (
        isinstance(old, Pod) and isinstance(new, Pod) and bool(new.status.port) and old.ip == new.ip
    )


def _pods(view: View, keys: Iterable[Key]) -> Collection[Pod]:
    return [view.require(Pod, key.name, key.namespace) for key in keys]
