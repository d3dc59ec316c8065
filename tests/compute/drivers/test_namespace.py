"""Namespace servers in a lab, and what a node is left with when things go wrong."""

import os
import sys

import pytest
from msgspec import json

from tests.compute.drivers.guests import folder, guest, traces, volumes
from tests.support.logical import logical, port, router, switch
from tests.support.manifests import node, text
from tests.support.nova import Nova
from tests.support.waiting import eventually

NODES = ("node-1", "node-2")
CPUS = os.sched_getaffinity(0)
AFFINITY = (sys.executable, "-c", "import os; print(*os.sched_getaffinity(0))")
DEDICATED = {"hw:cpu_policy": "dedicated"}


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(
        text(
            *map(node, NODES),
            switch("red", "10.1.0.0/24", subnet6="fd00:1::/64", dhcp={"dnsServers": ["10.1.0.53"]}),
            switch("blue", "10.2.0.0/24"),
            router("between", "red", "blue"),
            port("peer", "blue", "node-2"),
            port("peer6", "red", "node-2"),
            port("neighbour", "red", "node-1"),
            logical("Flavor", "small", vcpus=1, ram=16),
            logical("Flavor", "pinned", vcpus=1, ram=16, extraSpecs=DEDICATED),
            logical("Image", "brief", command="sleep 600 & echo 'said; $(once)'"),
        )
    )


@pytest.fixture
def nova(lab):
    """Every test ends by showing that deleting its servers leaves nothing."""
    yield (nova := Nova(lab.api))
    nova.remove(*(server["id"] for server in nova.ok("GET", "servers")["servers"]))
    assert traces(lab, *NODES) == []


def boot(lab, nova, name, **spec):
    """On node-1. Returns its id."""
    spec = {"image": "namespace", "flavor": "small", "networks": [{"switch": "red"}]} | spec
    lab.api.apply(logical("Server", name, node="node-1", **spec))
    return nova.wait(lab.api.get(f"/v1/servers/{name}")["spec"]["id"])["id"]


def affinity(lab, server):
    return set(map(int, lab.run(server, *AFFINITY).stdout.split()))


def test_a_server_is_on_its_networks_under_its_name(lab, nova):
    server = boot(lab, nova, "web", networks=[{"switch": "red"}, {"switch": "blue"}])
    assert lab.pings("web", "peer6")
    assert lab.pings("web", "peer6", ipv6=True)
    assert lab.connects("peer6", "web", port=80)
    assert "dev eth1" in lab.run("web", "ip", "route", "get", lab.address("peer")).stdout
    assert lab.run("web", "hostname").stdout == "web\n"
    assert lab.run("web", "cat", "/etc/resolv.conf").stdout == "nameserver 10.1.0.53\n"
    assert f"eth0 has {nova.address(server)}/24" in nova.console(server)
    marked = "ovs-vsctl", "--bare", "--columns=name", "find", "Interface"
    assert len(lab.run("node-1", *marked, f'external_ids:vm-uuid="{server}"').stdout.split()) == 2
    assert len(traces(lab, *NODES)) == 6


def test_a_server_goes_by_its_router(lab, nova):
    boot(lab, nova, "web")
    assert lab.pings("web", "peer")


@pytest.mark.skipif(len(CPUS) < 2, reason="one CPU cannot be both pinned and shared")
def test_a_pinned_server_has_its_cpu_to_itself(lab, nova):
    boot(lab, nova, "floating")
    assert affinity(lab, "floating") == CPUS
    pinned = boot(lab, nova, "pinned", flavor="pinned")
    [own] = affinity(lab, "pinned")
    eventually(lambda: affinity(lab, "floating") == CPUS - {own})
    nova.remove(pinned)
    eventually(lambda: affinity(lab, "floating") == CPUS)


def test_a_server_whose_command_ends_is_shut_off_and_keeps_its_console(lab, nova):
    server = nova.boot("once", network="red", image="brief", flavor="small")
    nova.wait(server, "SHUTOFF")
    assert nova.console(server).endswith("said; $(once)\n")
    assert traces(lab, *NODES) == [server]


