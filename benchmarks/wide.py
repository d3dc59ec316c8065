"""Every feature, through REST, the command and a lab. None may grow faster than its work."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from benchmarks import file_shapes, lab_shapes, shapes
from benchmarks.calls import Call

Shape = Callable[[int], Iterator[Call]]

CLUSTERS = (10_000, 100_000)
SHAPES: dict[Shape, Sequence[int]] = {
    shapes.spread: CLUSTERS,
    shapes.one_namespace: CLUSTERS,
    shapes.two_tenants: CLUSTERS,
    shapes.logical: CLUSTERS,
    shapes.selected_namespace: (200, 2000),
    file_shapes.export: (1000, 10_000),
    file_shapes.checkout: (40, 400),
    lab_shapes.lab: (20, 200),
}
"""Each with two sizes, of which the second is ten times the first."""

FIXED, LINEAR = 3, 20
"""How much longer ten times the size may take. Larger tables miss the CPU's caches more."""
RUNS, BUDGET_SECONDS = 5, 0.3
"""A call is repeated so often, but not once that much time has been measured."""

_ROW = "  {:<58} {:>21} {:>7}  {}"
HEADING = _ROW.format("", "median ms, by size", "growth", "its work")


class Growth(NamedTuple):
    name: str
    is_linear: bool
    target: float | None
    medians: Sequence[float]

    @property
    def growth(self) -> float:
        return self.medians[-1] / self.medians[-2]

    @property
    def missed(self) -> bool:
        is_slow = self.target is not None and 1000 * self.medians[-1] > self.target
        return is_slow or self.growth > (LINEAR if self.is_linear else FIXED)

    def __str__(self) -> str:
        cells = " ".join(f"{1000 * median:10,.1f}" for median in self.medians)
        work = "linear" if self.is_linear else "fixed"
        work += f", at most {self.target:,} ms" if self.target else ""
        return _ROW.format(self.name, cells, f"{self.growth:.1f}", work + "  MISSED" * self.missed)


def _median(call: Call) -> float:
    samples: list[float] = []
    while len(samples) < RUNS and sum(samples) < BUDGET_SECONDS:
        samples.append(call.trial())
    return statistics.median(samples)


def measure_shape(shape: Shape, sizes: Sequence[int]) -> Iterator[Growth | str]:
    yield f"\n  {shape.__doc__}: {', '.join(f'{size:,}' for size in sizes)}"
    began, medians = time.monotonic(), defaultdict(list)
    for size in sizes:
        for call in shape(size):
            medians[call.name, call.is_linear, call.target].append(_median(call))
    yield from (Growth(*call, times) for call, times in medians.items())
    yield f"  This shape took {time.monotonic() - began:.0f} s."


def measure() -> Iterator[Growth | str]:
    for shape, sizes in SHAPES.items():
        yield from measure_shape(shape, sizes)
