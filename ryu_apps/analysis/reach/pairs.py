"""Finds the pairs of groups that could connect, so that the cost follows what is allowed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ryu_apps.analysis.reach.groups import Group
from ryu_apps.analysis.reach.guesses import Cases
from ryu_apps.intent.rules import Decision, Side


def candidates(sources: Sequence[Group], destinations: Sequence[Group]) -> Iterator[list[Group]]:
    """For each source, the destinations from which no rule is sure to keep it, in their order."""
    holding: dict[int, list[int]] = defaultdict(list)
    admitting: dict[int, list[int]] = defaultdict(list)
    admitted = [_peers(to.as_server, Side.INGRESS) for to in destinations]
    open_to_all = [index for index, peers in enumerate(admitted) if peers is None]
    portal = [index for index, to in enumerate(destinations) if not to.as_server]
    for index, to in enumerate(destinations):
        for number in to.as_server.sets if to.as_server else ():
            holding[number].append(index)
        for number in admitted[index] or ():
            admitting[number].append(index)
    for source in sources:
        if not (client := source.as_client) or (source.nodes and source.is_host):
            yield list(destinations)
            continue
        by_ingress = [open_to_all, *(admitting.get(number, ()) for number in client.sets)]
        if (allowed := _peers(client, Side.EGRESS)) is None:
            found = set[int]().union(*by_ingress)
        else:
            by_egress = [holding.get(number, ()) for number in allowed]
            shorter = min(by_ingress, by_egress, key=lambda lists: sum(map(len, lists)))
            found = {
                index
                for index in set[int]().union(*shorter)
                if (server := destinations[index].as_server) and not allowed.isdisjoint(server.sets)
                if (peers := admitted[index]) is None or not peers.isdisjoint(client.sets)
            }.union(portal)
        yield [destinations[index] for index in sorted(found)]


def _peers(subject: Cases | None, side: Side) -> set[int] | None:
    """The address sets outside which a subject's rules deny everything, if they do."""
    found: set[int] = set()
    for rule, peers in subject.first.rules if subject else ():
        if rule.side is not side:
            continue
        if rule.action is not Decision.DENY:
            if not rule.peers:
                return None
            found |= peers
        elif not rule.peers and not rule.ports:
            return found
    return None
