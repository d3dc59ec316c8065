"""A dump of OVN's br-int, or of ours: its datapaths, logical ports and bindings."""

from __future__ import annotations

from collections.abc import Sequence

from ryu_apps.analysis.explain import ovn_tables
from ryu_apps.analysis.explain.findings import LogicalPort
from ryu_apps.analysis.explain.layout import Layout, Role, Start
from ryu_apps.analysis.explain.ovn_network import Network
from ryu_apps.analysis.explain.ovn_tables import EITHER, ROUTER, SWITCH, Release
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import PortId, shown
from ryu_apps.pipelines.neighbours import BROADCAST_MAC
from ryu_apps.pipelines.ovn import tables
from ryu_apps.pipelines.ovn.tables import Router, Table
from ryu_apps.state.addresses import ip_text

_EVERY_RELEASE = (
    *(tables.DATAPATH, tables.INPORT, tables.OUTPORT, tables.LOOPBACK),
    *(tables.DNAT_ZONE, tables.SNAT_ZONE),
    tables.PORT_ZONE._replace(purpose="The logical port's conntrack zone."),
)
_GENEVE = (
    tables.TUNNEL_INPORT._replace(name="tunnel_inport", purpose="The input port, in Geneve."),
    tables.TUNNEL_OUTPORT._replace(name="tunnel_outport", purpose="The output port, in Geneve."),
)
_ROUTED = (tables.NEXT_HOP, tables.OWN_ADDRESS)
_MULTICAST_KEYS = 0x8000


class Ovn(Layout):
    name, bridge, is_ovn = "ovn", tables.BRIDGE, True

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        self._release = ovn_tables.release(dump)
        self._roles = ovn_tables.roles(dump, self._release)
        self._network = Network(dump)
        self.title, self.findings = self._release.value, self._network.findings()
        if self._release is Release.OURS:
            self.name = "ryushift-br-int"

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        by_kind = self._roles.get(table, {})
        if kind in by_kind or EITHER in by_kind:
            return [by_kind.get(kind) or by_kind[EITHER]]
        if kind in (SWITCH, ROUTER):
            return []
        if len(by_kind) == 1:
            return [*by_kind.values()]
        return [Role(name, f"In a {one}: {purpose}") for one, (name, purpose) in by_kind.items()]

    def is_look_up(self, table: TableId) -> bool:
        return isinstance(table, int) and table >= Table.BINDINGS

    def kind(self, datapath: int | None) -> str:
        return self._network.kinds.get(datapath, "datapath") if datapath else ""

    def kind_of(self, entry: Entry) -> str:
        """Ours has flows that serve every switch, or every router."""
        _, flags, mask = entry.match.get("reg10") or ("", 0, 0)
        if self._release is Release.OURS and tables.IN_ROUTER.read(mask or 0):
            return ROUTER if tables.IN_ROUTER.read(int(flags)) else SWITCH
        return super().kind_of(entry)

    def registers(self, table: TableId, kind: str) -> Sequence[Bits]:
        """reg0 and reg1 hold addresses only once a router has chosen a route."""
        looked_up = (tables.NEXT_HOP,) if table == Table.BINDINGS else ()
        if self._release is Release.OTHER:
            return (*_EVERY_RELEASE, *_GENEVE, *looked_up)
        is_routed = kind == ROUTER and table in range(Router.IN_IP_ROUTING, Table.REMOTE_OUTPUT)
        addresses = _ROUTED if is_routed else looked_up
        if self._release is Release.CLASSIC:
            return (*_EVERY_RELEASE, tables.FROM_TUNNEL, *_GENEVE, *addresses)
        return (*(one for one in tables.REGISTERS if one not in _ROUTED), *_GENEVE, *addresses)

    def value(self, register: Bits, value: int, mask: int | None) -> str:
        if register in (*_ROUTED, tables.REMOTE_NODE) and value:
            return shown("nw_dst", value, mask)
        if register.name.endswith("outport") and value >= _MULTICAST_KEYS and mask is None:
            floods = value == tables.FLOOD_KEY and self._release is not Release.OTHER
            return f"{value:#x} ({'flood' if floods else 'a group of ports'})"
        return super().value(register, value, mask)

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        if port in self._network.tunnels:
            node = f" to {ip_text(tunnel_to)}" if tunnel_to else ""
            return f"into the tunnel{node} on {self.port(port)}, as datapath {tunnel_id}"
        plugged = [one for one in self.findings.logical_ports if one.port == port]
        if len(plugged) == 1:
            return f"to {self._described(plugged[0])}, on {self.port(port)}"
        return super().receiver(port, tunnel_id, tunnel_to)

    def _described(self, port: LogicalPort) -> str:
        place = f"port {port.key} of {self.kind(port.datapath)} {port.datapath}"
        return f"{port.ips[0]} ({place})" if port.ips else place

    def start(self, packet: Packet, vnid: int | None) -> Start:
        network, hint = self._network, "describe the packet with --packet"
        holders = [one for one in network.holders(packet.source) if one.mac and not one.peer]
        if len(holders) != 1:
            how_many = "several logical ports" if holders else "no logical port"
            raise NotFoundError(
                f"the dump shows {how_many} with the address {packet.source}; {hint}"
            )
        (sender,) = holders
        if not (way_in := network.ways_in.get((sender.datapath, sender.key))):
            raise InvalidError(f"{packet.source} is on another node; trace in that node's dump")
        mac = (
            BROADCAST_MAC
            if packet.protocol == "arp"
            else network.next_hop(sender, packet.destination)
        )
        if not mac:
            raise NotFoundError(
                f"the dump does not show which MAC {packet.source} would send to, to reach"
                f" {packet.destination}; {hint}"
            )
        arrival = f"from {self._described(sender)}, on {self.port(way_in.in_port or 0)}"
        return Start(f"{way_in.match_text},{packet.headers(sender.mac or '', mac)}", arrival)
