"""One flow, from its text. What cannot be read raises ValueError.

`ovs.flow` does not serve here: it refuses a flow with no match, such as OpenShift's note, and it
keeps each spelling of a field or an action apart.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ryu_apps.openflow import spellings
from ryu_apps.openflow.fields import FIELDS
from ryu_apps.openflow.match import ARP, ICMPV6, IP_PROTOCOLS, IPV4, IPV6
from ryu_apps.openflow.spellings import PortId, Slice, read_number, read_port, read_slice

MAX_NESTING = 32
DEFAULT_PRIORITY = 32768

TableId = int | str

PROTOCOLS = {
    "ip": "IP",
    "tcp": "TCP",
    "udp": "UDP",
    "sctp": "SCTP",
    "icmp": "ICMP",
    "igmp": "IGMP",
    "ipv6": "IPv6",
    "tcp6": "TCP over IPv6",
    "udp6": "UDP over IPv6",
    "icmp6": "ICMPv6",
    "sctp6": "SCTP over IPv6",
    "arp": "ARP",
    "rarp": "RARP",
    "eth": "Ethernet",
    "mpls": "MPLS",
    "mplsm": "multicast MPLS",
    "ipv4": "IP",
    "ip6": "IPv6",
}

_UNUSED = re.compile(
    r"duration|n_\w+|(?:idle|hard)_(?:age|timeout)|importance|send_flow_rem|check_overlap"
    r"|reset_counts|no_(?:packet|byte)_counts"
)
_HEADINGS = frozenset(("cookie", "table", "table_id", "priority", "n_packets"))
_SHORTHANDS: dict[tuple[str, int | str], str] = {
    ("", IPV4): "ip",
    ("", IPV6): "ipv6",
    ("", ARP): "arp",
    **{("ip", number): name.lower() for name, number in IP_PROTOCOLS.items()},
    **{("ipv6", IP_PROTOCOLS[name]): f"{name.lower()}6" for name in ("TCP", "UDP", "SCTP")},
    ("ipv6", ICMPV6): "icmp6",
}
_IN_ARP = {"nw_src": "arp_spa", "nw_dst": "arp_tpa", "nw_proto": "arp_op"}
_FLAGS = re.compile(r"(?:[+-](?:new|est|rel|rpl|inv|trk|snat|dnat))+|[a-z|]+")
_TERM = re.compile(r'(?:"[^"]*"|\([^()]*\)|[^\s,])+')
_PUNCTUATION = re.compile(r'"[^"]*"|[(),]')
_CALL = re.compile(r"(\w+)(?:[:=](.*)|\((.*)\)(?:->(.+))?)?")
_TABLE_NAME = re.compile(r'"[^"]+"|[A-Za-z_]\w*')
_MODIFIERS = {f"mod_{name}": name for name in ("dl_src", "dl_dst", "nw_src", "nw_dst", "nw_ttl")}
_MODIFIERS |= {"mod_tp_src": "tp_src", "mod_tp_dst": "tp_dst", "write_metadata": "metadata"}
_MODIFIERS |= {"set_tunnel": "tun_id", "set_tunnel64": "tun_id"}
_OTHER_VERBS = re.compile(
    r"drop|note|learn|multipath|bundle(?:_load)?|conjunction|ct_clear|exit|sample|enqueue|encap"
    r"|decap|fin_timeout|clear_actions|check_pkt_larger|delete_field|strip_vlan|set_queue|nat"
    r"|(?:push|pop|dec|mod|set)_(?:vlan|mpls|nsh|ttl|queue|nw)\w*"
)


class Condition(NamedTuple):
    field: str
    value: int | str
    """Text for flags, for a port's name, and for the fields that we know only by name."""
    mask: int | None = None


class ParsedAction(NamedTuple):
    """`set` stands for every way to write a constant, and `table` for `goto_table` too."""

    verb: str
    text: str
    value: int | str = ""
    """What is set, the port, table, group or meter, or else the arguments as written."""
    target: Slice = Slice("")
    source: Slice = Slice("")
    nested: tuple[ParsedAction, ...] = ()


