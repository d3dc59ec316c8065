"""A dump loaded into the private Open vSwitch, with what its flows need to be accepted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from ryu_apps.analysis.explain.layout import Layout
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import InvalidError, SwitchError
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import RESERVED_PORTS, PortId
from ryu_apps.processes import finish

MAX_REFUSED = 20
"""The flows that Open vSwitch may refuse before the dump counts as beyond it."""

_FIRST_SPARE_PORT = 60000
_INTERNAL_TABLE = 254
"""Open vSwitch's own, which `ovs-appctl bridge/dump-flows` shows too."""
_PATIENCE = 300
_VERSIONS = ("OpenFlow13", "OpenFlow15", "OpenFlow10")

_NAME = r'"[^"]+"|[A-Za-z_][\w.-]*(?![\w.\[-])'
_PORT_NAME = re.compile(
    rf'(\b(?:in_port=|output:(?!reg\d)|(?<=\()port=|watch_port:|resubmit[:(])|(?<!table[=:])(?="))({_NAME})'
)
_TABLE_NAME = re.compile(rf"(\bgoto_table:|\bresubmit\(\w*,|\btable=)({_NAME})")
_MEMBERS = re.compile(r"(members|slaves):([^)]*)")
_WATCHED = re.compile(r"(?:members:|slaves:|watch_port:|in_port=)([\d,]+)")
_GROUP = re.compile(r"\bgroup:(\d+)")
_METER = re.compile(r"\bmeter(?::|_id=)(\d+)")
_OPTION = re.compile(r"tun_metadata(\d+)(?:\[\d*\.*?(\d*)\])?", re.IGNORECASE)
_REFUSAL = re.compile(r"-:(\d+): (.*)")


