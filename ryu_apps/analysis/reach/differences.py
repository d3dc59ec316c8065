"""Compares two `reach` reports for what opens and closes. Their groups may differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from ryu_apps.analysis.reach.folding import Wider
from ryu_apps.analysis.reach.groups import abridged
from ryu_apps.analysis.reach.names import is_any_pod, is_cidr
from ryu_apps.analysis.reach.ranges import BOTH_FAMILIES, cidrs_of, span_of
from ryu_apps.analysis.reach.report import Connection, Report, connection, items_by
from ryu_apps.state.spans import Span, merged, pieces, without

Groups = dict[str, list[str]]
_Place = tuple[frozenset[str], frozenset[str]]
"""The groups that an endpoint or an address is in, before and after."""
_Way = tuple[str, str, str, str, tuple[str, ...]]
"""An item's source, destination, protocol, `via` and `within`."""
_Open = dict[str, list[Span]]
"""Ports, by what they depend on."""


def differences(before: Report, after: Report) -> Report:
    """Items that are `allowed` were opened, and the others closed."""
    if after.groups and not before.groups:
        after = replace(after, items=list(items_by(after, "pod")), groups={}, sources=[])
    sides = _groups(before), _groups(after)
    excluded = [*map(span_of, (*before.excluded, *after.excluded))]
    groups: Groups = {}
    parts: tuple[Groups, Groups] = defaultdict(list), defaultdict(list)
    for place, members in (*_endpoints(*sides).items(), *_ranges(*sides, excluded).items()):
        name = _name(place, members, sides, groups)
        groups[name] = members
        for side, wholes in zip(parts, place, strict=True):
            for whole in wholes:
                side[whole].append(name)

    was, now = _allowed(before, parts[0], after), _allowed(after, parts[1], before)
    ranged = any(item.end_port for item in (*before.items, *after.items))
    items: list[Connection] = []
    for way in sorted(way for way in was.keys() | now.keys() if was.get(way) != now.get(way)):
        source, to, protocol, via, within = way
        if source == to and len(groups[source]) == 1 and not is_any_pod(source):
            continue
        for allowed, depends, spans in _changes(was.get(way, {}), now.get(way, {})):
            items += (
                connection(
                    source, to, protocol, span, allowed=allowed, ranged=ranged,
                    depends=depends, via=via, within=within,
                )
                for span in (merged(spans) if ranged else spans)
            )  # fmt: skip
    named = {end for item in items for end in (item.source, item.to)}
    changed = {name: members for name, members in groups.items() if name in named}
    return Report(items, changed, notices=after.notices)


def _changes(old: _Open, new: _Open) -> Iterator[tuple[bool, str, list[Span]]]:
    """Whether some ports open or close, and what that depends on."""
    for opens, (lesser, greater) in (True, (old, new)), (False, (new, old)):
        for depends, spans in greater.items():
            gained = list(without(spans, [*lesser.get(depends, ()), *lesser.get("", ())]))
            # Between "open" and "open if", the change itself depends on that condition.
            for condition, unsure in lesser.items() if not depends else ():
                certain = list(without(gained, unsure))
                yield opens, condition, list(without(gained, certain))
                gained = certain
            yield opens, depends, gained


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
        [(span_of(one), name) for name, members in side.items() for one in members if is_cidr(one)]
        for side in (before, after)
    )
    places: dict[_Place, list[Span]] = defaultdict(list)
    for piece in pieces(BOTH_FAMILIES, (span for span, _ in (*old, *new))):
        was, now = (
            frozenset(name for (first, last), name in side if first <= piece[0] <= last)
            for side in (old, new)
        )
        if (was or now) and any(without([piece], excluded)):
            places[was, now].append(piece)
    return {place: cidrs_of(spans) for place, spans in places.items()}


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


def _allowed(report: Report, parts: Groups, other: Report) -> dict[_Way, _Open]:
    """An `(any pod: …)` that only the other report has may do here what wider ones may."""
    ends = []
    for own, others in zip(_sides(report), _sides(other), strict=True):
        stands_for, wider = defaultdict(list, parts), Wider(own)
        for name in (name for name in others - own if is_any_pod(name)):
            for one in wider.than(name):
                stands_for[one] = [*stands_for[one], name]
        ends.append(stands_for)
    allowed: dict[_Way, _Open] = defaultdict(dict)
    for item in report.items:
        if item.allowed:
            for source, to in product(ends[0][item.source], ends[1][item.to]):
                way = source, to, item.protocol, item.via, item.within
                allowed[way].setdefault(item.depends, []).append(item.span)
    return allowed


def _sides(report: Report) -> tuple[set[str], set[str]]:
    """The sources and the destinations."""
    if report.sources:
        return set(report.sources), set(report.destinations)
    return {item.source for item in report.items}, {item.to for item in report.items}
