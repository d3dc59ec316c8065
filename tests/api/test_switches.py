"""The calls that involve a switch, with a real Open vSwitch as node-1."""

import json

import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import NotFoundError
from tests.api.calls import call, pod, problem, revision
from tests.support.dumps import vswitchd
from tests.support.team import frozen
from tests.support.waiting import eventually

PORTS = {"vxlan0": 1, "tun0": 2, "red-web": 7, "red-vm": 8, "a": 11, "b": 12, "c": 13}


@pytest.fixture(scope="module")
def switch(controller):
    with Sandbox() as ovs:
        ovs.add_bridge("br0", "other_config:dp-desc=node-1")
        ovs.add_ports("br0", PORTS)
        ovs.vsctl("set-controller", "br0", controller.target)
        eventually(lambda: node_1(controller)["revision"])
        yield ovs


def node_1(controller):
    return controller.api.get("/v1/switches")["items"][0]


def holds(switch, controller, path):
    address = controller.api.get(f"/v1/pods/{path}")["status"]["podIP"]
    return f"nw_src={address}," in switch.call("bridge/dump-flows", "br0")


def test_switches_are_listed_connected_or_not(controller, switch):
    first, second = controller.api.get("/v1/switches")["items"]
    assert (first["node"], first["bridge"], first["connected"]) == ("node-1", "br0", True)
    assert first["revision"] == revision(controller)
    assert first["flows"] == len(controller.api.get("/v1/nodes/node-1/flows")["items"])
    assert (second["node"], second["connected"]) == ("node-2", False)


def test_flows_have_their_tables_names_and_their_owners(controller, switch):
    flows = controller.api.get("/v1/nodes/node-1/flows", table=[20, 70])["items"]
    assert {flow["table"] for flow in flows} == {20, 70}
    assert all(flow["tableName"] for flow in flows)
    assert any(flow["owner"] == "Pod red/web" and "in_port=7" in flow["flow"] for flow in flows)
    assert controller.api.get("/v1/nodes/node-2/flows")["items"]


@pytest.mark.parametrize(("node", "bridge"), [("node-9", "br0"), ("node-1", "br9")])
def test_the_flows_of_an_unknown_node_or_bridge(unchanging, node, bridge):
    with pytest.raises(NotFoundError, match="9"):
        unchanging.api.get(f"/v1/nodes/{node}/flows", bridge=bridge)


def test_a_learned_mac_joins_the_static_bindings_and_its_vnids_members(controller, switch):
    api, mac = controller.api, "02:00:00:00:00:08"

    def vm():
        return next(one for one in api.get("/v1/vnids/10")["members"] if one["name"] == "vm")

    static = api.get("/v1/mac-bindings", node="node-1")["items"]
    assert [(one["owner"], one["source"]) for one in static] == [("Pod red/web", "static")]
    assert api.get("/v1/mac-bindings", ip=static[0]["ip"])["items"] == static
    assert (vm()["mac"], vm()["ofport"]) == (None, 8)

    ip, nobody = vm()["ip"], "00:00:00:00:00:00"
    arp = f"arp(sip={ip},tip={static[0]['ip']},op=1,sha={mac},tha={nobody})"
    frame = f"eth(src={mac},dst=ff:ff:ff:ff:ff:ff),eth_type(0x0806),{arp}"
    switch.call("netdev-dummy/receive", "red-vm", frame)
    eventually(lambda: vm()["mac"] == mac)
    (learned,) = api.get("/v1/mac-bindings", source="learned")["items"]
    assert (learned["ip"], learned["mac"], learned["node"]) == (ip, mac, "node-1")


def test_a_write_that_waits_returns_with_its_flows_in_the_switch(controller, switch):
    written = controller.api.apply(pod("red/a", "node-1", port="a"))
    assert holds(switch, controller, "red/a")
    assert written["pending"] == []


def test_an_absent_port_is_pending(controller, switch):
    written = controller.api.apply(pod("red/absent", "node-1", port="absent"))
    assert written["pending"] == [{"node": "node-1", "bridge": "br0", "port": "absent"}]
    assert not holds(switch, controller, "red/absent")


def test_a_silent_switch_gives_504_and_the_committed_revision(controller, switch):
    body = json.dumps(pod("red/b", "node-1", port="b"))
    with frozen(vswitchd(switch)):
        late = problem(call(controller, "POST", "/v1/apply?wait=true&timeout=0.1", body), 504)
        assert controller.api.apply(pod("red/unhurried"), wait=False)["changed"]
    assert late["revision"] == revision(controller) - 1
    assert late["changed"][0]["name"] == "b"
    assert "node-1/br0" in late["detail"]
    eventually(lambda: holds(switch, controller, "red/b"))


def test_a_refusal_gives_502_with_the_owner_and_the_committed_revision(controller, switch):
    full = ["--id=@t", "create", "Flow_Table", "flow_limit=1", "overflow_policy=refuse"]
    switch.vsctl("--", *full, "--", "set", "Bridge", "br0", "flow_tables:20=@t")
    body = json.dumps(pod("red/c", "node-1", port="c"))
    refused = problem(call(controller, "POST", "/v1/apply?wait=true", body), 502)
    assert refused["revision"] == revision(controller)
    assert "red/c" in refused["detail"]
    assert node_1(controller)["error"] == refused["detail"]

    switch.vsctl("clear", "Bridge", "br0", "flow_tables")
    controller.api.delete("/v1/pods/red/c", wait=True)
    assert node_1(controller)["error"] is None
