"""What a node refuses, or what cannot be compiled, closes its own owner and no other."""

from contextlib import contextmanager

import pytest

from ryu_apps.errors import SwitchError
from tests.support.absence import status
from tests.support.logical import acl, group, port, switch
from tests.support.manifests import node, pod, policy, text
from tests.support.services import external_host, firewall
from tests.support.waiting import eventually

CLUSTER = text(
    *(node("node-1"), node("node-2"), external_host("bank", "203.0.113.10")),
    *(pod("big/db", ports=[80]), pod("red/db", ports=[80]), pod("blue/spy", "node-2")),
    *(switch("s", "10.0.0.0/24"), port("a", "s"), port("b", "s"), port("c", "s")),
)
BLOCKS = [f"100.64.0.{number}/32" for number in range(0, 200, 2)]
LARGE = policy("big/large", ingress=[{"from": [{"ipBlock": {"cidr": one}} for one in BLOCKS]}])


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(CLUSTER)


@contextmanager
def limited(lab, table, flows, bridge="br0"):
    limit = f"--id=@t create Flow_Table flow_limit={flows}"
    limit += f" -- set Bridge {bridge} flow_tables:{table}=@t"
    lab.run("node-1", "ovs-vsctl", "--", *limit.split(), check=True)
    try:
        yield
    finally:
        lab.run("node-1", "ovs-vsctl", "clear", "Bridge", bridge, "flow_tables", check=True)


def test_a_refused_policy_closes_its_own_pods_and_all_other_tenants_go_on(lab):
    assert lab.connects("blue/spy", "big/db", 80)
    with limited(lab, 80, 50):
        with pytest.raises(SwitchError, match="NetworkPolicy big/large: the table is full"):
            lab.api.apply(text(LARGE))
        assert not lab.connects("blue/spy", "big/db", 80)
        refused = lab.api.get("/v1/networkpolicies/big/large")["status"]
        assert refused["enforced"] is False
        assert refused["errors"] == [status(lab.api, "node-1")["error"]]
        assert lab.api.get("/v1/pods/big/db")["status"]["errors"] == refused["errors"]

        assert lab.connects("blue/spy", "red/db", 80)
        assert lab.api.apply(text(policy("red/deny", policyTypes=["Ingress"])))["pending"] == []
        assert lab.api.get("/v1/networkpolicies/red/deny")["status"]["enforced"] is True
        assert not lab.connects("blue/spy", "red/db", 80)
        lab.api.delete("/v1/networkpolicies/red/deny", wait=True)

        lab.stop_switch("node-1")
        lab.start_switch("node-1")
        eventually(lambda: lab.connects("blue/spy", "red/db", 80))
        assert not lab.connects("blue/spy", "big/db", 80)
    eventually(lambda: not status(lab.api, "node-1")["error"], 60)
    assert lab.api.get("/v1/networkpolicies/big/large")["status"]["enforced"] is True
    lab.api.delete("/v1/networkpolicies/big/large", wait=True)
    eventually(lambda: lab.connects("blue/spy", "big/db", 80))


def test_a_refused_firewall_lets_nothing_of_its_namespace_out(lab):
    with limited(lab, 101, 1):
        with pytest.raises(SwitchError, match="EgressNetworkPolicy big/default"):
            lab.api.apply(text(firewall("big", "Deny 203.0.113.0/24")))
        assert not lab.connects("big/db", "bank", 80)
        assert lab.connects("red/db", "bank", 80)
        lab.api.delete("/v1/egressnetworkpolicies/big/default", wait=True)
        eventually(lambda: lab.connects("big/db", "bank", 80))  # once it asks for ARP again


def test_a_refused_acl_closes_the_ports_that_it_guards(lab):
    large = acl("large", "g", "to-lport", "drop", source={"cidrs": [*BLOCKS, "10.0.0.0/24"]})
    with limited(lab, 52, 60, "br-int"):
        with pytest.raises(SwitchError, match="ACL large: the table is full"):
            lab.api.apply(text(group("g", "a"), large))
        assert not lab.connects("b", "a", 80)
        assert lab.connects("b", "c", 80)
        lab.api.delete("/v1/acls/large", wait=True)
        eventually(lambda: lab.connects("b", "a", 80))


def test_thousands_of_rules_that_share_a_match_are_all_enforced(lab):
    """Every rule with a port has a clause for later fragments, and 4,090 outgrow one flow."""

    def rules(first):
        peers = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "blue"}}}]
        return [{"from": peers, "ports": [{"port": first + 2 * n}]} for n in range(512)]

    policies = [policy(f"big/p{n}", ingress=rules(2000 + 1024 * n)) for n in range(9)]
    assert lab.api.apply(text(*policies), timeout=60)["pending"] == []
    for allowed in (2000, 6096, 11214):
        assert lab.connects("blue/spy", "big/db", allowed)
        assert not lab.connects("blue/spy", "big/db", allowed + 1)
    assert not lab.connects("red/db", "big/db", 2000)
    lab.api.apply(text(pod("big/db", ports=[80])), prune=True, namespace="big", timeout=60)
    assert lab.connects("red/db", "big/db", 80)
