"""Every call and command at 100, 10,000 and 100,000 pods. None may grow faster than its work."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.calls import SHAPES, Call
from benchmarks.figures import sampled, seconds

SIZES = (100, 10_000, 100_000)
FIXED, LINEAR = 3, 20
"""How much longer ten times the cluster may take. Larger tables miss the CPU's caches more."""

_ROW = "  {:<50} {:>10} {:>10} {:>10} {:>7}  {}"
HEADING = _ROW.format("median ms", *(f"{size:,}" for size in SIZES), "growth", "its work")


class Growth(NamedTuple):
    name: str
    is_linear: bool
    medians: Sequence[float]

    @property
    def missed(self) -> bool:
        return self.medians[-1] / self.medians[-2] > (LINEAR if self.is_linear else FIXED)

    def __str__(self) -> str:
        cells = (f"{1000 * median:,.1f}" for median in self.medians)
        work = ("linear" if self.is_linear else "fixed") + "  MISSED" * self.missed
        return _ROW.format(self.name, *cells, f"{self.medians[-1] / self.medians[-2]:.1f}", work)


def _median(call: Call) -> float:
    def once() -> float:
        took = seconds(call.do)
        call.undo()
        return took

    # What takes seconds needs no warming up, and varies little.
    first = once()
    return first if first > 1 else statistics.median(sampled(once, runs=30, budget=1, least=3))


def measure() -> Iterator[Growth | str]:
    for shape in SHAPES:
        yield f"\n  {shape.__doc__}"
        medians = defaultdict(list)
        for size in SIZES:
            for call in shape(size):
                medians[call.name, call.is_linear].append(_median(call))
        yield from (Growth(*call, times) for call, times in medians.items())
