"""Finds what a write could let through while only some nodes have it, so that it can be denied.

A connection is judged on two nodes, which change at different moments. If a write moves a deny
from one of them to the other, there is a moment when neither has it. So such a write brings
guards: denies, on every node, of just those connections that are denied both before and after.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from ryu_apps.intent.address_sets import ALL_PODS, Blocks, Pods
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, Evaluator
from ryu_apps.intent.policy import (
    has_egress_rules,
    rules_governing,
    rules_in,
    rules_of,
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
        policies: dict[Side, list[Pods]] = defaultdict(list)
        for _, old, new in changes:
            if subjects := [one for one in (subjects_of(old), subjects_of(new)) if one]:
                for side in _changed_sides(rules_of(before, old), rules_of(after, new)):
                    policies[side] += subjects
            if old and new:
                self._note(old, new)
        if self._relabelled or len(policies.keys() | self._governed.keys()) > 1:
            for side, sets in policies.items():
                self._governed[side].update(pod.key for one in sets for pod in one.members(before))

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
        return any(
            rule.side is Side.EGRESS
            for view in (self._before, self._after)
            if isinstance(pod := view.at(key), Pod)
            for rule in rules_governing(view, pod)
        )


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

    evaluator, senders = Evaluator(), ends(clients)
    for server in _outside(after, *classifiers) if servers is None else ends(servers):
        by_ports: dict[tuple[tuple[str, int, int], ...], list[Span]] = defaultdict(list)
        for client in senders:
            if ports := tuple(_open_between(evaluator, client, server)):
                by_ports[ports] += client.addresses
        for ports, spans in by_ports.items():
            yield Guard(tuple(cidrs(spans)), tuple(cidrs(server.addresses)), ports)


def _open_between(
    evaluator: Evaluator, client: _End, server: _End
) -> Iterator[tuple[str, int, int]]:
    """The ports that are open when the two nodes are out of step, and neither before nor after."""
    for protocol in _PROTOCOLS:
        cases = (client.before, server.before, protocol), (client.after, server.after, protocol)
        left, leaves = (evaluator.leaving(*case) for case in cases)
        arrived, arrives = (evaluator.arriving(*case) for case in cases)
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
