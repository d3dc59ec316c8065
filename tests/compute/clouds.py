"""A cluster with servers, driven step by step with no controller."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace

import msgspec

from ryu_apps.compute import steps
from ryu_apps.compute.orders import orders
from ryu_apps.compute.protocol import Report
from ryu_apps.compute.resources.compute_nodes import Cell, ComputeNode, Machine
from ryu_apps.compute.resources.servers import Server
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Key, every

MACHINE = Machine(cells=(Cell(cpus="0-7", memory=8704),), disk=100, drivers=("namespace",))


def ours(kind, name, *, metadata=None, **spec):
    metadata = {"name": name} | (metadata or {})
    return {"apiVersion": "ryushift.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def server(name, **spec):
    return ours("Server", name, **{"image": "namespace"} | spec)


def flavor(name, vcpus=1, ram=512, **hw):
    specs = {key if ":" in key else f"hw:{key}": str(value) for key, value in hw.items()}
    return ours("Flavor", name, vcpus=vcpus, ram=ram, extraSpecs=specs)


def nodes(count):
    names = (f"node-{number}" for number in range(1, count + 1))
    return [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}} for name in names]


def manifests(documents):
    return read([Source("test", msgspec.json.encode(list(documents)))])


RED = ours("LogicalSwitch", "red", subnet="10.1.0.0/24")


class Cloud:
    def __init__(self, *documents, size=2):
        self.cluster = Cluster()
        self.base = [*nodes(size), RED]
        self.apply(*self.base, *documents)
        for number in range(1, size + 1):
            self.write(partial(steps.join, name=f"node-{number}", machine=MACHINE, session="s"))

    def write(self, edit):
        edit(draft := Draft(self.cluster))
        self.cluster.apply(changes := draft.changes())
        return SimpleNamespace(changes=changes, notices=draft.notices)

    def apply(self, *documents, prune=False):
        return self.write(lambda draft: admit.apply(draft, manifests(documents), prune=prune))

    def delete(self, kind, name):
        self.write(lambda draft: admit.delete(draft, Key(kind, "", name)))

    def __getitem__(self, name):
        return self.cluster.require(Server, name)

    def node(self, name):
        return self.cluster.require(ComputeNode, name)

    def orders(self, node):
        return orders(self.cluster, self.node(node))

    def names(self, kind):
        return sorted(found.name for found in self.cluster.find(every(kind)))

    def take(self, step, name):
        self.write(partial(steps.take, step, self[name]))
        return self[name].status

    def report(self, name, event, **fields):
        seen = self[name]
        report = Report(seen.id, event, **fields)
        self.write(lambda draft: steps.hear(draft, seen.status.node, report))

    def place(self, name, **spec):
        self.apply(server(name, **spec))
        return self.take(steps.place, name)

    def boot(self, name, **spec):
        assert self.place(name, **spec).node, self[name].status.fault
        self.take(steps.connect, name)
        self.report(name, "plugged")
        self.take(steps.start, name)
        self.report(name, "running")
        return self[name].status
