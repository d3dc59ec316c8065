"""Finds the flows in what somebody pasted, and the bridge that each belongs to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from ryu_apps.analysis.explain import lflows
from ryu_apps.analysis.explain.interfaces import Interface, Interfaces
from ryu_apps.analysis.explain.lflows import LogicalFlow
from ryu_apps.errors import InvalidError
from ryu_apps.openflow.parser import Entry, TableId, read_flow
from ryu_apps.openflow.spellings import RESERVED_PORTS, PortId

MAX_BYTES = 256 << 20
MAX_BRIDGES = 5000
MAX_WRAPPED = 5000
"""The lines that one flow may be wrapped over."""
LONGEST_PORT_NAME = 15
"""OpenFlow cuts a port's name to this."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NEWLINE = re.compile(r"\r?\r?\n|\r")
_COMMAND = re.compile(r"\b(?:dump-flows|dump-groups|ofctl\b.*\bshow)\b([^|>;#]*)")
_BRIDGE = re.compile(r"(?<!\S)(?!OpenFlow\d)[\"']?(\w[\w.:/-]*)[\"']?(?!\S)", re.IGNORECASE)
_HEADER = re.compile(r"\b(?:NXST|OFPST|OFPT)_\w+")
_PORT = re.compile(r"\s*(\d{1,5})\((.+)\): addr:")
_SHOWN_ASIDE = re.compile(r"\s*(?:LOCAL\(.*\): addr:|actions: (?:output|OUTPUT) \w)")
"""The lines of `ovs-ofctl show` that look like a port's or a flow's."""
_ASIDE = re.compile(r"\s*(?:$|#|//|```|~~~|\.\.\.|…|--|(?:\[[^]]*\]|[\w.@:~/-]*) ?[$#%](?:\s|$))")
# Before a flow may stand quoting, a line number or, if the flow starts in full, a log's prefix.
_START = re.compile(
    r"[^=]*?(?<!,)(?<!, )\b(?=cookie=\w+, |duration=)|[\W\d]*(?=[a-z_]+[0-9]*[=, ])"
)
_OPENING = re.compile(r"[\W\d]*(cookie|duration|table|table_id|priority|group_id)=")
_NEXT_FLOW = re.compile(r"\s*(?:cookie|table|table_id|duration)=[\w.]+, ")
_TAIL = re.compile(r'(?!\.\.\.|--)[\w.,:=/()\[\]>"+|-]+')
_FRAGMENT = re.compile(r"n_packets=|priority=\d|\bactions[=:]|->NXM_|resubmit\(|goto_table:")
_REMARK = re.compile(r"\s(?:#|//).*")
_GROUP = re.compile(r"group_id=(\d+),type=.*")


class Unread(Struct, frozen=True):
    """A line that looks like a flow, and is not one."""

    line: int
    reason: str


