"""Ryu apps that know nothing of ryushift, in the controller's process."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.controller import RYU_MANAGER
from tests.support.logical import port, switch
from tests.support.manifests import network, pod, text
from tests.support.ofctl_rest import Ofctl
from tests.support.verdicts import holds
from tests.support.waiting import eventually

CLUSTER = text(
    network("multitenant"),
    *(pod("red/a"), pod("red/b", "node-2"), pod("red/c"), pod("blue/a")),
    *(switch("s", "10.0.0.0/24"), port("vm-1", "s"), port("vm-2", "s")),
)
TEXTBOOK = "App textbook_app.Textbook"
APPS = [
    str(Path(__file__).with_name("textbook_app.py")),
    *("ryu.app.ofctl_rest", "ryu.app.simple_monitor_13"),
]
REST = "App ofctl_rest.RestStatsApi"
WEB = {"eth_type": 0x800, "ip_proto": 6, "tcp_dst": 80}


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(CLUSTER, command=(*RYU_MANAGER, *APPS))


@pytest.fixture
def ofctl(lab):
    yield (ofctl := Ofctl(lab))
    ofctl.post("flowentry/delete", table_id=255, cookie=0, cookie_mask=0xFFFF)


def textbook_hears(lab):
    """Of a datagram, and then of its flow's statistics."""
    seen = len(lab.controller.log)

    def heard():
        lab.probe("red/a", "red/b", port=7777, protocol="udp", timeout=0.2)
        return "textbook: statistics" in lab.controller.log[seen:]

    eventually(heard)
    assert "textbook: cookie beef, table 0, in by " in lab.controller.log[seen:]


def test_a_flow_from_the_features_handler_stays_and_brings_packet_ins(lab, ofctl):
    textbook_hears(lab)
    assert ofctl.flows(TEXTBOOK) == [
        "cookie=0xbeef, table=0, priority=60000,udp,tp_dst=7777 actions=CONTROLLER:128"
    ]


def test_a_learning_switch_gets_no_hold_on_a_node(lab, ofctl):
    textbook_hears(lab)
    for bridge in ("br0", "br-int"):
        assert f"node-1/{bridge} refuses a message of simple_monitor_13" in lab.controller.log
    assert "packet in " not in lab.controller.log
    assert "Traceback" not in lab.controller.log
    assert ofctl.flows("App simple_monitor_13.SimpleMonitor13") == []
    holds(lab, [("red/a", "red/b", 80), ("vm-1", "vm-2", 80)], [("blue/a", "red/a", 80)])


def test_an_apps_flow_group_and_meter_are_listed_and_survive_repair(lab, ofctl):
    bands = [{"type": "DROP", "rate": 50}]
    ofctl.post("meterentry/add", meter_id=1, flags="PKTPS", bands=bands)
    ofctl.post("groupentry/add", group_id=7, type="ALL", buckets=[])
    # The switch spells this match otherwise: it leaves out the mask.
    match = {**WEB, "ipv4_src": f"{lab.address('red/a')}/255.255.255.255"}
    actions = {"type": "METER", "meter_id": 1}, {"type": "GROUP", "group_id": 7}
    ofctl.add(0, 5000, match, *actions)
    before = ofctl.dump()
    holds(lab, [("red/c", "red/b", 80)], [("red/a", "red/b", 80)])

    ofctl.by_hand("add-flow", "table=80,priority=999,actions=drop")
    eventually(lambda: ofctl.dump() == before)
    assert lab.api.get("/v1/nodes/node-1/drift")["items"] == []
    assert lab.api.post("/v1/nodes/node-1/repair", None)["items"] == []
    assert ofctl.dump() == before

    command = [sys.executable, "-m", "ryu_apps.cli", "flows", "node-1"]
    printed = subprocess.check_output(command, env=lab.env, text=True)
    assert f"tp_dst=80 actions=meter:1,group:7  # {REST}\n" in printed
    assert f"add-group br0 'group_id=7,type=all'  # {REST}\n" in printed
    assert f"add-meter br0 'meter=1 pktps bands= type=drop rate=50'  # {REST}\n" in printed
    page = eventually(
        lambda: (
            (found := lab.api.get("/v1/nodes/node-1/tables", search="ofctl", counted=True))["items"]
            and found
        )
    )
    assert [item["owner"] for item in page["items"]] == [REST]
    assert [(one["kind"], one["id"]) for one in page["definitions"]] == [("group", 7), ("meter", 1)]
    assert (
        "meters it" in lab.api.get("/v1/trace", to="red/b", port=80, **{"from": "red/a"})["reason"]
    )

    ofctl.post("meterentry/delete", meter_id=0xFFFFFFFF)
    assert ofctl.flows() == []
    assert [meter["meter_id"] for meter in ofctl.get("meterconfig")] == [(1 << 24) + 1]


