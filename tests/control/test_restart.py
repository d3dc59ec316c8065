"""The controller dies, and the network does not notice."""

import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.controller import Controller
from tests.support.manifests import network, pod, text
from tests.support.tap import Host
from tests.support.waiting import eventually

PODS = (
    pod("red/client", routes="gateway"),
    pod("red/vm", "node-2", mac="learn"),
    pod("blue/db", "node-2"),
    pod("green/app"),
)


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(text(network("multitenant"), *PODS))


def state(lab):
    paths = ("vnids", "pods", "hostsubnets", "mac-bindings")
    flows = [
        sorted(
            lab.run(
                n, "ovs-ofctl", "-OOpenFlow13", "--no-stats", "dump-flows", "br0"
            ).stdout.splitlines()
        )
        for n in ("node-1", "node-2")
    ]
    return [lab.api.get(f"/v1/{path}")["items"] for path in paths], flows


def reconnected(lab):
    eventually(
        lambda: all(one.get("revision") for one in lab.api.get("/v1/switches")["items"]), timeout=30
    )


def test_kill_and_restart_lose_no_packet_and_move_nothing(lab):
    lab.api.join("green", to="blue")
    assert lab.pings("red/client", "red/vm")
    lab.apply(text(*PODS))
    before = state(lab)
    ping = ["ping", "-i0.005", "-w120", Host.of(lab, "red/vm").ip]
    with lab.popen("red/client", *ping, stdout=subprocess.PIPE, text=True) as pinging:
        lines = [pinging.stdout.readline() for _ in range(10)]
        lab.controller.kill()
        lines += [pinging.stdout.readline() for _ in range(100)]
        lab.controller.start()
        reconnected(lab)
        after = state(lab)
        pinging.send_signal(signal.SIGINT)
        lines += pinging.stdout
    numbers = sorted(map(int, re.findall(r"icmp_seq=(\d+) ttl", "".join(lines))))
    assert numbers == list(range(1, len(numbers) + 1))
    assert len(numbers) > 110
    assert after == before


def test_a_change_between_a_restart_and_the_switchs_return_reaches_it(lab):
    def programmed():
        return {one["node"]: one["flows"] for one in lab.api.get("/v1/switches")["items"]}

    target = lab.run("node-1", "ovs-vsctl", "get-controller", "br0").stdout.split()
    lab.controller.kill()
    assert "node-1/br0" in (lab.controller.home / "bridges").read_text().split()
    lab.run("node-1", "ovs-vsctl", "del-controller", "br0", check=True)
    lab.controller.start()
    lab.api.join("green", to="red")
    lab.run("node-1", "ovs-vsctl", "set-controller", "br0", *target, check=True)
    reconnected(lab)
    assert lab.pings("green/app", "red/client")
    lab.api.isolate("green")
    assert not lab.pings("green/app", "red/client")
    assert programmed()["node-1"] == len(state(lab)[1][0])


def test_an_emptied_switch_recovers_with_no_pod_recreated(lab):
    lab.controller.kill()
    for node in ("node-1", "node-2"):
        lab.run(node, "ovs-ofctl", "-OOpenFlow13", "del-flows", "br0")
    assert not lab.pings("red/client", "red/vm")
    lab.controller.start()
    reconnected(lab)
    assert lab.pings("red/client", "red/vm")
    assert not lab.pings("red/client", "blue/db")


def test_a_switch_may_connect_while_the_controller_reads_its_cluster(tmp_path):
    os.mkfifo(slow := tmp_path / "cluster.yaml")
    controller = Controller(slow)
    with ThreadPoolExecutor() as threads, socket.socket() as switch:
        starting = threads.submit(controller.start)
        with slow.open("w") as cluster:  # which returns once the controller has opened it
            refusal = switch.connect_ex(("127.0.0.1", controller.openflow_port))
            cluster.write(text(*PODS))
        with ExitStack() as stack:
            stack.push(starting.result())
            assert not refusal
            assert switch.recv(2) == bytes([4, 0])  # OpenFlow 1.3's hello