@dataclass
class Dump:
    """The flows of one bridge."""

    bridge: str = ""
    """Its name, if the command was pasted too."""
    entries: list[Entry] = field(default_factory=list)
    groups: dict[int, str] = field(default_factory=dict)
    shown: dict[int, str] = field(default_factory=dict)
    """The ports' names, from `ovs-ofctl show`."""
    interfaces: dict[str, Interface] = field(default_factory=dict)
    logical: list[LogicalFlow] = field(default_factory=list)
    """All that the paste has, from `ovn-sbctl lflow-list`."""

    @cached_property
    def tables(self) -> dict[TableId, list[Entry]]:
        """Each with its highest priority first. Tables that have only names keep their order."""
        tables: dict[TableId, list[Entry]] = {}
        for entry in self.entries:
            tables.setdefault(entry.table, []).append(entry)
        numbered = all(isinstance(table, int) for table in tables)
        order = sorted(tables) if numbered else tables
        return {one: sorted(tables[one], key=lambda entry: -entry.priority) for one in order}

    @cached_property
    def reached(self) -> set[TableId]:
        """The tables that have flows, or that a flow leads to."""
        distinct = {entry.actions_text: entry for entry in self.entries}.values()
        return {*self.tables, *(table for entry in distinct for table in entry.next_tables)}

    @cached_property
    def ports(self) -> dict[str, int]:
        """The numbers of the ports, by their names and by cut names that only one of them has."""
        whole = {name: one.number for name, one in self.interfaces.items() if one.number}
        names = {number: name[:LONGEST_PORT_NAME] for name, number in whole.items()} | self.shown
        sharing = Counter(names.values())
        return {name: number for number, name in names.items() if sharing[name] == 1} | whole

    @cached_property
    def used_ports(self) -> set[PortId]:
        """Those that flows take packets from or send them to."""
        distinct = {entry.actions_text: entry for entry in self.entries}.values()
        ports = {port for entry in distinct for port in entry.values("output")}
        return (ports | {one.in_port for one in self.entries if one.in_port}) - {*RESERVED_PORTS}

    @cached_property
    def port_names(self) -> set[str]:
        used = (port for port in self.used_ports if isinstance(port, str))
        return {*used, *self.shown.values(), *self.interfaces}

    def first_repeat(self) -> tuple[int, int] | None:
        """The lines of two flows that no one bridge could hold both of."""
        lines: dict[object, int] = {}
        for entry in self.entries:
            if (first := lines.setdefault(entry.slot, entry.line)) != entry.line:
                return first, entry.line
        return None

    def within(self, *tables: TableId) -> list[Entry]:
        return [entry for table in tables for entry in self.tables.get(table, ())]


@dataclass
class Paste:
    dumps: list[Dump] = field(default_factory=list)
    logical: list[LogicalFlow] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    prose: list[int] = field(default_factory=list)
    """The lines that are neither flows nor prompts, headers or comments."""


def read_paste(text: str, name: str = "the dump") -> Paste:
    paste, pieces, continued = Paste(), [Dump()], False
    datapath, interfaces = lflows.Datapath(), Interfaces()
    for number, line in _unwrapped(_NEWLINE.split(_COLOUR.sub("", text))):
        dump = pieces[-1]
        if "actions=" not in line and (command := _COMMAND.search(line)):
            bridge = _BRIDGE.search(command[1])
            pieces.append(Dump(bridge[1] if bridge else ""))
        elif "actions=" not in line and _HEADER.search(line):
            # A long reply repeats its header, and says so in the one before.
            if dump.entries and "ST_FLOW" in line and not continued:
                pieces.append(Dump())
            continued = "[more]" in line
        elif _ASIDE.match(line) or _SHOWN_ASIDE.match(line):
            continue
        elif "Datapath:" in line and (heading := lflows.read_heading(line)):
            datapath = heading
        elif _is_logical(line):
            try:
                paste.logical.append(lflows.read_logical_flow(line, number, datapath))
            except ValueError as error:
                paste.unread.append(Unread(number, str(error)))
        elif port := _PORT.match(line):
            dump.shown[int(port[1])] = port[2]
        elif group := _GROUP.search(line):
            dump.groups[int(group[1])] = group[0].strip()
        elif _OPENING.match(line) or _FRAGMENT.search(line):
            try:
                dump.entries.append(read_flow(_bare(line), number))
            except ValueError as error:
                paste.unread.append(Unread(number, str(error)[:200]))
        elif not interfaces.read(line):
            paste.prose.append(number)
    if len(pieces) > MAX_BRIDGES:
        raise InvalidError(f"{name} holds more than {MAX_BRIDGES:,} dumps; explain fewer at a time")
    paste.dumps = sorted(
        (dump for dump in _by_bridge(pieces) if dump.entries), key=lambda dump: dump.entries[0].line
    )
    names = Counter(dump.bridge for dump in paste.dumps)
    for dump in paste.dumps:
        dump.logical = paste.logical
        dump.interfaces = interfaces.of(dump.bridge) if names[dump.bridge] == 1 else {}
    if not paste.dumps and not paste.logical:
        raise InvalidError(_why_empty(text, name, paste.unread))
    return paste


