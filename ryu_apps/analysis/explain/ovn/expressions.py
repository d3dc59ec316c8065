"""Says whether an OpenFlow match can have come from a logical flow's match.

OVN turns a logical match into one flow for each way to satisfy it. So a flow is a logical flow's
if it satisfies the logical match, and asks for nothing that the logical match does not.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from ryu_apps.openflow.match import ARP, ICMPV6, IP_PROTOCOLS, IPV4, IPV6
from ryu_apps.openflow.parser import MAX_NESTING, Entry
from ryu_apps.openflow.spellings import read_masked, width_of

Conditions = dict[str, tuple[int, int]]
"""A value and a mask, by field."""
_Masks = dict[str, int]

_UNKNOWN = "?"
"""Stands for a symbol that is not known here, and so may account for any field."""
_IMPLIED = ("metadata", "conj_id", "dl_type", "nw_proto")
_STATES = ("new", "est", "rel", "rpl", "inv", "trk", "snat", "dnat")
_RARP, _WIDEST = 0x8035, 128
_NUMBERS = {name.lower(): number for name, number in IP_PROTOCOLS.items()}

_FIELDS = {
    "inport": "reg14",
    "outport": "reg15",
    "flags": "reg10",
    "pkt.mark": "pkt_mark",
    "eth.src": "dl_src",
    "eth.dst": "dl_dst",
    "eth.type": "dl_type",
    "vlan.tci": "vlan_tci",
    "ip4.src": "nw_src",
    "ip4.dst": "nw_dst",
    "ip6.src": "ipv6_src",
    "ip6.dst": "ipv6_dst",
    "ip.proto": "nw_proto",
    "ip.ttl": "nw_ttl",
    **{name: name for name in ("ct_state", "ct_mark", "ct_label")},
    **{f"{one}.{end}": f"tcp_{end}" for one in ("tcp", "udp", "sctp") for end in ("src", "dst")},
    **{f"icmp{v}.{part}": f"icmp_{part}" for v in "46" for part in ("type", "code")},
    **{f"arp.{part}": f"arp_{part}" for part in ("op", "spa", "tpa", "sha", "tha")},
    **{f"nd.{part}": f"nd_{part}" for part in ("target", "sll", "tll")},
    **{f"reg{number}": f"reg{number}" for number in range(10)},
}
_MARKS = {
    f"{field}.{name}": f"{field}[{bit}]"
    for field in ("ct_mark", "ct_label")
    for bit, name in enumerate(("blocked", "natted"))
}
_PREREQUISITES = ("ip4", "ip6", "tcp", "udp", "sctp", "icmp4", "icmp6", "arp")
_ND = "icmp6.code == 0 && ip.ttl == 255 && icmp6.type =="
# "(1 || …)" marks a term that only some releases add.
_PREDICATES = {
    "ip4": f"eth.type == {IPV4}",
    "ip6": f"eth.type == {IPV6}",
    "ip": "ip4 || ip6",
    "arp": f"eth.type == {ARP}",
    "rarp": f"eth.type == {_RARP}",
    **{name: f"ip.proto == {_NUMBERS[name]}" for name in ("tcp", "udp", "sctp")},
    "icmp4": f"ip4 && ip.proto == {_NUMBERS['icmp']}",
    "icmp6": f"ip6 && ip.proto == {ICMPV6}",
    "icmp": "icmp4 || icmp6",
    "nd": f"{_ND} {{135, 136}}",
    **{f"nd_{name}": f"{_ND} {n}" for n, name in enumerate(("rs", "ra", "ns", "na"), 133)},
    "mldv1": "(1 || eth.mcastv6) && ip6.src == fe80::/10 && icmp6.type == {130, 131, 132}",
    "mldv2": "(1 || eth.mcastv6) && ip6.dst == ff02::16 && icmp6.type == 143",
    "eth.mcast": "eth.dst[40]",
    "eth.mcastv6": "eth.dst[32..47] == 0x3333",
    "ip6.mcast": "(1 || eth.mcastv6) && ip6.dst == ff00::/8",
    "eth.bcast": "eth.dst == ff:ff:ff:ff:ff:ff",
    "ip4.mcast": "(1 || eth.mcast) && ip4.dst == 224.0.0.0/4",
    "ip4.src_mcast": "ip4.src == 224.0.0.0/4",
    "vlan.present": "vlan.tci[12]",
    **{f"ct.{state}": f"ct_state[{bit}]" for bit, state in enumerate(_STATES)},
}
_TOKEN = re.compile(
    r'(?P<symbol>[\w.]+)(?:\[(?P<low>\d{1,3})(?:\.\.(?P<high>\d{1,3}))?\]|\("[^"]*"\))?'
    r'(?:\s*(?P<sign>[=!<>]=|[<>])\s*(?P<values>\{[^}]*\}|"[^"]*"|[^\s()&|<>]+)'
    r"(?P<range>\s*[<>]=?\s*\w+)?)?|&&|\|\||\S"
)
_VALUE = re.compile(r'"[^"]*"|[^\s,{}]+')


class Comparison(NamedTuple):
    field: str
    mask: int
    values: tuple[tuple[int, int] | str, ...] | None
    """Values with their masks, or ports' names. None if any will do, as for an address set."""


class Group(NamedTuple):
    needs_all: bool
    parts: tuple[Group | Comparison, ...]


Expression = Group | Comparison
_ALWAYS = Group(True, ())


@lru_cache(maxsize=1 << 16)
def parse(text: str, *, negated: bool = False) -> Expression:
    """Raises ValueError."""
    try:
        return _sequence([*_TOKEN.finditer(text)][::-1], negated, 0)
    except IndexError:
        raise ValueError("it is cut short") from None


