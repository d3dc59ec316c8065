"""One controller on SQLite: killed, short of disk, doubled, and worked hard."""

import os
import random
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from benchmarks.figures import megabytes
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import UnavailableError
from tests.faults.cluster import ALLOWED, DENIED, MANIFESTS, NODES
from tests.support.controller import RYU_MANAGER, Controller
from tests.support.dumps import dump
from tests.support.manifests import namespace, node, pod, text
from tests.support.probes import probing
from tests.support.waiting import eventually

KILLS = int(os.environ.get("FAULT_KILLS", "50"))


def programmed(api):
    return all(one["revision"] for one in api.get("/v1/switches")["items"])


@pytest.mark.timeout(12 * KILLS)
def test_kills_during_writes_lose_no_packet_and_no_acknowledged_change(start_lab):
    lab, dice, done = start_lab(MANIFESTS), random.Random(7), threading.Event()
    api, acknowledged = lab.controller.api, []

    def version(number):
        """One write: a namespace that stays, and a mark on two others that must agree."""
        marked = (namespace(name, version=str(number)) for name in ("red", "blue"))
        return text(namespace(f"n{number}"), *marked)

    def write():
        for number in count():
            try:
                api.apply(version(number))
                acknowledged.append(number)
            except UnavailableError:
                pass
            if done.wait(0.01):
                return

    def check():
        known = list(acknowledged)
        found = {one["metadata"]["name"]: one for one in api.get("/v1/namespaces")["items"]}
        numbers = {int(name[1:]) for name in found if re.fullmatch(r"n\d+", name)}
        assert numbers >= set(known)
        marks = {int(found[name]["metadata"]["labels"]["version"]) for name in ("red", "blue")}
        assert marks == {max(numbers)}

    with probing(lab, ALLOWED, DENIED), ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(KILLS):
                so_far = len(acknowledged)
                eventually(lambda so_far=so_far: acknowledged[so_far:] or writing.done())
                time.sleep(dice.uniform(0, 0.03))
                lab.controller.restart()
                check()
        finally:
            done.set()
        writing.result()
        eventually(lambda: programmed(api))
    print(f"{len(acknowledged):,} writes were acknowledged, among {KILLS:,} kills")
    assert len(acknowledged) >= KILLS
    lab.down()


def test_switches_that_lose_their_flows_let_nothing_denied_through_and_recover(start_lab):
    lab = start_lab(MANIFESTS)
    with probing(lab, ALLOWED, DENIED, lossless=False):
        for name in NODES:
            lab.stop_switch(name)
            lab.start_switch(name)
            lab.sync()
            for bridge in ("br0", "br-int"):
                lab.run(name, "ovs-ofctl", "-OOpenFlow13", "del-flows", bridge, check=True)
        eventually(lambda: all(lab.pings(*path) for path in ALLOWED))
    lab.down()


def test_a_full_disk_fails_the_write_and_nothing_else(tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no mount namespaces")
    mounted = 'mount -t tmpfs -o size=1m none "$RYUSHIFT_HOME" && exec "$@"'
    command = ("unshare", "-rm", "sh", "-c", mounted, "sh", *RYU_MANAGER)
    env = {"RYUSHIFT_HOME": str(tmp_path), "RYUSHIFT_TOKEN": "token", "SUDO_UID": ""}
    with Controller(command=command, env=env) as controller:
        api, filler = controller.api, Path(f"/proc/{controller.process.pid}/root{tmp_path}/filler")
        api.apply(text(pod("red/web")))
        before = api.get("/v1/export")
        with pytest.raises(OSError, match="No space left"):
            filler.write_bytes(bytes(1 << 20))
        with pytest.raises(UnavailableError, match=r"cannot write to the store .* disk is full"):
            api.apply(text(pod("blue/db")))
        assert api.get("/v1/export") == before
        filler.unlink()
        assert api.apply(text(pod("blue/db")))["revision"] == 1 + int(
            before["metadata"]["resourceVersion"]
        )


def test_a_second_controller_on_one_file_is_refused():
    with Controller() as first:
        with (
            pytest.raises(AssertionError, match="another controller is using it"),
            Controller(env={"RYUSHIFT_HOME": str(first.home)}),
        ):
            pass
        assert first.api.apply(text(pod("red/web")))["changed"]


def test_100_000_pods_come_and_go_and_leave_nothing_behind():
    names, base = count(), [namespace("red"), *map(node, NODES[:2])]

    def generation():
        """Applied with `prune`, its 1,000 new pods take the place of the last."""
        return (pod(f"red/p{next(names)}", NODES[n % 2], port=f"p{n}") for n in range(1000))

    def churn(generations):
        for _ in range(generations):
            controller.api.apply(text(*base, *generation()), prune=True)
        assert len(dump(ovs, "node-1")) > len(flows) + 50
        controller.api.apply(text(*base), prune=True)
        assert dump(ovs, "node-1") == flows
        assert controller.api.get("/v1/switches")["items"][0]["flows"] == len(flows)
        return megabytes(controller.process.pid)

    with Controller() as controller, Sandbox() as ovs:
        controller.api.apply(text(*base))
        for name in NODES[:2]:
            ovs.add_bridge(name)
            ovs.vsctl("set-controller", name, controller.target)
        ovs.add_ports("node-1", {f"p{n}": n + 10 for n in range(0, 100, 2)})
        eventually(lambda: programmed(controller.api))
        controller.api.apply(text(*base))
        flows = dump(ovs, "node-1")
        # The first 10,000 fill the watchers' history and the allocator's pools.
        warm = churn(10)
        assert churn(90) < warm + 10
