"""What OVN asks of its controller in `controller(userdata=…)`, nested actions included."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ryu_apps.openflow.actions import NICIRA, NO_TABLE
from ryu_apps.openflow.fields import FIELDS
from ryu_apps.openflow.parser import MAX_NESTING, Entry, options
from ryu_apps.openflow.spellings import Slice, bits_of, field_named, shown
from ryu_apps.pipelines.neighbours import USERDATA_HEADER
from ryu_apps.state.addresses import ip_text


class Request(NamedTuple):
    name: str
    """In OVN's notation."""
    wish: str
    """Follows "have the controller"."""
    follows: str = ""
    """What comes after the header: "actions", "lease", "log", "mtu" or "result"."""


# By opcode.
_REQUESTS = (
    Request("arp", "make an ARP request of the packet", "actions"),
    Request("put_arp", "bind the address in reg0 to the source MAC"),
    Request("put_dhcp_opts", "make a DHCP answer of the packet", "lease"),
    Request("nd_na", "make a neighbour advertisement", "actions"),
    Request("put_nd", "bind the address in xxreg0 to the source MAC"),
    Request("put_dhcpv6_opts", "make a DHCPv6 answer of the packet", "result"),
    Request("dns_lookup", "answer the DNS query", "result"),
    Request("log", "log the packet", "log"),
    Request("put_nd_ra_opts", "make a router advertisement of the packet", "result"),
    Request("nd_ns", "make a neighbour solicitation of the packet", "actions"),
    Request("icmp", "make an ICMP message about the packet", "actions"),
    Request("tcp_reset", "make a TCP reset", "actions"),
    Request("nd_na_router", "make a router's neighbour advertisement", "actions"),
    Request("put_icmp4_frag_mtu", "put an MTU into the ICMP message", "mtu"),
    Request("icmp4_error", "make an ICMP error about the packet", "actions"),
    Request("trigger_event", "record an event"),
    Request("igmp", "learn who has joined the multicast group"),
    Request("bind_vport", "bind a virtual port to the input port"),
    Request("handle_svc_check", "take the answer to a health check"),
    Request("handle_dhcpv6_reply", "take a DHCPv6 server's reply"),
    Request("icmp6_error", "make an ICMPv6 error about the packet", "actions"),
    Request("put_icmp6_frag_mtu", "put an MTU into the ICMPv6 message", "mtu"),
    Request("reject", "make a TCP reset or an ICMP error", "actions"),
    Request("handle_bfd_msg", "take a BFD message"),
    Request("sctp_abort", "make an SCTP abort", "actions"),
    Request("put_fdb", "learn that the source MAC is behind the input port"),
)
REFUSALS = ("icmp", "icmp4_error", "icmp6_error", "tcp_reset", "reject", "sctp_abort")

# Nicira's older numbers for fields, which OVN still uses in `load` and `move`.
_NXM0 = (
    "in_port", "dl_dst", "dl_src", "dl_type", "vlan_tci", "nw_tos", "nw_proto", "nw_src", "nw_dst",
    "tcp_src", "tcp_dst", "udp_src", "udp_dst", "icmp_type", "icmp_code",
    "arp_op", "arp_spa", "arp_tpa",
)  # fmt: skip
_NXM1 = (
    "tun_id", "arp_sha", "arp_tha", "ipv6_src", "ipv6_dst", "icmpv6_type", "icmpv6_code",
    "nd_target", "nd_sll", "nd_tll",
)  # fmt: skip
_BY_HEADER = {
    **{(field.oxm_class, field.number): field_named(name) for name, field in FIELDS.items()},
    **{(0, number): name for number, name in enumerate(_NXM0)},
    **{(1, number): name for number, name in enumerate(_NXM1, 16)},
    **{(1, 111 + number): f"xxreg{number}" for number in range(4)},
    **{(0x8001, number): f"xreg{number}" for number in range(8)},
}
_BARE = {17: "push_vlan", 18: "pop_vlan", 24: "dec_ttl"}
_BARE_NICIRA = {17: "exit", 18: "dec_ttl", 21: "dec_ttl", 43: "ct_clear"}
_VERDICTS = ("allow", "drop", "reject")
_DHCP_ADDRESSES = {1: "netmask", 3: "router", 6: "dns_server", 54: "server_id"}
_DHCP_NUMBERS = {26: "mtu", 51: "lease_time", 58: "T1", 59: "T2"}
_DHCP_TEXTS = {12: "hostname", 15: "domain_name"}


class Userdata(NamedTuple):
    request: Request
    arguments: str = ""
    actions: str = ""
    """The nested actions, as `ovs-ofctl` would write them."""


@lru_cache(maxsize=1 << 12)
def decode(dotted: str) -> Userdata | None:
    """None unless the header is OVN's. What follows it stays bytes if it is not understood."""
    data = bytes.fromhex(dotted.replace(".", ""))
    if len(data) < USERDATA_HEADER.size or any(data[4:8]):
        return None
    (opcode,), body = USERDATA_HEADER.unpack_from(data), data[USERDATA_HEADER.size :]
    if opcode >= len(_REQUESTS):
        return None
    request = _REQUESTS[opcode]
    try:
        if request.follows == "actions":
            return Userdata(request, actions=_actions(body, 0))
        # Ours gives the lease's length where OVN has a register's class: 1, or 0x8001.
        if request.follows == "lease" and 1 < (size := int.from_bytes(body[:2], "big")) < 0x8000:
            lease, rest = body[2 : 2 + size], body[2 + size :]
            return Userdata(request, ", ".join(_lease(lease)), _actions(rest, 0))
        return Userdata(request, _arguments(request.follows, body))
    except (struct.error, LookupError, ValueError):
        return Userdata(request, f"not decoded: {body.hex('.')}")


