"""The OpenFlow 1.3 messages that we send, as bytes.

They are packed here rather than by Ryu's classes, which are ten times slower than the switch,
lack several Nicira extensions, and would make offline commands wait for Ryu's import.
"""

from __future__ import annotations

import struct
from enum import IntEnum
from ipaddress import IPv6Address

from msgspec import Struct

from ryu_apps.openflow.actions import NICIRA, Action, actions_wire, nicira_property
from ryu_apps.openflow.flow import Flow, Meter
from ryu_apps.openflow.match import Match
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.holds import Ends

VERSION = 4
ONF = 0x4F4E4600
ANY = 0xFFFFFFFF
CONTROLLER_PORT, LOCAL_PORT = 0xFFFFFFFD, 0xFFFFFFFE
HEADER = struct.Struct("!BBHI")
_MATCH_HEADER = struct.Struct("!HH")
MAX_BODY = 0xFFFF - 32
"""What is left of a message after its own header and that of a bundle around it."""


class Type(IntEnum):
    HELLO = 0
    ERROR = 1
    ECHO_REQUEST = 2
    ECHO_REPLY = 3
    EXPERIMENTER = 4
    FEATURES_REQUEST = 5
    GET_CONFIG_REQUEST = 7
    SET_CONFIG = 9
    PACKET_IN = 10
    PACKET_OUT = 13
    FLOW_MOD = 14
    GROUP_MOD = 15
    PORT_MOD = 16
    MULTIPART_REQUEST = 18
    MULTIPART_REPLY = 19
    BARRIER_REQUEST = 20
    QUEUE_REQUEST = 22
    ASYNC_REQUEST = 26
    METER_MOD = 29


class Message(Struct, frozen=True, gc=False):
    type: int
    body: bytes = b""

    def wire(self, xid: int = 0) -> bytes:
        return HEADER.pack(VERSION, self.type, 8 + len(self.body), xid) + self.body


def _experimenter(vendor: int, subtype: int, body: bytes) -> Message:
    return Message(Type.EXPERIMENTER, struct.pack("!II", vendor, subtype) + body)


def _request(kind: int, body: bytes = b"") -> Message:
    return Message(Type.MULTIPART_REQUEST, struct.pack("!HH4x", kind, 0) + body)


def oxm_match(entries: bytes) -> bytes:
    length = 4 + len(entries)
    return _MATCH_HEADER.pack(1, length) + entries + bytes(-length % 8)


def match_wire(match: Match) -> bytes:
    return oxm_match(b"".join([term.wire for term in match]))


def list_flows(
    table: int, entries: bytes = b"", outputs: tuple[int, int] = (ANY, ANY),
    cookie: tuple[int, int] = (0, 0),
) -> Message:  # fmt: skip
    """Those that a match covers, with an output to a port and a group, and a masked cookie."""
    return _request(1, struct.pack("!B3xII4xQQ", table, *outputs, *cookie) + oxm_match(entries))


BARRIER = Message(Type.BARRIER_REQUEST)
DESCRIBE = _request(0)
LIST_FLOWS = list_flows(0xFF)
ALL_GROUPS, ALL_METERS = 0xFFFFFFFC, 0xFFFFFFFF
LIST_GROUPS = _request(7)
LIST_METERS = _request(10, struct.pack("!I4x", ANY))

MONITOR = struct.pack("!II", ONF, 1870)
"""Marks the request for a flow monitor, and each of its reports."""
# Monitor 1 reports every addition, deletion and change, in any table, that is not our own.
_EVERY_CHANGE = struct.pack("!IHHIB3x", 1, 0b1110, 4, ANY, 0xFF) + match_wire(())
WATCH_FLOWS = _request(0xFFFF, MONITOR + _EVERY_CHANGE)

CONFIGURE = (
    # Fragment handling `nx-match` lets flows see a first fragment's ports; whole packets come in.
    Message(Type.SET_CONFIG, struct.pack("!HH", 3, 0xFFFF)),
    # Only NXT_PACKET_IN2 carries `userdata`.
    _experimenter(NICIRA, 16, struct.pack("!I", 2)),
)

FLOW_MOD = struct.Struct("!QQBBHHHIIIH2x")
_ADD, _DELETE_STRICT = 0, 4