@pytest.mark.parametrize("verb", ["add", "modify", "modify_strict", "delete_strict"])
def test_an_app_cannot_change_a_flow_of_ours_and_is_told(lab, ofctl, verb):
    before, seen = ofctl.dump(), len(lab.controller.log)
    match = {"eth_type": 0x800, "ipv4_dst": f"{lab.address('red/a')}/32"}
    ofctl.post(f"flowentry/{verb}", table_id=70, priority=100, match=match, actions=[])
    assert ofctl.dump() == before
    assert "node-1/br0 refuses a message of ofctl_rest" in lab.controller.log[seen:]
    eventually(lambda: "textbook: error " in lab.controller.log[seen:])


def test_what_the_switch_refuses_reaches_the_app_and_is_not_listed(lab, ofctl):
    ofctl.add(0, 5000, WEB, {"type": "METER", "meter_id": 99})
    eventually(lambda: "textbook: error 12." in lab.controller.log)
    assert ofctl.flows() == []


def test_a_sweeping_change_touches_only_apps_flows(lab, ofctl):
    before = ofctl.dump()
    ofctl.add(70, 5000, WEB)
    ofctl.post("flowentry/modify", table_id=70, actions=[{"type": "GOTO_TABLE", "table_id": 80}])
    assert ofctl.flows() == [
        "cookie=0x0, table=70, priority=5000,tcp,tp_dst=80 actions=goto_table:80"
    ]
    ofctl.post("flowentry/delete", table_id=70)
    assert (ofctl.flows(), ofctl.dump()) == ([], before)


def test_a_flow_that_times_out_is_no_longer_listed(ofctl):
    ofctl.add(0, 5000, WEB, hard_timeout=3)
    assert ofctl.flows()
    eventually(lambda: not ofctl.flows())


def test_trace_does_not_guess_beyond_an_apps_output_on_br_int(lab):
    ofctl = Ofctl(lab, "br-int")
    ofctl.add(0, 5000, WEB, {"type": "OUTPUT", "port": 999})
    traced = lab.api.get("/v1/trace", to="vm-2", port=80, **{"from": "vm-1"})
    assert (traced["verdict"], REST in traced["reason"]) == ("unknown", True)
    ofctl.add(0, 5000, WEB)
    traced = lab.api.get("/v1/trace", to="vm-2", port=80, **{"from": "vm-1"})
    assert traced["reason"].endswith(f"a flow of {REST} drops it")
    holds(lab, [("vm-1", "vm-2", 81)], [("vm-1", "vm-2", 80)])
    ofctl.post("flowentry/delete_strict", priority=5000, match=WEB)


def test_apps_carry_on_through_a_restart_of_the_controller(lab, ofctl):
    ofctl.add(0, 5000, WEB)
    before = ofctl.dump()
    lab.controller.restart()
    textbook_hears(lab)
    assert (len(ofctl.flows()), ofctl.dump()) == (1, before)
    holds(lab, [("red/a", "red/b", 81)], [("red/a", "red/b", 80)])
    assert "packet in " not in lab.controller.log


def test_apps_carry_on_through_a_restart_of_the_switch(lab, ofctl):
    ofctl.add(0, 5000, WEB)
    lab.stop_switch("node-1")
    lab.start_switch("node-1")
    lab.sync()
    textbook_hears(lab)
    assert ofctl.flows() == [], "a switch forgets its flows, and `ofctl_rest` sends none again"
    holds(lab, [("red/a", "red/b", 80)], [("blue/a", "red/a", 80)])
    ofctl.add(0, 5000, WEB)
    holds(lab, [("red/a", "red/b", 81)], [("red/a", "red/b", 80)])


def test_the_flows_of_an_app_that_is_no_longer_loaded_are_removed(lab, ofctl):
    lab.controller.command = (*RYU_MANAGER, *APPS[1:])
    lab.controller.restart()
    eventually(lambda: "0xbeef" not in ofctl.by_hand("dump-flows"))
    holds(lab, [("red/a", "red/b", 7777, "udp")])
