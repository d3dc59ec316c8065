"""Taking timings, and showing them beside their targets."""

from __future__ import annotations

import math
import os
import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

_ROW = "  {:<58} {:>5} {:>10} {:>10} {:>10}  {}"
_PER_SECOND = {"s": 1, "ms": 1000, "x": 1, "MB": 1}

PAUSE_SECONDS = 0.05
HEADING = _ROW.format("", "runs", "median", "p99", "target", "").rstrip()


class Figure(NamedTuple):
    """Samples are seconds, ratios (unit `x`) or megabytes. The target is in the unit shown."""

    name: str
    samples: Sequence[float]
    target: float | None = None
    unit: str = "ms"

    @property
    def median(self) -> float:
        return statistics.median(self.samples) * _PER_SECOND[self.unit]

    @property
    def p99(self) -> float:
        rank = math.ceil(len(self.samples) * 0.99)
        return sorted(self.samples)[rank - 1] * _PER_SECOND[self.unit]

    @property
    def missed(self) -> bool:
        return self.target is not None and self.median > self.target

    def __str__(self) -> str:
        return _ROW.format(
            self.name,
            len(self.samples),
            f"{self.median:.2f} {self.unit}",
            f"{self.p99:.2f} {self.unit}" if len(self.samples) > 1 else "",
            f"{self.target:g} {self.unit}" if self.target else "",
            "MISSED" if self.missed else "met" if self.target else "",
        ).rstrip()


def megabytes(pid: int, *, peak: bool = False) -> float:
    """What a process has resident, in MiB."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"Vm{'HWM' if peak else 'RSS'}:\s+(\d+)", status)[1]) / 1024


def cpu_seconds(pid: int) -> float:
    """What a process has used so far, in all its threads."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def after_pause(work: Callable[[], object]) -> float:
    """Time a change as a user makes it: after an idle moment, with the CPU's caches cold."""
    time.sleep(PAUSE_SECONDS)
    return seconds(work)


def sampled(
    measure: Callable[[], float], runs: int, budget: float = math.inf, least: int = 5
) -> list[float]:
    """After one to warm up: `runs` samples or, from `least` on, those that fit in `budget` s."""
    measure()
    samples, deadline = [], time.monotonic() + budget
    while len(samples) < runs and (len(samples) < least or time.monotonic() < deadline):
        samples.append(measure())
    return samples


def repeated(work: Callable[[], object], runs: int) -> list[float]:
    return sampled(lambda: seconds(work), runs)
