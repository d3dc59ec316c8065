"""Packet-ins from real OVS, caused by OVN's own `controller` actions."""

from pathlib import Path

import pytest
from ryu.lib.packet import arp, icmp, packet

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import actions_wire, resubmit, set_field
from ryu_apps.openflow.channel import SocketChannel
from ryu_apps.openflow.messages import Type, packet_out
from ryu_apps.openflow.replies import packet_in_properties
from ryu_apps.openflow.sync import Sync
from ryu_apps.packet_in import frames
from ryu_apps.packet_in.decoding import decode
from ryu_apps.pipelines.neighbours import LINK_IN, LINK_OUT, NEIGHBOUR, Opcode
from ryu_apps.state.addresses import ip_text
from tests.support.dumps import ofctl
from tests.support.tap import Host

OVN_DUMP = Path(__file__).parents[3] / "shared/data/ovn-compute-node.flows"
SENDER, NEXT_HOP = Host("10.0.0.7", "02:00:00:00:00:07"), Host("10.0.1.9", "00:00:00:00:00:00")


@pytest.fixture(scope="module")
def cause():
    """Sends a frame into one table of the router's datapath, and returns the packet-in."""
    if not OVN_DUMP.exists():
        pytest.skip("the outside flow dumps are not beside this checkout")
    with Sandbox() as ovs:
        ovs.add_bridge("br-int")
        ofctl(ovs, "add-flows", "br-int", str(OVN_DUMP))
        channel = SocketChannel(ovs.management_socket("br-int"))
        Sync(channel).begin()

        def cause(frame, table, **registers):
            loads = [set_field(fields.FIELDS[name], value) for name, value in registers.items()]
            actions = actions_wire((set_field(fields.METADATA, 1), *loads, resubmit(table)))
            channel.send(packet_out(frame, actions).wire())
            while (message := channel.receive())[1] != Type.EXPERIMENTER:
                pass
            return decode(packet_in_properties(message))

        yield cause
        channel.close()


def test_put_arp(cause):
    got = cause(SENDER.arp("10.0.0.1", arp.ARP_REPLY), 17, reg14=2)
    assert (got.opcode, got.nested) == (Opcode.PUT_ARP, b"")
    assert (ip_text(got(NEIGHBOUR)), frames.source_mac(got.frame)) == (SENDER.ip, SENDER.mac)
    assert (got(fields.METADATA), got(LINK_IN)) == (1, 2)


def test_arp_with_its_nested_actions(cause):
    frame = SENDER.datagram(NEXT_HOP, b"hello")
    got = cause(frame, 24, reg0=0x0A000109, reg1=0x0A000101, reg15=2)
    assert (got.opcode, got.frame) == (Opcode.ARP, frame)
    assert (ip_text(got(NEIGHBOUR)), got(fields.METADATA), got(LINK_OUT)) == (NEXT_HOP.ip, 1, 2)
    assert got.nested.startswith(set_field(fields.ETH_DST, "ff:ff:ff:ff:ff:ff").wire)
    assert got.nested.endswith(set_field(fields.ARP_OP, 1).wire + resubmit(32).wire)


def test_a_request_is_made_from_the_packets_addresses():
    sent = frames.parse(SENDER.datagram(NEXT_HOP, b"hello"))
    request = frames.request(sent.macs, sent.source, sent.destination)
    body = packet.Packet(request).get_protocol(arp.arp)
    assert (body.opcode, body.src_mac, body.src_ip, body.dst_ip) == (
        1,
        SENDER.mac,
        SENDER.ip,
        NEXT_HOP.ip,
    )


def test_no_error_is_sent_about_an_error_or_a_later_fragment():
    first, later, *_ = SENDER.fragments(NEXT_HOP, bytes(3000))
    error = frames.unreachable(frames.parse(first))
    assert packet.Packet(error).get_protocol(icmp.icmp).code == icmp.ICMP_HOST_UNREACH_CODE
    assert frames.unreachable(frames.parse(error)) is None
    assert frames.unreachable(frames.parse(later)) is None