class Entry(NamedTuple):
    """A flow in a dump."""

    line: int
    table: TableId
    priority: int
    cookie: int
    packets: int | None
    protocol: str
    match: dict[str, Condition]
    actions: tuple[ParsedAction, ...]
    match_text: str
    actions_text: str

    def __str__(self) -> str:
        match = f",{self.match_text}" if self.match_text else ""
        return f"priority={self.priority}{match} actions={self.actions_text}"

    @property
    def slot(self) -> tuple[TableId, int, str]:
        return self.table, self.priority, self.match_text

    def exact(self, field: str) -> int | None:
        """The one number that a field must hold."""
        _, value, mask = self.match.get(field) or ("", "", None)
        return value if isinstance(value, int) and mask is None else None

    def address(self, *names: str) -> str:
        """The address or block that the first of these fields to be matched must hold."""
        for name in names:
            if (found := self.match.get(name)) and isinstance(found.value, int):
                return spellings.shown(name, found.value, found.mask)
        return ""

    @property
    def in_port(self) -> PortId | None:
        return self.match["in_port"].value if "in_port" in self.match else None

    def values(self, verb: str) -> list[int | str]:
        return [action.value for action in flattened(self.actions) if action.verb == verb]

    def sets(self, field: str) -> int | None:
        """The last constant written to a field, or to its low bits."""
        written = None
        for verb, _, value, target, _, _ in flattened(self.actions):
            if verb == "set" and target[:2] == (field, 0) and isinstance(value, int):
                written = value
        return written

    def moves(self, source: str, target: str) -> bool:
        return any((a.source.field, a.target.field) == (source, target) for a in self.actions)

    @property
    def next_tables(self) -> list[TableId]:
        return [
            a.value for a in flattened(self.actions) if a.verb in ("table", "ct") and a.value != ""
        ]

    @property
    def continues(self) -> bool:
        """Whether all it does is pass what no other flow wants to the next table, as OVN does."""
        following = self.table + 1 if isinstance(self.table, int) else None
        return not self.priority and self.actions_text == f"resubmit(,{following})"

    @property
    def drops(self) -> bool:
        return all(action.verb in ("drop", "note", "sample") for action in self.actions) and (
            not self.actions or self.actions[-1].verb == "drop"
        )


def flattened(actions: tuple[ParsedAction, ...]) -> Iterator[ParsedAction]:
    for action in actions:
        yield action
        if action.nested:
            yield from flattened(action.nested)


def read_flow(text: str, line: int = 0) -> Entry:
    head, found, tail = text.partition("actions=")
    if not found:
        raise ValueError('it has no "actions=", so it may have been cut short')
    headings, terms = {}, []
    for term in _TERM.findall(head):
        name, _, value = term.partition("=")
        if name in _HEADINGS:
            headings[name] = value
        elif not _is_unused(name):
            terms.append(term)
    protocol, match = _read_match(terms)
    priority = read_number(headings["priority"]) if "priority" in headings else DEFAULT_PRIORITY
    if priority >> 16:
        raise ValueError(f"the priority {priority} is above 65535")
    table = read_table(headings.get("table", headings.get("table_id", "0")))
    cookie = read_number(headings.get("cookie", "0").partition("/")[0])
    packets = read_number(headings["n_packets"]) if "n_packets" in headings else None
    tail = tail.strip() or "drop"
    actions = read_actions(tail)
    return Entry(
        line, table, priority, cookie, packets, protocol, match, actions, ",".join(terms), tail
    )


@lru_cache(maxsize=1 << 8)
def _is_unused(name: str) -> bool:
    return bool(_UNUSED.fullmatch(name))


@lru_cache(maxsize=1 << 9)
def read_table(text: str) -> TableId:
    if _TABLE_NAME.fullmatch(text):
        return text.strip('"')
    if (number := read_number(text)) > 254:
        raise ValueError(f"there is no table {number}")
    return number


def _read_match(terms: list[str]) -> tuple[str, dict[str, Condition]]:
    protocol, match = "", {}
    for term in terms:
        if term in PROTOCOLS:
            protocol = term
        else:
            condition = _read_condition(term)
            match[condition.field] = condition
    for field in ("dl_type", "nw_proto"):
        if field in match and (protocol, match[field].value) in _SHORTHANDS:
            protocol = _SHORTHANDS[protocol, match.pop(field).value]
    if protocol == "arp":
        renamed = (one._replace(field=_IN_ARP.get(one.field, one.field)) for one in match.values())
        match = {one.field: one for one in renamed}
    return protocol, match


@lru_cache(maxsize=1 << 16)
def _read_condition(term: str) -> Condition:
    name, equals, text = term.partition("=")
    field = spellings.field_named(name)
    if not text and (equals or not field.startswith("tun_metadata")):
        raise ValueError(f"{name} has no value")
    if field == "in_port":
        return Condition(field, read_port(text))
    if field not in FIELDS or not text or (field in ("ct_state", "nw_frag") and _is_flags(text)):
        return Condition(field, text)
    return Condition(field, *spellings.read_masked(field, text))


