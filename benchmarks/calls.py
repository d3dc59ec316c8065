"""Clusters of several shapes, and what `wide` asks of each. The first node's switch is real."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.clusters import (
    Manifest,
    app_policies,
    as_list,
    cluster,
    deployment,
    peer,
    pod,
    policy,
    service,
)
from benchmarks.commands import ryushift
from benchmarks.rig import NODE, SPARE_PORT, rig
from benchmarks.sides import BrInt
from benchmarks.workload import PER_SWITCH, Workload, logical_port, new_acl, new_host
from tests.support.controller import Controller
from tests.support.manifests import namespace, network, node

PATIENT = {"wait": True, "timeout": 600}


class Call(NamedTuple):
    name: str
    do: Callable[[], object]
    undo: Callable[[], object] = lambda: None
    is_linear: bool = False
    """Whether what it reads, changes or prints grows with the cluster."""


class _Caller:
    def __init__(self, controller: Controller) -> None:
        self.api, self._env = controller.api, controller.env

    def get(self, path: str, *, is_linear: bool = False, **query: object) -> Call:
        name = f"GET {path}{'?' * bool(query)}{'&'.join(query)}".replace("_", "")
        return Call(name, partial(self.api.request, "GET", path, query), is_linear=is_linear)

    def run(self, line: str, *more: str | Path, is_linear: bool = False) -> Call:
        work = partial(ryushift, *line.split(), *more, env=self._env)
        return Call(f"ryushift {line}", work, is_linear=is_linear)

    def apply(self, *manifests: Manifest, **query: object) -> Callable[[], object]:
        body = as_list(manifests).encode()
        return partial(self.api.request, "POST", "/v1/apply", PATIENT | query, body)

    def delete(self, path: str) -> Callable[[], object]:
        return partial(self.api.request, "DELETE", f"/v1/{path}", PATIENT)

    def add(self, manifest: Manifest, path: str, *, is_linear: bool = False) -> Iterator[Call]:
        """Adding a resource, and deleting it."""
        add, delete, kind = self.apply(manifest), self.delete(path), manifest["kind"]
        yield Call(f"add one {kind}", add, delete, is_linear)
        add()
        yield Call(f"delete one {kind}", delete, add, is_linear)
        delete()

    def watch(self) -> Call:
        def first_line() -> None:
            with closing(self.api.watch()) as updates:
                next(updates)

        return Call("GET /v1/watch, until the whole cluster", first_line, is_linear=True)


def _pods(size: int, namespaces: int) -> list[Manifest]:
    return list(cluster(size, namespaces, nodes=max(2, size // PER_SWITCH)))


def _spare(app: str = "app-0") -> tuple[Manifest, str]:
    return pod("ns-0", "new", NODE, app, SPARE_PORT), "pods/ns-0/new"


@contextmanager
def _file(text: str | bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster")
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        yield path


def _ends(size: int, namespaces: int) -> dict[str, str]:
    return {"from_": "ns-0/pod-0", "to": f"ns-{namespaces - 1}/pod-{size - 1}"}


def _pruning(call: _Caller, everything: list[Manifest], name: str, gone: Iterable[str]) -> Call:
    """What is in use cannot be deleted by name, so it goes with its pods, by pruning."""
    texts = [json.dumps(word) for word in gone]
    rest = [one for one in everything if not any(word in json.dumps(one) for word in texts)]
    return Call(name, call.apply(*rest, prune=True), call.apply(*everything), is_linear=True)


def spread(size: int) -> Iterator[Call]:
    """Namespaces of 100 pods, each with a Service and ten policies"""
    count = max(2, size // 100)
    services = [service(f"ns-{number}", app="app-0") for number in range(count)]
    everything = [*_pods(size, count), *services, *app_policies(count)]
    with rig(everything) as running:
        call, ends = _Caller(running.controller), _ends(size, count)
        for path in ("/healthz", "/", "/v1", "/openapi.json", "/v1/controllers", "/v1/vnids/10"):
            yield call.get(path)
        for path in ("pods/ns-0/pod-0", "services/ns-0/web", f"nodes/{NODE}"):
            yield call.get(f"/v1/{path}")
        yield call.get("/v1/vnids", pod="ns-0/pod-0")
        yield call.get("/v1/pods", namespace="ns-0")
        yield call.get("/v1/mac-bindings", node=NODE)
        yield call.get("/v1/mac-bindings", ip="10.128.0.2")
        yield call.get("/v1/trace", **ends, port=80)
        # A node's flows name every other node.
        for path in ("flows", "tables", "drift"):
            yield call.get(f"/v1/nodes/{NODE}/{path}", is_linear=True)
        for path in ("vnids", "switches", "agents", "pods", "mac-bindings", "export"):
            yield call.get(f"/v1/{path}", is_linear=True)
        yield call.get("/metrics", is_linear=True)
        yield call.watch()
        yield from call.add(*_spare())
        # Placing a pod weighs every node.
        yield from call.add(deployment("ns-0", "new", 3), "deployments/ns-0/new", is_linear=True)
        yield from call.add(node("new"), "nodes/new")
        yield from call.add(namespace("new"), "namespaces/new")
        yield from call.add(service("ns-0", "new", app="app-1"), "services/ns-0/new")
        wide = policy("ns-0", "new", {"tier": "web"}, [peer("ns-1", tier="web")])
        yield from call.add(wide, "networkpolicies/ns-0/new")
        # Its classes of pods are worked out over the whole cluster.
        yield call.get("/v1/reach", from_="ns-0", to="ns-1", by="workload", is_linear=True)
        for line in ("vnids -n ns-0", "get pod ns-0/pod-0", "get pods -n ns-0"):
            yield call.run(line)
        yield call.run("trace", *ends.values(), "--port", "80")
        with _file(as_list(_spare()[:1])) as path:
            yield call.run("apply -f", path)._replace(undo=call.delete(_spare()[1]))
        for line in ("vnids", "get pods", "get switches", f"flows {NODE}", "export"):
            yield call.run(line, is_linear=True)
        with _file(call.api.request("GET", "/v1/export")) as path:
            yield call.run("check", path, is_linear=True)
            yield call.run(f"flows {NODE} -f", path, is_linear=True)
            yield call.run("trace -f", path, *ends.values(), is_linear=True)
            unchanged = call.run("apply --timeout 600 -f", path, is_linear=True)
            yield unchanged._replace(name="ryushift apply, of the whole export")
        yield _pruning(call, everything, "prune a node with its pods", ["node-2"])
        yield _pruning(call, everything, "prune a namespace with its pods", ["ns-1"])


def one_namespace(size: int) -> Iterator[Call]:
    """One namespace, with one label on all its pods, which a policy and a Service select"""
    among_all = policy("ns-0", "all", {"tier": "web"}, [peer("ns-0", tier="web")])
    with rig([*_pods(size, 1), among_all, service("ns-0", tier="web")]) as running:
        call, ends = _Caller(running.controller), _ends(size, 1)
        yield call.get("/v1/vnids")
        yield call.get("/v1/trace", **ends, port=80)
        to_all = call.get("/v1/trace", **ends | {"to": "svc/ns-0/web"}, port=80, is_linear=True)
        yield to_all._replace(name="GET /v1/trace, to that Service")
        yield call.get("/v1/vnids/10", is_linear=True)
        yield from call.add(*_spare())
        tenth = policy("ns-0", "new", {"app": "app-0"}, [peer("ns-0", app="app-1")])
        yield from call.add(tenth, "networkpolicies/ns-0/new", is_linear=True)
        yield from call.add(service("ns-0", "new", tier="web"), "services/ns-0/new")
        relabel = call.apply(namespace("ns-0", team="red")), call.apply(namespace("ns-0"))
        yield Call("label the namespace", *relabel)


def two_tenants(size: int) -> Iterator[Call]:
    """Two tenants of half the pods each, in multitenant mode"""
    with rig([network("multitenant"), *_pods(size, 2)]) as running:
        api = running.api
        join, part = partial(api.join, "ns-0", to="ns-1"), partial(api.isolate, "ns-0")
        yield Call("join them", join, part)
        yield Call("make one global", partial(api.make_global, "ns-0"), part)
        join()
        yield Call("isolate one", part, join)
        yield from _Caller(running.controller).add(*_spare())


def logical(size: int) -> Iterator[Call]:
    """Logical ports in place of pods: a switch for every 250, and one router"""
    workload = Workload(size)
    with BrInt(workload) as side:
        side.load()
        call, ends = _Caller(side.controller), (workload.hosts[0].name, workload.hosts[-1].name)
        yield call.get("/v1/trace", from_=ends[0], to=ends[1], port=80)
        yield call.get("/v1/logical-flows", datapath="ls0")
        yield call.get("/v1/port-bindings", datapath="ls0")
        for path in ("logicalports", "logical-flows", "port-bindings", "datapath-bindings"):
            yield call.get(f"/v1/{path}", is_linear=True)
        yield call.get(f"/v1/nodes/{NODE}/flows", bridge="br-int", is_linear=True)
        yield from call.add(logical_port(new_host(0), port=SPARE_PORT), "logicalports/new-0")
        yield from call.add(new_acl(0), "acls/wide-0")
        yield call.run("lflows", is_linear=True)


SHAPES = (spread, one_namespace, two_tenants, logical)
