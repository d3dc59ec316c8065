"""The packet and pipeline fields that flows match and change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from ipaddress import IPv6Address

from msgspec import Struct

from ryu_apps.state.addresses import ip_text, mac_text

_NXM0, _NXM1, _BASIC = 0x0000, 0x0001, 0x8000
_HAS_MASK = 0x100

FIELDS: dict[str, Field] = {}
"""By name, in the order that a match must keep: a field comes after its prerequisites."""


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    """As a match spells it."""
    nxm_name: str
    """As `load` and `move` spell it."""
    oxm_class: int
    number: int
    width: int
    show: Callable[[int], str] = hex
    nxm: tuple[int, int] | None = None
    """The older class and number, if it has them, by which OVS names it in actions."""
    order: int = field(default_factory=lambda: len(FIELDS))

    def __post_init__(self) -> None:
        FIELDS[self.name] = self

    @cached_property
    def size(self) -> int:
        return (self.width + 7) // 8

    @cached_property
    def header(self) -> int:
        return self.oxm_class << 16 | self.number << 9 | self.size

    @cached_property
    def action_header(self) -> int:
        return self.nxm[0] << 16 | self.nxm[1] << 9 | self.size if self.nxm else self.header

    @cached_property
    def all_ones(self) -> int:
        return (1 << self.width) - 1

    @cached_property
    def whole(self) -> Bits:
        return Bits(self, 0, self.width)

    def term(self, value: int, mask: int) -> Term:
        """The condition that the bits of `mask` are those of `value`, which has no others."""
        size = self.size
        if mask == self.all_ones:
            wire = (self.header << 8 * size | value).to_bytes(4 + size, "big")
            return Term(self.order, self, value, self.all_ones, wire)
        entry = (self.header + _HAS_MASK + size << 8 * size | value) << 8 * size | mask
        return Term(self.order, self, value, mask, entry.to_bytes(4 + 2 * size, "big"))

    def value_text(self, value: int, mask: int) -> str:
        """A value as `ovs-ofctl` prints it, with a prefix length where an address's mask is one."""
        if mask == self.all_ones:
            return self.show(value)
        if self.show in (ip_text, _ipv6_text) and (
            not mask or mask + (mask & -mask) == 1 << self.width
        ):
            return f"{self.show(value)}/{mask.bit_count()}"
        show = hex if self.show is str else self.show
        return f"{show(value)}/{show(mask)}"

    def bits(self, offset: int = 0, width: int = 0, *, name: str = "", purpose: str = "") -> Bits:
        """Some bits of this field; by default, all from `offset` on."""
        return Bits(self, offset, width or self.width - offset, name, purpose)


class Term(Struct, frozen=True, order=True, gc=False, cache_hash=True):
    """One condition of a match."""

    order: int
    field: Field
    value: int
    mask: int
    wire: bytes
    """As an OXM entry."""


class Bits(Struct, frozen=True, gc=False, cache_hash=True):
    """Part of a field. A pipeline declares its registers as these, with name and purpose."""

    field: Field
    offset: int
    width: int
    name: str = ""
    purpose: str = ""

    @property
    def whole(self) -> Bits:
        return self

    @lru_cache(maxsize=1 << 12)  # noqa: B019  (registers live as long as the process)
    def equals(self, value: int, mask: int = -1) -> Term:
        mask &= (1 << self.width) - 1
        return self.field.term((value & mask) << self.offset, mask << self.offset)

    def read(self, field_value: int) -> int:
        return field_value >> self.offset & (1 << self.width) - 1

    def __str__(self) -> str:
        last = self.offset + self.width - 1
        span = str(last) if self.width == 1 else f"{self.offset}..{last}"
        return f"{self.field.nxm_name}[{'' if self.width == self.field.width else span}]"


def _ipv6_text(number: int) -> str:
    return str(IPv6Address(number))


