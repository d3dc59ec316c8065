"""ryushift and real OVN on the same workload, one after the other."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.figures import Figure
from benchmarks.rounds import Row, play
from benchmarks.sides import Br0, BrInt, RealOvn
from benchmarks.workload import Workload
from tests.support.ovn import Ovn

RUNS, LOADS = 100, 3
TARGETS = {
    100: {Row.PORT: 2, Row.ACL: 2, Row.LOAD: 2, Row.FIRST_PING: 2},
    10_000: {
        Row.PORT: 20,
        Row.ACL: 80,
        Row.LOAD: 12,
        Row.RESTART: 4,
        Row.FLOWS: 5,
        Row.MEMORY: 8,
        Row.TRACE: 2,
        Row.TRACE_ANEW: 2,
        Row.FIRST_PING: 1,
        Row.LEARNING: 3,
    },
}
"""By the number of ports: how many times better br-int is to be."""

_LINE = "  {:<52} {:>19} {:>14} {:>14} {:>7} {:>7}  {}"
HEADING = _LINE.format("", "OVN", "br-int", "br0", "ratio", "target", "").rstrip()
_MORE_IS_BETTER = (Row.HELD_10, Row.HELD_64, Row.LEARNED, Row.LEARNING)
_TERMS = """\
Cells are the median and, after the slash, the 99th percentile. The ratio is how many times better
br-int's median is than OVN's.

- Each port and ACL is new to the process, and is added after a pause of 50 ms.
- Each side programs one real Open vSwitch, and its clock stops when that switch has the flows.
- Ours includes HTTP and a commit that SQLite syncs to disk. OVN's databases write without a sync.
- OVN is driven through ovn-nbctl and ovn-trace as daemons. Its load is one OVSDB transaction,
  and the other nodes' ports are bound off the clock.
- Both have port security and an ARP responder; neither has DHCP.
- The restart kills our whole controller, and includes OVS's second of waiting to reconnect. The
  switch is kept awake meanwhile, as a node's agent keeps it. For OVN the restart kills only
  ovn-controller, which connects to the switch at once.
- Memory is our controller, against both databases, northd and one ovn-controller, before any trace.
- Our trace follows OpenFlow on both nodes and sees each change; ovn-trace follows the logical
  flows that it read at its start."""


class Comparison(NamedTuple):
    row: Row
    target: float | None
    theirs: Sequence[float]
    ours: Sequence[float]
    br0: Sequence[float]

    @property
    def ratio(self) -> float:
        medians = statistics.median(self.theirs), statistics.median(self.ours)
        more, less = medians[::-1] if self.row in _MORE_IS_BETTER else medians
        return more / less if less else math.nan

    @property
    def missed(self) -> bool:
        return self.target is not None and not self.ratio >= self.target

    def __str__(self) -> str:
        verdict = (self.target, "MISSED" if self.missed else "met") if self.target else ("", "")
        cells = map(self._cell, (self.theirs, self.ours, self.br0))
        title = f"{self.row.title} ({self.row.unit})"
        return _LINE.format(
            title, *cells, "" if math.isnan(self.ratio) else f"{self.ratio:.2f}", *verdict
        ).rstrip()

    def _cell(self, samples: Sequence[float]) -> str:
        if not samples:
            return ""
        if self.row.unit not in ("ms", "s"):
            return f"{statistics.median(samples):,.0f}"
        figure = Figure("", samples, unit=self.row.unit)
        return f"{figure.median:,.2f} / {figure.p99:,.2f}"


def measure() -> Iterator[Comparison | str]:
    with Ovn() as ovn:
        version = ovn.version
    for size, targets in TARGETS.items():
        yield f"\n  {size:,} ports, against OVN {version}"
        sides = [play(kind, Workload(size), RUNS, LOADS) for kind in (RealOvn, BrInt, Br0)]
        for row in Row:
            yield Comparison(row, targets.get(row), *(side.get(row, ()) for side in sides))
    yield f"\n{_TERMS}"
