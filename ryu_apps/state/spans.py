"""Sets of ports or addresses, as spans that include both their ends."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address, summarize_address_range
from itertools import pairwise

from ryu_apps.state.addresses import prefix_of

Span = tuple[int, int]

EVERY_ADDRESS = 0, (1 << 32) - 1
EVERY_PORT = 1, 65535
NO_PORT = 0, 0
"""Stands for a protocol that has no ports."""


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same numbers in the fewest spans, in order."""
    result: list[Span] = []
    for first, last in sorted(spans):
        if result and first <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(last, result[-1][1])
        else:
            result.append((first, last))
    return result


def without(spans: Iterable[Span], holes: Iterable[Span]) -> Iterator[Span]:
    holes = merged(holes)
    for first, last in spans:
        for hole_first, hole_last in holes:
            if hole_first <= last and first <= hole_last:
                if first < hole_first:
                    yield first, hole_first - 1
                first = hole_last + 1
        if first <= last:
            yield first, last


def common(spans: list[Span], others: list[Span]) -> list[Span]:
    """The numbers that are in both of two merged lists."""
    if spans == others:
        return spans
    overlaps = ((max(a, c), min(b, d)) for a, b in spans for c, d in others)
    return [(first, last) for first, last in overlaps if first <= last]


def pieces(whole: Span, spans: Iterable[Span]) -> list[Span]:
    """`whole`, cut wherever one of the spans begins or ends."""
    start, stop = whole[0], whole[1] + 1
    cuts = {cut for first, last in spans for cut in (first, last + 1) if start < cut < stop}
    return [(first, after - 1) for first, after in pairwise([start, *sorted(cuts), stop])]


class Coverage:
    """Which of some numbered blocks hold each piece of a whole."""

    def __init__(self, whole: Span, blocks: Sequence[tuple[int, Span]]) -> None:
        self.pieces = cut = pieces(whole, (span for _, span in blocks))
        holders: list[set[int]] = [set() for _ in cut]
        for number, (first, last) in blocks:
            for holding in holders[bisect_left(cut, (first,)) : bisect_left(cut, (last + 1,))]:
                holding.add(number)
        self.holders = list(map(frozenset, holders))

    def at(self, point: int) -> frozenset[int]:
        return self.holders[bisect_left(self.pieces, (point + 1,)) - 1]


def address_span(cidr: str) -> Span:
    block = prefix_of(cidr)
    return block.first, block.last


def cidrs(spans: Iterable[Span]) -> list[str]:
    ranges = (map(IPv4Address, span) for span in merged(spans))
    return [str(block) for first, last in ranges for block in summarize_address_range(first, last)]
