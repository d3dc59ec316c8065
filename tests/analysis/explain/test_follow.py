"""Traces through a dump, held to those of `ovs-appctl ofproto/trace` run directly."""

import re
import subprocess

import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.analysis.explain.conftest import DUMPS, outside
from tests.analysis.trace.conftest import open_vswitch  # noqa: F401

OPENSHIFT, LATER = DUMPS / "openshift-4.txt", DUMPS / "ovn-later.txt"
GROUP = "group_id=77,type=select,bucket=actions=set_field:198.51.100.12->tun_dst,output:vxlan0\n"


def traced_directly(flows, ports, packets):
    """For each packet, the table and priority of each look-up, on a bridge with real ports."""
    with Sandbox() as ovs:

        def run(*command, text=None):
            options = {"env": ovs.environment, "capture_output": True, "text": True}
            return subprocess.run(command, input=text, check=True, **options).stdout

        ovs.add_bridge("br")
        for name, (number, kind) in ports.items():
            tunnel = ["options:remote_ip=flow", "options:key=flow"] * (kind != "dummy")
            settings = f"type={kind}", f"ofport_request={number}", *tunnel
            ovs.vsctl("add-port", "br", name, "--", "set", "Interface", name, *settings)
        ofctl = "ovs-ofctl", "-O", "OpenFlow13"
        run(*ofctl, "add-tlv-map", "br", "{class=0x102,type=0x80,len=4}->tun_metadata0")
        run(*ofctl, "add-meter", "br", "meter=3,pktps,band=type=drop,rate=9")
        run(*ofctl, "add-group", "br", "group_id=77,type=all")
        run(*ofctl, "add-flows", "br", "-", text="\n".join(re.findall(".*actions=.*", flows)))
        appctl = "ovs-appctl", "-t", ovs.folder / "control.sock", "ofproto/trace", "br"
        look_up = re.compile(r"^ *(\d+)\. (?:.*priority (\d+))?", re.MULTILINE)
        return [look_up.findall(run(*appctl, packet)) for packet in packets]


def look_ups(trace):
    steps = trace["hops"][0]["steps"]
    return [
        (str(one["table"]), "".join(re.findall(r"^priority=(\d+)", one["flow"]))) for one in steps
    ]


@pytest.fixture
def check(explain):
    def run(dump, ports, cases):
        traces = [explain(dump, *question.split()) for question in cases]
        for trace, (question, reason) in zip(traces, cases.items(), strict=True):
            assert reason in trace["reason"], question
            assert trace["reason"].startswith(trace["verdict"])
        direct = traced_directly(dump.read_text(), ports, [one["packet"] for one in traces])
        assert [look_ups(trace) for trace in traces] == direct

    return run


def test_openshift_through_conntrack(check):
    ports = {
        "vxlan0": (1, "vxlan"),
        "tun0": (2, "dummy"),
        "veth1a": (21, "dummy"),
        "veth-2b": (22, "dummy"),
    }
    check(OPENSHIFT, ports, {
        "--from 10.8.0.5 --to 10.8.0.6 -p 5432": "delivered to the pod 10.8.0.6, on veth-2b",
        "--from 10.8.0.5 --to 10.8.0.6 -p 80": "dropped in table 80 (policy)",
        "--from 10.8.0.5 --to 10.9.0.4": "into the tunnel to 198.51.100.12, as VNID 40001",
        "--from 10.9.0.4 --to 10.8.0.6 -p 5432 --vnid 0x9c41": "delivered to the pod",
        "--from 10.9.0.4 --to 10.8.0.6 -p 5432 --vnid 5": "dropped in table 80",
        "--from 10.8.0.5 --to 172.20.0.1 -p 443": "delivered to the node, by tun0",
        "--packet in_port=veth1a,ip,nw_src=10.8.0.6": "dropped in table 20",
        "--packet in_port=tun0,ip,nw_dst=172.20.0.1": "the port that it came in by",
    })  # fmt: skip


def test_ovn_with_geneve_and_a_meter(check):
    tunnelled = "in_port=2,tun_id=9,tun_dst=192.0.2.1,tun_metadata0=0x20001"
    check(LATER, {"genev0": (2, "geneve"), "vm": (5, "dummy")}, {
        "--from 10.5.0.1 --to 10.5.0.2 -p 80": "into the tunnel on port 2, as datapath 9",
        "--from 10.5.0.1 --to 10.5.0.2 -p 23": "dropped, and the controller is to make a TCP reset",
        f"--packet {tunnelled}": "delivered to 10.5.0.1 (port 1 of switch 9), on port 5",
        "--packet in_port=5,arp": "dropped in table 8 (ingress 0): no flow matches",
    })  # fmt: skip


