"""Judges connections by the rules alone, with set algebra. It needs no switch."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.classes import Class
from ryu_apps.intent.rules import Decision, Rule, Side
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.spans import EVERY_PORT, NO_PORT, Span, common, merged, without

PORTED_PROTOCOLS = ("TCP", "UDP", "SCTP")


def permitted(rules: Iterable[Rule], protocol: str, server: Pod | None) -> list[Span]:
    """The ports that some rules, which are in order and all match the two ends, let through.

    A protocol that has no ports, such as "ICMP", has the one span NO_PORT.
    """
    undecided = [EVERY_PORT if protocol in PORTED_PROTOCOLS else NO_PORT]
    allowed: list[Span] = []
    passed: list[Span] = []
    tier = None
    for rule in rules:
        if rule.tier is not tier:
            tier, undecided, passed = rule.tier, merged(undecided + passed), []
        matched = common(undecided, spans_of(rule, protocol, server)) if rule.ports else undecided
        if rule.action is not Decision.DENY:
            (allowed if rule.action is Decision.ALLOW else passed).extend(matched)
        undecided = list(without(undecided, matched))
    return merged(allowed + passed + undecided)


def first_matches(
    rules: Iterable[Rule], protocol: str, server: Pod | None
) -> Iterator[tuple[Rule, list[Span]]]:
    """Each of one tier's rules that is the first to match some ports, with those ports."""
    undecided = [EVERY_PORT]
    for rule in rules:
        if matched := common(undecided, spans_of(rule, protocol, server)):
            yield rule, matched
            undecided = list(without(undecided, matched))


def obstacle_to(rules: Iterable[Rule], address: str, protocol: str, port: int) -> Rule | None:
    """Of a pod's rules, the one that keeps it from a port of an address outside the pod network."""
    matching = [
        rule
        for rule in rules
        if not rule.peers
        or any(isinstance(one, Blocks) and one.holds(address) for one in rule.peers)
    ]
    for side in (Side.EGRESS, Side.FIREWALL):
        own = [rule for rule in matching if rule.side is side]
        for count, rule in enumerate(own, 1):
            if rule.action is Decision.DENY and not common(
                permitted(own[:count], protocol, None), [(port, port)]
            ):
                return rule
    return None


class Evaluator:
    """Judges between the classes of one Classifier, and remembers each distinct verdict."""

    def __init__(self) -> None:
        self._known: dict[Hashable, list[Span]] = {}
        self._places: dict[tuple[Class, Side], dict[int | None, list[int]]] = {}

    def between(self, client: Class, server: Class, protocol: str) -> list[Span]:
        """The ports on which a client can open a connection to a server."""
        if leaving := self.leaving(client, server, protocol):
            return common(leaving, self.arriving(client, server, protocol))
        return []

    def leaving(self, client: Class, server: Class, protocol: str) -> list[Span]:
        """What the client's node lets through."""
        return [] if client.is_closed else self._on(Side.EGRESS, client, server, protocol, server)

    def arriving(self, client: Class, server: Class, protocol: str) -> list[Span]:
        """What the server's node lets through or, for a server outside, the firewall."""
        if server.pods:
            return (
                [] if server.is_closed else self._on(Side.INGRESS, server, client, protocol, server)
            )
        return self._on(Side.FIREWALL, client, server, protocol, server) if client.has_exit else []

    def _on(
        self, side: Side, subject: Class, peer: Class, protocol: str, server: Class
    ) -> list[Span]:
        case = side, subject, peer.sets & subject.named_sets, protocol, server.named_ports
        if (known := self._known.get(case)) is None:
            naming = self._naming(subject, side)
            places = {place for number in (None, *case[2]) for place in naming.get(number, ())}
            rules = (subject.rules[place][0] for place in sorted(places))
            known = self._known[case] = permitted(
                rules, protocol, server.pods[0] if server.pods else None
            )
        return known

    def _naming(self, subject: Class, side: Side) -> dict[int | None, list[int]]:
        """The places of a class's rules, by each set that they name; None for anybody."""
        if (naming := self._places.get((subject, side))) is None:
            naming = self._places[subject, side] = {}
            for place, (rule, peers) in enumerate(subject.rules):
                if rule.side is side:
                    for number in peers if rule.peers else (None,):
                        naming.setdefault(number, []).append(place)
        return naming


def spans_of(rule: Rule, protocol: str, server: Pod | None) -> list[Span]:
    """The ports of a server that a rule is about, in a protocol that has ports."""
    if not rule.ports:
        return [EVERY_PORT]
    own = (ports.on(server) for ports in rule.ports if ports.protocol == protocol)
    return merged(filter(None, own))
