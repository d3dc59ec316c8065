"""One side's turn at the whole workload."""

from __future__ import annotations

from contextlib import closing
from enum import Enum
from itertools import count, cycle

from benchmarks.figures import sampled
from benchmarks.neighbours import Neighbours
from benchmarks.sides import Side
from benchmarks.workload import Workload

REPLIES, BURSTS = 1000, 3


class Row(Enum):
    """A title and a unit. Less is better, except where the unit is a count of successes."""

    PORT = "add a port", "ms"
    ACL = "add an ACL, 100 ports from 100 ports", "ms"
    LOAD = "load everything", "s"
    RESTART = "kill -9, until converged", "s"
    FLOWS = "flows on the node", "flows"
    MEMORY = "resident memory", "MiB"
    TRACE = "trace a packet", "ms"
    TRACE_ANEW = "  between two ports that no trace has met", "ms"
    FIRST_PING = "first ping through an unresolved hop, one way", "ms"
    LOST_PINGS = "  first pings", "lost"
    HELD_10 = "of 10 held packets", "arrive"
    HELD_64 = "of 64 held packets", "arrive"
    LEARNED = f"of {REPLIES:,} unpaced ARP replies", "learned"
    LEARNING = "bindings", "a second"

    def __init__(self, title: str, unit: str) -> None:
        self.title, self.unit = title, unit


Samples = dict[Row, list[float]]


def play(
    kind: type[Side], workload: Workload, runs: int, loads: int, budget: float = 30
) -> Samples:
    """Each load begins with new processes. All else is measured on the last."""
    samples: Samples = {Row.LOAD: []}
    for _ in range(loads - 1):
        with kind(workload) as side:
            samples[Row.LOAD].append(side.load())
    with kind(workload) as side:
        samples[Row.LOAD].append(side.load())
        samples[Row.PORT] = sampled(side.add_port, runs, budget)
        samples[Row.ACL] = sampled(side.add_acl, runs, budget)
        samples[Row.FLOWS], samples[Row.MEMORY] = [side.flow_count()], [side.memory()]
        samples[Row.RESTART] = [side.restart() for _ in range(loads)]
        half, ports = min(50, len(workload.hosts) // 2), count(1024)
        pairs = cycle(zip(workload.hosts[:half], workload.hosts[-half:], strict=True))
        for row, traces in ((Row.TRACE_ANEW, half - 1), (Row.TRACE, runs)):
            samples[row] = sampled(lambda: side.trace(*next(pairs), next(ports)), traces)
        if side.bridge == "br-int":
            samples |= _neighbours(side, min(runs, 100))
    return samples


def _neighbours(side: Side, pings: int) -> Samples:
    with closing(Neighbours(side.switch)) as neighbours:
        times = [neighbours.first_ping() for _ in range(pings)]
        held = {Row.HELD_10: [neighbours.held(10)], Row.HELD_64: [neighbours.held(64)]}
        bursts = [neighbours.learned(REPLIES) for _ in range(BURSTS)]
    arrived = [one for one in times if one is not None]
    if len(arrived) <= len(times) / 2 or not all(learned for learned, _ in bursts):
        name = type(side).__name__
        raise AssertionError(f"{name} lost most first pings, or learned nothing: mend the rig")
    return {
        Row.FIRST_PING: arrived,
        Row.LOST_PINGS: [len(times) - len(arrived)],
        **held,
        Row.LEARNED: [min(learned for learned, _ in bursts)],
        Row.LEARNING: [learned / took for learned, took in bursts],
    }
