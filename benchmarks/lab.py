"""`ryushift lab up`, as a whole command, which returns once traffic flows."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.clusters import as_list, cluster
from benchmarks.commands import ryushift
from benchmarks.figures import Figure, seconds

RUNS = 5


def measure() -> Iterator[Figure]:
    yield from _up_and_down(nodes=3, pods=12, up=3)
    yield from _up_and_down(nodes=20, pods=200, up=10, down=2)


def _up_and_down(nodes: int, pods: int, up: float, down: float | None = None) -> Iterator[Figure]:
    ups, downs = [], []
    with tempfile.TemporaryDirectory() as home:
        path = Path(home, "cluster.json")
        path.write_text(as_list(cluster(pods, namespaces=3, nodes=nodes)))
        env = {k: v for k, v in os.environ.items() if not k.startswith("RYUSHIFT_")}
        env["RYUSHIFT_HOME"] = home
        for _ in range(RUNS):
            ups.append(seconds(lambda: ryushift("lab", "up", path, env=env)))
            downs.append(seconds(lambda: ryushift("lab", "down", env=env)))
    yield Figure(f"{nodes} nodes and {pods} pods", ups, up, "s")
    yield Figure("  and `lab down`", downs, down, "s")
