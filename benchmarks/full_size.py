"""OpenShift 3.11's tested maximum, through REST, with 50 real bridges and 5 real agents."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count

from benchmarks.agents import agents
from benchmarks.clusters import Manifest, as_list, network, node, peer, pod, policy, service
from benchmarks.figures import Figure, after_pause, cpu_seconds, megabytes, seconds
from benchmarks.rig import SPARE_PORT, Rig, write_figures
from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.support.cluster_policies import ALL, admin, rule, within
from tests.support.controller import Controller

NODES, PODS, NAMESPACES, BRIDGES = 2000, 150_000, 10_000, 50
AGENTS = 5
"""Each takes two seconds of this machine's CPU, and 120 MiB, where a real node has its own."""
RUNS = 50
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
    stack.enter_context(agents(controller, (f"node-{n + 1}" for n in range(AGENTS))))
    return switches


def _load(controller: Controller) -> Iterator[Figure]:
    api, body = controller.api, as_list(full_cluster()).encode()
    revision = api.get("/healthz")["revision"] + 1
    apply = partial(api.request, "POST", "/v1/apply", {"wait": True, "timeout": 600}, body)

    def read() -> list[float]:
        reads = []
        while not loading.done():
            reads.append(after_pause(partial(api.get, "/v1/vnids", namespace="default")))
        return reads

    def bridges_have_it() -> bool:
        statuses = api.get("/v1/switches")["items"]
        return sum((one["revision"] or 0) >= revision for one in statuses) == BRIDGES

    with ThreadPoolExecutor() as threads:
        began, used = time.perf_counter(), cpu_seconds(controller.process.pid)
        loading = threads.submit(seconds, apply)
        reading = threads.submit(read)
        while not loading.done() and not bridges_have_it():
            time.sleep(0.5)
        on_bridges = min(time.perf_counter() - began, loading.result())
    used = cpu_seconds(controller.process.pid) - used
    reads = Figure("  a read, meanwhile", reading.result())
    yield Figure("load, until all 50 bridges have confirmed it", [on_bridges], 10, "s")
    yield Figure("  until the agents have too", [loading.result()], unit="s")
    yield Figure("  the controller's CPU time", [used], unit="s")
    yield reads
    yield Figure("    the 99th percentile", [reads.p99 / 1000], 50)
    yield Figure("    the slowest", [max(reads.samples)])


def _moved_deny(number: int) -> Manifest:
    """It moves between the egress of one namespace and the ingress of another, for all pods."""
    leaving, arriving = ("Allow", "Deny") if number % 2 else ("Deny", "Allow")
    ingress = [rule(arriving, within("ns-1")), rule("Pass", within("ns-3"), ports=[1 + number])]
    return admin("moved", 1, ALL, ingress, [rule(leaving, within("ns-2"))])


def _changes(rig: Rig) -> Iterator[Figure]:
    numbers = count()
    for name, app, target in (
        ("add a pod, confirmed by its bridge and agent", "app-2", 10),
        ("add a policy's peer, confirmed by 15 bridges", "app-1", 100),
        ("add a Service's backend, confirmed by all agents", "app-0", 100),
    ):
        pods = [rig.new_pod(next(numbers), app) for _ in range(RUNS)]
        yield from write_figures(name, [rig.add_and_remove(one, "pods") for one in pods], target)
    nodes = [rig.add_and_remove(node(NODES + 1 + n), "nodes") for n in range(RUNS)]
    yield from write_figures("add a node, confirmed everywhere", nodes, 100)
    watchers = (pod("monitoring", f"new-{n}", f"node-{NODES - n}", "watcher") for n in range(RUNS))
    named = [rig.add_and_remove(one, "pods") for one in watchers]
    yield from write_figures("add a pod that every policy names, confirmed everywhere", named, 100)
    rig.api.apply(_moved_deny(0), timeout=60)
    moves = [after_pause(partial(rig.api.apply, _moved_deny(1 + n), timeout=60)) for n in range(10)]
    yield Figure("move a deny to the other side, with its guards", moves, 1000)


def measure() -> Iterator[Figure | str]:
    with ExitStack() as stack:
        controller = stack.enter_context(Controller())
        # Real nodes have cores of their own. These inherit a low priority from their thread.
        nodes = stack.enter_context(ThreadPoolExecutor(1, initializer=os.nice, initargs=(19,)))
        rig = Rig(controller, nodes.submit(_connect, stack, controller).result()[0])
        yield from _load(controller)
        if "disconnected" in controller.log or "stopped answering" in controller.log:
            raise AssertionError(f"a switch or an agent was lost:\n{controller.log}")
        peak = megabytes(controller.process.pid, peak=True)
        yield Figure("  the controller's peak memory", [peak], 1500, "MB")
        yield f"    no switch or agent was lost; node-1 holds {rig.flow_count()} flows"
        yield from _changes(rig)
