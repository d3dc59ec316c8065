"""Flows that are changed by hand, or lost with their switch."""

import re
import subprocess
import sys

import pytest

from tests.support.logical import port, switch
from tests.support.manifests import network, pod, text
from tests.support.verdicts import holds
from tests.support.waiting import eventually

CLUSTER = text(
    network("multitenant"),
    pod("red/a"),
    pod("red/b", "node-2"),
    pod("blue/a"),
    switch("s", "10.0.0.0/24"),
    port("vm-1", "s"),
    port("vm-2", "s", "node-2"),
)


def ofctl(lab, *arguments):
    return lab.run("node-1", "ovs-ofctl", "-OOpenFlow13", *arguments, check=True).stdout


def dump(lab, bridge):
    return sorted(ofctl(lab, "--no-stats", "dump-flows", bridge).splitlines())


def repairs(lab):
    metrics = lab.api.request("GET", "/metrics").decode()
    return sum(
        map(
            float,
            re.findall(r'^ryushift_repaired_flows_total.*tampering"} (\S+)', metrics, re.MULTILINE),
        )
    )


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(CLUSTER)


@pytest.mark.parametrize(
    ("verb", "bridge", "flow", "logged"),
    [
        ("add-flow", "br0", "table=80,priority=999,actions=goto_table:81", "flows not ours: 1"),
        ("mod-flows", "br0", "table=70,ip,nw_dst=10.128.0.2,actions=drop", "flows changed: 1"),
        ("del-flows", "br0", "table=253", "flows missing: 1"),
        ("del-flows", "br0", "", "flows missing"),
        ("del-flows", "br-int", "", "flows missing"),
    ],
)
def test_tampering_is_put_right_logged_and_counted(lab, verb, bridge, flow, logged):
    right, before = dump(lab, bridge), repairs(lab)
    ofctl(lab, verb, bridge, flow)
    eventually(lambda: repairs(lab) > before)
    assert dump(lab, bridge) == right
    assert f"node-1/{bridge} is put right after tampering: {logged}" in lab.controller.log


def test_our_own_changes_are_not_taken_for_tampering(lab):
    before = repairs(lab)
    lab.apply(text(pod("red/c"), port("vm-3", "s")))
    lab.api.delete("/v1/pods/red/c", wait=True)
    assert repairs(lab) == before


def test_a_restarted_switch_is_put_right(lab):
    lab.stop_switch("node-1")
    lab.start_switch("node-1")
    lab.sync()
    holds(lab, [("red/a", "red/b", 80), ("vm-1", "vm-2", 80)], [("blue/a", "red/a", 80)])


def test_a_manual_controller_reports_changes_and_mends_them_on_request(start_lab):
    lab = start_lab(CLUSTER, env={"RYUSHIFT_REPAIR": "manual"})

    def ryushift(*arguments):
        command = [sys.executable, "-m", "ryu_apps.cli", *arguments]
        done = subprocess.run(command, env=lab.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + lab.controller.log
        return done.stdout + done.stderr

    right = dump(lab, "br0")
    assert "holds the flows that it should" in ryushift("flows", "node-1", "--diff")
    ofctl(lab, "add-flow", "br0", "table=80,priority=999,tcp,tp_dst=80,actions=goto_table:81")
    ofctl(lab, "mod-flows", "br0", "table=40,arp,arp_tpa=10.128.0.2,actions=flood")
    ofctl(lab, "del-flows", "br0", "table=253")
    eventually(lambda: "flows missing: 1, changed: 1, not ours: 1" in lab.controller.log)

    lines = [line.split(", ", 1)[-1] for line in ryushift("flows", "node-1", "--diff").splitlines()]
    assert "table=80, priority=999,tcp,tp_dst=80 actions=goto_table:81" in lines
    assert "table=40, priority=100,arp,arp_tpa=10.128.0.2 actions=FLOOD" in lines
    assert "table=253, priority=32768 actions=note:01.07.00.00.00.00  # Node node-1" in lines
    assert "changed by hand" in ryushift("trace", "blue/a", "red/a", "--port", "80")

    lab.apply(text(pod("red/c", "node-2")))
    assert dump(lab, "br0") != right
    assert "Put right: 3 flows" in ryushift("flows", "node-1", "--repair")
    assert dump(lab, "br0") == right
    assert "changed by hand" not in ryushift("trace", "blue/a", "red/a", "--port", "80")
