"""The base class of layouts, which name a dump's tables, registers and ports."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ryu_apps.analysis.explain.findings import Binding, Findings
from ryu_apps.analysis.explain.interfaces import Interface
from ryu_apps.analysis.explain.packets import arriving, read_packet, vlan_of
from ryu_apps.analysis.explain.paste import LONGEST_PORT_NAME, Dump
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


class Side(Enum):
    """A bridge's place on its node."""

    INTEGRATION = "br-int"
    TUNNEL = "br-tun"
    PROVIDER = "the provider network"
    ALONE = "no other bridge"


class Layout:
    name, bridge = "unknown", "bridge"
    title = "a layout that ryushift does not know, so its tables and registers have no names"
    side = Side.PROVIDER
    is_ovn = False
    """Whether the controller's `userdata` is in OVN's encoding."""

    def __init__(self, dump: Dump) -> None:
        self.dump, self.findings = dump, Findings()
        self.ports = dict(dump.ports)
        """The numbers of the ports that have names."""
        self.notices: list[str] = []

    @property
    def called(self) -> str:
        """The bridge's name in a sentence."""
        return self.dump.bridge or (self.bridge if self.name != Layout.name else "the other bridge")

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        """One for each kind of datapath that uses the table, unless a kind is given."""
        return []

    def is_look_up(self, table: TableId) -> bool:
        """Whether packets only consult the table, and go on whatever it does."""
        return self.is_ovn and table == BINDINGS_TABLE

    def drops(self, entry: Entry) -> bool:
        """Whether a flow ends a packet's way. In a look-up, "drop" does nothing."""
        return entry.drops and not self.is_look_up(entry.table)

    def routine(self, entry: Entry) -> str:
        """Why a flow drops packets in a healthy network, if it does."""
        return ""

    def deciders(self, entry: Entry) -> Sequence[Entry]:
        """The flows whose verdict a dropping flow only carries out."""
        return ()

    def cause(self, entry: Entry) -> str:
        """What a flow that judges packets stands for, such as an ACL."""
        return ""

    def logical(self, entry: Entry) -> str:
        """The logical flow that a flow was made from."""
        return ""

    def name_of(self, entry: Entry) -> str:
        """The name of a flow's table, or of its stage where datapaths share the table."""
        roles = self.roles(entry.table, self.kind_of(entry))
        return roles[0].name if len(roles) == 1 else ""

    def datapath(self, key: int | None) -> str:
        """A logical datapath in words."""
        return f"{kind} {key}" if (kind := self.kind(key)) else ""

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
        return self._names.get(port, f"port {port}") if isinstance(port, int) else port

    @cached_property
    def _names(self) -> dict[int, str]:
        by_length = sorted(self.ports, key=len)
        return {self.ports[name]: name for name in by_length}

    def number(self, port: PortId) -> PortId:
        """A port's number if that is known, so that two ways to write it compare equal."""
        return self.ports.get(port, port) if isinstance(port, str) else port

    def interface(self, port: PortId) -> Interface:
        """What a listing of the node's ports says of one."""
        return self._interfaces.get(self.number(port)) or Interface()

    @cached_property
    def _interfaces(self) -> dict[PortId, Interface]:
        listed = self.dump.interfaces.items()
        cut = {self.number(name[:LONGEST_PORT_NAME]): one for name, one in listed}
        return cut | {self.number(name): one for name, one in listed}

    def patches(self) -> dict[PortId, Side]:
        """The patch ports that the dump shows, and where each leads."""
        names = (name for name in self.dump.port_names if name.startswith(("patch-", "phy-")))
        return dict.fromkeys(names, Side.INTEGRATION)

    def meet(self, other: Layout) -> None:
        """Take what is useful from the findings of a bridge that is patched to this one."""

    def access_vlan(self, port: PortId, mac: str) -> int | None:
        """The VLAN in which `NORMAL` switches what comes untagged. None if it is not known."""
        return self.interface(port).tag or 0

    def port_with(self, mac: str, vlan: int | None) -> PortId | None:
        """The port to which `NORMAL` sends a MAC's packets, if the flows show it."""
        return None

    def floods_beyond(self, port: PortId, vlan: int | None, patches: Collection[PortId]) -> bool:
        """Whether a flood from a port is known to reach more than these patches."""
        return bool(self._plain_ports(patches) - {port})

    def _plain_ports(self, patches: Collection[PortId]) -> set[PortId]:
        ports = {*map(self.number, self.dump.port_names - {self.dump.bridge}), *self.dump.shown}
        # A name that several ports share, once it is cut, stands for none of them.
        ports -= {*patches, *self.dump.shown.values()}
        return {one for one in ports if not self.interface(one).peer}

    def holds(self, address: str) -> bool:
        """Whether an address is that of one of this bridge's own ports."""
        return False

    def note(self, table: TableId, data: str) -> str:
        return f"carry the note {data}"

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        """Where a packet has got to when it leaves by a port."""
        return "to the bridge's own port" if port == "LOCAL" else f"to {self.port(port)}"

    def uplink(self) -> PortId | None:
        """The port to the physical network, if there is only one that it can be."""
        patches = {*map(self.number, self.patches())}
        if self.side is not Side.PROVIDER or len(plain := self._plain_ports(patches)) != 1:
            return None
        (port,), unnamed = (
            plain,
            {one for one in self.dump.used_ports - patches if isinstance(one, int)},
        )
        return None if isinstance(port, str) and unnamed else port

    def start_before(self, packet: str, vnid: int | None) -> Start | None:
        """How a packet from outside comes in here, given how the next bridge is to get it."""
        if not (uplink := self.uplink()):
            return None
        vlan = vlan_of(read_packet(packet))
        arrival = f"from the network, by {self.port(uplink)}" + f", on VLAN {vlan}" * bool(vlan)
        return Start(arriving(packet, uplink, vlan), arrival)

    def start(self, packet: Packet, vnid: int | None) -> Start:
        raise InvalidError(
            "the layout is not known, so nothing says where an address comes in;"
            " describe the packet with --packet, as in in_port=1,tcp,nw_dst=10.0.0.2,tcp_dst=80"
        )


def bindings(dump: Dump, table: int = BINDINGS_TABLE) -> Iterator[Binding]:
    """The table of bindings is alike in OVN and in our br0."""
    for entry in dump.within(table):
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
