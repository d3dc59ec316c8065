"""Judges connections between groups of pods and addresses, and says what a verdict depends on."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace

from ryu_apps.analysis.reach.groups import Group
from ryu_apps.analysis.reach.guesses import Case, Cases
from ryu_apps.analysis.reach.report import PLACEMENT
from ryu_apps.intent.classes import Class
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, Evaluator
from ryu_apps.intent.rules import Ports, Rule, Side, Tier
from ryu_apps.state.spans import EVERY_PORT, NO_PORT, Span, cidrs, common, merged, pieces, without

Open = list[tuple[Span, str]]
"""The ports that are or may be open, in order. Each has what it depends on, if anything."""


class Judge:
    """Protocols are in upper case here."""

    def __init__(self, host_network: frozenset[int]) -> None:
        self._evaluator, self._host_network = Evaluator(), host_network
        self._known: dict[Hashable, Open] = {}
        self._variants: dict[Hashable, Class] = {}
        self._names: dict[Hashable, list[str]] = {}

    def between(self, source: Group, to: Group, protocol: str) -> Open:
        client, server = source.as_client, to.as_server
        assert client
        assert server
        found = self._leaving(client, server, to, protocol)
        if found and server.first.pods:
            arriving = self._arriving(client, self._as_for(source, server.first), to, protocol)
            if source.is_host:
                arriving = _or_own_node(arriving, source, to, protocol)
            found = both(found, arriving)
        if to.serves is None:
            return found
        return both(found, [(span, "") for span in to.serves.get(protocol, ())])

    def _leaving(self, client: Cases, server: Cases, to: Group, protocol: str) -> Open:
        """What the client's rules let out, the firewall's among them."""
        subject, evaluator = client.first, self._evaluator
        if to.is_host and not subject.has_exit:  # no egress IP is used to reach a node
            subject = self._variant(subject, "exit", lambda: replace(subject, has_exit=True))
        judge = evaluator.leaving if server.first.pods else evaluator.between
        names = self._port_names(subject, Side.EGRESS, protocol) if to.hides_ports else ()
        if not names and subject.named_sets.isdisjoint(server.varying):
            return [(span, "") for span in judge(subject, server.first, protocol)]
        if (known := self._known.get(case := (subject, server, protocol, bool(names)))) is None:
            known = self._known[case] = self._weighed(
                subject, server, "server", names, lambda own, peer: judge(own, peer, protocol)
            )
        return known

    def _as_for(self, source: Group, server: Class) -> Class:
        """A server's class, in which no tier but NetworkPolicy's takes a node for a pod."""
        if not source.is_host or server.named_sets.isdisjoint(self._host_network):
            return server
        rules = (
            (rule, peers if rule.tier is Tier.NAMESPACE else peers - self._host_network)
            for rule, peers in server.rules
        )
        return self._variant(server, "for nodes", lambda: replace(server, rules=tuple(rules)))

    def _arriving(self, client: Cases, subject: Class, to: Group, protocol: str) -> Open:
        judge = self._evaluator.arriving
        names = self._port_names(subject, Side.INGRESS, protocol) if to.hides_ports else ()
        if not names and subject.named_sets.isdisjoint(client.varying):
            return [(span, "") for span in judge(client.first, subject, protocol)]
        if (known := self._known.get(case := (client, subject, protocol, bool(names)))) is None:
            known = self._known[case] = self._weighed(
                subject, client, "client", names, lambda own, peer: judge(peer, own, protocol)
            )
        return known

    def _weighed(
        self, subject: Class, peer: Cases, role: str, port_names: Sequence[str],
        judge: Callable[[Class, Class], list[Span]],
    ) -> Open:  # fmt: skip
        """One side's verdict over all that its peer may be, and all that a port may be called."""

        def over_cases(own: Class) -> Open:
            verdicts = [judge(own, case.treated_as) for case in peer.cases]
            return weighed(verdicts, lambda passes: _condition(role, peer.cases, passes))

        found = over_cases(subject)
        if not port_names:
            return found
        named = [over_cases(self._with_port_named(subject, name)) for name in port_names]
        result: Open = []
        for piece in pieces(EVERY_PORT, (span for one in (found, *named) for span, _ in one)):
            plain = _at(found, piece)
            ways = [] if plain is None else [plain]
            for name, one in zip(port_names, named, strict=True):
                if (now := _at(one, piece)) != plain and plain == "":
                    ways.append(f'whether the server has no port named "{name}"')
                elif now not in (plain, None):
                    ways.append(_and(f'whether the server names the port "{name}"', now or ""))
            if ways:
                result.append((piece, ", or ".join(filter(None, ways))))
        return joined(result)

    def _port_names(self, subject: Class, side: Side, protocol: str) -> list[str]:
        if (known := self._names.get(case := (subject, side, protocol))) is None:
            ports = (one for rule, _ in subject.rules if rule.side is side for one in rule.ports)
            names = {one.name for one in ports if one.name and one.protocol == protocol}
            known = self._names[case] = sorted(names)
        return known

    def _with_port_named(self, subject: Class, name: str) -> Class:
        """The class as it would be if whichever port is asked about had this name."""

        def widened(rule: Rule) -> Rule:
            ports = (Ports(one.protocol) if one.name == name else one for one in rule.ports)
            return rule._replace(ports=tuple(ports))

        rules = ((widened(rule), peers) for rule, peers in subject.rules)
        return self._variant(subject, ("port", name), lambda: replace(subject, rules=tuple(rules)))

    def _variant(self, subject: Class, how: Hashable, make: Callable[[], Class]) -> Class:
        if (subject, how) not in self._variants:
            self._variants[subject, how] = make()
        return self._variants[subject, how]


