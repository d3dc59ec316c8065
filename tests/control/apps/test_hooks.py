"""Hooks, `ryu_apps.apps`, and what `trace` and `reach` say of flows that are not ours."""

import re
from pathlib import Path

import pytest

from tests.support.controller import RYU_MANAGER
from tests.support.manifests import network, pod, policy, text
from tests.support.ofctl_rest import Ofctl
from tests.support.verdicts import holds
from tests.support.waiting import eventually

CLUSTER = text(
    network("networkpolicy"),
    *(pod("red/a"), pod("red/b", "node-2"), pod("red/c"), pod("blue/a"), pod("green/a")),
    policy("green/closed"),
    policy("red/web", ingress=[{"from": [{"namespaceSelector": {}}]}]),
    pod("shy/a"),
    policy(
        "shy/only-out",
        policyTypes=["Ingress", "Egress"],
        egress=[{"to": [{"namespaceSelector": {}}], "ports": [{"port": 80}]}],
    ),
)
APPS = [str(Path(__file__).with_name("hooking_app.py")), "ryu.app.ofctl_rest"]
REST = "App ofctl_rest.RestStatsApi"
WEB = {"eth_type": 0x800, "ip_proto": 6, "tcp_dst": 80}
CARRY_ON = {"type": "GOTO_TABLE", "table_id": 250}


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(CLUSTER, command=(*RYU_MANAGER, *APPS), env={"RYUSHIFT_REPAIR": "manual"})


@pytest.fixture
def ofctl(lab):
    yield (ofctl := Ofctl(lab))
    ofctl.clear()
    lab.api.post("/v1/nodes/node-1/repair", None)


def trace(lab, source="red/a", to="red/c", port=80):
    return lab.api.get("/v1/trace", to=to, port=port, **{"from": source})


def reach_notices(lab):
    return lab.api.get("/v1/reach")["notices"]


def port_of(ofctl, name):
    flows = "\n".join(ofctl.flows(f"Pod {name}"))
    return int(re.search(r"in_port=(\d+)", flows)[1])


def test_packets_visit_hooked_tables_in_order_and_carry_on(lab):
    assert trace(lab)["hops"][0]["tables"] == [
        *(0, 20, 21, 201, 250, 205, 250, 21, 30, 70, 80, 230, 250)
    ]
    allowed = [("red/a", "red/b", 80), ("red/b", "red/a"), ("blue/a", "red/c", 53, "udp")]
    holds(lab, allowed, [("red/a", "green/a", 80)])
    assert lab.pings("red/a", "red/b", size=4000, timeout=10)
    assert (trace(lab)["notices"], reach_notices(lab)) == ([], [])


def test_a_wrong_hook_is_refused_with_the_cause(lab):
    log = lab.controller.log
    assert "table 80 is not for apps, which have 200 to 249" in log
    assert "table 230 is already hooked in after policy by hooking_app.Hooking" in log


def test_after_policy_an_app_sees_both_tenants_and_only_what_is_allowed(lab, ofctl):
    ofctl.add(230, 10, WEB, {"type": "OUTPUT", "port": "CONTROLLER"}, CARRY_ON)
    holds(lab, [("blue/a", "red/c", 80)], [("blue/a", "green/a", 80)])
    eventually(lambda: "a sent from ['blue'] to ['red']" in lab.controller.log)
    assert "to ['green']" not in lab.controller.log
    for refusal in ("a flooded packet would reach every tenant", "type 9 is not for apps"):
        eventually(lambda refusal=refusal: f"hooking_app.Hooking: {refusal}" in lab.controller.log)


def test_a_flow_that_only_counts_casts_no_doubt_on_reach(lab, ofctl):
    ofctl.add(201, 10, WEB, CARRY_ON)
    holds(lab, [("red/a", "red/b", 80)])
    eventually(lambda: lab.api.get("/v1/nodes/node-1/tables", search=REST, counted=True)["total"])
    assert reach_notices(lab) == []


@pytest.mark.parametrize("table", [0, 205, 230])
def test_trace_and_reach_name_an_app_that_drops(lab, ofctl, table):
    ofctl.add(table, 5000, WEB)
    holds(lab, [("red/a", "red/c", 81)], [("red/a", "red/c", 80)])
    traced = trace(lab)
    assert traced["reason"].startswith(f"dropped on node-1 in table {table} ")
    assert traced["reason"].endswith(f"a flow of {REST} drops it")
    assert traced["hops"][0]["steps"][-1]["owners"] == [REST]
    assert trace(lab, port=81)["verdict"] == "delivered"
    assert reach_notices(lab) == [
        f"flows of {REST} on node-1/br0 may change this answer; `ryushift trace` follows them"
    ]
    ofctl.clear()
    assert trace(lab)["verdict"] == "delivered"