def _is_logical(line: str) -> bool:
    return "(l" in line and bool(lflows.OPENING.search(line))


def _bare(line: str) -> str:
    start = _START.match(line)
    flow = line[start.end() :] if start else line
    return (_REMARK.sub("", flow) if "#" in flow or "//" in flow else flow).rstrip()


def _why_empty(text: str, name: str, unread: list[Unread]) -> str:
    wanted = "give what `ovs-ofctl -O OpenFlow13 dump-flows BRIDGE` prints"
    if "in_port(" in text and "actions:" in text:
        return f"{name} holds a datapath's cached flows, which have no tables; {wanted}"
    if unread:
        return f"{name} holds no flow that can be read; line {unread[0].line}: {unread[0].reason}"
    return f"{name} holds no flows; {wanted}"


def _unwrapped(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line with its number, once what a terminal or an editor broke has been joined."""
    edge = _terminal_width(lines)
    at = 0
    while at < len(lines):
        first, text = at, lines[at]
        at += 1
        end = min(len(lines), first + MAX_WRAPPED)
        if _is_logical(text):
            while at < end and not lflows.is_whole(text) and _continues_logical(lines[at]):
                is_cut = len(lines[at - 1]) == edge
                text, at = text + lines[at] if is_cut else f"{text} {lines[at].strip()}", at + 1
        elif _OPENING.match(text) or "actions=" in text:
            while at < end and (joined := _joined(text, lines[at - 1], lines[at], edge)):
                text, at = joined, at + 1
        yield first + 1, text


def _continues_logical(line: str) -> bool:
    begins = _is_logical(line) or line.startswith("Datapath:") or "actions=" in line
    return bool(line.strip()) and not begins and not _COMMAND.search(line)


def _terminal_width(lines: list[str]) -> int:
    """The length of the longest line, unless that is just one flow with a word of prose below."""
    edge = max((len(line) for line in lines if "=" in line and line.isascii()), default=0)
    below = [following for line, following in pairwise(lines) if len(line) == edge]
    return 0 if len(below) == 1 and below[0].isalpha() else edge


def _joined(text: str, last: str, line: str, edge: int) -> str:
    """The flow with one more line, or nothing if that line is no part of it."""
    has_actions = "actions=" in text
    if has_actions and (_NEXT_FLOW.match(line) or ("actions=" in line and "bucket" not in line)):
        return ""
    if _is_logical(line) or line.startswith("Datapath:"):
        return ""
    opening = _OPENING.match(line)
    if not line.strip() or not line.isascii() or _ASIDE.match(text) or "group_id=" in line:
        return ""
    if opening and (opening[1] == "cookie" or f"{opening[1]}=" in text) and not has_actions:
        return ""
    if text.endswith("\\"):
        return text[:-1] + line.strip()
    if len(last) == edge and (not has_actions or _TAIL.fullmatch(line.strip())):
        return text + line
    if _ASIDE.match(line):
        return ""
    if not has_actions:
        return f"{text} {line}" if "=" in line else ""
    is_open = text.rstrip().endswith((",", "=", "->")) or text.count("(") > text.count(")")
    if (is_open or line.lstrip().startswith(",")) and _TAIL.fullmatch(
        line.replace(", ", ",").strip()
    ):
        return text.rstrip() + line.strip()
    return ""


def _by_bridge(pieces: list[Dump]) -> list[Dump]:
    """One bridge may be pasted a table at a time, and two nodes' bridges may share a name."""
    dumps: list[Dump] = []
    latest: dict[str, tuple[Dump, set[object]]] = {}
    for piece in pieces:
        slots: set[object] = {one.slot if piece.bridge else one.table for one in piece.entries}
        dump, taken = latest.get(piece.bridge, (None, slots))
        if dump is None or not taken.isdisjoint(slots):
            dumps.append(piece)
            latest[piece.bridge] = piece, slots
        else:
            dump.entries += piece.entries
            dump.groups |= piece.groups
            dump.shown |= piece.shown
            taken |= slots
    return dumps
