"""Describes a logical flow in words, for a listing that came without a dump."""

from __future__ import annotations

import re

from ryu_apps.analysis.explain.lflows import SWITCH, LogicalFlow
from ryu_apps.analysis.explain.ovn.acls import acl_of
from ryu_apps.analysis.explain.ovn.stages import SWITCH_REGISTERS

_FLAGS = {
    f"{one.field.name}[{one.offset}{f'..{one.offset + one.width - 1}' * (one.width > 1)}]": one.name
    for one in SWITCH_REGISTERS
}
_FLAG = re.compile(r"\breg\d+\[[\d.]+\]")
_PIECE = re.compile(r'"[^"]*"|/\*.*?\*/|[;{}()]')
_STATEMENTS = {
    "next": "go to the next stage",
    "output": "send to the output port",
    "ip.ttl--": "lower the TTL by one",
    "ct_next": "look up the connection",
    "ct_lb_mark": "look up the connection, applying its NAT",
    "ct_snat": "apply the connection's NAT, in the SNAT zone",
    "ct_dnat": "apply the connection's NAT, in the DNAT zone",
    "/* drop */": "drop",
}
_PATTERNS = (
    (re.compile(r"ct_snat\w*\((.+)\)"), r"translate the source to \1"),
    (re.compile(r"ct_dnat\w*\((.+)\)"), r"translate the destination to \1"),
    (re.compile(r"ct_lb\w*\(backends=(.+)\)"), r"balance among \1"),
    (re.compile(r"([\w.\[\]]+) <-> ([\w.\[\]]+)"), r"swap \1 with \2"),
    (re.compile(r"([\w.\[\]]+) = (.+)"), r"set \1 to \2"),
)


def say(flow: LogicalFlow) -> str:
    """The match stays in OVN's notation, which is the one that its users write."""
    match = "anything" if flow.match == "1" else flow.match
    said = f"{match}: {'; '.join(map(_statement, _statements(flow.actions))) or 'drop'}"
    if flow.kind == SWITCH:
        said = _FLAG.sub(lambda found: _FLAGS.get(found[0], found[0]), said)
    acl = acl_of(flow)
    return f"{said} (a {acl.direction} ACL of priority {acl.priority})" if acl else said


def _statements(actions: str) -> list[str]:
    statements, start, depth = [], 0, 0
    for piece in _PIECE.finditer(actions):
        depth += (piece[0] in "{(") - (piece[0] in "})")
        if not depth and (piece[0] == ";" or piece[0].startswith("/*")):
            statements.append(actions[start : piece.end()].strip(" ;"))
            start = piece.end()
    statements.append(actions[start:].strip())
    return [one for one in statements if one in _STATEMENTS or (one and one[:2] != "/*")]


def _statement(text: str) -> str:
    for pattern, words in _PATTERNS:
        if found := pattern.fullmatch(text):
            return found.expand(words)
    return _STATEMENTS.get(text, text)
