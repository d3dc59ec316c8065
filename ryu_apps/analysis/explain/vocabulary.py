"""Words for fields and their values, with the names that a layout gives its registers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ryu_apps.analysis.explain.layout import Layout
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.parser import TableId
from ryu_apps.openflow.spellings import Slice, shown, width_of

_NOUNS = {
    "dl_src": "source MAC",
    "dl_dst": "destination MAC",
    "dl_type": "Ethernet type",
    "nw_src": "source IP",
    "nw_dst": "destination IP",
    "nw_proto": "IP protocol",
    "ipv6_src": "source IP",
    "ipv6_dst": "destination IP",
    "nw_ttl": "TTL",
    **{f"{protocol}_src": "source port" for protocol in ("tcp", "udp", "sctp")},
    **{f"{protocol}_dst": "destination port" for protocol in ("tcp", "udp", "sctp")},
    "icmp_type": "ICMP type",
    "icmp_code": "ICMP code",
    "tcp_flags": "TCP flags",
    "icmpv6_type": "ICMP type",
    "icmpv6_code": "ICMP code",
    "nd_target": "ND target",
    "nd_sll": "ND source MAC",
    "nd_tll": "ND target MAC",
    "arp_op": "ARP operation",
    "arp_spa": "ARP sender IP",
    "arp_sha": "ARP sender MAC",
    "arp_tpa": "ARP target IP",
    "arp_tha": "ARP target MAC",
    "tun_id": "tunnel id",
    "tun_src": "tunnel source",
    "tun_dst": "tunnel destination",
    "in_port": "input port",
    "pkt_mark": "packet mark",
    "dl_vlan": "VLAN",
    "ct_zone": "conntrack zone",
    "ct_mark": "connection mark",
    "ct_label": "connection label",
    "ct_nw_src": "original source IP",
    "ct_nw_dst": "original destination IP",
    "ct_tp_src": "original source port",
    "ct_tp_dst": "original destination port",
    "ct_nw_proto": "original IP protocol",
}
_ARP_OPERATIONS = {1: "request", 2: "reply"}


class Vocabulary:
    """For the flows of one table and, in OVN, of one kind of datapath."""

    def __init__(self, layout: Layout, table: TableId, kind: str) -> None:
        self.layout, self.table, self.kind = layout, table, kind
        self.used: set[Bits] = set()
        """The registers that have been named."""
        self.name = cache(self._name)
        self._registers: dict[str, list[Bits]] = {}
        for register in layout.registers(table, kind):
            self._registers.setdefault(register.field.name, []).append(register)

    def within(self, field: str) -> Sequence[Bits]:
        return self._registers.get(field, ())

    def register(self, bits: Slice) -> Bits | None:
        """A register that has a field to itself keeps its name when only its low bits are used."""
        field, offset, width = bits
        candidates, width = self._registers.get(field, ()), width or width_of(field)
        for one in candidates:
            is_alone = len(candidates) == 1 and min(width, one.width) > 8
            if one.offset == offset and (one.width == width or is_alone):
                self.used.add(one)
                return one
        return None

    def _name(self, bits: Slice, article: str = "the ") -> str:
        if register := self.register(bits):
            return register.name
        # A tunnel's id is written 24 or 32 bits at a time.
        is_whole = not bits.width or (
            bits.field == "tun_id" and not bits.offset and bits.width >= 24
        )
        return article + _NOUNS[bits.field] if is_whole and bits.field in _NOUNS else str(bits)

    def value(self, bits: Slice, value: int | str, mask: int | None = None) -> str:
        if isinstance(value, str):
            return value
        if register := self.register(bits):
            return self.layout.value(register, value, mask)
        if bits.field == "arp_op" and value in _ARP_OPERATIONS:
            return _ARP_OPERATIONS[value]
        return shown("" if bits.width else bits.field, value, mask)

    def table_name(self, table: TableId, kind: str) -> str:
        roles = self.layout.roles(table, kind)
        return f"{table} ({roles[0].name})" if len(roles) == 1 else f"table {table}"
