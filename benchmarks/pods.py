"""Adding a pod through REST, until its node's switch has confirmed its flows."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.clusters import cluster
from benchmarks.figures import Figure
from benchmarks.rig import rig, write_figures

RUNS = 300


def measure() -> Iterator[Figure]:
    with rig(cluster(100, 10)) as small, rig(cluster(10_000, 100)) as large:
        # Turn about, so that whatever else the machine does falls on both alike.
        few, many = zip(*((small.add_pod(n), large.add_pod(n)) for n in range(RUNS)), strict=True)
    base = write_figures("100 pods on 40 nodes", few)
    full = write_figures("10,000 pods on 40 nodes, 250 on this one", many, target=5)
    yield from base + full
    yield Figure("10,000 pods against 100", [full[0].median / base[0].median], 1.5, "x")
