"""Reading what `ofproto/trace` prints. Nothing here knows of any one pipeline."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ryu_apps.model.addresses import ip_number, mac_number
from ryu_apps.openflow.fields import FIELDS, IN_PORT, TUN_ID, Field

Values = dict[Field, int]
"""A packet's headers and registers. What is absent is zero."""

_BY_NAME = {name: one for one in FIELDS.values() for name in (one.name, one.nxm_name)}
_BY_NAME |= {"eth_src": FIELDS["dl_src"], "eth_dst": FIELDS["dl_dst"]}
_BY_NAME |= {"ip_src": FIELDS["nw_src"], "ip_dst": FIELDS["nw_dst"]}

_BITS = r"(?P<field>\w+)\[(?:(?P<first>\d+)(?:\.\.(?P<last>\d+))?)?\]"
_VISIT = re.compile(r"(\d+)\. (?:(?:(.*), )?priority (\d+)(?:, cookie (\w+))?$)?")
_LOAD = re.compile(rf"load:(?P<value>\w+)->{_BITS}")
_RESULT = re.compile(rf"-> {_BITS} is now (?P<value>\w+)")
_SET_FIELD = re.compile(r"set_field:([^/]+?)(?:/(.+))?->(\w+)")
_OUTPUT = re.compile(r"(?:output:|-> output port is )(\d+)$")


@dataclass(slots=True)
class Visit:
    """One look-up in one table."""

    table: int
    priority: int | None
    """None if no flow matched."""
    match: str
    cookie: int
    values: Values
    """As the flow's own actions left them."""
    actions: list[str] = field(default_factory=list)


class Output(NamedTuple):
    port: int
    values: Values


@dataclass(slots=True)
class Walk:
    """A packet's way through one bridge, every pass through conntrack included."""

    visits: list[Visit] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    """Read from the actions, so the ports need not exist."""


def read_walk(text: str) -> Walk:
    walk = Walk()
    values: Values = {}
    # The flows whose actions are still being listed, by the indentation of those actions.
    running: dict[int, Visit] = {}
    entered = None
    for indented in text.splitlines():
        line = indented.lstrip()
        indent = len(indented) - len(line)
        if line.startswith("Flow: "):
            # Once `tun_dst` is set, OVS no longer prints the tunnel's id, though it keeps it.
            values = {TUN_ID: values.get(TUN_ID, 0)} | _flow_values(line.removeprefix("Flow: "))
            running = {}
        elif line[:1].isdigit() and (found := _VISIT.match(line)):
            table, match, priority, cookie = found.groups("")
            rank = int(priority) if priority else None
            entered = Visit(int(table), rank, match, int(cookie or "0", 16), values)
            walk.visits.append(entered)
        elif indent:
            is_remark = line.startswith(("->", ">>"))
            if entered and not is_remark:
                running[indent], entered = entered, None
            values = _after(line, values)
            if visit := running.get(indent - is_remark):
                visit.values = values
                if not is_remark and not _restates_ct(line, visit.actions):
                    visit.actions.append(line)
            _note_output(walk.outputs, line, values)
    return walk


def _restates_ct(line: str, actions: list[str]) -> bool:
    """After `ct`, OVS lists the actions of its `exec`, or "drop" if it has none."""
    last = actions[-1] if actions else ""
    return last.startswith("ct(") and (line == "drop" or line in last)


def _note_output(outputs: list[Output], line: str, values: Values) -> None:
    if found := _OUTPUT.match(line):
        outputs.append(Output(int(found[1]), values))
    elif line == "IN_PORT":
        outputs.append(Output(values.get(IN_PORT, 0), values))
    elif line == ">> skipping output to input port":
        outputs.pop()


def _number(text: str) -> int:
    if ":" in text:
        return mac_number(text)
    return ip_number(text) if "." in text else int(text, 0)


def _flow_values(flow: str) -> Values:
    values = {}
    for name, _, text in (term.partition("=") for term in flow.split(",")):
        if known := _BY_NAME.get(name):
            with suppress(ValueError):  # flags and reserved ports are words
                values[known] = _number(text)
    return values


def _after(line: str, values: Values) -> Values:
    """The values once OVS has reported a write. They are copied, since visits share them."""
    if found := _LOAD.match(line) or _RESULT.match(line):
        name, first = found["field"], int(found["first"] or 0)
        width = int(found["last"] or first) - first + 1
        value, mask = found["value"], (1 << width) - 1 << first if found["first"] else -1
    elif found := _SET_FIELD.match(line):
        name, first, value, mask = found[3], 0, found[1], _number(found[2] or "-1")
    else:
        return values
    if not (target := _BY_NAME.get(name)):
        return values
    return {**values, target: values.get(target, 0) & ~mask | _number(value) << first}