def instructions_wire(actions: tuple[Action, ...]) -> bytes:
    goto = b""
    if actions and actions[-1].is_instruction:
        actions, goto = actions[:-1], actions[-1].wire
    if not actions:
        return goto
    applied = actions_wire(actions)
    return struct.pack("!HH4x", 4, 8 + len(applied)) + applied + goto


def add_flow(flow: Flow, cookie: int) -> Message:
    """Add a flow, or replace the one in its slot and keep that one's counters."""
    table, priority, match = flow.slot
    return add_encoded(table, priority, cookie, match_wire(match), instructions_wire(flow.actions))


def add_encoded(
    table: int, priority: int, cookie: int, match: bytes, instructions: bytes
) -> Message:
    head = FLOW_MOD.pack(cookie, 0, table, _ADD, 0, 0, priority, ANY, ANY, ANY, 0)
    return Message(Type.FLOW_MOD, head + match + instructions)


def delete_flow(table: int, priority: int, match: bytes) -> Message:
    head = FLOW_MOD.pack(0, 0, table, _DELETE_STRICT, 0, 0, priority, ANY, ANY, ANY, 0)
    return Message(Type.FLOW_MOD, head + match)


def set_meter(meter: Meter, *, exists: bool) -> Message:
    packets_burst_and_stats = 0b1110
    head = struct.pack("!HHI", exists, packets_burst_and_stats, meter.slot)
    return Message(
        Type.METER_MOD, head + struct.pack("!HHII4x", 1, 16, meter.per_second, meter.burst)
    )


def delete_meter(meter_id: int) -> Message:
    return Message(Type.METER_MOD, struct.pack("!HHI", 2, 0, meter_id))


def delete_group(group_id: int) -> Message:
    return Message(Type.GROUP_MOD, struct.pack("!HHI", 2, 0, group_id))


def _bundle_control(verb: int) -> Message:
    return _experimenter(ONF, 2300, struct.pack("!IHH", 1, verb, 3))


# Bundle 1, atomic and ordered. A connection has one open at a time.
COMMIT_BUNDLE, DISCARD_BUNDLE = map(_bundle_control, (4, 6))
_BUNDLE_ADD = struct.pack("!III2xH", ONF, 2301, 1, 3)


def bundled(message: Message, xid: int) -> bytes:
    """A message as it is added to the bundle. Both must carry the same xid."""
    inner = message.wire(xid)
    return HEADER.pack(VERSION, Type.EXPERIMENTER, 24 + len(inner), xid) + _BUNDLE_ADD + inner


def packet_out(frame: bytes, actions: bytes) -> Message:
    head = struct.pack("!IIH6x", ANY, CONTROLLER_PORT, len(actions))
    return Message(Type.PACKET_OUT, head + actions + frame)


def forget_connections(
    address: str, *, zone: int | None = None, protocol: int = 0
) -> list[Message]:
    """Flush conntrack of what an address opened and what was opened to it. Takes OVS 3.1."""
    ends = Ends(source=address), Ends(destination=address)
    return [forget_matching(one, Ends(), zone=zone, protocol=protocol) for one in ends]


def forget_matching(original: Ends, reply: Ends, *, zone: int | None, protocol: int) -> Message:
    """Flush conntrack of the connections whose two directions have these ends. Takes OVS 3.1."""
    body = struct.pack("!B7x", protocol)
    for direction, ends in enumerate((original, reply)):
        values: list[str | int] = [*ends]
        if given := [nicira_property(n, _end_wire(one)) for n, one in enumerate(values) if one]:
            body += nicira_property(direction, bytes(4) + b"".join(given))
    where = b"" if zone is None else nicira_property(2, struct.pack("!H", zone))
    return _experimenter(NICIRA, 32, body + where)


def _end_wire(value: str | int) -> bytes:
    """A port, or an address as IPv6 has it."""
    if isinstance(value, int):
        return struct.pack("!H", value)
    return IPv6Address(value if is_ipv6(value) else f"::ffff:{value}").packed


def forget_zone(zone: int) -> Message:
    return _experimenter(NICIRA, 29, struct.pack("!6xH", zone))


def map_geneve_option(option_class: int, option_type: int, length: int) -> Message:
    """Make `tun_metadata0` stand for an option. A switch that already does so refuses."""
    return _experimenter(
        NICIRA, 24, struct.pack("!H6xHBBH2x", 0, option_class, option_type, length, 0)
    )
