"""Reads the messages that other Ryu apps send, and writes those that we hand to them."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from ryu_apps.openflow import messages
from ryu_apps.openflow.messages import ANY, FLOW_MOD, HEADER, Message, Type
from ryu_apps.openflow.replies import Error, LiveFlow, Properties, oxm_entries

NOT_PERMITTED, OVERLAP = Error(1, 5), Error(5, 3)
DELETE_DEFINITION = 2
"""The command that deletes, in a group-mod and in a meter-mod."""

_QUOTED_BYTES = 64
_FLOODS = (0xFFFFFFFA, 0xFFFFFFFB, 0xFFFFFFFC)  # NORMAL, FLOOD and ALL
_PACKET, _FULL_LENGTH, _TABLE, _COOKIE, _REASON, _METADATA, _USERDATA = 0, 1, 3, 4, 5, 6, 7


class Command(IntEnum):
    ADD = 0
    MODIFY = 1
    MODIFY_STRICT = 2
    DELETE = 3
    DELETE_STRICT = 4


class FlowMod(NamedTuple):
    """Its fields are in their order on the wire."""

    cookie: int
    cookie_mask: int
    table: int
    command: Command
    idle_timeout: int
    hard_timeout: int
    priority: int
    buffer_id: int
    out_port: int
    out_group: int
    flags: int
    match: bytes
    """Its OXM entries."""
    instructions: bytes

    @staticmethod
    def read(message: bytes) -> FlowMod:
        """Raises ValueError or struct.error if it is malformed."""
        head = list(FLOW_MOD.unpack_from(message, HEADER.size))
        head[3] = Command(head[3])
        rest = message[HEADER.size + FLOW_MOD.size :]
        (length,) = struct.unpack_from("!2xH", rest)
        return FlowMod._make([*head, rest[4:length], rest[length + -length % 8 :]])

    @property
    def deletes(self) -> bool:
        return self.command in (Command.DELETE, Command.DELETE_STRICT)

    @property
    def is_strict(self) -> bool:
        """Whether it concerns one flow, of its own priority."""
        return self.command not in (Command.MODIFY, Command.DELETE)

    def message(self) -> Message:
        head = FLOW_MOD.pack(*self[:-2])
        return Message(Type.FLOW_MOD, head + messages.oxm_match(self.match) + self.instructions)

    def survey(self) -> Message:
        """Asks for the flows that it covers. Only the switch knows which matches mean the same."""
        outputs = (self.out_port, self.out_group) if self.deletes else (ANY, ANY)
        mask = 0 if self.command is Command.ADD else self.cookie_mask
        return messages.list_flows(self.table, self.match, outputs, (self.cookie & mask, mask))

    def aimed_at(self, flow: LiveFlow) -> FlowMod:
        """The same change, to one flow alone."""
        command = Command.DELETE_STRICT if self.deletes else Command.MODIFY_STRICT
        return self._replace(
            command=command, table=flow.table, priority=flow.priority, match=flow.match
        )


def adds_flow(message: bytes) -> bool:
    """Whether it is a flow-mod that `FlowMod.read` can read, and that adds."""
    with suppress(ValueError, struct.error):
        return message[1] == Type.FLOW_MOD and FlowMod.read(message).command is Command.ADD
    return False


def bits_matched(flow: LiveFlow) -> int:
    def bits(entry: bytes) -> int:
        size, is_masked = entry[3], entry[2] & 1
        return int.from_bytes(entry[-(size // 2) :], "big").bit_count() if is_masked else 8 * size

    return sum(map(bits, oxm_entries(flow.match)))


def split(data: bytes) -> Iterator[bytes]:
    """The messages in one write."""
    while len(data) >= HEADER.size:
        length = max(HEADER.unpack_from(data)[2], HEADER.size)
        yield data[:length]
        data = data[length:]


def definition_change(message: bytes) -> tuple[int, int]:
    """The command and the id in a group-mod or a meter-mod."""
    command, number = struct.unpack_from("!H2xI", message, HEADER.size)
    return command, number


def floods(packet_out: bytes) -> bool:
    (size,) = struct.unpack_from("!H", packet_out, 16)
    actions = packet_out[24 : 24 + size]
    while actions:
        kind, length, port = struct.unpack_from("!HHI", actions)
        if kind == 0 and port in _FLOODS:
            return True
        actions = actions[max(length, 8) :]
    return False


def error_for(request: bytes, error: Error) -> bytes:
    """The error message by which a switch would refuse a request."""
    body = struct.pack("!HH", *error) + request[:_QUOTED_BYTES]
    return Message(Type.ERROR, body).wire(HEADER.unpack_from(request)[3])


def plain_packet_in(found: Properties) -> bytes | None:
    """An NXT_PACKET_IN2 as the OFPT_PACKET_IN that Ryu parses. None for ours, with userdata."""
    if _USERDATA in found:
        return None
    frame = found[_PACKET]
    size, reason, table = (
        int.from_bytes(found.get(kind, b""), "big") for kind in (_FULL_LENGTH, _REASON, _TABLE)
    )
    cookie = int.from_bytes(found.get(_COOKIE, b"\xff" * 8)[-8:], "big")
    # OpenFlow 1.3 has one reason, "action", for all those that were added after its three.
    reason = reason if reason < 3 else 1
    head = struct.pack("!IHBBQ", ANY, size or len(frame), reason, table, cookie)
    match = messages.oxm_match(found.get(_METADATA, b""))
    return Message(Type.PACKET_IN, head + match + bytes(2) + frame).wire()