def _is_flags(text: str) -> bool:
    return bool(_FLAGS.fullmatch(text.replace("_", "")))


def split(text: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    parts, start, depth = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth > MAX_NESTING:
            raise ValueError(f"its actions are nested more than {MAX_NESTING} deep")
        if mark[0] == "," and not depth:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    if depth:
        raise ValueError("its brackets do not pair, so it may have been cut short")
    return [*parts, text[start:].strip()]


@lru_cache(maxsize=1 << 14)
def read_actions(text: str) -> tuple[ParsedAction, ...]:
    parts = split(text)
    if len(parts) > 1 and not parts[-1]:
        raise ValueError("it ends in a comma, so it may have been cut short")
    return tuple(action for part in parts if part for action in _read_action(part))


@lru_cache(maxsize=1 << 16)
def _read_action(text: str) -> tuple[ParsedAction, ...]:
    if not (call := _CALL.fullmatch(text)):
        raise ValueError(f'"{text}" is not an action')
    verb, argument = call[1].lower(), call[2] or call[3] or ""
    left, _, right = argument.partition("->")
    if verb in ("load", "set_field"):
        return _writes(text, read_slice(right), left)
    if verb in _MODIFIERS:
        return _writes(text, read_slice(_MODIFIERS[verb]), argument)
    return (_other_action(verb, text, argument, call[4]),)


def _writes(text: str, target: Slice, written: str) -> tuple[ParsedAction, ...]:
    """One for each run of bits in the mask."""
    if target.field == "in_port":
        return (ParsedAction("set", text, read_port(written), target),)
    if not spellings.width_of(target.field):
        return (ParsedAction("set", text, written, target),)
    value, mask = spellings.read_masked(target.field, written)
    if mask is None:
        return (ParsedAction("set", text, value, target),)
    return tuple(
        ParsedAction(
            "set", text, value >> at & (1 << width) - 1, spellings.bits_of(target.field, at, width)
        )
        for at, width in spellings.runs(mask)
    )


def _other_action(verb: str, text: str, argument: str, result: str | None) -> ParsedAction:
    if verb in ("move", "copy_field"):
        source, _, target = argument.partition("->")
        return ParsedAction("move", text, target=read_slice(target), source=read_slice(source))
    if verb == "push":
        return ParsedAction(verb, text, source=read_slice(argument))
    if verb == "pop":
        return ParsedAction(verb, text, target=read_slice(argument))
    if verb == "output":
        if argument.endswith("]") or re.fullmatch(r"reg\d+", argument):
            return ParsedAction("output_to", text, source=read_slice(argument))
        return ParsedAction(verb, text, read_port(options(argument).get("port", argument)))
    if verb == "controller":
        bytes.fromhex(options(argument).get("userdata", "").replace(".", ""))
        return ParsedAction(verb, text, argument)
    if verb.isdigit() or verb.upper() in spellings.RESERVED_PORTS:
        return ParsedAction("output", text, read_port(verb))
    if verb == "goto_table":
        return ParsedAction("table", text, read_table(argument))
    if verb == "resubmit":
        port, _, table = (part.strip() for part in argument.partition(","))
        if port:
            return ParsedAction("resubmit", text, argument)
        return ParsedAction("table", text, read_table(table))
    if verb in ("group", "meter"):
        return ParsedAction(verb, text, read_number(argument))
    if verb in ("clone", "write_actions"):
        return ParsedAction(verb, text, nested=read_actions(argument))
    if verb == "ct":
        given = options(argument)
        then = read_table(given["table"]) if "table" in given else ""
        return ParsedAction(verb, text, then, nested=read_actions(given.get("exec", "")))
    if not _OTHER_VERBS.fullmatch(verb):
        raise ValueError(f'"{text}" is not an action')
    return ParsedAction(verb, text, argument, read_slice(result) if result else Slice(""))


def options(arguments: str) -> dict[str, str]:
    """As in `commit,zone=3,nat(src)`. A flag's value is empty."""
    calls = filter(None, map(_CALL.fullmatch, split(arguments)))
    return {call[1]: call[2] or call[3] or "" for call in calls}


def arguments_of(action: ParsedAction) -> dict[str, str]:
    return options(action.text.partition("(")[2][:-1])