@pytest.mark.parametrize(("source", "to"), [("red/a", "red/c"), ("shy/a", "red/b")])
def test_trace_says_when_an_app_drops_the_reply(lab, ofctl, source, to):
    def lost(port):
        return [one for one in trace(lab, source, to, port)["notices"] if "the reply" in one]

    ofctl.add(230, 10, {"eth_type": 0x800, "ip_proto": 6, "tcp_src": 81})
    holds(lab, [(source, to, 80)])
    assert lost(80) == lost(None) == []
    ofctl.add(230, 10, {"eth_type": 0x800, "ip_proto": 6, "tcp_src": 80})
    holds(lab, [("red/a", to, 82)], [(source, to, 80)])
    assert lost(80) == [
        "no connection can be made, since the reply is dropped on node-1 in table 230 (app 230):"
        f" a flow of {REST} drops it"
    ]


@pytest.mark.parametrize("to", ["red/c", "red/b"])
def test_trace_tells_a_copy_from_a_diversion(lab, ofctl, to):
    elsewhere = {"type": "OUTPUT", "port": port_of(ofctl, "blue/a")}
    ofctl.add(201, 10, WEB, elsewhere, CARRY_ON)
    holds(lab, [("red/a", to, 80)])
    assert trace(lab, to=to)["reason"].startswith(f"delivered to {to} ")
    assert f"a flow of {REST} sends a copy out by output:" in trace(lab, to=to)["notices"][0]
    ofctl.add(201, 10, WEB, elsewhere)
    holds(lab, [("red/a", to, 81)], [("red/a", to, 80)])
    assert trace(lab, to=to)["reason"] == (
        f"dropped short of {to}: it is delivered to blue/a on node-1"
    )


@pytest.mark.parametrize(
    ("edit", "to", "connects", "words"),
    [
        (("add-flow", "table=80,priority=999,tcp,actions=drop"), "red/c", False, "added by hand"),
        (("add-flow", "table=80,priority=999,actions=goto_table:81"), "green/a", True, "by hand"),
        (("add-flow", "priority=999,actions=NORMAL"), "green/a", True, "out by NORMAL"),
        (("add-flow", "priority=999,tcp,actions=CONTROLLER"), "red/c", False, "the controller"),
        (("add-flow", "priority=999,tcp,actions=resubmit(,0)"), "red/c", False, "gives up"),
        (
            ("mod-flows", "table=70,ip,nw_dst={red/c},actions=drop"),
            "red/c",
            False,
            "red/c that was",
        ),
        (("del-flows", "table=70,ip,nw_dst={red/c}"), "red/c", False, "red/c were deleted by hand"),
        (
            ("add-flow", "table=30,priority=2000,tcp,actions=mod_nw_dst:{blue/a},goto_table:70"),
            *("red/c", False, "short of red/c: it is delivered to blue/a"),
        ),
    ],
)
def test_trace_follows_what_was_changed_by_hand(lab, ofctl, edit, to, connects, words):
    ofctl.by_hand(edit[0], re.sub(r"\{(.*?)\}", lambda found: lab.address(found[1]), edit[1]))
    edited = ofctl.dump()
    traced = trace(lab, to=to)
    assert traced["verdict"] == ("delivered" if connects else "dropped")
    assert words in " ".join([traced["reason"], *traced["notices"]])
    eventually(lambda: lab.connects("red/a", to, 80, timeout=0.5) == connects)
    assert "flows changed by hand on node-1/br0 may change" in reach_notices(lab)[0]
    assert len(lab.api.get("/v1/nodes/node-1/drift")["items"]) == 1
    assert ofctl.dump() == edited


def test_events_tell_of_nodes_tenants_pods_and_bindings(lab):
    def logged(pattern):
        return eventually(lambda: re.search(pattern, lab.controller.log))

    logged("node-2 is ready")
    lab.apply(text(pod("new/vm", mac="learn")))
    logged(r"None -> Tenant\(namespace='new', vnid=\d+\)")
    logged(r"-> Pod\(namespace='new', name='vm', node='node-1', .* mac=None, vnid=\d+, port=\d+\)")
    assert lab.pings("new/vm", "red/a", timeout=10)
    logged(r"None -> Binding\(.* owner='Pod new/vm'\)")
    lab.api.delete("/v1/pods/new/vm", wait=True)
    lab.api.delete("/v1/namespaces/new", wait=True)
    for gone in (r"Tenant\(namespace='new'", r"Pod\(namespace='new'", r"Binding\("):
        logged(rf"{gone}.*\) -> None")
