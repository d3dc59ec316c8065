"""What is recognised, what is found, and what is left without a name."""

import pytest

from tests.analysis.explain.conftest import DUMPS, outside


def names(bridge):
    return {table["table"]: table["name"] for table in bridge["tables"]}


def sentences(bridge):
    return [flow["says"] for table in bridge["tables"] for flow in table["flows"]]


def test_openshift_4_with_port_names(explain):
    (bridge,) = explain(DUMPS / "openshift-4.txt")["items"]
    found = bridge["findings"]
    assert (bridge["bridge"], bridge["layout"], found["mode"]) == (
        "br0",
        "openshift",
        "networkpolicy",
    )
    assert [names(bridge)[table] for table in (27, 30, 31, 90, 99, 100, 101)] == [
        *("egress policy", "conntrack", "route", "remote node", "node dns", "firewall", "way out")
    ]
    assert (found["clusterNetworks"], found["serviceNetworks"]) == (
        ["10.8.0.0/14"],
        ["172.20.0.0/16"],
    )
    assert found["nodes"] == [
        {"subnet": "10.8.0.0/23", "ip": "198.51.100.11", "local": True},
        {"subnet": "10.9.0.0/23", "ip": "198.51.100.12", "local": False},
    ]
    pods = [(pod["ip"], pod["port"], pod["vnid"]) for pod in found["pods"]]
    assert pods == [("10.8.0.5", "veth1a", 40001), ("10.8.0.6", "veth-2b", 77)]
    assert [(drop["table"], drop["packets"]) for drop in bridge["drops"]] == [(80, 41), (0, 3)]


def test_in_3_11_the_firewall_comes_second(explain):
    (bridge,) = explain(
        "table=100, priority=100,ip,reg0=9 actions=set_field:0x9->pkt_mark,goto_table:101\n"
        "table=101, priority=1,ip,reg0=9,nw_dst=203.0.113.0/24 actions=drop\n"
    )["items"]
    assert names(bridge) == {100: "way out", 101: "firewall"}


def test_the_first_releases_get_no_later_names(explain):
    (bridge,) = explain("table=0, arp actions=goto_table:2\ntable=253, actions=note:01.01")["items"]
    assert (names(bridge), bridge["findings"]["mode"]) == ({0: None, 253: "version"}, "multitenant")


def test_a_later_ovn_gets_only_the_names_that_its_flows_bear_out(explain):
    (bridge,) = explain(DUMPS / "ovn-later.txt")["items"]
    assert names(bridge) == {
        0: "entry", 8: "ingress 0", 9: "ingress 1", 10: "ingress 2",
        37: "remote output", 38: None, 65: "delivery",
    }  # fmt: skip
    ports = bridge["findings"]["logicalPorts"]
    assert [(one["ips"], one["port"], one["tunnel"]) for one in ports] == [
        (["10.5.0.1"], 5, None),
        (["10.5.0.2"], None, 2),
    ]


def test_an_excerpt_of_a_later_ovn_is_not_given_the_stages_of_2_7(explain):
    (bridge,) = explain("cookie=0x7, table=22, priority=0,metadata=0x2 actions=resubmit(,23)")[
        "items"
    ]
    assert (bridge["layout"], names(bridge)) == ("ovn", {22: None})


@pytest.mark.parametrize(
    "dump",
    [
        "priority=0 actions=NORMAL",
        "table=0, in_port=2 actions=load:0x1->NXM_NX_REG0[0..15],goto_table:10\n"
        "table=10, ip actions=goto_table:30\ntable=30, ip actions=ct(table=31,zone=9)\n"
        "table=80, reg1=0x4 actions=output:NXM_NX_REG1[]",
        "table=17, metadata=0x200/0xff00 actions=write_metadata:0x5/0xff,goto_table:19",
        'table=Classifier, in_port="gw-0" actions=goto_table:Guard\ntable=Guard, actions=drop',
    ],
)
def test_another_layout_is_explained_with_no_names(explain, dump):
    (bridge,) = explain(dump)["items"]
    assert (bridge["layout"], bridge["registers"]) == ("unknown", [])
    assert set(names(bridge).values()) == {None}
    assert len(sentences(bridge)) == len(dump.splitlines())


@pytest.mark.parametrize(
    ("topology", "name"),
    [
        ("shop.yaml", "br0"),
        ("multitenant.yaml", "br0"),
        ("ovn.yaml", "br-int"),
        ("ovn-gateway.yaml", "br-int"),
    ],
)
def test_our_own_flows_are_all_understood(explain, ours, topology, name):
    result = explain(dump := ours(topology, name))
    (bridge,) = result["items"]
    assert (bridge["layout"], result["notices"]) == (f"ryushift-{name}", [])
    assert len(sentences(bridge)) == dump.count("actions=")
    assert None not in names(bridge).values()
    assert not [one for one in sentences(bridge) if "not decoded" in one or "NXM_" in one]


def test_our_logical_network_is_found(explain, ours):
    found = explain(ours("ovn.yaml", "br-int"))["items"][0]["findings"]
    assert sorted(one["kind"] for one in found["datapaths"]) == ["router", "switch", "switch"]
    local = {one["ips"][0] for one in found["logicalPorts"] if one["port"]}
    assert local == {"192.168.1.91", "192.168.2.91"}


def test_the_real_openshift_dump(explain):
    result = explain(outside("data/openshift-3.6-multitenant.flows"))
    (bridge,) = result["items"]
    found = bridge["findings"]
    assert (len(sentences(bridge)), result["notices"], found["mode"]) == (54, [], "multitenant")
    assert None not in names(bridge).values()
    assert names(bridge)[100] == "firewall"
    assert [node["ip"] for node in found["nodes"]] == [None, "172.17.0.3", "172.17.0.4"]
    assert [(pod["ip"], pod["port"], pod["vnid"]) for pod in found["pods"]] == [
        ("10.130.0.2", 3, 0)
    ]
    assert [drop["packets"] for drop in bridge["drops"]] == [7, 5]


def test_the_real_ovn_dump_alone_and_in_its_write_up(explain):
    (bridge,) = explain(outside("data/ovn-compute-node.flows"))["items"]
    pasted = explain(outside("sources/ovn-flow-tables.zh.txt"))
    assert (sentences(pasted["items"][0]), pasted["unread"]) == (sentences(bridge), [])
    assert len(sentences(bridge)) == 141
    assert names(bridge)[24] == "ls_in_lb / lr_in_arp_request"
    assert [one["kind"] for one in bridge["findings"]["datapaths"]] == [
        "router",
        "switch",
        "switch",
    ]
    assert len(bridge["findings"]["bindings"]) == 3
    (request,) = (one for one in sentences(bridge) if "arp {" in one)
    assert request.endswith(
        "arp { set the destination MAC to ff:ff:ff:ff:ff:ff; copy own_address to the ARP sender IP"
        " and next_hop to the ARP target IP; set the ARP operation to request;"
        " go to 32 (remote output) }"
    )
