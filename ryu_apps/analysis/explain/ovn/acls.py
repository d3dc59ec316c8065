"""Reads ACLs back from the logical flows that northd made of them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ryu_apps.analysis.explain.findings import Acl
from ryu_apps.analysis.explain.lflows import LogicalFlow, stem_of
from ryu_apps.analysis.explain.ovn.releases import direction

_OFFSET, _HIGHEST = 1000, 32767
"""northd adds the offset to an ACL's priority."""
_STAGES = ("acl", "acl_eval", "acl_after_lb", "acl_after_lb_eval")
_HINT = re.compile(r"\(?(?:reg0\[(?:7|8|9|10)\] == 1|reg8\[30\.\.31\] == (\d))\)? && ")
_NAME = re.compile(r'log\(name="([^"]*)"')
_VERDICTS = {
    "reject": re.compile(r"reg8\[18\] = 1|reject ?\{|tcp_reset|icmp[46] ?\{"),
    "drop": re.compile(r"reg8\[17\] = 1|\bdrop(?:;| \*/)"),
    "allow": re.compile(r"reg8\[16\] = 1"),
}


def judges(stage: str) -> bool:
    return stem_of(stage) in _STAGES


def priority_of(stage: str, priority: int) -> int | None:
    """An ACL's own priority. None for the flows that OVN puts around the ACLs."""
    return priority - _OFFSET if judges(stage) and 0 <= priority - _OFFSET <= _HIGHEST else None


def acl_of(flow: LogicalFlow) -> Acl | None:
    if (priority := priority_of(flow.stage, flow.priority)) is None:
        return None
    match, tier = flow.match, None
    while hint := _HINT.match(match):
        match, tier = match[hint.end() :], int(hint[1]) if hint[1] else tier
    silent = "pass" if flow.stage.endswith("_eval") else "allow"
    verdict = next((name for name, sign in _VERDICTS.items() if sign.search(flow.actions)), silent)
    name = _NAME.search(flow.actions)
    return Acl(
        flow.datapath.name or None, direction(flow.stage), tier, priority, _unbracketed(match),
        verdict, name[1] if name else None,
    )  # fmt: skip


def acls_of(flows: Iterable[LogicalFlow]) -> list[Acl]:
    """An ACL has a logical flow for each state of a connection, and is listed once."""
    return list(dict.fromkeys(filter(None, map(acl_of, flows))))


def _unbracketed(match: str) -> str:
    """Without the brackets that northd puts around the whole."""
    depth = 0
    for at, mark in enumerate(match, 1):
        depth += (mark == "(") - (mark == ")")
        if not depth:
            return match[1:-1] if at == len(match) > 1 else match
    return match
