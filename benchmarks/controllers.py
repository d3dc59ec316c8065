"""Three controllers on one etcd: a write, a read, and taking a lost controller's switch over."""

from __future__ import annotations

import signal
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, after_pause, repeated, seconds
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.state.store.local_etcd import LocalEtcd
from tests.support.controller import Controller
from tests.support.manifests import node, pod, text
from tests.support.team import controllers, shared_out

NAMES = ("c0", "c1", "c2")
NODES = ("node-1", "node-2", "node-3")
RUNS, LOSSES = 100, 3


def measure() -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalEtcd(Path(folder)) as etcd,
        controllers([etcd.url] * len(NAMES)) as team,
        Sandbox() as switches,
    ):
        api = team[1].api
        api.apply(text(*map(node, NODES)))
        for name in NODES:
            switches.add_bridge(name)
            switches.vsctl("set-controller", name, *(one.target for one in team))
        shared_out(api, NAMES)
        pods = (text(pod(f"red/p{n}", labels={"serial": str(n)})) for n in range(RUNS))
        writes = [after_pause(partial(api.apply, one)) for one in pods]
        yield Figure("a pod, confirmed by the switches of all three", writes)
        yield Figure("a read that etcd vouches for", repeated(partial(api.get, "/healthz"), RUNS))
        losses = [_take_over(team) for _ in range(LOSSES)]
        yield Figure("from a freeze until another has programmed its switch", losses, 3, "s")


def _take_over(team: Sequence[Controller]) -> float:
    assert team[0].process
    team[0].process.send_signal(signal.SIGSTOP)
    try:
        return seconds(partial(shared_out, team[1].api, NAMES[1:]))
    finally:
        team[0].process.send_signal(signal.SIGCONT)
        shared_out(team[1].api, NAMES)
