"""Fields and values, from any of the spellings that Open vSwitch has had to one."""

from __future__ import annotations

import re
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple

from ryu_apps.openflow.fields import FIELDS
from ryu_apps.state.addresses import mac_number

PortId = int | str
"""A number, a name, or a reserved port such as LOCAL."""

RESERVED_PORTS = (
    "LOCAL",
    "NORMAL",
    "FLOOD",
    "ALL",
    "IN_PORT",
    "CONTROLLER",
    "TABLE",
    "ANY",
    "NONE",
)

_SYNONYMS = {
    "eth_src": "dl_src",
    "eth_dst": "dl_dst",
    "eth_type": "dl_type",
    "tunnel_id": "tun_id",
    "ip_src": "nw_src",
    "ip_dst": "nw_dst",
    "ipv4_src": "nw_src",
    "ipv4_dst": "nw_dst",
    "ip_proto": "nw_proto",
    "ip_frag": "nw_frag",
    "tp_src": "tcp_src",
    "tp_dst": "tcp_dst",
    "icmpv4_type": "icmp_type",
    "icmpv4_code": "icmp_code",
    "ipv6_nd_target": "nd_target",
    "ipv6_nd_sll": "nd_sll",
    "ipv6_nd_tll": "nd_tll",
    "short_in_port": "in_port",
    "in_port_oxm": "in_port",
    **{field.nxm_name: name for name, field in FIELDS.items() if name != "short_in_port"},
}
_PREFIX = re.compile(r"(?:NXM|OXM|NXOXM|ONFOXM|ERICOXM)_(?:OF_|NX_|ET_)?")
_WIDE_REGISTER = re.compile(r"(xx?)reg(\d+)")
_OTHER_FIELDS = re.compile(
    r"x{0,2}reg\d+|(?:tun|nsh|mpls|ct|nd|ipv6|icmpv6|erspan|gtpu)_\w+|ns[pi]|nshc\d|dp_hash"
    r"|recirc_id|packet_type|actset_output|skb_priority|tcp_flags|(?:dl_)?vlan(?:_\w+|\d)?"
    r"|(?:nw|ip)_(?:tos|ecn|dscp)"
)
_SLICE = re.compile(r"(\w+)(?:\[(?:(\d{1,4})(?:\.\.(\d{1,4}))?)?\])?")
_IPV4 = re.compile(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})")
_MAC = re.compile(r"(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}")
_PORT_NAME = re.compile(r'"[^"]+"|[A-Za-z_][\w.-]*')


class Slice(NamedTuple):
    """Some bits of a field."""

    field: str
    offset: int = 0
    width: int = 0
    """0 for the whole field."""

    def __str__(self) -> str:
        last = f"..{self.offset + self.width - 1}" if self.width > 1 else ""
        return f"{self.field}[{self.offset}{last}]" if self.width else self.field


@lru_cache(maxsize=1 << 10)
def field_named(spelling: str) -> str:
    name = _SYNONYMS.get(spelling) or _PREFIX.sub("", spelling).lower().replace("pkt_reg", "xreg")
    name = _SYNONYMS.get(name, name)
    if name not in FIELDS and not _OTHER_FIELDS.fullmatch(name):
        raise ValueError(f'"{spelling}" is not a field')
    return name


@lru_cache(maxsize=1 << 10)
def width_of(field: str) -> int:
    """0 if it is not known."""
    if wide := _WIDE_REGISTER.fullmatch(field):
        return 64 * len(wide[1])
    return FIELDS[field].width if field in FIELDS else 0


def bits_of(field: str, offset: int, width: int) -> Slice:
    """A slice in its plainest form: OVN writes reg0 as `xxreg0[96..127]`."""
    whole = width_of(field)
    if _WIDE_REGISTER.fullmatch(field) and offset // 32 == (offset + width - 1) // 32:
        last = (int(field.rpartition("g")[2]) + 1) * whole // 32 - 1
        field, offset, whole = f"reg{last - offset // 32}", offset % 32, 32
    return Slice(field) if (offset, width) == (0, whole) else Slice(field, offset, width)


@lru_cache(maxsize=1 << 12)
def read_slice(text: str) -> Slice:
    if not (found := _SLICE.fullmatch(text)):
        raise ValueError(f'"{text}" is not a field')
    field, first, last = field_named(found[1]), found[2], found[3] or found[2]
    return bits_of(field, int(first), int(last) - int(first) + 1) if first else Slice(field)


def runs(mask: int) -> list[tuple[int, int]]:
    """The offset and width of each run of ones."""
    return [(run.start(), len(run[0])) for run in re.finditer("1+", f"{mask:b}"[::-1])]


@lru_cache(maxsize=1 << 12)
def read_number(text: str) -> int:
    """A number, in decimal or hex, or an address."""
    try:
        if (found := _IPV4.fullmatch(text)) is not None:
            return int.from_bytes(bytes(map(int, found.groups())), "big")
        if ":" in text:
            return mac_number(text) if _MAC.fullmatch(text) else int(IPv6Address(text))
        if text[:1].isdigit():
            return int(text, 0)
    except ValueError:
        pass
    raise ValueError(f'"{text}" is not a number or an address')


def read_masked(field: str, text: str) -> tuple[int, int | None]:
    """A value and, unless it is exact, its mask."""
    written, slash, masking = text.partition("/")
    value, width = read_number(written), width_of(field)
    if width and value >> width and not field.startswith("tun_metadata"):
        raise ValueError(f"{written} does not fit in {field}")
    if not slash:
        return value, None
    if masking.isdigit() and ("." in written or ":" in written):
        if int(masking) > width:
            raise ValueError(f'"{text}" has too long a prefix')
        mask = (1 << width) - (1 << width - int(masking))
    else:
        mask = read_number(masking)
        if width and mask >> width and not field.startswith("tun_metadata"):
            raise ValueError(f"the mask {masking} does not fit in {field}")
    return value & mask, None if mask == (1 << width) - 1 else mask


def read_port(text: str) -> PortId:
    if text.upper() in RESERVED_PORTS:
        return text.upper()
    return text.strip('"') if _PORT_NAME.fullmatch(text) else read_number(text)


def shown(field: str, value: int, mask: int | None = None) -> str:
    """A value as its field is usually written. A small number is in decimal."""
    known = FIELDS.get(field)
    if mask is None and value < 10 and (not known or known.show is hex):
        return str(value)
    if known:
        return known.value_text(value, known.all_ones if mask is None else mask)
    return hex(value) if mask is None else f"{value:#x}/{mask:#x}"
