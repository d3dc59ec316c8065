"""Pod-to-pod `iperf3`, with no hook and with the first exercise's, which counts by VNID."""

from __future__ import annotations

import json
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from ryu_apps.errors import UnavailableError
from ryu_apps.lab.launch import NewLab

EXERCISE = Path(__file__).parents[1] / "mininet/exercises/1-count"
RUNS, SECONDS = 7, 2
LEAST_GIGABITS_PER_SECOND = 1.2


def measure() -> Iterator[Figure | str]:
    if not shutil.which("iperf3"):
        raise UnavailableError("iperf3 is not installed; `./run bench` installs it")
    cluster, app = EXERCISE / "cluster.yaml", EXERCISE / "solution.py"
    with NewLab(cluster) as plain, NewLab(cluster, apps=[app]) as hooked:
        for tenant, where in (("blue", "on one node"), ("red", "between nodes")):
            # In turns, so that the machine's other load weighs on both alike.
            pairs = [(_gigabit(plain, tenant), _gigabit(hooked, tenant)) for _ in range(RUNS)]
            bare, counted = zip(*pairs, strict=True)
            target = 1000 / LEAST_GIGABITS_PER_SECOND if tenant == "blue" else None
            yield Figure(f"A gigabit {where}, no hook", bare, target)
            yield Figure("  counted, as a multiple of that", [b / a for a, b in pairs], 1.1, "x")
            rates = (1 / statistics.median(times) for times in (bare, counted))
            yield "    {:.2f} and {:.2f} Gbit/s".format(*rates)
            if f"{tenant} sent " not in hooked.controller_log():
                raise RuntimeError(f"the hook counted nothing of {tenant}")


def _gigabit(lab: NewLab, tenant: str) -> float:
    """The seconds that one takes."""
    with lab.popen(f"{tenant}/b", "iperf3", "--server", "--one-off", "--forceflush") as server:
        next(line for line in server.stdout if "listening" in line)
        client = "iperf3", "--json", f"--time={SECONDS}", "--client", lab.address(f"{tenant}/b")
        report = json.loads(lab.run(f"{tenant}/a", *client, check=True).stdout)
        server.communicate()
    return 1e9 / report["end"]["sum_received"]["bits_per_second"]
