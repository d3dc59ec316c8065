"""The commands and calls that show logical networks."""

import json
import re
import subprocess

import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.networks import port
from tests.support.waiting import eventually

OVN = TOPOLOGIES / "ovn.yaml"
OTHERS = [TOPOLOGIES / f"ovn-{name}.yaml" for name in ("tenants", "gateway")]
BR_INT = ("flows", "node-2", "--bridge", "br-int")


@pytest.fixture(scope="module")
def controller():
    with Controller(OVN, *OTHERS) as controller:
        yield controller


def test_logical_flows_are_printed_as_ovn_prints_them(ryushift):
    text = ryushift("lflows", "ls1").stdout
    assert text == ryushift("lflows", "ls1", "-f", OVN, "-f", OTHERS[0], "-f", OTHERS[1]).stdout
    assert re.findall(r'Datapath: "(.*)" \(\d+\)  Pipeline: (.*)', text) == [
        ("ls1", "ingress"),
        ("ls1", "egress"),
    ]
    assert (
        ", table=13(ls_in_l2_lkup      ), priority=50   , match=(eth.dst == 52:54:00:c1:68:70), "
        'action=(outport = "vm1"; output;)'
    ) in text


@pytest.mark.parametrize("source", [[], ["-f", OVN]])
def test_an_unknown_datapath_gets_the_near_miss(ryushift, source):
    assert 'did you mean "router"?' in ryushift("lflows", "ruoter", *source, status=2).stderr


def test_each_flow_of_a_logical_stage_has_a_logical_flows_id_as_its_cookie(ryushift):
    listed = json.loads(ryushift("lflows", "-o", "json").stdout)["items"]
    ids = {(one["id"], one["stage"]) for one in listed}
    flows = json.loads(ryushift(*BR_INT, "-o", "json").stdout)["items"]
    logical = [one for one in flows if one["tableName"][:3] in ("ls_", "lr_")]
    assert len(logical) > 200
    for one in logical:
        assert (re.match(r"cookie=(\w+)", one["flow"])[1], one["tableName"]) in ids


def test_ovs_ofctl_accepts_br_int_after_the_command_in_its_first_line(ryushift):
    text = ryushift(*BR_INT, "--comments").stdout
    first = text.partition("\n")[0].removeprefix("# First: ")
    with Sandbox() as ovs:
        ovs.add_bridge("br-int")

        def run(command, text=None):
            return subprocess.check_output(command, input=text, env=ovs.environment, text=True)

        run(first.replace("'", "").split())
        run(["ovs-ofctl", "-O", "OpenFlow13", "add-flows", "br-int", "-"], text)
        assert ovs.call("bridge/dump-flows", "br-int").count("actions=") >= text.count("cookie=")


@pytest.fixture(scope="module")
def switch(controller):
    """node-1's br-int, with a port that is nobody's and one whose MAC is to be learned."""
    shy = port("shy", "ls2", node="node-1", ip="192.168.2.7", mac="learn", port="shy0")
    with Sandbox() as ovs:
        ovs.add_bridge("br-int", "other_config:dp-desc=node-1/br-int")
        ovs.add_ports("br-int", {"stray": 9, "shy0": 10})
        ovs.vsctl("set-controller", "br-int", controller.target)
        eventually(lambda: any(s["revision"] for s in controller.api.get("/v1/switches")["items"]))
        controller.api.apply(shy)
        yield ovs


def test_flows_are_counted_where_there_is_a_switch(controller, switch):
    def flows(node, **query):
        path = f"/v1/nodes/{node}/flows"
        return controller.api.get(path, bridge="br-int", table=0, **query)["items"]

    switch.call("netdev-dummy/receive", "stray", "eth(src=02:00:00:00:00:01),eth_type(0x1234)")
    eventually(lambda: flows("node-1", counts=True)[-1]["packets"] == 1)
    assert "packets" not in flows("node-1")[-1]
    assert "packets" not in flows("node-2", counts=True)[-1]


def test_a_learned_binding_is_listed_on_its_routers_port(controller, switch):
    mac, router = "02:00:00:00:00:07", "52:54:00:c1:68:60"
    reply = f"arp(sip=192.168.2.7,tip=192.168.2.1,op=2,sha={mac},tha={router})"
    switch.call(
        "netdev-dummy/receive", "shy0", f"eth(src={mac},dst={router}),eth_type(0x0806),{reply}"
    )
    [found] = eventually(lambda: controller.api.get("/v1/mac-bindings", ip="192.168.2.7")["items"])
    assert (found["mac"], found["source"], found["owner"]) == (mac, "learned", "LogicalPort shy")
    assert (found["port"], found["datapathKey"], found["portKey"]) == ("router>ls2", 1, 2)


def test_bindings_have_their_tunnel_keys(controller):
    api = controller.api
    [ls1] = api.get("/v1/datapath-bindings", datapath="ls1")["items"]
    assert (ls1["type"], ls1["ports"]) == ("switch", 3)
    ports = api.get("/v1/port-bindings", datapath="ls1")["items"]
    assert [(one["name"], one["type"], one["key"], one["node"]) for one in ports] == [
        ("ls1<router", "patch", 1, ""),
        ("vm1", "vif", 2, "node-1"),
        ("vm2", "vif", 3, "node-2"),
    ]
    [mac] = api.get("/v1/mac-bindings", ip="192.168.1.92", bridge="br-int")["items"]
    assert (mac["mac"], mac["datapathKey"], mac["portKey"]) == ("52:54:00:c1:68:72", ls1["key"], 3)
    twins = api.get("/v1/mac-bindings", ip="10.0.0.11")["items"]
    assert {one["datapath"] for one in twins} == {"red", "blue", "private"}
    assert api.get("/v1/logical-flows", datapath="none") == {"items": []}


@pytest.mark.parametrize(
    ("kind", "name", "row"),
    [
        ("ls", "public", r"public \d+ 203.0.113.0/24 - yes"),
        ("lsp", "vm1", r"vm1 ls1 node-1 192.168.1.91 - 52:54:00:c1:68:70 tap\w+ - - 2"),
        ("lr", "router", "router 1 - ls1=192.168.1.1,ls2=192.168.2.1 - -"),
        ("pg", "red-web", "red-web 2 red-web-1,red-web-2"),
        ("acl", "red-web-http", "red-web-http @red-web to-lport 1000 allow yes TCP:80"),
        ("acl", "red-web-closed", "red-web-closed @red-web to-lport 0 drop yes all"),
        ("lb", "red-web", "red-web 10.0.0.100 80/TCP red 10.0.0.11:80,10.0.0.12:80"),
        ("datapaths", "gateway", "gateway router 2 node-2 2"),
        ("port-bindings", "_external", r"_external localnet public \d+ 32767 - - -"),
    ],
)
def test_get_has_columns_for_logical_kinds(ryushift, kind, name, row):
    _, line = ryushift("get", kind, name).stdout.splitlines()
    assert re.fullmatch(row, " ".join(line.split()))
