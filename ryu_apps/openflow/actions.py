"""Actions. Each is made once, in both its forms: `ovs-ofctl` text, and OpenFlow 1.3 bytes."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address
from typing import Literal

from msgspec import Struct

from ryu_apps.openflow.fields import Bits, Field
from ryu_apps.openflow.match import read_term
from ryu_apps.state.addresses import is_ipv6

NICIRA = 0x2320
NO_TABLE = 0xFF

_once = lru_cache(maxsize=1 << 12)


class Action(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    text: str
    wire: bytes
    is_instruction: bool = False


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _standard(text: str, kind: int, body: bytes) -> Action:
    body += bytes((4 - len(body)) % 8)
    return Action(text, struct.pack("!HH", kind, 4 + len(body)) + body)


def _nicira(text: str, subtype: int, body: bytes) -> Action:
    return _standard(text, 0xFFFF, struct.pack("!IH", NICIRA, subtype) + body)


def _span(bits: Bits) -> int:
    return bits.offset << 6 | bits.width - 1


def actions_text(actions: tuple[Action, ...]) -> str:
    return ",".join(action.text for action in actions)


def actions_wire(actions: Iterable[Action]) -> bytes:
    return b"".join([action.wire for action in actions])


@_once
def goto(table: int) -> Action:
    """Continue in a later table. Must be a flow's last action."""
    return Action(f"goto_table:{table:d}", struct.pack("!HHB3x", 1, 8, table), True)


@_once
def resubmit(table: int) -> Action:
    """Run any table, then come back."""
    return _nicira(f"resubmit(,{table:d})", 14, struct.pack("!HB", 0xFFF8, table))


@_once
def output(port: int | Bits) -> Action:
    if isinstance(port, int):
        return _standard(f"output:{port}", 0, struct.pack("!IH", port, 0))
    body = struct.pack("!HIH6x", _span(port), port.field.action_header, 0xFFFF)
    return _nicira(f"output:{port}", 15, body)


@_once
def load(target: Field | Bits, value: int) -> Action:
    bits = target.whole
    body = struct.pack("!HIQ", _span(bits), bits.field.action_header, value)
    return _nicira(f"load:{value:#x}->{bits}", 7, body)


@_once
def set_field(field: Field, value: int | str) -> Action:
    condition = read_term(field, value)
    return _standard(f"set_field:{field.show(condition.value)}->{field.name}", 25, condition.wire)


@_once
def move(source: Field | Bits, target: Field | Bits) -> Action:
    src, dst = source.whole, target.whole
    body = struct.pack(
        "!HHHII",
        src.width,
        src.offset,
        dst.offset,
        src.field.action_header,
        dst.field.action_header,
    )
    return _nicira(f"move:{src}->{dst}", 6, body)


def _stack(verb: str, subtype: int, bits: Bits) -> Action:
    body = struct.pack("!HIH6x", bits.offset, bits.field.action_header, bits.width)
    return _nicira(f"{verb}:{bits}", subtype, body)


@_once
def push(source: Field | Bits) -> Action:
    return _stack("push", 27, source.whole)


@_once
def pop(target: Field | Bits) -> Action:
    return _stack("pop", 28, target.whole)


def swap(one: Field | Bits, other: Field | Bits) -> tuple[Action, ...]:
    return push(one), move(other, one), pop(other)


DEC_TTL = _standard("dec_ttl", 24, b"")
PUSH_VLAN = _standard("push_vlan:0x8100", 17, b"\x81\x00")
POP_VLAN = _standard("pop_vlan", 18, b"")


@_once
def conjunction(conj_id: int, clause: int, clauses: int) -> Action:
    """Satisfy one clause, counted from 1, of a conjunctive match."""
    body = struct.pack("!BBI", clause - 1, clauses, conj_id)
    return _nicira(f"conjunction({conj_id},{clause}/{clauses})", 34, body)


@_once
def ct(
    *on_commit: Action, zone: Bits | Field, table: int = NO_TABLE, commit: bool = False,
    translate: Action | None = None,
) -> Action:  # fmt: skip
    """Pass through conntrack, and continue in `table` with its verdict."""
    source, nested = zone.whole, (translate, *on_commit) if translate else on_commit
    words = ["commit"] * commit + [f"table={table:d}"] * (table != NO_TABLE) + [f"zone={source}"]
    if translate:
        words.append(translate.text)
    if on_commit:
        words.append(f"exec({actions_text(on_commit)})")
    body = struct.pack("!HIHB3xH", commit, source.field.action_header, _span(source), table, 0)
    return _nicira(f"ct({','.join(words)})", 35, body + actions_wire(nested))


def nat(end: Literal["src", "dst"] = "dst", address: str = "", port: int = 0) -> Action:
    """For `ct`: translate one end of a new connection or, with no address, as was done before."""
    if not address:
        return _nicira("nat", 36, bytes(6))
    parsed = ip_address(address)
    present = (0x01 if parsed.version == 4 else 0x04) | (0x10 if port else 0)
    target = parsed.packed + (struct.pack("!H", port) if port else b"")
    body = struct.pack("!2xHH", 1 if end == "src" else 2, present) + target
    return _nicira(f"nat({end}={with_port(address, port)})", 36, body)


def with_port(address: str, port: int) -> str:
    """An address and its port, if it has one: `10.0.0.1:80` or `[fd00::1]:80`."""
    if not port:
        return address
    return f"[{address}]:{port}" if is_ipv6(address) else f"{address}:{port}"


@_once
def check_packet_larger(length: int, target: Bits) -> Action:
    """Set a bit if the frame is longer than `length`, and clear it otherwise."""
    body = struct.pack("!HHI6x", length, target.offset, target.field.action_header)
    return _nicira(f"check_pkt_larger({length})->{target}", 49, body)


CT_CLEAR = _nicira("ct_clear", 43, b"")


def clone(*actions: Action) -> Action:
    """Run actions on a copy of the packet and of its registers."""
    return _nicira(f"clone({actions_text(actions)})", 42, bytes(6) + actions_wire(actions))


@_once
def choose(target: Bits, choices: int, basis: int = 0) -> Action:
    """Load a number below `choices`, the same for both directions of a connection."""
    body = struct.pack(
        "!HH2xHHI2xHI", 3, basis, 0, choices - 1, 0, _span(target), target.field.action_header
    )
    return _nicira(f"multipath(symmetric_l3l4+udp,{basis},modulo_n,{choices},0,{target})", 10, body)


def nicira_property(kind: int, value: bytes) -> bytes:
    return padded(struct.pack("!HH", kind, 4 + len(value)) + value)


@_once
def controller(userdata: bytes, meter: int) -> Action:
    """Send a copy to the controller. The meter limits the copy, not the packet."""
    body = bytes(6) + nicira_property(3, userdata) + nicira_property(5, struct.pack("!I", meter))
    return _nicira(f"controller(userdata={userdata.hex('.')},meter_id={meter})", 37, body)


def note(data: bytes) -> Action:
    data += bytes((6 - len(data)) % 8)
    return _nicira(f"note:{data.hex('.')}", 8, data)
