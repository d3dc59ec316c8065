"""Who is selected, among 25,000 namespaces, 100,000 pods and 75,000 policies on 1,000 nodes."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.clusters import Manifest, as_list, network, node, pod, policy
from benchmarks.figures import Figure, megabytes, seconds
from ryu_apps.intent.address_sets import Pods
from ryu_apps.intent.policy import rules_governing
from ryu_apps.memory import tune_collector
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import every
from ryu_apps.state.store.sqlite import SqliteStore
from tests.support.controller import Controller

NAMESPACES, NODES, RUNS = 25_000, 1000, 3


def manifests() -> Iterator[Manifest]:
    """The shape of Antrea's test: two pairs of pods, a policy within each, and a default deny."""
    yield network(host_bits=8)
    yield from map(node, range(1, NODES + 1))
    for number in range(NAMESPACES):
        namespace = f"ns-{number}"
        deny = policy(namespace, "deny", {}, [])
        del deny["spec"]["ingress"]
        yield deny
        for index, app in enumerate("aabb"):
            yield pod(namespace, f"pod-{index}", f"node-{(4 * number + index) % NODES + 1}", app)
        for app in "ab":
            own = {"podSelector": {"matchLabels": {"app": app}}}
            yield policy(namespace, app, {"app": app}, [own])


def _select(store: Path) -> tuple[float, float]:
    """The seconds and peak megabytes, in a new process, by the look-ups that the compiler uses."""
    tune_collector()
    began = time.perf_counter()
    cluster = Cluster(SqliteStore(store).snapshot().resources)
    rules = [rules_governing(cluster, one) for one in cluster.find(every(Pod))]
    targets = [{rule.source for rule in own} for own in rules]
    sets = {peers for own in rules for rule in own for peers in rule.peers}
    peers = [list(one.members(cluster)) for one in sets if isinstance(one, Pods)]
    took = time.perf_counter() - began
    if (sum(map(len, targets)), sum(map(len, peers))) != (8 * NAMESPACES, 4 * NAMESPACES):
        raise AssertionError("the wrong pods were selected")
    return took, megabytes(os.getpid(), peak=True)


def measure() -> Iterator[Figure]:
    body, runs = as_list(manifests()), []
    with Controller() as controller:
        applying = seconds(lambda: controller.api.apply(body, timeout=300))
        peak = megabytes(controller.process.pid, peak=True)
        controller.kill()
        for _ in range(RUNS):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                runs.append(fresh.submit(_select, controller.home / "store.sqlite").result())
    times, peaks = zip(*runs, strict=True)
    yield Figure("read the store, index it, and find all targets and peers", times, 6, "s")
    yield Figure("  peak memory", peaks, 800, "MB")
    yield Figure("before that: validate, allocate and commit, through REST", [applying], unit="s")
    yield Figure("  peak memory", [peak], unit="MB")
