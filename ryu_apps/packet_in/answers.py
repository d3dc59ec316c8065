"""The packet-ins that are answered at once, and leave no state."""

from __future__ import annotations

from ryu_apps.packet_in import dhcp, frames
from ryu_apps.packet_in.decoding import PacketIn
from ryu_apps.pipelines.neighbours import Opcode

_MAKERS = {
    Opcode.ICMP: frames.unreachable,
    Opcode.REJECT: frames.rejection,
    Opcode.ND_NA_ROUTER: frames.advertisement,
}


def answer(packet: PacketIn) -> tuple[bytes, bytes] | None:
    """A frame and the actions that send it, unless the packet deserves none."""
    cause, nested = frames.parse(packet.frame), packet.nested
    if packet.opcode is Opcode.PUT_DHCP_OPTS:
        end = 2 + int.from_bytes(nested[:2], "big")
        frame, nested = dhcp.reply(cause, nested[2:end]), nested[end:]
    else:
        frame = _MAKERS[packet.opcode](cause)
    return (frame, packet.restoring() + nested) if frame else None
