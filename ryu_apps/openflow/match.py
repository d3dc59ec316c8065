"""Matches, written as `ovs-ofctl` writes them: `ip(in_port=3, nw_dst="10.128.0.0/14")`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from ipaddress import ip_network

from ryu_apps.openflow import fields
from ryu_apps.openflow.fields import FIELDS, Field, Term
from ryu_apps.state.addresses import ip_number, mac_number, mac_text

Match = tuple[Term, ...]

IPV4, ARP, IPV6 = 0x0800, 0x0806, 0x86DD
ICMPV6 = 58
VLAN_PRESENT = 0x1000
IP_PROTOCOLS = {"ICMP": 1, "TCP": 6, "UDP": 17, "SCTP": 132}

_CT_STATES = {"new": 1, "est": 2, "rel": 4, "rpl": 8, "inv": 16, "trk": 32}
_FRAGMENTS = {"no": (0, 0xFF), "yes": (1, 1), "later": (3, 0xFF), "not_later": (0, 2)}
_SHORTHANDS = {
    f"dl_type={IPV4:#x}": "ip",
    f"dl_type={ARP:#x}": "arp",
    f"dl_type={IPV6:#x}": "ipv6",
}


class ContradictionError(ValueError):
    """A match was asked for that no packet could meet."""


def read_term(field: Field, value: int | str) -> Term:
    """A condition on a field: a number, an address, a CIDR, a MAC, "+trk-new" or "later"."""
    if isinstance(value, int):
        return field.term(value & field.all_ones, field.all_ones)
    if field is fields.CT_STATE:
        flags = [(sign, _CT_STATES[name]) for sign, name in re.findall(r"([+-])(\w+)", value)]
        set_flags = sum(bit for sign, bit in flags if sign == "+")
        return field.whole.equals(set_flags, sum(bit for _, bit in flags))
    if field is fields.IP_FRAG:
        return field.whole.equals(*_FRAGMENTS[value])
    if "/" not in value and (field.show is mac_text or field.width == 32):
        number = ip_number(value) if field.width == 32 else mac_number(value)
        return read_term(field, number)
    if field.show is mac_text:
        return field.whole.equals(*map(mac_number, value.split("/")))
    block = ip_network(value, strict=False)
    return field.whole.equals(int(block.network_address), int(block.netmask))


term = lru_cache(maxsize=1 << 14)(read_term)
"""The same, for a value that many flows may share."""


def narrowed(condition: Term) -> Match:
    """A condition on a wide register as OVS spells it: on the four that it overlies."""
    if condition.field not in fields.XXREG:
        return (condition,)
    registers = fields.REG[4 * fields.XXREG.index(condition.field) :]
    parts = zip(registers, (96, 64, 32, 0), strict=False)
    return tuple(one.whole.equals(condition.value >> at, condition.mask >> at) for one, at in parts)


def match(*terms: Term, **named: int | str) -> Match:
    """All of the conditions, in one canonical form: equal matches are equal values.

    Raises ContradictionError if two of them want different values of one bit.
    """
    if named:
        terms += tuple([term(FIELDS[name], value) for name, value in named.items()])
    by_field: dict[Field, Term] = {}
    for new in terms:
        if new.field in by_field:
            old = by_field[new.field]
            if (old.value ^ new.value) & old.mask & new.mask:
                raise ContradictionError(
                    f"no packet has both {_term_text(old)} and {_term_text(new)}"
                )
            new = new.field.term(new.value | old.value, new.mask | old.mask)
        if new.mask:
            by_field[new.field] = new
    return tuple(sorted(by_field.values()))


def _shorthand(**named: int) -> Callable[..., Match]:
    return partial(match, *match(**named))


ip = _shorthand(dl_type=IPV4)
ipv6 = _shorthand(dl_type=IPV6)
arp = _shorthand(dl_type=ARP)
icmp = _shorthand(dl_type=IPV4, nw_proto=IP_PROTOCOLS["ICMP"])
tcp = _shorthand(dl_type=IPV4, nw_proto=IP_PROTOCOLS["TCP"])
udp = _shorthand(dl_type=IPV4, nw_proto=IP_PROTOCOLS["UDP"])
sctp = _shorthand(dl_type=IPV4, nw_proto=IP_PROTOCOLS["SCTP"])


def to_port(protocol: str, port: int) -> Match:
    """IPv4 packets of "TCP", "UDP" or "SCTP" for one port."""
    return ip(nw_proto=IP_PROTOCOLS[protocol], **{f"{protocol.lower()}_dst": port})


def masked_range(first: int, last: int) -> Iterator[tuple[int, int]]:
    """The fewest (value, mask) pairs that cover exactly `first` to `last`."""
    while first <= last:
        size = 1 << (last - first + 1).bit_length() - 1
        size = min(size, first & -first or size)
        yield first, -size
        first += size


def match_text(conditions: Match) -> str:
    text = ",".join(map(_term_text, conditions))
    for name, number in IP_PROTOCOLS.items():
        text = re.sub(rf"\bip,(.*?)\bnw_proto={number}(,|$)", rf"{name.lower()},\1", text)
    return text.rstrip(",")


@lru_cache(maxsize=1 << 14)
def _term_text(condition: Term) -> str:
    field, value, mask = condition.field, condition.value, condition.mask
    if field is fields.CT_STATE:
        flags = ((name, bit) for name, bit in _CT_STATES.items() if mask & bit)
        shown = "".join(("+" if value & bit else "-") + name for name, bit in flags)
    elif field is fields.IP_FRAG:
        shown = next(name for name, bits in _FRAGMENTS.items() if bits == (value, mask))
    else:
        shown = field.value_text(value, mask)
    text = f"{field.name}={shown}"
    return _SHORTHANDS.get(text, text)