def weighed(verdicts: Sequence[list[Span]], condition: Callable[[list[bool]], str]) -> Open:
    """The ports that any case allows. Where not all do, `condition` tells which, in words."""
    found: Open = []
    for piece in pieces((0, EVERY_PORT[1]), (span for one in verdicts for span in one)):
        if any(passes := [bool(common([piece], one)) for one in verdicts]):
            found.append((piece, "" if all(passes) else condition(passes)))
    return joined(found)


def both(one: Open, other: Open) -> Open:
    """What two sides both let through."""
    if one == other:
        return one
    return [
        ((max(a, c), min(b, d)), _and(first, second))
        for (a, b), first in one
        for (c, d), second in other
        if a <= d and c <= b
    ]


def joined(found: Iterable[tuple[Span, str]]) -> Open:
    """The same in the fewest spans."""
    spans: dict[str, list[Span]] = {}
    for span, depends in found:
        spans.setdefault(depends, []).append(span)
    return sorted((span, depends) for depends, own in spans.items() for span in merged(own))


def _and(first: str, second: str) -> str:
    return f"{first}, and {second}" if first and second and first != second else first or second


def _at(found: Open, piece: Span) -> str | None:
    return next((depends for (first, last), depends in found if first <= piece[0] <= last), None)


def _condition(role: str, cases: Sequence[Case], passes: Sequence[bool]) -> str:
    """Names every address that matters, so that two conditions are equal only if they agree."""
    verdicts = list(zip(cases, passes, strict=True))
    if cases[-1].dns_name:
        names = [case.dns_name for case, verdict in verdicts if verdict != passes[0]]
        return f"whether the server is {'not ' * passes[0]}at {' or '.join(names)}"
    passing, failing = (
        merged(span for case, verdict in verdicts if verdict == wanted for span in case.addresses)
        for wanted in (True, False)
    )
    if common(passing, failing):
        return f"which node the {role} is"
    inside, outside = cidrs(passing), cidrs(failing)
    if len(outside) < len(inside):
        return f"whether the {role}'s address is outside {' and '.join(outside)}"
    return f"whether the {role}'s address is in {' or '.join(inside)}"


def _or_own_node(found: Open, source: Group, to: Group, protocol: str) -> Open:
    """A pod's own node may always connect to it, and so may that node's `hostNetwork` pods."""
    if not source.nodes or (to.as_server and to.as_server.first.is_closed):
        return found
    everything = EVERY_PORT if protocol in PORTED_PROTOCOLS else NO_PORT
    nodes = source.nodes | (to.nodes or {""})
    if "" not in nodes and source.nodes.isdisjoint(to.nodes):
        return found
    if "" not in nodes and len(nodes) == 1:
        return [(everything, "")]
    closed = without([everything], (span for span, _ in found))
    unsure = ((span, depends and f"{depends}, or {PLACEMENT}") for span, depends in found)
    return sorted([*unsure, *((span, PLACEMENT) for span in closed)])