def requests(entry: Entry) -> list[str]:
    """The names of what a flow asks of the controller."""
    sent = (options(str(one)).get("userdata", "") for one in entry.values("controller"))
    return [decoded.request.name for decoded in map(decode, sent) if decoded]


def _arguments(kind: str, body: bytes) -> str:
    if kind == "log":
        name = body[2:].rstrip(b"\0").decode(errors="replace")
        return f'verdict={_VERDICTS[body[0]]}, severity={body[1]}, name="{name}"'
    if kind == "mtu":
        return str(int.from_bytes(body, "big"))
    if kind in ("lease", "result"):
        header, offset = struct.unpack_from("!II", body)
        rest = _lease(body[8:]) if kind == "lease" else filter(None, [body[8:].hex(".")])
        return ", ".join([f"result in {_slice(header, offset, 1)}", *rest])
    return body.hex(".")


def _lease(data: bytes) -> Iterator[str]:
    yield f"offerip={ip_text(*struct.unpack_from('!I', data))}"
    at = 4
    while at < len(data):
        code, value = data[at], data[at + 2 : at + 2 + data[at + 1]]
        at += 2 + len(value)
        if code in _DHCP_ADDRESSES:
            addresses = (ip_text(number) for (number,) in struct.iter_unpack("!I", value))
            yield f"{_DHCP_ADDRESSES[code]}={' '.join(addresses)}"
        elif code in _DHCP_NUMBERS:
            yield f"{_DHCP_NUMBERS[code]}={int.from_bytes(value, 'big')}"
        elif code in _DHCP_TEXTS:
            yield f'{_DHCP_TEXTS[code]}="{value.decode(errors="replace")}"'
        else:
            yield f"option {code}={value.hex('.')}"


def _field(header: int) -> str:
    return _BY_HEADER[header >> 16, header >> 9 & 0x7F]


def _slice(header: int, offset: int, width: int) -> Slice:
    return bits_of(_field(header), offset, width)


def _actions(data: bytes, depth: int) -> str:
    texts, at = [], 0
    while at < len(data):
        kind, length = struct.unpack_from("!HH", data, at)
        if length < 8 or at + length > len(data) or depth >= MAX_NESTING:
            raise ValueError("not a list of actions")
        texts.append(_action(kind, data[at + 4 : at + length], depth))
        at += length
    return ",".join(texts)


def _action(kind: int, body: bytes, depth: int) -> str:
    (word,) = struct.unpack_from("!I", body)
    if kind == 0xFFFF and word == NICIRA:
        return _nicira(int.from_bytes(body[4:6], "big"), body[6:], depth)
    if kind == 25:
        return _set_field(body)
    if kind == 28:
        return _move(*struct.unpack_from("!HHH2xII", body))
    if kind == 0:
        return "IN_PORT" if word == 0xFFFFFFF8 else f"output:{word}"
    return f"group:{word}" if kind == 22 else _BARE[kind]


def _move(width: int, source_at: int, target_at: int, source: int, target: int) -> str:
    return f"move:{_slice(source, source_at, width)}->{_slice(target, target_at, width)}"


def _set_field(entry: bytes) -> str:
    (header,) = struct.unpack_from("!I", entry)
    field, data = _field(header), entry[4 : 4 + (header & 0xFF)]
    parts = (data[: len(data) // 2], data[len(data) // 2 :]) if header & 0x100 else (data,)
    values = (shown(field, int.from_bytes(part, "big")) for part in parts)
    return f"set_field:{'/'.join(values)}->{field}"


def _nicira(subtype: int, body: bytes, depth: int) -> str:
    if subtype == 6:
        return _move(*struct.unpack_from("!HHHII", body))
    if subtype == 7:
        span, header, value = struct.unpack_from("!HIQ", body)
        return f"load:{value:#x}->{_slice(header, span >> 6, span % 64 + 1)}"
    if subtype == 15:
        span, header = struct.unpack_from("!HI", body)
        return f"output:{_field(header)}[{span >> 6}..{(span >> 6) + span % 64}]"
    if subtype in (14, 44):
        port, table = struct.unpack_from("!HB", body)
        return f"resubmit({'' if port == 0xFFF8 else port},{'' if table == NO_TABLE else table})"
    if subtype in (27, 28):
        offset, header, width = struct.unpack_from("!HIH", body)
        return f"{'push' if subtype == 27 else 'pop'}:{_slice(header, offset, width)}"
    if subtype == 33:
        return _set_field(body)
    if subtype == 35:
        return _conntrack(body, depth)
    if subtype == 8:
        return f"note:{body.hex('.')}"
    if subtype == 42:
        return f"clone({_actions(body[6:], depth + 1)})"
    if subtype == 37:
        return f"controller({','.join(_controller_options(body[6:]))})"
    return _BARE_NICIRA[subtype]


def _conntrack(body: bytes, depth: int) -> str:
    flags, source, zone, table = struct.unpack_from("!HIHB", body)
    words = ["commit"] * (flags & 1) + [f"table={table}"] * (table != NO_TABLE)
    words.append(f"zone={_slice(source, zone >> 6, zone % 64 + 1) if source else zone}")
    if nested := _actions(body[14:], depth + 1):
        words.append(f"exec({nested})")
    return f"ct({','.join(words)})"


def _controller_options(data: bytes) -> Iterator[str]:
    at = 0
    while at < len(data):
        kind, length = struct.unpack_from("!HH", data, at)
        if kind == 3:
            yield f"userdata={data[at + 4 : at + length].hex('.')}"
        elif kind == 4:
            yield "pause"
        at += max(8, length + -length % 8)
