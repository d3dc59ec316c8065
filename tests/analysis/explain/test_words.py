import pytest

from ryu_apps.analysis.explain import userdata
from ryu_apps.openflow import actions, fields
from ryu_apps.pipelines.neighbours import USERDATA_HEADER, Opcode
from ryu_apps.pipelines.ovn.dhcp import lease


@pytest.fixture
def says(explain):
    def sentence(flow, layout="unknown"):
        return explain(flow, "--layout", layout)["items"][0]["tables"][0]["flows"][0]["says"]

    return sentence


@pytest.mark.parametrize(
    ("match", "words"),
    [
        ("tcp,in_port=3,nw_dst=10.0.0.0/8,tp_dst=80", "TCP in by port 3, to 10.0.0.0/8 port 80"),
        ("dl_type=0x0800,nw_proto=17,udp_src=0x100/0xff00", "UDP from port 256-511"),
        ("arp,nw_dst=10.0.0.1,arp_op=1", "ARP request for 10.0.0.1"),
        ("icmp6,icmp_type=135,nd_target=fd00::1", "ICMPv6 neighbour solicitation for fd00::1"),
        ("ip,ct_state=-new+est+trk", "IP, established, not new"),
        ("reg3=0x10/0x31,reg4=77", "with reg3[0] clear, reg3[4..5] 1 and reg4 0x4d"),
        ("dl_dst=01:00:00:00:00:00/01:00:00:00:00:00", "to a multicast or broadcast MAC"),
        ("conj_id=7,ip", "IP meeting every clause of conjunction 7"),
        ("tcp,tcp_flags=+syn,nsh_spi=5", "TCP with TCP flags +syn and nsh_spi 5"),
    ],
)
def test_a_match(says, match, words):
    assert says(f"{match} actions=drop") == f"{words}: drop"


@pytest.mark.parametrize(
    ("done", "words"),
    [
        ("", "drop"),
        ("load:0xa000001->NXM_OF_IP_DST[]", "set the destination IP to 10.0.0.1"),
        ("set_field:10.0.0.1->ip_dst", "set the destination IP to 10.0.0.1"),
        ("load:0x1->NXM_NX_XXREG0[97]", "set reg0[1] to 1"),
        ("set_field:0x100000000/0x300000000->xreg4", "set reg8[0..1] to 1"),
        ('output:1,2,output:"a-b"', "send out of port 1, port 2 and a-b"),
        ("resubmit(,5),resubmit(,6)", "run table 5; go to table 6"),
        ("push:reg1,push:reg2,pop:reg1,pop:reg2", "swap reg1 with reg2"),
        ("push:reg1,push:reg2,pop:reg3,pop:reg4", "copy reg2 to reg3 and reg1 to reg4"),
        ("push:reg1,push:reg2,pop:reg2,pop:reg1", "save reg1; restore reg1"),
        (
            "clone(dec_ttl,group:4),LOCAL",
            "with a copy { lower the TTL by one; hand to group 4 }; send to the bridge's own port",
        ),
        (
            "ct(commit,zone=5,nat(dst=10.0.0.9:80),table=3)",
            "commit the connection in zone 5, translating its destination to 10.0.0.9:80,"
            " then go to table 3",
        ),
        (
            "learn(table=9,NXM_OF_VLAN_TCI[0..11])",
            "add a flow made from this packet (table=9,NXM_OF_VLAN_TCI[0..11])",
        ),
        (
            "ct(commit,nat(src))",
            "commit the connection, changing no address, and its source port only on a clash",
        ),
        (
            "ct(commit,nat(src=0.0.0.0))",
            "commit the connection, changing no address, and its source port only on a clash",
        ),
        ("encap(nsh)", "do encap(nsh)"),
    ],
)
def test_actions(says, done, words):
    assert says(f"priority=1 actions={done}") == f"anything: {words}"


def asking(opcode, body=b""):
    return (USERDATA_HEADER.pack(opcode) + body).hex(".")


def test_userdata_is_decoded_only_where_the_controller_is_ovn_s(says):
    flow = f"actions=controller(userdata={asking(Opcode.PUT_ARP)})"
    assert says(flow, "ovn").endswith("bind the address in reg0 to the source MAC: put_arp")
    assert says(flow).endswith("with the userdata 00.00.00.01.00.00.00.00")


def test_actions_are_decoded_at_any_depth(says):
    inner = USERDATA_HEADER.pack(11) + actions.resubmit(5).wire
    nested = actions.actions_wire((
        actions.set_field(fields.IP_SRC, "10.0.0.1"),
        actions.move(fields.REG[1], fields.ARP_TPA),
        actions.clone(actions.load(fields.IP_TTL, 9), actions.controller(inner, 1)),
        *actions.swap(fields.ETH_SRC, fields.ETH_DST),
        actions.ct(zone=fields.REG[2].bits(0, 16), table=7),
    ))  # fmt: skip
    assert says(f"actions=controller(userdata={asking(Opcode.ICMP, nested)})", "ovn") == (
        "anything: have the controller make an ICMP message about the packet: icmp {"
        " set the source IP to 10.0.0.1; copy reg1 to the ARP target IP; with a copy { set the TTL"
        " to 9; have the controller make a TCP reset: tcp_reset { go to table 5 } };"
        " swap the source MAC with the destination MAC;"
        " look up the connection in the zone from reg2[0..15], then go to table 7 }"
    )


def test_a_lease_is_decoded_in_ovn_s_form_and_in_ours():
    ours = lease({"offerip": ["10.0.0.7"], "router": ["10.0.0.1"], "mtu": ["1442"]})
    theirs = bytes.fromhex("0001de1000000063") + ours[2:]
    words = "offerip=10.0.0.7, router=10.0.0.1, mtu=1442"
    assert userdata.decode(asking(2, ours)).arguments == words
    assert userdata.decode(asking(2, theirs)).arguments == f"result in reg0[3], {words}"


def test_openflow_1_5_s_copy_is_decoded():
    copy = bytes.fromhex("001c0018002000400000 0000 0001de10 80002c04 00000000")
    assert userdata.decode(asking(Opcode.ARP, copy)).actions == "move:reg1->arp_spa"


def test_what_is_not_understood_stays_bytes():
    assert userdata.decode(asking(999)) is None
    assert userdata.decode(asking(Opcode.ARP, b"\x07\x07")).arguments == "not decoded: 07.07"
