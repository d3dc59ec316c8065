"""Leaves out the `(any pod: …)` ends that say nothing which wider ends do not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from msgspec.structs import replace

from ryu_apps.analysis.reach.names import ANY_POD, is_any_pod, is_pod, terms_of
from ryu_apps.analysis.reach.report import Connection, Report
from ryu_apps.state.spans import Span, merged, without

_MOST_TERMS_COMBINED = 8

Twins = Mapping[str, list[str]]
"""For some absent pods, the workloads that rules treat alike."""
_Line = dict[tuple[str, str, str], list[Span]]
"""A row or a column: the open ports for each other end, protocol and condition."""


class Wider:
    """Finds, among some ends, those whose terms are a part of another's."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {terms_of(name): name for name in names if is_any_pod(name)}

    def than(self, name: str) -> list[str]:
        """The nearest ones: none of them is wider than another."""
        terms, found = terms_of(name), list[frozenset[str]]()
        parts: Iterable[frozenset[str]] = (
            frozenset(part)
            for size in reversed(range(len(terms)))
            for part in combinations(terms, size)
        )
        if len(terms) > _MOST_TERMS_COMBINED:
            parts = sorted((one for one in self._names if one < terms), key=len, reverse=True)
        for part in parts:
            if part in self._names and not any(part < nearer for nearer in found):
                found.append(part)
        return [self._names[part] for part in found]

    def add(self, name: str) -> None:
        self._names[terms_of(name)] = name


def folded(report: Report, twins: tuple[Twins, Twins]) -> Report:
    """Without the rows and columns that are just the sum of wider ones."""
    items = report.items
    rows = _telling(report.sources, ((one.source, one.to, one) for one in items), twins[0])
    items = [one for one in items if one.source in rows]
    columns = _telling(report.destinations, ((one.to, one.source, one) for one in items), twins[1])
    kept = rows | columns
    return replace(
        report,
        items=[one for one in items if one.to in columns],
        groups={name: own for name, own in report.groups.items() if name in kept},
        sources=list(rows),
        destinations=list(columns),
    )


def _telling(
    names: Sequence[str], items: Iterator[tuple[str, str, Connection]], twins: Twins
) -> dict[str, None]:
    """An end that was left out for its twin is a wider end too, with the twin's line."""
    kept = dict.fromkeys(names)
    absent = [name for name in names if is_any_pod(name)]
    twin_of = {name: own[0] for name, own in twins.items() if name not in kept and own[0] in kept}
    wider = Wider(twin_of)
    everything = Wider([*absent, *twin_of])
    needed = {twin_of[one] for name in absent for one in everything.than(name) if one in twin_of}
    lines: dict[str, _Line] = {name: defaultdict(list) for name in (*absent, *needed)}
    for name, other, item in items:
        if item.allowed and name in lines:
            lines[name][other, item.protocol, item.depends].append(item.span)
    for name in sorted(absent, key=lambda name: len(terms_of(name))):
        others = [twin_of.get(one, one) for one in wider.than(name)]
        total = _sum([lines.get(one, {}) for one in others])
        if workloads := needed.intersection(others):
            is_told = all(
                key[0] in workloads or not any(without(spans, total.get(key, ())))
                for key, spans in lines[name].items()
            )
        else:
            is_told = bool(others) and lines[name] == total
        if is_told:
            del kept[name]
        else:
            wider.add(name)
    return kept


def _sum(lines: Sequence[_Line]) -> _Line:
    if len(lines) == 1:
        return lines[0]
    keys = {key for line in lines for key in line}
    return {key: merged(span for line in lines for span in line.get(key, ())) for key in keys}


def folded_changes(changes: Report, twins: tuple[Twins, Twins]) -> Report:
    """Without the changes that a wider end has too, or a twin: an end that rules treat alike.

    `twins` has those of the sources, and those of the destinations.
    """
    items, wider = set(changes.items), Wider(changes.groups)
    wider_than = {name: wider.than(name) for name in changes.groups if is_any_pod(name)}

    def is_told(item: Connection) -> bool:
        sources = (*wider_than.get(item.source, ()), *twins[0].get(item.source, ()))
        destinations = (*wider_than.get(item.to, ()), *twins[1].get(item.to, ()))
        if is_any_pod(item.to) and is_pod(changes.groups[item.source][0]):
            sources += (ANY_POD,)
        if is_any_pod(item.source) and is_pod(changes.groups[item.to][0]):
            destinations += (ANY_POD,)
        return any(
            replace(item, source=source, to=to) in items
            for source in (item.source, *sources)
            for to in (item.to, *destinations)
            if (source, to) != (item.source, item.to)
        )

    kept = [item for item in changes.items if not is_told(item)]
    named = {end for item in kept for end in (item.source, item.to)}
    groups = {name: members for name, members in changes.groups.items() if name in named}
    return replace(changes, items=kept, groups=groups)