def test_the_real_openshift_dump(check):
    ports = {"vxlan0": (1, "vxlan"), "tun0": (2, "dummy"), "veth": (3, "dummy")}
    check(outside("data/openshift-3.6-multitenant.flows"), ports, {
        "--from 10.130.0.2 --to 172.30.0.1 -p 443": "to the node, by tun0",
        "--from 10.130.0.2 --to 10.129.0.7": "into the tunnel to 172.17.0.4",
        "--from 10.130.0.2 --to 224.0.0.9": "dropped in table 110",
        "--from 10.130.0.1 --to 10.130.0.2 --protocol arp": "to the pod 10.130.0.2, on port 3",
        "--from 10.128.0.1 --to 10.130.0.9": "dropped in table 70",
    })  # fmt: skip


def test_the_real_ovn_dump(check):
    ports = {"vm1": (3, "dummy"), "vm2": (4, "dummy"), "tunnel": (7, "vxlan")}
    check(outside("data/ovn-compute-node.flows"), ports, {
        "--from 192.168.1.91 --to 192.168.2.91": "to 192.168.2.91 (port 2 of switch 3), on port 4",
        "--from 192.168.1.91 --to 192.168.2.92": "into the tunnel on port 7, as datapath 3",
        "--from 192.168.1.91 --to 192.168.2.50": "to make an ARP request",
        "--from 192.168.1.91 --to 192.168.1.1": "to 192.168.1.91 (port 2 of switch 2), on port 3",
        "--from 192.168.2.92 --to 192.168.1.91 -p 22": "on port 3",
    })  # fmt: skip


def test_our_br_int_names_each_stage_by_its_datapath(explain, ours):
    trace = explain(ours("ovn.yaml", "br-int"), "--from", "192.168.1.91", "--to", "192.168.2.92")
    assert trace["reason"].startswith("delivered into the tunnel")
    routed = [
        one["name"] for one in trace["hops"][0]["steps"] if one["datapath"].startswith("router")
    ]
    assert routed[:3] == ["lr_in_admission", "lr_in_ip_input", "lr_in_defrag"]


def test_conntrack_can_answer_otherwise(explain):
    question = OPENSHIFT, "--from", "10.8.0.6", "--to", "10.8.0.5", "-p", "40000"
    assert explain(*question)["verdict"] == "dropped"
    assert explain(*question, *["--ct-next", "trk,est,rpl"] * 2)["verdict"] == "delivered"


def test_a_group_is_followed_only_if_the_dump_shows_it(explain):
    question = "--from", "10.8.0.6", "--to", "203.0.113.1"
    without = explain(OPENSHIFT, *question)
    assert (without["verdict"], "group 77" in without["reason"]) == ("unknown", True)
    assert "tunnel to 198.51.100.12" in explain(OPENSHIFT.read_text() + GROUP, *question)["reason"]


def test_an_assumed_vnid_is_owned_up_to(explain):
    (notice,) = explain(OPENSHIFT, "--from", "10.9.0.4", "--to", "10.8.0.6")["notices"]
    assert "--vnid" in notice


@pytest.mark.parametrize(
    ("dump", "reason"),
    [
        (
            'table=A, in_port="a-1" actions=goto_table:B\ntable=B, actions=output:b',
            "delivered to b",
        ),
        ('in_port="a-1" actions=strip_vlan,NORMAL', "delivered to the bridge's ordinary"),
        (
            'in_port="a-1" actions=bundle(eth_src,0,active_backup,ofport,members:8,9)',
            "one of port 8 and port 9",
        ),
        ('in_port="a-1" actions=resubmit(,0)', "Open vSwitch, which gave up"),
        ('in_port="a-1" actions=goto_table:4', "table 4: the dump has no flow here"),
        ('ip,in_port="a-1" actions=dec_ttl,output:2', "its TTL ran out"),
    ],
)
def test_other_layouts(explain, dump, reason):
    assert reason in explain(dump, "--packet", "in_port=a-1,ip")["reason"]


def test_a_flow_that_open_vswitch_refuses_is_left_out_by_number(explain):
    trace = explain(
        "in_port=1 actions=output:2\n\ntcp,tcp_flags=+odd actions=drop", "--packet", "in_port=1"
    )
    assert trace["verdict"] == "delivered"
    assert trace["notices"][0].startswith("line 3 is left out of the trace")