class Replay:
    """Each flow's cookie is its place in the dump, which leads from a trace back to its line."""

    def __init__(
        self, sandbox: Sandbox, layout: Layout, bridge: str, patches: Iterable[PortId]
    ) -> None:
        """`patches` are ports that a packet may come in by, though no flow names them."""
        self._sandbox, self._dump, self._bridge = sandbox, layout.dump, bridge
        self._ports = dict(layout.ports)
        self._tables = _table_numbers(layout.dump.tables, layout.dump.reached)
        self._spare = (n for n in count(_FIRST_SPARE_PORT) if n not in self._ports.values())
        self.notices: list[str] = []
        for port in (*patches, *layout.patches(), layout.uplink() or ""):
            self._number(str(port))
        flows = [self._line(cookie, entry) for cookie, entry in enumerate(self._dump.entries, 1)]
        groups = {number: self._numbered(text) for number, text in self._dump.groups.items()}
        everything = "\n".join([*flows, *groups.values()])
        self.absent_groups = {*map(int, _GROUP.findall(everything))} - groups.keys()
        self._is_hashed = any("type=select" in text for text in groups.values())
        self._made: set[int] = set()
        sandbox.add_bridge(self._bridge)
        self._ofctl("set-frags", "nx-match")
        self._add_ports(re.sub(r"in_port=\d+", "", everything))
        self._add_options(everything)
        for meter in sorted(set(_METER.findall(everything))):
            self._ofctl("add-meter", f"meter={meter},pktps,band=type=drop,rate=1000")
        empty = (f"group_id={number},type=all" for number in self.absent_groups)
        if lines := [*empty, *groups.values()]:
            self._ofctl("add-groups", "-", lines=lines, version="OpenFlow15")
        self._add_flows(flows)

    def entry(self, cookie: int) -> Entry | None:
        return self._dump.entries[cookie - 1] if 0 < cookie <= len(self._dump.entries) else None

    def port(self, number: int) -> PortId:
        """A number that was made up here is given back as the name that it stands for."""
        names = (name for name, one in self._ports.items() if one == number >= _FIRST_SPARE_PORT)
        return next(names, number)

    def table(self, number: int) -> TableId:
        return next((name for name, one in self._tables.items() if one == number), number)

    def trace(self, packet: str, states: Sequence[str] = ()) -> str:
        """What `ofproto/trace` prints. `states` are conntrack's verdicts, one for each pass."""
        known = set(self._ports)
        flow = self._numbered(packet)
        if unknown := self._ports.keys() - known:
            raise InvalidError(f"the dump has no port named {unknown.pop()}; give its number")
        if self._is_hashed and "dp_hash" not in flow:
            flow += (
                ",dp_hash=1"  # without a hash, the tracer stops short of a select group's buckets
            )
        self._add_ports(flow)
        options = [word for state in states for word in ("--ct-next", state)]
        try:
            return self._sandbox.call("ofproto/trace", self._bridge, flow, *options)
        except SwitchError as error:
            why = str(error).removeprefix("ofproto/trace: ")
            raise InvalidError(f"Open vSwitch cannot trace {packet}: {why}") from None

    def _line(self, cookie: int, entry: Entry) -> str:
        if entry.table == _INTERNAL_TABLE:
            return ""
        flow = self._numbered(f"table={self._tables.get(entry.table, entry.table)},{entry}")
        return f"cookie={cookie},{flow}"

    def _numbered(self, text: str) -> str:
        """With numbers for the names of tables and ports, which only the real bridge knows."""
        if self._tables:
            text = _TABLE_NAME.sub(
                lambda at: f"{at[1]}{self._tables.get(at[2].strip(chr(34)), at[2])}", text
            )
        text = _MEMBERS.sub(
            lambda at: f"{at[1]}:{','.join(map(self._number, at[2].split(',')))}", text
        )
        return _PORT_NAME.sub(lambda at: at[1] + self._number(at[2]), text)

    def _number(self, port: str) -> str:
        if not port or port.isdigit() or port.upper() in RESERVED_PORTS:
            return port
        if (name := port.strip('"')) not in self._ports:
            self._ports[name] = next(self._spare)
        return str(self._ports[name])

    def _add_ports(self, text: str) -> None:
        """Only a packet's way in, and ports that must be up to be chosen, change a trace."""
        named = {int(one) for run in _WATCHED.findall(text) for one in run.split(",") if one}
        if wanted := {number for number in named - self._made if 0 < number < 0xFF00}:
            self._sandbox.add_ports(self._bridge, {f"{self._bridge}-{n}": n for n in wanted})
            self._made |= wanted

    def _add_options(self, text: str) -> None:
        """A dump does not say which Geneve options its fields stand for; any that fit will do."""
        sizes: dict[int, int] = {}
        for index, last_bit in _OPTION.findall(text):
            sizes[int(index)] = max(sizes.get(int(index), 0), int(last_bit or 0) // 32 * 4 + 4)
        maps = (
            f"{{class=0x102,type={0x80 + n},len={size}}}->tun_metadata{n}"
            for n, size in sizes.items()
        )
        if sizes:
            self._ofctl("add-tlv-map", ",".join(maps))

    def _add_flows(self, flows: list[str]) -> None:
        """Nothing is added unless every line parses, and each OpenFlow version lacks something."""
        versions = iter(_VERSIONS)
        version = next(versions)
        while True:
            try:
                return self._ofctl("add-flows", "-", lines=flows, version=version)
            except InvalidError as error:
                if (refusal := _REFUSAL.search(str(error))) and len(self.notices) < MAX_REFUSED:
                    place = int(refusal[1]) - 1
                    flows[place] = ""
                    line = self._dump.entries[place].line
                    self.notices.append(f"line {line} is left out of the trace: {refusal[2]}")
                elif refusal or not (version := next(versions, "")):
                    raise InvalidError("\n".join([*self.notices, str(error)])) from None

    def _ofctl(
        self, command: str, argument: str, lines: Iterable[str] = (), version: str = _VERSIONS[0]
    ) -> None:
        options = [f"--timeout={_PATIENCE}", "-vsyslog:off", "--no-names", f"--protocols={version}"]
        options += ["--bundle"] * (command == "add-flows" and version != "OpenFlow10")
        done = finish(
            ["ovs-ofctl", *options, command, self._bridge, argument],
            input="\n".join(lines), env=self._sandbox.environment, capture_output=True, text=True,
        )  # fmt: skip
        if done.returncode:
            raise InvalidError(
                f"Open vSwitch does not accept the dump: {done.stderr.strip()[:600]}"
            )


def _table_numbers(listed: Iterable[TableId], reached: set[TableId]) -> dict[TableId, int]:
    """Numbers for the tables that have only names. A dump lists its tables in order."""
    names = [*listed, *sorted(reached - {*listed}, key=str)]
    free: Iterator[int] = (number for number in count() if number not in reached)
    return {name: next(free) for name in names if isinstance(name, str)}
