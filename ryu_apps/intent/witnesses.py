"""Finds every way in which labels can fare under some selectors, with an example of each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL
from ryu_apps.resources.kubernetes.selectors import Requirement, Selector

ANOTHER = "*"
"""A label's value that no selector names."""

Labels = dict[str, str]


def witnesses(
    selectors: Sequence[Selector], limit: int, taken_names: Container[str] | None = None
) -> tuple[list[Labels], bool]:
    """The fewest labels for each combination of selectors that can match, and whether that is all.

    Past `limit`, the combinations of most labels are left out; each selector still has a witness.
    With `taken_names` these are namespaces: each has a name, and none of those.
    """
    asked: dict[str, dict[int, list[Requirement]]] = defaultdict(lambda: defaultdict(list))
    for index, selector in enumerate(selectors):
        for key, value in selector.match_labels.items():
            asked[key][index].append(Requirement(key, "In", (value,)))
        for requirement in selector.match_expressions:
            asked[requirement.key][index].append(requirement)
    # Each state has a bit for every selector that its labels have not failed yet.
    states: dict[int, Labels] = {(1 << len(selectors)) - 1: {}}
    complete = True
    for key in sorted(asked):
        choices = list(_choices(key, asked[key], taken_names if key == NAME_LABEL else None))
        following: dict[int, Labels] = {}
        for alive, labels in states.items():
            for added, failed in choices:
                known = following.get(left := alive & ~failed)
                if known is None or len(known) > len(labels) + len(added):
                    following[left] = labels | added
        states = following
        if len(states) > limit:
            states, complete = dict(sorted(states.items(), key=lambda s: len(s[1]))[:limit]), False
    found = list(states.values())
    for selector in () if complete else selectors:
        own, _ = witnesses([selector], limit, taken_names)
        found += (labels for labels in own if labels not in found)
    return sorted(found, key=len), complete


def _choices(
    key: str, asked: dict[int, list[Requirement]], taken_names: Container[str] | None
) -> Iterator[tuple[Labels, int]]:
    """Each value that a label may have, or none, with a bit for every selector that it fails."""

    def failing(labels: Labels, among: Sequence[int]) -> int:
        return sum(1 << one for one in among if not all(r.matches(labels) for r in asked[one]))

    naming: dict[str, list[int]] = defaultdict(list)
    for index, requirements in asked.items():
        for value in {value for one in requirements for value in one.values}:
            naming[value].append(index)
    by_another = failing({key: ANOTHER}, list(asked))
    if taken_names is None:
        yield {}, failing({}, list(asked))
        yield {key: ANOTHER}, by_another
    else:
        yield {}, by_another
    for value, indexes in sorted(naming.items()):
        if taken_names is None or value not in taken_names:
            others = by_another & ~sum(1 << index for index in indexes)
            yield {key: value}, others | failing({key: value}, indexes)
