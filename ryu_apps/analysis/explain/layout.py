"""The base class of layouts, which name a dump's tables, registers and ports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ryu_apps.analysis.explain.findings import Binding, Findings
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.errors import InvalidError
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.flow import Stage
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import PortId, shown
from ryu_apps.pipelines.neighbours import BINDINGS_TABLE
from ryu_apps.state.addresses import ip_text, mac_text


class Role(NamedTuple):
    """What a table is for."""

    name: str
    purpose: str

    @classmethod
    def of(cls, table: Stage) -> Role:
        return cls(table.title, table.purpose)


class Start(NamedTuple):
    """Where a packet comes in, as `ofproto/trace` reads it and in words."""

    flow: str
    arrival: str
    notices: tuple[str, ...] = ()


class Layout:
    name, bridge = "unknown", "bridge"
    title = "a layout that ryushift does not know, so its tables and registers have no names"
    is_ovn = False
    """Whether the controller's `userdata` is in OVN's encoding."""

    def __init__(self, dump: Dump) -> None:
        self.dump, self.findings = dump, Findings()
        self.ports = dict(dump.ports)
        """The numbers of the ports that have names."""

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        """One for each kind of datapath that uses the table, unless a kind is given."""
        return []

    def is_look_up(self, table: TableId) -> bool:
        """Whether packets only consult the table, and go on whatever it does."""
        return self.is_ovn and table == BINDINGS_TABLE

    def kind(self, datapath: int | None) -> str:
        """Whether a logical datapath is a "switch" or a "router", where that shows."""
        return ""

    def kind_of(self, entry: Entry) -> str:
        """The kind of datapath that a flow is for."""
        return self.kind(entry.exact("metadata"))

    def registers(self, table: TableId, kind: str) -> Sequence[Bits]:
        return ()

    def value(self, register: Bits, value: int, mask: int | None) -> str:
        """Words for what a named register holds."""
        return str(value) if mask is None else f"{value:#x}/{mask:#x}"

    def port(self, port: PortId) -> str:
        return f"port {port}" if isinstance(port, int) else port

    def note(self, table: TableId, data: str) -> str:
        return f"carry the note {data}"

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        """Where a packet has got to when it leaves by a port."""
        return f"to {self.port(port)}"

    def start(self, packet: Packet, vnid: int | None) -> Start:
        raise InvalidError(
            "the layout is not known, so nothing says where an address comes in;"
            " describe the packet with --packet, as in in_port=1,tcp,nw_dst=10.0.0.2,tcp_dst=80"
        )


def bindings(dump: Dump) -> Iterator[Binding]:
    """Table 66 is alike in OVN and in our br0."""
    for entry in dump.within(BINDINGS_TABLE):
        if (mac := entry.sets("dl_dst")) and (address := neighbour(entry)):
            yield Binding(
                address, mac_text(mac), entry.exact("metadata") or None, entry.exact("reg15")
            )


def neighbour(entry: Entry) -> str:
    """The address that a flow looks for in reg0 or, for IPv6, in reg0 to reg3."""
    words = [word for number in range(4) if (word := entry.exact(f"reg{number}")) is not None]
    if (wide := entry.exact("xxreg0")) is None and len(words) == 4:
        wide = sum(word << 96 - 32 * number for number, word in enumerate(words))
    if wide is not None:
        return shown("ipv6_dst", wide) if wide else ""
    return ip_text(narrow) if (narrow := entry.exact("reg0")) else ""
