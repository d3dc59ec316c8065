"""OpenShift 3.11's tested maximum, through REST, with 50 real bridges connected."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.clusters import Manifest, as_list, network, node, peer, pod, policy, service
from benchmarks.figures import Figure, megabytes, seconds
from benchmarks.rig import SPARE_PORT, Rig, write_figures
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.api.client import Client
from tests.support.controller import Controller

NODES, PODS, NAMESPACES, BRIDGES = 2000, 150_000, 10_000, 50
RUNS = 100
WATCHER = peer("monitoring", app="watcher")


def full_cluster() -> Iterator[Manifest]:
    """A namespace's 15 pods are on 15 nodes, and its policy also admits the monitoring pods."""
    yield from map(node, range(1, NODES + 1))
    yield pod("monitoring", "first", f"node-{NODES}", "watcher")
    for number in range(PODS - 1):
        where, port = f"node-{number % NODES + 1}", f"port{number // NODES}"
        yield pod(
            f"ns-{number * NAMESPACES // PODS}", f"pod-{number}", where, f"app-{number % 3}", port
        )
    for namespace in (f"ns-{number}" for number in range(NAMESPACES)):
        yield service(namespace, app="app-0")
        yield policy(namespace, "web", {"tier": "web"}, [peer(namespace, app="app-1"), WATCHER])


def _connect(stack: ExitStack, controller: Controller) -> list[Sandbox]:
    switches = [stack.enter_context(Sandbox()) for _ in range(BRIDGES)]
    ports = ["vxlan0", "tun0", SPARE_PORT, *(f"port{number}" for number in range(PODS // NODES))]
    controller.api.apply(as_list([network(host_bits=7), *map(node, range(1, BRIDGES + 1))]))
    for number, switch in enumerate(switches, 1):
        switch.add_bridge(
            "br0", f"other_config:dp-desc=node-{number}", f"other_config:datapath-id={number:016x}"
        )
        switch.add_ports("br0", {name: at for at, name in enumerate(ports, 1)})
        switch.vsctl("set-controller", "br0", controller.target)
    while not all(one["revision"] for one in controller.api.get("/v1/switches")["items"]):
        time.sleep(0.05)
    return switches


def _load(controller: Controller) -> tuple[float, list[float]]:
    """How long the load takes, and how long each read takes meanwhile."""
    body, reads, done = as_list(full_cluster()).encode(), [], threading.Event()
    reader = Client(controller.url, controller.api.token)

    def read() -> None:
        while not done.wait(0.05):
            reads.append(seconds(lambda: reader.get("/v1/vnids", namespace="default")))

    (thread := threading.Thread(target=read)).start()
    try:
        query = {"wait": True, "timeout": 300}
        return seconds(lambda: controller.api.request("POST", "/v1/apply", query, body)), reads
    finally:
        done.set()
        thread.join()


def measure() -> Iterator[Figure | str]:
    with ExitStack() as stack:
        controller = stack.enter_context(Controller())
        rig = Rig(controller, _connect(stack, controller)[0])
        loading, reads = _load(controller)
        if "disconnected" in controller.log:
            raise AssertionError(f"a switch disconnected during the load:\n{controller.log}")
        yield Figure("load, until all 50 bridges have confirmed it", [loading], 30, "s")
        peak = megabytes(controller.process.pid, peak=True)
        yield Figure("  the controller's peak memory", [peak], 1500, "MB")
        yield Figure("  a read, meanwhile", reads)
        yield f"    no switch disconnected; node-1 holds {rig.flow_count()} flows"
        yield from write_figures("add a pod", [rig.add_pod(number) for number in range(RUNS)], 10)

        nodes = [rig.add_and_remove(node(NODES + 1 + n), "nodes") for n in range(RUNS)]
        yield from write_figures("add a node, confirmed everywhere", nodes, 100)
        watchers = (
            pod("monitoring", f"new-{n}", f"node-{NODES - n}", "watcher") for n in range(RUNS)
        )
        named = [rig.add_and_remove(one, "pods") for one in watchers]
        yield from write_figures(
            "add a pod that every policy names, confirmed everywhere", named, 100
        )
