"""The packet-ins that are answered at once, and leave no state."""

from __future__ import annotations

from ryu_apps.openflow.actions import load
from ryu_apps.packet_in import dhcp, frames
from ryu_apps.packet_in.decoding import PacketIn
from ryu_apps.pipelines.neighbours import Opcode
from ryu_apps.pipelines.ovn.tables import ERROR, MTU

_MAKERS = {
    Opcode.ICMP: frames.unreachable,
    Opcode.REJECT: frames.rejection,
    Opcode.ND_NA_ROUTER: frames.advertisement,
}


def answers(packet: PacketIn) -> list[tuple[bytes, bytes]]:
    """The frames to send, each with its actions. Some packets deserve none."""
    cause, nested = frames.parse(packet.frame), packet.nested
    if packet.opcode is Opcode.PUT_DHCP_OPTS:
        end = 2 + int.from_bytes(nested[:2], "big")
        made, nested = [dhcp.reply(cause, nested[2:end])], nested[end:]
    elif packet.opcode is Opcode.REQUEUE:
        made = [packet.frame]
    elif packet.opcode is not Opcode.TOO_BIG:
        made = [_MAKERS[packet.opcode](cause)]
    elif cause.may_fragment:
        made = [*frames.fragments(cause, MTU)]
    else:
        made, nested = [frames.too_big(cause, MTU)], load(ERROR, 1).wire + nested
    return [(frame, packet.restoring() + nested) for frame in made if frame]
