"""One backend's change in a small Service and in a large one: on the controller, and in a lab."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count

from benchmarks import clusters
from benchmarks.clusters import Manifest, as_list
from benchmarks.figures import PAUSE_SECONDS, Figure, after_pause, sampled
from ryu_apps.lab.launch import NewLab
from ryu_apps.pipelines.netfilter.sharing import AgentCompiler, SharedElements
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.cluster import Cluster, Delta, Draft

SMALL, LARGE = 100, 10_000
SLICE = 100
AGENTS, RUNS = 20, 40
MOST_GROWTH = 2
"""How much longer the change may take in a Service a hundred times as large."""

Backend = Callable[[int, bool], Manifest]
"""Makes the manifest that holds the backend of a number, which is ready or not."""


def _pod(number: int, ready: bool) -> Manifest:
    pod = clusters.pod("shop", f"web-{number}", f"node-{number % clusters.NODES + 1}", "web")
    return pod | {"status": {"conditions": [{"type": "Ready", "status": str(ready)}]}}


def _slice(changed: int, ready: bool) -> Manifest:
    first = changed - changed % SLICE
    labels = {"kubernetes.io/service-name": "web"}
    return {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"namespace": "shop", "name": f"web-{first}", "labels": labels},
        "addressType": "IPv4",
        "ports": [{"port": 80}],
        "endpoints": [
            {
                "addresses": [f"198.18.{number // 250}.{number % 250 + 1}"],
                "conditions": {"ready": ready or number > changed},
            }
            for number in range(first, first + SLICE)
        ],
    }


def _write(cluster: Cluster, manifests: Iterable[Manifest]) -> Delta:
    admit.apply(draft := Draft(cluster), read([Source("bench", as_list(manifests).encode())]))
    return cluster.apply(draft.changes())


def _compiling(backend: Backend, numbers: range) -> list[float]:
    """CPU seconds to admit the change, and to compile it for every agent."""
    cluster, turns = Cluster(), count()
    nodes = map(clusters.node, range(1, clusters.NODES + 1))
    backends = (backend(number, True) for number in numbers)
    _write(cluster, [*nodes, clusters.service("shop", app="web"), *backends])
    shared = SharedElements(cluster)
    compilers = [AgentCompiler(shared, f"node-{n + 1}") for n in range(AGENTS)]
    for compiler in compilers:
        compiler.settle()

    def flip() -> float:
        changed = backend(next(turns), False)
        time.sleep(PAUSE_SECONDS)
        began = time.process_time()
        shared.notice(delta := _write(cluster, [changed]))
        for compiler in compilers:
            compiler.notice(delta)
            if not compiler.settle():
                raise AssertionError("the change reached no agent")
        return time.process_time() - began

    return sampled(flip, RUNS)


def _confirming(backend: Backend, numbers: range) -> list[float]:
    """Seconds until a real agent has put the change into nftables, and has said so."""
    backends = (backend(number, True) for number in numbers)
    manifests = [clusters.node(1), clusters.service("shop"), *backends]
    with NewLab({"apiVersion": "v1", "kind": "List", "items": manifests}) as lab:
        changes = (partial(lab.api.apply, backend(number, False)) for number in count())
        return sampled(lambda: after_pause(next(changes)), RUNS)


def measure() -> Iterator[Figure]:
    for name, timing, backend, step in (
        (f"A pod's readiness, {AGENTS} agents, CPU", _compiling, _pod, 1),
        (f"A slice's endpoint, {AGENTS} agents, CPU", _compiling, _slice, SLICE),
        ("A slice's endpoint, confirmed", _confirming, _slice, SLICE),
    ):
        small, large = (timing(backend, range(0, size, step)) for size in (SMALL, LARGE))
        yield Figure(f"{name}: {SMALL:,} backends", small)
        yield Figure(f"{name}: {LARGE:,} backends", large)
        growth = statistics.median(large) / statistics.median(small)
        yield Figure(f"{name}: growth", [growth], MOST_GROWTH, "x")
