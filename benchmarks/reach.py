"""`ryushift reach -f`, as a whole command."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.clusters import APPS, app_policies, as_list, deployment
from benchmarks.commands import ryushift
from benchmarks.figures import Figure, repeated

BOUTIQUE = "../shared/data/network-policy/onlineboutique_workloads/manifests"
NAMESPACES = 5


def measure() -> Iterator[Figure | str]:
    boutique = Path(__file__).parents[1] / BOUTIQUE
    if boutique.is_dir():
        samples = repeated(lambda: ryushift("reach", "-f", boutique), 7)
        yield Figure("the twelve-service boutique", samples, 1.5, "s")
    else:
        yield f"  the twelve-service boutique: skipped, since {BOUTIQUE} is absent"

    workloads = [
        deployment(f"ns-{number}", f"app-{app}", replicas=20)
        for number in range(NAMESPACES)
        for app in range(APPS)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster.json")
        path.write_text(as_list([*workloads, *app_policies(NAMESPACES)]))
        samples = repeated(lambda: ryushift("reach", "-f", path), 3)
    yield Figure("1,000 pods in 50 workloads, each with a policy", samples, 10, "s")
