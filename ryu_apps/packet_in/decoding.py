"""Reads NXT_PACKET_IN2, the only packet-in that carries `userdata`."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import actions_wire, set_field
from ryu_apps.openflow.fields import Bits, Field
from ryu_apps.openflow.replies import Properties, field_values
from ryu_apps.pipelines.neighbours import USERDATA_HEADER, Opcode

_PACKET, _METADATA, _USERDATA = 0, 6, 7
_OPCODES = frozenset(Opcode)
_RESTORED = {fields.METADATA, *fields.REG}


class PacketIn(NamedTuple):
    opcode: Opcode
    nested: bytes
    """The encoded actions that follow the opcode."""
    frame: bytes
    fields: dict[Field, int]

    def __call__(self, register: Bits | Field) -> int:
        """What a register held. The switch leaves out those that are zero."""
        bits = register.whole
        return bits.read(self.fields.get(bits.field, 0))

    def restoring(self) -> bytes:
        """Actions that give a packet-out this packet's registers."""
        held = (set_field(*pair) for pair in self.fields.items() if pair[0] in _RESTORED)
        return actions_wire(tuple(held))


def decode(found: Properties) -> PacketIn | None:
    """None unless it has an opcode that we know."""
    if len(userdata := found.get(_USERDATA, b"")) < USERDATA_HEADER.size:
        return None
    (opcode,) = USERDATA_HEADER.unpack_from(userdata)
    if opcode not in _OPCODES:
        return None
    nested = userdata[USERDATA_HEADER.size :]
    return PacketIn(Opcode(opcode), nested, found[_PACKET], field_values(found.get(_METADATA, b"")))
