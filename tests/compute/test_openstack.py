"""The unmodified `openstack` client, on a lab."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.lab import TOPOLOGIES
from tests.support.nova import Nova
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def lab(start_lab):
    lab = start_lab(TOPOLOGIES / "servers.yaml")
    Nova(lab.api).wait(lab.api.get("/v1/servers/db")["spec"]["id"])
    return lab


@pytest.fixture(scope="module")
def openstack(lab, tmp_path_factory):
    """The client has an environment of its own, since its libraries change the controller's."""
    places = os.pathsep.join([str(Path(sys.prefix, "openstack/bin")), os.environ["PATH"]])
    if not (program := shutil.which("openstack", path=places)):
        missing = "python-openstackclient is not installed, in .venv/openstack or on the PATH"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)
    clouds = tmp_path_factory.mktemp("openstack") / "clouds.yaml"
    ryushift = Path(sys.executable).with_name("ryushift")
    clouds.write_bytes(subprocess.check_output([ryushift, "clouds"], env=lab.env))
    env = {"HOME": str(clouds.parent), "OS_CLOUD": "ryushift", "OS_CLIENT_CONFIG_FILE": str(clouds)}

    def run(command):
        done = subprocess.run([program, *command.split()], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed = re.sub(r"\sProgress: \d+", "", done.stdout)  # by `--wait`, whatever the format
        return json.loads(printed) if "-f json" in command else printed

    return run


def ipam(lab):
    nodes = lab.api.get("/v1/computenodes")["items"]
    return (
        [node["status"].get("used") for node in nodes],
        lab.api.get("/v1/logicalports")["items"],
        [lab.run(f"node-{n}", "ovs-vsctl", "list-ports", "br-int").stdout for n in (1, 2, 3)],
        sorted(endpoint.name for endpoint in lab.inventory().endpoints),
    )


def test_two_servers_apart_reach_each_other_and_a_stranger_does_not(lab, openstack):
    before = ipam(lab)
    group = openstack("server group create --policy anti-affinity apart -f json")["id"]
    create = "server create --wait --flavor m1.tiny --image namespace -f json"
    commands = [
        f"{create} --network red --hint group={group} web-1",
        f"{create} --network red --hint group={group} web-2",
        f"{create} --nic net-id=blue,v4-fixed-ip=10.1.0.99 stranger",
    ]
    with ThreadPoolExecutor() as pool:
        first, second, _ = pool.map(openstack, commands)
    assert first["OS-EXT-SRV-ATTR:host"] != second["OS-EXT-SRV-ATTR:host"]

    [one], [two] = first["addresses"]["red"], second["addresses"]["red"]
    assert lab.run("web-1", "ping", "-c1", "-W5", two).returncode == 0
    probes = [
        Probe("web-2", one),
        Probe("web-1", "db"),
        *(Probe("stranger", a) for a in (one, two)),
    ]
    assert [answer.answered for answer in lab.probe_all(probes)] == [True, True, False, False]
    traces = (lab.api.get("/v1/trace", from_=name, to="web-2") for name in ("web-1", "stranger"))
    assert [trace["verdict"] for trace in traces] == ["delivered", "dropped"]

    listed = {one["Name"]: one["Status"] for one in openstack("server list -f json")}
    assert listed == dict.fromkeys(("db", "web-1", "web-2", "stranger"), "ACTIVE")
    assert ipam(lab) != before
    openstack("server delete web-1 web-2 stranger")
    eventually(lambda: ipam(lab) == before)


def test_a_server_is_not_active_while_its_switch_is_away(lab):
    nova = Nova(lab.api)
    early = nova.boot("early", network="red", availability_zone="nova:node-2")
    nova.wait(early)
    target = lab.run("node-2", "ovs-vsctl", "get-controller", "br-int").stdout.split()
    lab.run("node-2", "ovs-vsctl", "del-controller", "br-int", check=True)
    late = nova.boot("late", network="red", availability_zone="nova:node-2")
    eventually(lambda: nova.show(late)["progress"] == 60)
    prompt = nova.boot("prompt", network="red", availability_zone="nova:node-1")
    nova.wait(prompt)
    assert nova.show(late)["progress"] == 60
    lab.run("node-2", "ovs-vsctl", "set-controller", "br-int", *target, check=True)
    nova.wait(late)
    assert lab.pings("late", "prompt")
    nova.remove(early, late, prompt)


def test_a_controller_killed_among_builds_and_deletes_leaks_nothing(lab):
    nova, before = Nova(lab.api), ipam(lab)
    nova.boot("many", network="red", max_count=8)
    servers = [one["id"] for one in nova.ok("GET", "servers?name=many")["servers"]]
    for server in servers[::2]:
        nova.ok("DELETE", f"servers/{server}")
    lab.controller.restart()
    for server in servers[1::2]:
        assert lab.pings("db", nova.wait(server)["name"])
    nova.remove(*servers[1::2])
    eventually(lambda: ipam(lab) == before)
