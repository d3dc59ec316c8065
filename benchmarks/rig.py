"""A controller that holds a cluster, with `node-1` connected as a real, private Open vSwitch."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from ipaddress import ip_network
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from benchmarks.clusters import Manifest, as_list, pod
from benchmarks.figures import Figure, after_pause
from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.support.controller import RYU_MANAGER, Controller

NODE = "node-1"
SPARE_PORT = "spare"


class Timing(NamedTuple):
    total: float
    commit: float


class Rig:
    def __init__(self, controller: Controller, switch: Sandbox) -> None:
        self.controller, self.api, self._switch = controller, controller.api, switch

    def flow_count(self) -> int:
        """As the switch itself has it."""
        return self._switch.call("bridge/dump-flows", "br0").count("\n")

    def add_and_remove(self, manifest: Manifest, plural: str) -> Timing:
        """The time until the switch has confirmed a new resource, which is then deleted."""
        committing, replies = self._commit_seconds(), []
        total = after_pause(lambda: replies.append(self.api.apply(manifest)))
        commit = self._commit_seconds() - committing
        if not replies[0]["changed"] or {"node": NODE, "bridge": "br0"} in replies[0]["pending"]:
            raise AssertionError(f"the change did not reach the switch: {replies[0]}")
        metadata = manifest["metadata"]
        path = "/".join(filter(None, (plural, metadata.get("namespace"), metadata["name"])))
        self.api.delete(f"/v1/{path}", wait=True)
        return Timing(total, commit)

    def add_pod(self, number: int) -> Timing:
        return self.add_and_remove(self.new_pod(number), "pods")

    def new_pod(self, number: int, app: str = "app-0") -> Manifest:
        """With a new name and label, and a new address for as long as the subnet has one."""
        made = pod("ns-0", f"new-{number}", NODE, app, SPARE_PORT)
        made["metadata"]["labels"]["serial"] = str(number)
        return made | {"status": {"podIP": next(self._addresses)}}

    @cached_property
    def _addresses(self) -> Iterator[str]:
        used = {one["status"].get("podIP") for one in self.api.get("/v1/pods")["items"]}
        subnet = ip_network(self.api.get(f"/v1/hostsubnets/{NODE}")["subnet"])
        return cycle([one for one in map(str, list(subnet.hosts())[1:]) if one not in used])

    def _commit_seconds(self) -> float:
        metrics = self.api.request("GET", "/metrics")
        return float(re.search(rb"^ryushift_commit_seconds_sum (.+)", metrics, re.MULTILINE)[1])


@contextmanager
def rig(manifests: Iterable[Manifest], apps: Iterable[Path] = ()) -> Iterator[Rig]:
    with Controller(command=(*RYU_MANAGER, *map(str, apps))) as controller, Sandbox() as switch:
        api = controller.api
        api.apply(as_list(manifests))
        pods = [one for one in api.get("/v1/pods")["items"] if one["spec"]["nodeName"] == NODE]
        ports = ["vxlan0", "tun0", SPARE_PORT, *(one["status"]["port"] for one in pods)]
        switch.add_bridge("br0", f"other_config:dp-desc={NODE}")
        switch.add_ports("br0", {name: number for number, name in enumerate(ports, 1)})
        switch.vsctl("set-controller", "br0", controller.target)
        deadline = time.monotonic() + 60
        while not any(one["revision"] for one in api.get("/v1/switches")["items"]):
            if time.monotonic() > deadline:
                raise AssertionError(f"the switch was not programmed:\n{controller.log}")
            time.sleep(0.05)
        yield Rig(controller, switch)


def write_figures(
    name: str, timings: Sequence[Timing], target: float | None = None
) -> list[Figure]:
    return [
        Figure(name, [one.total for one in timings], target),
        Figure("  of which the commit, with its fsync", [one.commit for one in timings]),
    ]