def test_deleting_a_server_ends_what_was_started_in_it(lab, nova):
    server = boot(lab, nova, "web")
    with lab.popen("web", "sh", "-c", "echo in; exec sleep 600") as visitor:
        assert visitor.stdout.readline() == "in\n"
        nova.remove(server)
        assert visitor.wait(20)


def test_a_long_console_log_is_cut_to_its_end(lab, nova):
    lab.api.apply(logical("Image", "chatty", command="seq 500000; sleep 600"))
    server = boot(lab, nova, "chatty", image="chatty")
    eventually(lambda: nova.console(server).endswith("\n499999\n500000\n"))
    size = "stat", "--format=%s", f"{folder('node-1', server)}/console.log"
    eventually(lambda: int(lab.run("node-1", *size).stdout) <= 1 << 20)


def test_a_volume_outlives_its_server_until_it_is_deleted(lab, nova):
    lab.api.apply(logical("Volume", "data", size=1))
    nova.remove(boot(lab, nova, "web", volumes=[{"volume": "data"}]))
    assert volumes(lab, "node-1") == [lab.api.get("/v1/volumes/data")["spec"]["id"]]
    lab.api.delete("/v1/volumes/data")
    eventually(lambda: not volumes(lab, "node-1"))


def test_a_delete_at_any_moment_of_the_build_leaves_nothing(lab, nova):
    for polls in range(12):
        server = nova.boot("brief", network="red", flavor="small")
        for _ in range(polls * polls // 2):
            nova.show(server)
        nova.remove(server)
    assert traces(lab, *NODES) == []


def test_builds_and_deletes_carry_on_after_the_controller_is_killed(lab, nova):
    kept, doomed = boot(lab, nova, "kept"), boot(lab, nova, "doomed")
    namespace = lab.run("kept", "readlink", "/proc/self/ns/net").stdout
    late = [nova.boot(f"late-{number}", network="red", flavor="small") for number in range(6)]
    nova.ok("DELETE", f"servers/{doomed}")
    lab.controller.kill()
    assert lab.pings("kept", "peer")
    lab.controller.start()
    for server in (kept, *late):
        assert lab.pings("peer6", nova.address(nova.wait(server)["id"]))
    eventually(lambda: nova.call("GET", f"servers/{doomed}").status == 404)
    assert lab.run("kept", "readlink", "/proc/self/ns/net").stdout == namespace
    assert len(traces(lab, *NODES)) == 7 * 4


AGENT = """
import sys
from pathlib import Path
import msgspec
from ryu_apps.compute.protocol import Guest
from ryu_apps.node import bridges
from ryu_apps.node.programs import run
from ryu_apps.compute.drivers.instance import Instance

class Switch:
    def plug(self, device, *settings):
        run("ovs-vsctl", *bridges.port("br-int", device, *settings))
    def unplug(self, device):
        run("ovs-vsctl", "--if-exists", "del-port", device)

guest = msgspec.json.decode(sys.stdin.read(), type=Guest)
folder = Path("/run/own/servers", guest.id)
folder.parent.mkdir(parents=True, exist_ok=True)
instance = Instance.recover(folder, Switch()) or Instance(guest, folder.parents[1], Switch())
if sys.argv[1] == "destroy":
    instance.destroy()
else:
    print(instance.follow(guest), instance.driver.pid)
"""


def test_a_later_agent_takes_over_what_an_earlier_one_left(lab):
    def agent(action, **fields):
        given = json.encode(guest(**fields)).decode()
        return lab.run("node-1", sys.executable, "-c", AGENT, action, input=given, check=True)

    assert "event='plugged'" in agent("follow", wanted="paused").stdout
    running = agent("follow").stdout
    assert "event='running'" in running
    assert agent("follow").stdout == running
    assert len(traces(lab, *NODES)) == 3
    agent("destroy")
    assert traces(lab, *NODES) == []
