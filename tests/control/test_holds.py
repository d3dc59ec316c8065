"""Nothing that is freed reaches a new owner while a node may still know it as the old one's."""

import pytest

from tests.support.absence import away, status
from tests.support.logical import acl, group, port, switch
from tests.support.manifests import net_namespace, network, node, pod, policy, selector, text
from tests.support.probes import probing
from tests.support.waiting import eventually

NODES = node("node-1"), node("node-2")
WEB = {"app": "web"}
ONLY_WEB = policy("red/db", {"app": "db"}, ingress=[{"from": [{"podSelector": selector(**WEB)}]}])
NODE_2 = {"node": "node-2", "bridge": "br0"}


@pytest.fixture
def lab(start_lab):
    pods = pod("red/web", labels=WEB), pod("red/db", "node-2", {"app": "db"}, [80])
    others = pod("blue/db", "node-2", ports=[80]), pod("blue/web")
    yield (started := start_lab(text(*NODES, *pods, *others, ONLY_WEB)))
    started.down()


def plug(lab, name, document):
    """Apply, and wait for the host's port on node-1. The lab's own `apply` waits for every node."""
    written = lab.api.apply(text(document))
    eventually(lambda: name in {one.name for one in lab.inventory().endpoints})
    return written


@pytest.mark.parametrize("restart", [False, True])
def test_an_address_is_not_given_out_while_a_node_is_away(lab, restart):
    address = lab.address("red/web")
    assert lab.connects("red/web", "red/db", 80)
    with away(lab, "node-2"):
        assert lab.api.delete("/v1/pods/red/web", wait=True)["pending"] == [NODE_2]
        if restart:
            lab.controller.restart()
        plug(lab, "blue/spy", pod("blue/spy"))
        assert lab.address("blue/spy") != address
        eventually(lambda: lab.connects("blue/spy", "blue/db", 80))
        assert not lab.connects("blue/spy", "red/db", 80)
    eventually(lambda: all(one["revision"] for one in lab.api.get("/v1/agents")["items"]))
    lab.apply(text(pod("blue/next")))
    assert lab.address("blue/next") == address
    assert not lab.connects("blue/next", "red/db", 80)


def test_a_pod_that_asks_for_a_held_address_is_closed_until_the_node_is_back(lab):
    address = lab.address("red/web")
    with away(lab, "node-2"):
        lab.api.delete("/v1/pods/red/web", wait=True)
        written = lab.api.apply(text(pod("blue/spy", ip=address)))
        why = f"Pod blue/spy is closed until node-2/br0 has let go of the address {address}"
        assert why in written["notices"]
        assert NODE_2 in written["pending"]
        assert lab.api.get("/v1/pods/blue/spy")["status"]["errors"] == [why]
        eventually(lambda: "blue/spy" in {one.name for one in lab.inventory().endpoints})
        assert not lab.connects("blue/spy", "red/db", 80)
        assert lab.connects("blue/web", "blue/db", 80)
    eventually(lambda: lab.connects("blue/spy", "blue/db", 80))
    assert not lab.connects("blue/spy", "red/db", 80)
    assert "errors" not in lab.api.get("/v1/pods/blue/spy")["status"]


def test_deleting_the_absent_node_ends_its_holds(lab):
    address = lab.address("red/web")
    lab.stop_switch("node-2")
    eventually(lambda: not status(lab.api, "node-2")["connected"])
    for path in ("pods/red/web", "pods/red/db", "pods/blue/db", "nodes/node-2"):
        lab.api.delete(f"/v1/{path}", wait=True)
    lab.api.apply(text(pod("blue/next")))
    assert lab.api.get("/v1/pods/blue/next")["status"]["podIP"] == address


def test_a_vnid_that_was_left_is_closed_to_its_next_tenant_while_a_node_is_away(lab):
    lab.api.apply(text(network("multitenant"), net_namespace("mate")))
    lab.api.join("mate", to="red")
    with away(lab, "node-2"):
        lab.api.isolate("red")
        assert NODE_2 in lab.api.join("blue", to="mate")["pending"]
        assert not lab.connects("blue/web", "red/db", 80)
        plug(lab, "green/spy", pod("green/spy"))
        assert not lab.connects("green/spy", "blue/db", 80)
    eventually(lambda: lab.connects("blue/web", "blue/db", 80))
    assert not lab.connects("blue/web", "red/db", 80)


def test_two_tenants_swap_vnids_and_nothing_passes_between_them(lab):
    lab.api.apply(text(network("multitenant")))
    with probing(lab, [("blue/web", "blue/db")], [("red/web", "blue/db")], lossless=False):
        for turn in range(30):
            red, blue = (100, 101) if turn % 2 else (101, 100)
            swap = text(net_namespace("red", netid=red), net_namespace("blue", netid=blue))
            written = lab.api.apply(swap)
            assert (written["pending"], written["notices"]) == ([], [])


def test_a_logical_ports_address_key_and_zone_are_held_too(start_lab):
    rules = (
        *(group("web", "web"), group("db", "db"), acl("closed", "db", "to-lport", "drop")),
        acl("web", "db", "to-lport", "allow", 2000, source={"portGroups": ["web"]}),
    )
    ports = port("web", "s"), port("other", "s"), port("db", "s", "node-2")
    lab = start_lab(text(*NODES, switch("s", "10.0.0.0/24"), *ports, *rules))
    old = lab.api.get("/v1/logicalports/web")
    assert lab.connects("web", "db", 80)
    with away(lab, "node-2", "br-int"):
        lab.api.apply(text(group("web")))
        lab.api.delete("/v1/logicalports/web", wait=True)
        plug(lab, "spy", port("spy", "s"))
        new = lab.api.get("/v1/logicalports/spy")
        assert new["spec"]["ip"] != old["spec"]["ip"]
        assert all(new["status"][name] != old["status"][name] for name in ("key", "zone"))
        eventually(lambda: lab.connects("spy", "other", 80))
        assert not lab.connects("spy", "db", 80)
    lab.down()
