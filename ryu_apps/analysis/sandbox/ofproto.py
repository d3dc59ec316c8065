"""Reads what `ofproto/trace` prints. Nothing here knows of any one pipeline."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ryu_apps.openflow.fields import FIELDS, IN_PORT, IP_TTL, REG, TUN_ID, VLAN_VID, XXREG, Field
from ryu_apps.openflow.parser import ParsedAction, read_actions, split
from ryu_apps.openflow.spellings import field_named, read_number

Values = dict[Field, int]
"""A packet's headers and registers. What is absent is zero; an xxreg is held as its four regs."""

_PARTS = {
    wide: [(REG[4 * number + index], 96 - 32 * index) for index in range(4)]
    for number, wide in enumerate(XXREG)
}

_VISIT = re.compile(r"(\d+)\. (?:(?:(.*), )?priority (\d+)(?:, cookie (\w+))?$)?")
_RESULT = re.compile(r"-> (\S+) is now ([\w.:]+)")
_OUTPUT = re.compile(r"(?:output:|-> output port is )(\d+)$")
_VLAN_PRESENT = 0x1000
# Traces repeat the same lines over and over.
_once = lru_cache(maxsize=1 << 12)


class Output(NamedTuple):
    port: int
    values: Values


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
    before: Values = field(default_factory=dict)
    outputs: tuple[Output, ...] = ()
    """Those that its own actions asked for."""

    def does(self, beginning: str) -> bool:
        return any(action.startswith(beginning) for action in self.actions)


@dataclass(slots=True)
class Walk:
    """A packet's way through one bridge, every pass through conntrack included."""

    visits: list[Visit] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    """Read from the actions, so the ports need not exist."""
    failure: str = ""
    """Why OVS gave up on the packet, if it did, as in a loop."""


@dataclass(slots=True)
class _Clone:
    """OVS lists a clone's actions after it, and does not mark their end."""

    indent: int
    actions_left: int
    values: Values


def value_of(values: Values, wanted: Field) -> int:
    return sum(values.get(part, 0) << at for part, at in _PARTS.get(wanted, [(wanted, 0)]))


def read_walk(text: str) -> Walk:
    reader = _Reader()
    for step, arguments in filter(None, map(_meaning, text.splitlines())):
        step(reader, *arguments)
    return reader.walk


@_once
def _meaning(indented: str) -> tuple[Callable[..., None], tuple[object, ...]] | None:
    """What a reader is to do with a line, if anything."""
    line = indented.lstrip()
    if found := _VISIT.match(line):
        table, match, priority, cookie = found.groups("")
        heading = int(table), int(priority) if priority else None, match, int(cookie or "0", 16)
        return _Reader.enter, heading
    if (indent := len(indented) - len(line)) and not line[:1].isdigit():
        return _Reader.remark if line[:1] in "->" else _Reader.act, (line, indent)
    return (_Reader.begin, (line.removeprefix("Flow: "),)) if line.startswith("Flow: ") else None


class _Reader:
    def __init__(self) -> None:
        self.walk = Walk()
        self._values: Values = {}
        self._running: dict[int, Visit] = {}
        """The flows whose actions are still being listed, by the indentation of those actions."""
        self._entered: Visit | None = None
        self._clones: list[_Clone] = []
        self._last_action = ""

    def begin(self, flow: str) -> None:
        # Once `tun_dst` is set, OVS no longer prints the tunnel's id, though it keeps it.
        self._values = {TUN_ID: self._values.get(TUN_ID, 0)}
        self._values.update(filter(None, map(_term, flow.split(","))))
        self._running, self._clones = {}, []

    def enter(self, table: int, priority: int | None, match: str, cookie: int) -> None:
        self._entered = Visit(table, priority, match, cookie, self._values, [], self._values)
        self.walk.visits.append(self._entered)
        self._last_action = ""

    def act(self, line: str, indent: int) -> None:
        if self._entered:
            self._running[indent], self._entered = self._entered, None
            # A last action's table is not indented further, though it is still inside the clone.
            for clone in self._clones:
                clone.indent -= clone.indent == indent
        # After `ct`, OVS lists what it holds, or "drop" if it holds nothing.
        if self._last_action.startswith("ct(") and (line == "drop" or line in self._last_action):
            return
        self._last_action, visit = line, self._running.get(indent)
        if self._clones and self._is_cloned(indent):
            self._clones[-1].actions_left -= 1
        elif visit:
            visit.actions.append(line)
        if line.startswith("clone("):
            self._clones.append(_Clone(indent, _length(line), self._values))
        elif line == "dec_ttl":
            self._values = {**self._values, IP_TTL: self._values.get(IP_TTL, 0) - 1}
        elif line == "IN_PORT":
            line = f"output:{self._values.get(IN_PORT, 0)}"
        self._take_effect(line, visit)

    def remark(self, line: str, indent: int) -> None:
        visit = self._running.get(indent - 1)
        if line == ">> skipping output to input port":
            self.walk.outputs.pop()
            if visit:
                visit.outputs = visit.outputs[:-1]
        elif line.startswith(">>>> "):
            self.walk.failure = line.strip("<> ")
        else:
            self._take_effect(line, visit)

    def _is_cloned(self, indent: int) -> bool:
        """Whether the next action is one of a clone's. Those that have ended are undone."""
        clones = self._clones
        while clones and (clones[-1].indent, -clones[-1].actions_left) >= (indent, 0):
            self._values = clones.pop().values
        return bool(clones) and clones[-1].indent == indent

    def _take_effect(self, line: str, visit: Visit | None) -> None:
        if writes := _writes(line):
            self._values = values = self._values.copy()  # since visits share them
            for target, value, mask in writes:
                values[target] = values.get(target, 0) & ~mask | value
        elif "output" in line and (found := _OUTPUT.match(line)):
            self.walk.outputs.append(output := Output(int(found[1]), self._values))
            if visit:
                visit.outputs += (output,)
        if visit:
            visit.values = self._values


@_once
def _length(clone: str) -> int:
    return len(split(clone[len("clone(") : -1]))


@_once
def _term(term: str) -> tuple[Field, int] | None:
    name, _, text = term.partition("=")
    with suppress(KeyError, ValueError):  # flags and reserved ports are words
        if name == "dl_vlan":
            return VLAN_VID, read_number(text) | _VLAN_PRESENT
        return FIELDS[field_named(name)], read_number(text)
    return None


@_once
def _writes(line: str) -> list[tuple[Field, int, int]]:
    """Each field that a line reports a write to, with the value and the mask."""
    if found := _RESULT.match(line):
        line = f"load:{found[2]}->{found[1]}"
    if line in ("pop_vlan", "strip_vlan"):
        return [(VLAN_VID, 0, VLAN_VID.all_ones)]
    with suppress(ValueError):
        if line.startswith("mod_vlan_vid:"):
            return [
                (VLAN_VID, read_number(line.partition(":")[2]) | _VLAN_PRESENT, VLAN_VID.all_ones)
            ]
        if line.startswith(("load:", "set_field:", "mod_")) and not line.endswith(
            "NXM_OF_IN_PORT[]"
        ):
            return [write for action in read_actions(line) for write in _written(action)]
    return []


def _written(action: ParsedAction) -> list[tuple[Field, int, int]]:
    (name, offset, width), number = action.target, action.value
    if name not in FIELDS or not isinstance(number, int):
        return []
    value, mask = number << offset, (1 << width) - 1 << offset if width else -1
    parts = _PARTS.get(FIELDS[name], [(FIELDS[name], 0)])
    return [(part, value >> at & part.all_ones, mask >> at & part.all_ones) for part, at in parts]
