"""Fitting a guest to NUMA cells, choosing its node, and booting it."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, count, pairwise

from msgspec.structs import replace

from benchmarks.figures import Figure, after_pause, repeated, sampled
from ryu_apps.compute import claims
from ryu_apps.compute.numa import fit
from ryu_apps.compute.resources.compute_nodes import (
    Cell,
    ComputeNode,
    ComputeNodeSpec,
    ComputeNodeStatus,
    Device,
    HugePages,
    Machine,
    Usage,
)
from ryu_apps.compute.resources.flavors import FlavorSpec
from ryu_apps.compute.resources.guests import MAX_DEVICES, GuestCell, Shape
from ryu_apps.compute.resources.servers import CellClaim, Claim, Server, ServerSpec, ServerStatus
from ryu_apps.compute.scheduler import NoValidHostError, schedule
from ryu_apps.lab.handle import Lab
from ryu_apps.lab.launch import NewLab
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Metadata

CASES = 500
NODES = 1000
BOOTS = 12
"""Two nodes of two CPUs each take sixteen."""

LAB = """
{apiVersion: ryushift.io/v1, kind: LogicalSwitch, metadata: {name: red},
 spec: {subnet: 10.1.0.0/24}}
---
{apiVersion: ryushift.io/v1, kind: LogicalPort, metadata: {name: peer}, spec: {switch: red}}
"""


def measure() -> Iterator[Figure]:
    yield from _fits()
    yield from _scheduling()
    yield _boots()


def _host(sizes: list[int], devices: tuple[Device, ...] = (), used: Usage | None = None):
    pages = (HugePages(2048, 1024),)
    cells = tuple(
        Cell(f"{64 * n}-{64 * n + size - 1}", 16384, 2, socket=n // 2, huge_pages=pages)
        for n, size in enumerate(sizes)
    )
    spec = ComputeNodeSpec(cells=cells, devices=devices, disk=1000)
    return ComputeNode(Metadata(name="node"), spec, ComputeNodeStatus(used=used or Usage()))


def _guest(sizes: list[int]) -> Shape:
    spans = (tuple(range(*span)) for span in pairwise(accumulate(sizes, initial=0)))
    return Shape(tuple(GuestCell(vcpus, 256 * len(vcpus), vcpus) for vcpus in spans))


def _hard_case(rng: random.Random) -> tuple[ComputeNode, Shape]:
    """Unequal cells, partly pinned, and scarce devices of several aliases."""
    aliases = [f"alias-{n}" for n in range(rng.choice((1, 2, 4, 8)))]
    devices = tuple(Device(str(n), rng.choice(aliases), rng.randrange(16)) for n in range(40))
    pinned = tuple(cpu for cpu in range(1024) if rng.random() < 0.1)
    host = _host([2 * rng.randint(2, 8) for _ in range(16)], devices, Usage(pinned=pinned))
    return host, _guest(rng.sample(range(1, 11), 8))._replace(
        threads=rng.choice(("prefer", "prefer", "require", "isolate")),
        pages=rng.choice(("", "any")),
        devices=tuple((alias, MAX_DEVICES // len(aliases)) for alias in aliases),
        affinity=rng.choice(("legacy", "required", "socket", "preferred")),
    )


def _fits() -> Iterator[Figure]:
    for hosts in (8, 16):
        short = _host([4] * 7 + [2] * (hosts - 7))
        samples = repeated(partial(fit, short, _guest([4] * 8)), 200)
        yield Figure(f"NUMA: refuse 8 guest cells on {hosts}, one short", samples, 2)
    yield Figure(
        "NUMA: fit 8 on 16", repeated(partial(fit, _host([8] * 16), _guest([4] * 8)), 200), 2
    )
    rng = random.Random(0)
    cases = [partial(fit, *_hard_case(rng)) for _ in range(CASES)]
    slowest = max(cases, key=lambda case: min(repeated(case, 3)))
    yield Figure(f"NUMA: slowest of {CASES} unequal 8 on 16, with PCI", repeated(slowest, 200), 2)


def _server(name: str, flavor: FlavorSpec, **status) -> Server:
    spec = ServerSpec(image="namespace")
    return Server(Metadata(name=name), spec, ServerStatus(flavor=flavor, **status))


def _scheduling() -> Iterator[Figure]:
    rng, draft = random.Random(0), Draft(Cluster())
    for number in range(NODES):
        name = f"node-{number}"
        for cell in (0, 1):  # each cell keeps fewer than 12 CPUs free, and both more than 12
            cpus = rng.sample(range(64 * cell, 64 * cell + 16), rng.randint(5, 9))
            pins = CellClaim(cell, tuple(range(len(cpus))), 512, tuple(enumerate(cpus)))
            held = {"node": name, "step": "active", "claim": Claim((pins,))}
            draft.put(_server(f"{name}-{cell}", FlavorSpec(len(cpus), 512), **held))
        node = replace(_host([16, 16]), metadata=Metadata(name=name))
        claims.update_node(draft, node, session="up", machine=Machine(drivers=("namespace",)))
    cluster = Draft(Cluster(change.new for change in draft.changes()))

    def choose(server: Server, *, fits: bool) -> None:
        try:
            assert bool(schedule(cluster, server)) == fits
        except NoValidHostError:
            assert not fits

    dedicated = {"hw:cpu_policy": "dedicated"}
    for name, flavor, fits in (
        ("a plain guest", FlavorSpec(2, 2048, 20), True),
        (
            "two pinned cells",
            FlavorSpec(8, 2048, extra_specs=dedicated | {"hw:numa_nodes": "2"}),
            True,
        ),
        (
            "a guest that each node's cells refuse",
            FlavorSpec(12, 2048, extra_specs=dedicated),
            False,
        ),
    ):
        samples = repeated(partial(choose, _server("new", flavor), fits=fits), 50)
        yield Figure(f"schedule among 1,000 nodes: {name}", samples, 10)


def _boots() -> Figure:
    with NewLab(LAB) as lab:
        boots = (partial(_boot, lab, number) for number in count())
        samples = sampled(lambda: after_pause(next(boots)), BOOTS)
    return Figure("a namespace server, from POST to first ping", samples, 300)


def _boot(lab: Lab, number: int) -> None:
    address = f"10.1.0.{100 + number}"
    networks = [{"uuid": "red", "fixed_ip": address}]
    server = {"name": f"s{number}", "flavorRef": "1", "imageRef": "namespace", "networks": networks}
    made = lab.api.post("/compute/v2.1/servers", {"server": server})["server"]["id"]
    while (shown := lab.api.get(f"/compute/v2.1/servers/{made}")["server"])["status"] == "BUILD":
        time.sleep(0.005)
    assert lab.pings("peer", address), shown
