"""VNID queries through REST, at 10,000 pods on 40 nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from random import Random
from typing import Any

from benchmarks.clusters import cluster
from benchmarks.figures import Figure, seconds
from benchmarks.rig import rig
from ryu_apps.api.client import Client

RUNS = 1000


def measure() -> Iterator[Figure]:
    for namespaces in (100, 10_000):
        with rig(cluster(10_000, namespaces)) as running:
            yield from _queries(running.api, namespaces)


def _queries(api: Client, namespaces: int) -> Iterator[Figure]:
    pods = api.get("/v1/pods")["items"][:: 10_000 // RUNS]
    Random(0).shuffle(pods)  # the controller remembers the last few VNIDs
    vnid = {
        name: one["vnid"] for one in api.get("/v1/vnids")["items"] for name in one["namespaces"]
    }

    def figure(name: str, ask: Callable[[Any], object], target: float | None = 1) -> Figure:
        samples = [seconds(lambda pod=pod: ask(pod)) for pod in pods[: RUNS if target else 50]]
        return Figure(f"{namespaces:,} namespaces: {name}", samples, target)

    def filtered(**query: str) -> None:
        (_,) = api.get("/v1/vnids", **query)["items"]

    yield figure("by namespace", lambda pod: filtered(namespace=pod["metadata"]["namespace"]))
    yield figure("by pod", lambda pod: filtered(pod="{namespace}/{name}".format(**pod["metadata"])))
    yield figure("by address", lambda pod: filtered(ip=pod["status"]["podIP"]))
    yield figure(
        f"one, with its members ({10_000 // namespaces})",
        lambda pod: api.get(f"/v1/vnids/{vnid[pod['metadata']['namespace']]}"),
    )
    # Ten thousand items take the client longer than that to parse.
    yield figure("the whole list", lambda _: api.get("/v1/vnids"), 1 if namespaces == 100 else None)
