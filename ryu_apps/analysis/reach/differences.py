"""Compares two `reach` reports for what opens and closes. Their groups may differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from ryu_apps.analysis.reach.groups import abridged
from ryu_apps.analysis.reach.report import Connection, Report, connection, is_cidr
from ryu_apps.state.spans import EVERY_ADDRESS, Span, address_span, cidrs, merged, pieces, without

Groups = dict[str, list[str]]
_Place = tuple[frozenset[str], frozenset[str]]
"""The groups that an endpoint or an address is in, before and after."""


def differences(before: Report, after: Report) -> Report:
    """Items that are `allowed` were opened, and the others closed."""
    sides = _groups(before), _groups(after)
    excluded = [*map(address_span, (*before.excluded, *after.excluded))]
    groups: Groups = {}
    parts: tuple[Groups, Groups] = defaultdict(list), defaultdict(list)
    for place, members in (*_endpoints(*sides).items(), *_ranges(*sides, excluded).items()):
        name = _name(place, members, sides, groups)
        groups[name] = members
        for side, wholes in zip(parts, place, strict=True):
            for whole in wholes:
                side[whole].append(name)

    was, now = _allowed(before, parts[0]), _allowed(after, parts[1])
    ranged = any(item.end_port for item in (*before.items, *after.items))
    items: list[Connection] = []
    for source, to, protocol in sorted(was.keys() | now.keys()):
        old, new = (side.get((source, to, protocol), []) for side in (was, now))
        if old == new or (source == to and len(groups[source]) == 1):
            continue
        for allowed, spans in (True, list(without(new, old))), (False, list(without(old, new))):
            items += (
                connection(source, to, protocol, span, allowed=allowed, ranged=ranged)
                for span in (merged(spans) if ranged else spans)
            )
    named = {end for item in items for end in (item.source, item.to)}
    changed = {name: members for name, members in groups.items() if name in named}
    return Report(items, changed, notices=after.notices)


def _groups(report: Report) -> Groups:
    """A report made pod by pod has each end for a group of its own."""
    return report.groups or {end: [end] for item in report.items for end in (item.source, item.to)}


def _endpoints(before: Groups, after: Groups) -> dict[_Place, list[str]]:
    """A pod that is on one side only goes by its workload, so that replicas may come and go."""
    old, new = (
        {
            member: name
            for name, members in side.items()
            for member in members
            if not is_cidr(member)
        }
        for side in (before, after)
    )
    places: dict[_Place, list[str]] = defaultdict(list)
    for member, name in (old | new).items():
        was, now = {old.get(member, name)} & before.keys(), {new.get(member, name)} & after.keys()
        places[frozenset(was), frozenset(now)].append(member)
    return places


def _ranges(before: Groups, after: Groups, excluded: list[Span]) -> dict[_Place, list[str]]:
    old, new = (
        [
            (address_span(one), name)
            for name, members in side.items()
            for one in members
            if is_cidr(one)
        ]
        for side in (before, after)
    )
    places: dict[_Place, list[Span]] = defaultdict(list)
    for piece in pieces(EVERY_ADDRESS, (span for span, _ in (*old, *new))):
        was, now = (
            frozenset(name for (first, last), name in side if first <= piece[0] <= last)
            for side in (old, new)
        )
        if (was or now) and any(without([piece], excluded)):
            places[was, now].append(piece)
    return {place: cidrs(spans) for place, spans in places.items()}


def _name(place: _Place, members: list[str], sides: tuple[Groups, Groups], taken: Groups) -> str:
    """The name of a group that holds no more than these members, if there is one."""
    for name in _wholes(place, set(members), sides):
        if name not in taken:
            return name
    name = abridged(members)
    return name + "'" * (name in taken)


def _wholes(place: _Place, members: set[str], sides: tuple[Groups, Groups]) -> Iterator[str]:
    for names, groups in zip(reversed(place), reversed(sides), strict=True):
        yield from (name for name in sorted(names) if members.issuperset(groups[name]))


def _allowed(report: Report, parts: Groups) -> dict[tuple[str, str, str], list[Span]]:
    allowed = defaultdict(list)
    for item in report.items:
        if item.allowed:
            for source, to in product(parts[item.source], parts[item.to]):
                allowed[source, to, item.protocol].append(item.span)
    return allowed
