"""Dumps of bridges that Neutron 29's own bridge classes and OVS firewall programmed, less IPv6.

web (10.0.0.10) and db (10.0.0.11) are on a VXLAN network, with 10.0.0.12 on another node; edge
(192.0.2.20) is on a provider's VLAN. Their group admits port 80, and 5432 from web and 10.0.0.12.
"""

import re

import pytest

from tests.analysis.explain.conftest import DUMPS

NAMES, NUMBERS, HYBRID, VSCTL = (
    (DUMPS / f"neutron-{name}.txt").read_text() for name in ("names", "numbers", "hybrid", "vsctl")
)
either_spelling = pytest.mark.parametrize("paste", [NAMES, NUMBERS], ids=["names", "numbers"])


def only(paste, bridge):
    return next(one for one in re.split(r"(?m)^(?=\$ )", paste) if f"dump-flows {bridge}" in one)


@pytest.fixture
def trace(explain):
    def run(paste, question, *options):
        source, to, port = question.split()
        found = explain(paste, "--from", source, "--to", to, "-p", port, *options)
        return found | {"bridges": " ".join(hop["bridge"] for hop in found["hops"])}

    return run


@either_spelling
def test_tables_and_findings(explain, paste):
    result = explain(paste + VSCTL)
    br_int, br_tun, br_ex = result["items"]
    assert result["notices"] == []
    assert [one["layout"] for one in result["items"]] == [
        *("neutron-br-int", "neutron-br-tun", "neutron-provider")
    ]
    assert all(table["name"] for one in result["items"] for table in one["tables"])
    instances = [one for one in br_int["findings"]["ports"] if one["role"] == "instance"]
    assert [(one["ips"], one["mac"][-2:], one["vlan"]) for one in instances] == [
        *((["10.0.0.10"], "0a", 1), (["10.0.0.11"], "0b", 1), (["192.0.2.20"], "14", 2))
    ]
    segments = [
        (one["vlan"], one["kind"], one["id"])
        for bridge in (br_int, br_tun, br_ex)
        for one in bridge["findings"]["segments"]
    ]
    assert segments == [(2, "vlan", 100), (1, "vxlan", 5001), (2, "vlan", 100)]
    assert br_tun["findings"]["ports"][-1]["ips"] == ["10.0.0.12"]


def test_counted_drops_lead_to_the_security_group_and_to_port_security(explain):
    drops = {one["table"]: one for one in explain(NAMES)["items"][0]["drops"]}
    assert [
        (one["packets"], one["says"].rpartition(" (")[2]) for one in drops[93]["decidedBy"]
    ] == [
        (2, "the security groups: no ingress rule allows it)"),
        (1, "port security: the addresses are not the port's own)"),
    ]
    assert (bool(drops[92]["routine"]), drops[93]["routine"]) == (True, None)


@either_spelling
@pytest.mark.parametrize(
    ("question", "bridges", "reason"),
    [
        ("10.0.0.10 10.0.0.11 5432", "br-int", "delivered to the instance 10.0.0.11"),
        ("10.0.0.11 10.0.0.10 5432", "br-int", "as decided in table 82 (ingress rules)"),
        ("10.0.0.10 10.0.0.12 80", "br-int br-tun", "as VNI 5001"),
        ("10.0.0.12 10.0.0.11 5432", "br-tun br-int", "delivered to the instance 10.0.0.11"),
        ("203.0.113.9 10.0.0.11 5432", "br-tun br-int", "no ingress rule allows it"),
        ("192.0.2.20 203.0.113.9 80", "br-int br-ex", "delivered to br-ex's ordinary switching"),
        ("203.0.113.9 192.0.2.20 80", "br-int", "delivered to the instance 192.0.2.20"),
    ],
)
def test_traces(trace, paste, question, bridges, reason):
    found = trace(paste, question)
    assert (found["bridges"], reason in found["reason"]) == (bridges, True), found["reason"]


def test_a_listing_of_ports_gives_the_uplink_and_the_tunnel_s_far_end(trace):
    found = trace(NAMES + VSCTL, "203.0.113.9 192.0.2.20 80")
    assert (found["bridges"], found["verdict"]) == ("br-ex br-int", "delivered")
    assert found["hops"][0]["arrival"] == "from the network, by eth1, on VLAN 100"
    assert "tunnel to 172.16.0.3 on" in trace(NAMES + VSCTL, "10.0.0.10 10.0.0.12 80")["reason"]


def test_a_network_that_has_lost_its_tunnels_is_dropped_on_br_tun(trace):
    found = trace(re.sub(r".*table=2[02].*dl_vlan=1.*\n", "", NUMBERS), "10.0.0.10 10.0.0.12 80")
    assert found["verdict"] == "dropped"
    assert re.search(r"table 22 \(flood\) of br-tun, .* lack of a tunnel", found["reason"])


def test_with_no_ovs_firewall_the_vlan_is_listed_or_owned_up_to(trace):
    guessed = trace(HYBRID, "10.0.0.10 10.0.0.12 80")
    assert (guessed["bridges"], guessed["verdict"]) == ("br-int br-tun", "delivered")
    assert "so 1 is assumed" in guessed["notices"][0]
    assert "the instance 10.0.0.11" in trace(HYBRID, "10.0.0.10 10.0.0.11 22")["reason"]
    numbers = "system@ovs-system: hit:0 missed:0\n  br-int:\n    tap-edge 12/5:\n"
    listed = trace(HYBRID + VSCTL + numbers, "192.0.2.20 203.0.113.9 80")
    assert listed["bridges"] == "br-int br-ex"


@pytest.mark.parametrize(
    ("other", "question"),
    [("br-ex", "10.0.0.10 10.0.0.12 80"), ("br-tun", "192.0.2.20 192.0.2.1 80")],
)
def test_a_copy_s_drop_is_no_verdict_if_the_network_s_own_bridge_is_missing(trace, other, question):
    found = trace(only(NUMBERS, "br-int") + only(NUMBERS, other), question)
    assert found["reason"] == "delivered to br-int's ordinary switching"


def test_each_bridge_can_be_traced_alone(trace):
    assert "ordinary switching" in trace(only(NAMES, "br-int"), "10.0.0.10 10.0.0.12 80")["reason"]
    assert trace(only(NUMBERS, "br-int"), "10.0.0.12 10.0.0.10 80")["verdict"] == "delivered"
    br_tun = only(NUMBERS, "br-tun")
    assert "on port 3, as VNI 5001" in trace(br_tun, "10.0.0.10 10.0.0.12 80")["reason"]
    assert "delivered to br-int" in trace(br_tun, "10.0.0.12 10.0.0.10 80")["reason"]
    stray = trace(br_tun, "10.0.0.77 10.0.0.10 80", "--vnid", "6")
    assert stray["reason"].endswith("the lack of a network with that tunnel id")