CT_STATE = Field("ct_state", "NXM_NX_CT_STATE", _NXM1, 105, 32)
CT_ZONE = Field("ct_zone", "NXM_NX_CT_ZONE", _NXM1, 106, 16, str)
CT_MARK = Field("ct_mark", "NXM_NX_CT_MARK", _NXM1, 107, 32)
CT_LABEL = Field("ct_label", "NXM_NX_CT_LABEL", _NXM1, 108, 128)
CONJ_ID = Field("conj_id", "NXM_NX_CONJ_ID", _NXM1, 37, 32, str)
PKT_MARK = Field("pkt_mark", "NXM_NX_PKT_MARK", _NXM1, 33, 32)
REG = [Field(f"reg{n}", f"NXM_NX_REG{n}", _NXM1, n, 32) for n in range(16)]
XXREG = [Field(f"xxreg{n}", f"NXM_NX_XXREG{n}", _NXM1, 111 + n, 128) for n in range(2)]
TUN_ID = Field("tun_id", "NXM_NX_TUN_ID", _BASIC, 38, 64, nxm=(_NXM1, 16))
TUN_SRC = Field("tun_src", "NXM_NX_TUN_IPV4_SRC", _NXM1, 31, 32, ip_text)
TUN_DST = Field("tun_dst", "NXM_NX_TUN_IPV4_DST", _NXM1, 32, 32, ip_text)
TUN_OPTION = Field("tun_metadata0", "NXM_NX_TUN_METADATA0", _NXM1, 40, 32)
METADATA = Field("metadata", "OXM_OF_METADATA", _BASIC, 2, 64)
IN_PORT = Field("in_port", "OXM_OF_IN_PORT", _BASIC, 0, 32, str)
SHORT_IN_PORT = Field("short_in_port", "NXM_OF_IN_PORT", _NXM0, 0, 16, str)
ETH_SRC = Field("dl_src", "NXM_OF_ETH_SRC", _BASIC, 4, 48, mac_text, nxm=(_NXM0, 2))
ETH_DST = Field("dl_dst", "NXM_OF_ETH_DST", _BASIC, 3, 48, mac_text, nxm=(_NXM0, 1))
VLAN_TCI = Field("vlan_tci", "NXM_OF_VLAN_TCI", _NXM0, 4, 16)
VLAN_VID = Field("vlan_vid", "OXM_OF_VLAN_VID", _BASIC, 6, 13)
ETH_TYPE = Field("dl_type", "NXM_OF_ETH_TYPE", _BASIC, 5, 16, nxm=(_NXM0, 3))
IP_SRC = Field("nw_src", "NXM_OF_IP_SRC", _BASIC, 11, 32, ip_text, nxm=(_NXM0, 7))
IP_DST = Field("nw_dst", "NXM_OF_IP_DST", _BASIC, 12, 32, ip_text, nxm=(_NXM0, 8))
IPV6_SRC = Field("ipv6_src", "NXM_NX_IPV6_SRC", _BASIC, 26, 128, _ipv6_text, nxm=(_NXM1, 19))
IPV6_DST = Field("ipv6_dst", "NXM_NX_IPV6_DST", _BASIC, 27, 128, _ipv6_text, nxm=(_NXM1, 20))
IP_PROTO = Field("nw_proto", "NXM_OF_IP_PROTO", _BASIC, 10, 8, str, nxm=(_NXM0, 6))
IP_TTL = Field("nw_ttl", "NXM_NX_IP_TTL", _NXM1, 29, 8, str)
IP_FRAG = Field("nw_frag", "NXM_NX_IP_FRAG", _NXM1, 26, 8)
TCP_SRC = Field("tcp_src", "NXM_OF_TCP_SRC", _BASIC, 13, 16, str, nxm=(_NXM0, 9))
TCP_DST = Field("tcp_dst", "NXM_OF_TCP_DST", _BASIC, 14, 16, str, nxm=(_NXM0, 10))
UDP_SRC = Field("udp_src", "NXM_OF_UDP_SRC", _BASIC, 15, 16, str, nxm=(_NXM0, 11))
UDP_DST = Field("udp_dst", "NXM_OF_UDP_DST", _BASIC, 16, 16, str, nxm=(_NXM0, 12))
SCTP_SRC = Field("sctp_src", "OXM_OF_SCTP_SRC", _BASIC, 17, 16, str)
SCTP_DST = Field("sctp_dst", "OXM_OF_SCTP_DST", _BASIC, 18, 16, str)
ICMP_TYPE = Field("icmp_type", "NXM_OF_ICMP_TYPE", _BASIC, 19, 8, str, nxm=(_NXM0, 13))
ICMP_CODE = Field("icmp_code", "NXM_OF_ICMP_CODE", _BASIC, 20, 8, str, nxm=(_NXM0, 14))
ICMP6_TYPE = Field("icmpv6_type", "NXM_NX_ICMPV6_TYPE", _BASIC, 29, 8, str, nxm=(_NXM1, 21))
ICMP6_CODE = Field("icmpv6_code", "NXM_NX_ICMPV6_CODE", _BASIC, 30, 8, str, nxm=(_NXM1, 22))
ND_TARGET = Field("nd_target", "NXM_NX_ND_TARGET", _BASIC, 31, 128, _ipv6_text, nxm=(_NXM1, 23))
ND_SLL = Field("nd_sll", "NXM_NX_ND_SLL", _BASIC, 32, 48, mac_text, nxm=(_NXM1, 24))
ND_TLL = Field("nd_tll", "NXM_NX_ND_TLL", _BASIC, 33, 48, mac_text, nxm=(_NXM1, 25))
ARP_OP = Field("arp_op", "NXM_OF_ARP_OP", _BASIC, 21, 16, str, nxm=(_NXM0, 15))
ARP_SPA = Field("arp_spa", "NXM_OF_ARP_SPA", _BASIC, 22, 32, ip_text, nxm=(_NXM0, 16))
ARP_TPA = Field("arp_tpa", "NXM_OF_ARP_TPA", _BASIC, 23, 32, ip_text, nxm=(_NXM0, 17))
ARP_SHA = Field("arp_sha", "NXM_NX_ARP_SHA", _BASIC, 24, 48, mac_text, nxm=(_NXM1, 17))
ARP_THA = Field("arp_tha", "NXM_NX_ARP_THA", _BASIC, 25, 48, mac_text, nxm=(_NXM1, 18))
CT_PROTO = Field("ct_nw_proto", "NXM_NX_CT_NW_PROTO", _NXM1, 119, 8, str)
CT_SRC = Field("ct_nw_src", "NXM_NX_CT_NW_SRC", _NXM1, 120, 32, ip_text)
CT_DST = Field("ct_nw_dst", "NXM_NX_CT_NW_DST", _NXM1, 121, 32, ip_text)
CT_DST_PORT = Field("ct_tp_dst", "NXM_NX_CT_TP_DST", _NXM1, 125, 16, str)
