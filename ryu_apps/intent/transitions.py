"""Finds what a write could let through while only some nodes have it, so that it can be denied.

A connection is judged on two nodes, which change at different moments. If a write moves a deny
from one of them to the other, there is a moment when neither has it. So such a write brings
guards: denies, on every node, of just those connections that are denied both before and after.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isqrt

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.crossings import crossings, pod_at
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, Evaluator
from ryu_apps.intent.policy import Run, has_egress_rules
from ryu_apps.intent.rules import Decision, Ports, Rule, Side, Tier
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import MULTICAST
from ryu_apps.state.cluster import Change, Draft, View
from ryu_apps.state.holds import Guard, Hold
from ryu_apps.state.resource import Key, every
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


@dataclass(eq=False)
class _End:
    """Addresses that are in one class before a write, and in one after."""

    classes: tuple[Class, ...]
    addresses: tuple[Span, ...] = ()


_Ends = frozenset[_End]


def guard_rules(hold: Hold) -> Iterator[Rule]:
    for index, (clients, servers, ports) in enumerate(hold.guards):
        yield Rule(
            Side.EGRESS, Tier.TRANSITION, 0, Decision.DENY, Blocks(clients), hold.key,
            f"revision {hold.revision}", (Blocks(servers),), tuple(Ports(*one) for one in ports),
            (hold.revision << 16 | index) & 0xFFFFFFFF,
        )  # fmt: skip


def guards_for(after: Draft, changes: Sequence[Change]) -> list[Guard]:
    """The guards that a write needs. Most need none, which is seen without judging anything."""
    if not (has_egress_rules(after.base) or has_egress_rules(after)):
        return []
    found = (guard for ends in crossings(after, changes) for guard in _guards(after, *ends))
    return list(dict.fromkeys(found))


def _guards(after: Draft, clients: set[Key], servers: set[Key] | None) -> Iterator[Guard]:
    views = after.base, after
    keys = [key for key in clients | (servers or set()) if _keeps_its_address(*views, key)]
    classifiers = [Classifier(view, {key.namespace for key in keys}) for view in views]
    was, now = (
        {
            pod.key: one
            for one in classifier.classify(pod_at(view, key) for key in keys)
            for pod in one.pods
        }
        for view, classifier in zip(views, classifiers, strict=True)
    )

    def ends(wanted: set[Key]) -> list[_End]:
        alike: dict[tuple[Class, Class], list[Span]] = defaultdict(list)
        for key in wanted.intersection(keys):
            alike[was[key], now[key]].append(address_span(pod_at(after, key).ip))
        return [_End(classes, tuple(merged(spans))) for classes, spans in alike.items()]

    senders = ends(clients)
    receivers = list(_outside(after, *classifiers)) if servers is None else ends(servers)
    leaks: dict[tuple[_End, _Ports], set[_Ends]] = defaultdict(set)
    for some, server, ports in _Judge(classifiers, senders, receivers).leaks():
        leaks[server, ports].add(some)
    guarded: dict[tuple[frozenset[_Ends], _Ports], list[_End]] = defaultdict(list)
    for (server, ports), groups in leaks.items():
        guarded[frozenset(groups), ports].append(server)
    for (callers, ports), called in guarded.items():
        yield Guard(_cidrs(one for some in callers for one in some), _cidrs(called), ports)


def _cidrs(ends: Iterable[_End]) -> tuple[str, ...]:
    return tuple(cidrs(span for end in ends for span in end.addresses))


class _Judge:
    """Judges every client against every server, in far fewer steps than there are pairs.

    Most address sets hold few ends. A pair in which one end names such a set that holds the other
    is judged by itself. The other pairs are judged in groups, by the large sets alone.
    """

    def __init__(
        self, classifiers: list[Classifier], clients: list[_End], servers: list[_End]
    ) -> None:
        self._classifiers, self._clients, self._servers = classifiers, clients, servers
        self._evaluator = Evaluator()
        ends = (*clients, *servers)
        sizes = [Counter(n for end in ends for n in end.classes[when].sets) for when in (0, 1)]
        few = isqrt(len(ends))
        self._large = [frozenset(n for n, size in one.items() if size > few) for one in sizes]

    def leaks(self) -> Iterator[tuple[_Ends, _End, _Ports]]:
        """Clients, a server, and the ports that are open only while nodes are out of step."""
        apart: dict[_End, set[_End]] = defaultdict(set)
        for client, server in self._naming(self._clients, self._servers):
            apart[server].add(client)
        for server, client in self._naming(self._servers, self._clients):
            apart[server].add(client)
        for server, clients in apart.items():
            for client in clients:
                if ports := tuple(self._open_between(client, server)):
                    yield frozenset([client]), server, ports
        groups = product(self._groups(self._clients), self._groups(self._servers))
        for (client, senders), (typical, listeners) in groups:
            if ports := tuple(self._open_between(client, typical)):
                for server in listeners:
                    judged = senders.intersection(apart.get(server, ()))
                    if rest := senders - judged if judged else senders:
                        yield rest, server, ports

    def _naming(self, subjects: list[_End], peers: list[_End]) -> Iterator[tuple[_End, _End]]:
        """Each subject, with each peer that is in a small set that its rules name."""
        for when, large in enumerate(self._large):
            members: dict[int, list[_End]] = defaultdict(list)
            for peer in peers:
                for number in peer.classes[when].sets - large:
                    members[number].append(peer)
            for subject in subjects:
                for number in members.keys() & subject.classes[when].named_sets:
                    yield from ((subject, peer) for peer in members[number])

    def _groups(self, ends: list[_End]) -> list[tuple[_End, _Ends]]:
        """Ends that only small sets tell apart, after a stand-in that is in no small set."""
        alike: dict[Hashable, list[_End]] = defaultdict(list)
        for end in ends:
            alike[tuple(map(self._outline, end.classes, (0, 1)))].append(end)
        groups = []
        for group in alike.values():
            both = zip(group[0].classes, self._large, strict=True)
            stand_in = _End(tuple(replace(one, sets=one.sets & large) for one, large in both))
            groups.append((stand_in, frozenset(group)))
        return groups

    def _outline(self, one: Class, when: int) -> Hashable:
        """All that bears on a class's verdicts, as long as no small set does."""
        numbers, large = self._classifiers[when].numbers, self._large[when]

        def outline(run: Run) -> Iterator[Hashable]:
            if isinstance(run, Key):
                yield run
                return
            for rule in run:
                peers = large.intersection(map(numbers.__getitem__, rule.peers))
                if peers or not rule.peers:
                    yield rule.side, rule.tier, rule.action, peers, rule.ports

        rules = tuple(part for run in one.runs for part in outline(run))
        return rules, one.sets & large, one.named_ports, one.is_closed, one.has_exit

    def _open_between(self, client: _End, server: _End) -> Iterator[tuple[str, int, int]]:
        """The ports that are open when two nodes are out of step, and neither before nor after."""
        both = list(zip(client.classes, server.classes, strict=True))
        for protocol in _PROTOCOLS:
            left, leaves = (self._evaluator.leaving(*ends, protocol) for ends in both)
            if left != leaves:
                arrived, arrives = (self._evaluator.arriving(*ends, protocol) for ends in both)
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
            yield _End((before.outside_at(piece[0]), after.outside_at(piece[0])), spans)


def _keeps_its_address(before: View, after: View, key: Key) -> bool:
    old, new = before.at(key), after.at(key)
    return (
        isinstance(old, Pod) and isinstance(new, Pod) and bool(new.status.port) and old.ip == new.ip
    )
