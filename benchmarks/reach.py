"""`ryushift reach -f`, as a whole command."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, Popen

from benchmarks.clusters import APPS, Manifest, app_policies, as_list, deployment, peer, policy
from benchmarks.commands import ryushift
from benchmarks.figures import Figure, repeated

BOUTIQUE = "../shared/data/network-policy/onlineboutique_workloads/manifests"
NAMESPACES = 5
WORKLOADS_IN_A_NAMESPACE = 20


def guarded(workloads: int) -> Iterator[Manifest]:
    """Each admits three workloads of its own namespace, and one of the next."""
    size = WORKLOADS_IN_A_NAMESPACE
    for number in range(workloads):
        home, app = divmod(number, size)
        peers = [peer(f"ns-{home}", app=f"app-{(app + step) % size}") for step in (1, 2, 3)]
        peers.append(peer(f"ns-{(home + 1) % (workloads // size)}", app=f"app-{app}"))
        yield deployment(f"ns-{home}", f"app-{app}", replicas=1)
        yield policy(f"ns-{home}", f"app-{app}", {"app": f"app-{app}"}, peers, 8000 + app)


def _peak_megabytes(path: Path) -> float:
    command = [Path(sys.executable).with_name("ryushift"), "reach", "-f", path]
    with Popen(command, stdout=DEVNULL, stderr=DEVNULL) as process:
        return os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def measure() -> Iterator[Figure | str]:
    boutique = Path(__file__).parents[1] / BOUTIQUE
    if boutique.is_dir():
        samples = repeated(lambda: ryushift("reach", "-f", boutique), 7)
        yield Figure("the twelve-service boutique", samples, 0.14, "s")
    else:
        yield f"  the twelve-service boutique: skipped, since {BOUTIQUE} is absent"

    replicated = [
        deployment(f"ns-{number}", f"app-{app}", replicas=20)
        for number in range(NAMESPACES)
        for app in range(APPS)
    ]
    clusters = (
        (
            "1,000 pods in 50 workloads, each with a policy",
            [*replicated, *app_policies(NAMESPACES)],
            10,
        ),
        ("500 workloads, each with a policy of four peers", guarded(500), 1),
        ("5,000 such workloads", guarded(5000), 10),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster.json")
        for name, manifests, target in clusters:
            path.write_text(as_list(manifests))
            yield Figure(name, repeated(lambda: ryushift("reach", "-f", path), 3), target, "s")
        yield Figure("5,000 such workloads: peak memory", [_peak_megabytes(path)], 500, "MB")

        # With no policies all 25,000,000 pairs connect, and the change closes one column of them.
        unguarded = (one for one in guarded(5000) if one["kind"] == "Deployment")
        path.write_text(as_list(unguarded))
        change = Path(folder, "change.json")
        change.write_text(as_list([policy("ns-3", "new", {"app": "app-1"}, [peer("ns-4")], 80)]))
        samples = repeated(lambda: ryushift("reach", "-f", path, "--against", change), 3)
        yield Figure("--against one policy, among 5,000 workloads with none", samples, 10, "s")
