"""A trace through REST at 10,000 pods or ports, from one node to another."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.sides import Br0, BrInt
from benchmarks.workload import PER_SWITCH, Host, Workload

RUNS = 200
NEW_NODES = 10


def measure(ports: int = 10_000) -> Iterator[Figure]:
    workload = Workload(ports)
    first, others = workload.hosts[0], workload.hosts[PER_SWITCH::PER_SWITCH][: NEW_NODES + 1]
    for kind in (Br0, BrInt):
        with kind(workload) as side:
            side.load()
            cold, *fresh = (side.trace(first, other) for other in others)
            pairs = [(workload.hosts[run], others[run % len(others)]) for run in range(RUNS)]
            warm = [side.trace(*pair) for pair in pairs]
            changed = [_after_a_change(side, *pair) for pair in pairs]
        yield Figure(f"{kind.bridge}: a trace", warm, 20)
        yield Figure("  straight after a change", changed, 20)
        yield Figure("  the first through a node", fresh)
        yield Figure("  the controller's first", [cold])


def _after_a_change(side: BrInt, source: Host, target: Host) -> float:
    times = []
    side.add_port(meanwhile=lambda: times.append(side.trace(source, target, port=81)))
    return times[0]
