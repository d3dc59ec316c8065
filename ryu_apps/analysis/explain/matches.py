"""Describes a flow's match in words."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ryu_apps.analysis.explain.vocabulary import Vocabulary
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.openflow.parser import PROTOCOLS, Condition, Entry
from ryu_apps.openflow.spellings import Slice, bits_of, runs
from ryu_apps.pipelines.ovn.tables import IN_ROUTER

# A sentence has these parts, in this order.
_KIND, _DATAPATH, _ARRIVAL, _FROM_MAC, _FROM, _FROM_PORT = range(6)
_TO_MAC, _TO, _TO_PORT, _STATE, _WITH = range(6, 11)

_PLAIN = {
    **dict.fromkeys(("nw_src", "ipv6_src", "arp_spa"), (_FROM, "from")),
    **dict.fromkeys(("nw_dst", "ipv6_dst"), (_TO, "to")),
    **dict.fromkeys(("arp_tpa", "nd_target"), (_TO, "for")),
    **dict.fromkeys(("tcp_src", "udp_src", "sctp_src"), (_FROM_PORT, "from port")),
    **dict.fromkeys(("tcp_dst", "udp_dst", "sctp_dst"), (_TO_PORT, "to port")),
    "dl_src": (_FROM_MAC, "from MAC"),
    "dl_dst": (_TO_MAC, "to MAC"),
    "tun_src": (_ARRIVAL, "tunnelled from"),
}
_HOLDS_BITS = re.compile("x*reg|ct_mark|ct_label|metadata|pkt_mark|tun_metadata")
_GROUP_BIT, _VLAN_PRESENT = 1 << 40, 0x1000
_IDIOMS = {
    Condition("arp_op", 1): (_KIND, "request"),
    Condition("arp_op", 2): (_KIND, "reply"),
    Condition("dl_dst", _GROUP_BIT, _GROUP_BIT): (_TO_MAC, "to a multicast or broadcast MAC"),
    Condition("dl_dst", 0, _GROUP_BIT): (_TO_MAC, "to a unicast MAC"),
    Condition("dl_src", _GROUP_BIT, _GROUP_BIT): (_FROM_MAC, "from a multicast MAC"),
    Condition("vlan_tci", _VLAN_PRESENT, _VLAN_PRESENT): (_WITH, "a VLAN tag"),
    **{
        Condition("vlan_tci", 0, mask): (_WITH, "no VLAN tag")
        for mask in (None, _VLAN_PRESENT, 0x1FFF)
    },
    Condition("nw_frag", "no"): (_STATE, "not a fragment"),
    Condition("nw_frag", "yes"): (_STATE, "a fragment"),
    Condition("nw_frag", "first"): (_STATE, "the first fragment"),
    Condition("nw_frag", "later"): (_STATE, "a later fragment"),
    Condition("nw_frag", "not_later"): (_STATE, "not a later fragment"),
}
_ICMP_TYPES = {
    "icmp": {0: "echo reply", 3: "unreachable", 8: "echo request", 11: "time exceeded"},
    "icmp6": {
        128: "echo request",
        129: "echo reply",
        133: "router solicitation",
        134: "router advertisement",
        135: "neighbour solicitation",
        136: "neighbour advertisement",
    },
}
_STATES = {
    "new": "new",
    "est": "established",
    "rel": "related",
    "rpl": "a reply",
    "inv": "invalid",
    "trk": "tracked",
    "snat": "source-translated",
    "dnat": "destination-translated",
}


class MatchWords:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._words = vocabulary
        self._known: dict[tuple[str, Condition], list[tuple[int, str]]] = {}

    def say(self, entry: Entry) -> str:
        if not entry.match and not entry.protocol:
            is_last_resort = (
                self._words.layout.dump.tables[entry.table][0].priority > entry.priority
            )
            return "anything else" if is_last_resort else "anything"
        parts: dict[int, list[str]] = {}
        for condition in entry.match.values():
            if (key := (entry.protocol, condition)) not in self._known:
                self._known[key] = list(self._phrases(*key))
            for place, phrase in self._known[key]:
                parts.setdefault(place, []).append(phrase)
        for address, port in ((_FROM, _FROM_PORT), (_TO, _TO_PORT)):
            if address in parts and port in parts:
                parts[address][-1] += " " + parts.pop(port)[0].partition(" ")[2]
        if _WITH in parts:
            parts[_WITH] = ["with " + listed(parts[_WITH], len(parts[_WITH]))]
        subject = " ".join([PROTOCOLS.get(entry.protocol, ""), *parts.pop(_KIND, ())]).lstrip()
        rest = ", ".join(phrase for place in sorted(parts) for phrase in parts[place])
        gap = ", " if min(parts, default=0) == _STATE else " "
        return gap.join(filter(None, (subject, rest))) or "anything"

    def _phrases(self, protocol: str, condition: Condition) -> Iterator[tuple[int, str]]:
        field, value, mask = condition
        words, number = self._words, value if isinstance(value, int) and mask is None else None
        if condition in _IDIOMS:
            yield _IDIOMS[condition]
        elif field in _PLAIN:
            place, lead = _PLAIN[field]
            yield place, f"{lead} {_range(condition) or words.value(Slice(field), value, mask)}"
        elif field == "in_port":
            yield _ARRIVAL, f"in by {words.layout.port(value)}"
        elif field == "metadata" and (datapath := words.layout.datapath(number)):
            yield _DATAPATH, f"on {datapath}"
        elif field == "conj_id":
            yield _ARRIVAL, f"meeting every clause of conjunction {value}"
        elif field == "ct_state" and (states := _states(str(value))):
            yield from ((_STATE, state) for state in states)
        elif (
            field.endswith("_type") and "icmp" in field and number in _ICMP_TYPES.get(protocol, ())
        ):
            yield _KIND, _ICMP_TYPES[protocol][number or 0]
        elif isinstance(value, int) and mask and _HOLDS_BITS.match(field):
            yield from self._masked(field, value, mask)
        else:
            yield _WITH, self._holding(Slice(field), value, mask)

    def _masked(self, field: str, value: int, mask: int) -> Iterator[tuple[int, str]]:
        """A mask may cover several registers, part of one, or bits that have no name."""
        for register in self._words.within(field):
            if covered := register.read(mask):
                partly = None if covered == register.read(-1) else covered
                bits = bits_of(field, register.offset, register.width)
                if register is IN_ROUTER:
                    yield _DATAPATH, f"on any {self._words.kind}"
                else:
                    yield _WITH, self._holding(bits, register.read(value), partly)
                mask &= ~(covered << register.offset)
        for offset, width in runs(mask):
            held = value >> offset & (1 << width) - 1
            yield _WITH, self._holding(bits_of(field, offset, width), held)

    def _holding(self, bits: Slice, value: int | str, mask: int | None = None) -> str:
        name = self._words.name(bits, article="")
        if bits.width == 1:
            return f"{name} {'set' if value else 'clear'}"
        return f"{name} {self._words.value(bits, value, mask)}".rstrip()


def _range(condition: Condition) -> str:
    """The ports that a mask leaves, if they are a range."""
    field, value, mask = condition
    is_port = _PLAIN[field][0] in (_FROM_PORT, _TO_PORT)
    if is_port and isinstance(value, int) and mask and mask + (mask & -mask) == 1 << 16:
        return f"{value}-{value | ~mask & 0xFFFF}"
    return ""


def _states(flags: str) -> list[str]:
    """Any other flag that is set implies that the packet is tracked."""
    found = [(sign, flag) for sign, flag in re.findall(r"([+-])(\w+)", flags) if flag in _STATES]
    if sum(sign == "+" for sign, _ in found) > 1:
        found = [one for one in found if one != ("+", "trk")]
    return [
        f"{'not ' * (sign == '-')}{_STATES[flag]}"
        for sign, flag in sorted(found, key=lambda one: one[0])
    ]