def _sequence(tokens: list[re.Match[str]], negated: bool, depth: int) -> Expression:
    if depth > MAX_NESTING:
        raise ValueError("it is nested too deep")
    alternatives: list[list[Expression]] = [[]]
    is_not = negated
    while tokens and (token := tokens.pop())[0] != ")":
        if token[0] == "||":
            alternatives.append([])
        elif token[0] == "!":
            is_not = not is_not
        elif token[0] != "&&":
            is_open = token[0] == "("
            part = _sequence(tokens, is_not, depth + 1) if is_open else _term(token, is_not)
            alternatives[-1].append(part)
            is_not = negated
    groups = tuple(Group(not negated, tuple(parts)) for parts in alternatives)
    return groups[0] if len(groups) == 1 else Group(negated, groups)


def _term(token: re.Match[str], negated: bool) -> Expression:
    symbol, sign, written = token["symbol"] or "", token["sign"], token["values"]
    if token["range"]:  # as in 80 <= tcp.dst <= 90
        symbol, sign = written, "<"
    if symbol in ("1", "is_chassis_resident"):
        return _ALWAYS
    if symbol in _PREDICATES and not sign:
        return parse(_PREDICATES[symbol], negated=negated)
    if symbol in _MARKS and written in ("0", "1"):
        return parse(f"{_MARKS[symbol]} {sign} {written}", negated=negated)
    if not (field := _FIELDS.get(symbol)):
        return Comparison(_UNKNOWN, 0, None)
    low = int(token["low"] or 0)
    width = int(token["high"] or low) - low + 1 if token["low"] else _width(field)
    mask = (1 << width) - 1 << low
    values: tuple[tuple[int, int] | str, ...] | None = None
    if not sign:
        values = (((not negated) << low, mask),)
    elif sign == ("!=" if negated else "==") and not re.search(r"[$@]", written):
        values = tuple(_value(one, field, low, mask) for one in _VALUE.findall(written))
    comparison, layer = Comparison(field, mask, values), symbol.partition(".")[0]
    return Group(True, (parse(layer), comparison)) if layer in _PREREQUISITES else comparison


def _width(field: str) -> int:
    return width_of(field) or _WIDEST


def _value(text: str, field: str, low: int, mask: int) -> tuple[int, int] | str:
    if text.startswith('"'):
        return text.strip('"')
    value, own = read_masked(field, text)
    return value << low, mask if own is None else own << low


def conditions_of(entries: Iterable[Entry]) -> Conditions:
    """What some flows ask for together, as a conjunction's clauses do."""
    conditions: Conditions = {}
    for entry in entries:
        conditions |= _protocol(entry.protocol)
        for field, value, mask in entry.match.values():
            name = re.sub("^(udp|sctp)_", "tcp_", field).replace("icmpv6_", "icmp_")
            if field == "ct_state":
                flags = re.findall(rf"([+-])({'|'.join(_STATES)})", str(value))
                bits = {1 << _STATES.index(flag): sign == "+" for sign, flag in flags}
                conditions[name] = sum(bit for bit, is_set in bits.items() if is_set), sum(bits)
            elif isinstance(value, int):
                conditions[name] = value, (1 << _width(field)) - 1 if mask is None else mask
    return conditions


def _protocol(name: str) -> Conditions:
    if not name:
        return {}
    ether = {"arp": ARP, "rarp": _RARP}.get(name, IPV6 if name.endswith("6") else IPV4)
    number = ICMPV6 if name == "icmp6" else _NUMBERS.get(name.removesuffix("6"))
    return {"dl_type": (ether, 0xFFFF)} | ({"nw_proto": (number, 0xFF)} if number else {})


def fit(expression: Expression, conditions: Conditions, ports: Mapping[str, int]) -> float | None:
    """How many of a flow's fields a logical match accounts for. None if it is not the flow's."""
    masks = _satisfied(expression, conditions, ports)
    if masks is None:
        return None
    masks["ct_state"] = masks.get("ct_state", 0) | 1 << _STATES.index("trk")
    spare = [field for field, (_, mask) in conditions.items() if mask & ~masks.get(field, 0)]
    is_doubtful = _UNKNOWN in masks
    if not is_doubtful and any(field not in _IMPLIED for field in spare):
        return None
    return len(conditions) - len(spare) - is_doubtful / 2


def _satisfied(
    expression: Expression, conditions: Conditions, ports: Mapping[str, int]
) -> _Masks | None:
    """The bits that the satisfied terms ask about."""
    if isinstance(expression, Comparison):
        return _compared(expression, conditions, ports)
    masks: _Masks | None = {} if expression.needs_all else None
    for part in expression.parts:
        if (found := _satisfied(part, conditions, ports)) is not None:
            masks = masks or {}
            for field, mask in found.items():
                masks[field] = masks.get(field, 0) | mask
        elif expression.needs_all:
            return None
    return masks


def _compared(term: Comparison, conditions: Conditions, ports: Mapping[str, int]) -> _Masks | None:
    field, bits, values = term
    held, known = conditions.get(field, (0, 0))
    if values is None:
        return {field: bits} if known & bits or field == _UNKNOWN else None
    masks = []
    for one in values:
        if isinstance(one, str):
            is_it = held == ports[one] if one in ports else held not in ports.values()
            masks += [bits] * bool(known and is_it)
        elif not one[1] & ~known and held & one[1] == one[0]:
            masks.append(one[1])
    return {field: max(masks)} if masks else None


def required(expression: Expression) -> Iterable[Comparison]:
    """The terms that every flow of a logical match must satisfy."""
    if isinstance(expression, Comparison):
        return [expression]
    return [one for part in expression.parts if expression.needs_all for one in required(part)]
