"""A dump of OVN's br-int, or of ours: its datapaths, logical ports and bindings."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from ryu_apps.analysis.explain.findings import LogicalPort
from ryu_apps.analysis.explain.layout import Layout, Role, Side, Start
from ryu_apps.analysis.explain.lflows import ROUTER, SWITCH
from ryu_apps.analysis.explain.ovn.acls import acls_of
from ryu_apps.analysis.explain.ovn.drops import Drops, is_dead_end
from ryu_apps.analysis.explain.ovn.network import Network
from ryu_apps.analysis.explain.ovn.origins import Origins
from ryu_apps.analysis.explain.ovn.physical import Physical
from ryu_apps.analysis.explain.ovn.releases import purpose
from ryu_apps.analysis.explain.ovn.stages import SWITCH_REGISTERS, Stages
from ryu_apps.analysis.explain.ovn.tables import EITHER, Release, Roles, fixed_roles, release
from ryu_apps.analysis.explain.packets import (
    UNDERLAY_STAND_IN,
    arriving,
    in_port,
    stand_in,
    vlan_of,
)
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.analysis.trace.wording import listed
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
    replace(tables.PORT_ZONE, purpose="The logical port's conntrack zone."),
)
_GENEVE = (
    replace(tables.TUNNEL_INPORT, name="tunnel_inport", purpose="The input port, in Geneve."),
    replace(tables.TUNNEL_OUTPORT, name="tunnel_outport", purpose="The output port, in Geneve."),
)
_ROUTED = (tables.NEXT_HOP, tables.OWN_ADDRESS)
_MULTICAST_KEYS = 0x8000


class Ovn(Layout):
    name, bridge, is_ovn = "ovn", tables.BRIDGE, True
    side = Side.INTEGRATION

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        self._release = release(dump)
        physical = Physical(dump) if self._release is Release.OTHER else None
        self._bindings = (physical and physical.bindings) or Table.BINDINGS
        delivery = (physical and physical.delivery) or Table.DELIVERY
        self._network = Network(dump, delivery, self._bindings)
        self.title, self._stages = self._release.value, None
        self._numbered: dict[TableId, Role] = {}
        if physical:
            self._stages = Stages(dump, physical, self._network.kinds)
            self._roles = self._found_roles(physical, self._stages)
        else:
            self._roles = fixed_roles(self._release)
        self.findings = self._network.findings()
        self._table_names: dict[object, str] = {}
        self._origins = Origins(dump, self.findings, self._stage)
        self._drops = Drops(dump, self.name_of, self._origins.of)
        if self._release is Release.OURS:
            self.name = "ryushift-br-int"
        elif dump.logical:
            here = {*self._origins.datapaths.values()}
            self.findings.acls = acls_of(one for one in dump.logical if one.datapath in here)

    def _found_roles(self, physical: Physical, stages: Stages) -> Roles:
        roles: Roles = {}
        for (table, kind), name in sorted(stages.names.items(), reverse=True):
            roles.setdefault(table, {})[kind] = Role(name, purpose(name))
        for table, role in (*stages.look_ups(), *physical.roles()):
            roles[table] = {EITHER: role}
        self._numbered = dict(stages.numbered())
        if stages.is_misfit:
            self.dump.logical = []
            self.notices.append(
                f"the logical flows are of another release than the flows of {self.called}, and are"
                " not used for them"
            )
        if self.dump.logical:
            self.title += ", with the stages that its logical flows name"
        elif len(stages.releases) == 1:
            self.title += f", with the stages of release {stages.releases[0]}"
        elif stages.releases:
            self.title += f", with the stages of one of the releases {listed(stages.releases, 9)}"
        else:
            self.title += (
                ", of a release that is not known; `ovn-sbctl lflow-list` names its stages"
            )
        return roles

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        by_kind = self._roles.get(table, {})
        if kind in by_kind or EITHER in by_kind:
            return [by_kind.get(kind) or by_kind[EITHER]]
        if kind in (SWITCH, ROUTER) or not by_kind:
            return [self._numbered[table]] if table in self._numbered else []
        if len(by_kind) == 1:
            return [*by_kind.values()]
        return [Role(name, text and f"In a {one}: {text}") for one, (name, text) in by_kind.items()]

    def name_of(self, entry: Entry) -> str:
        place = entry.table, entry.match.get("metadata"), entry.match.get("reg10")
        if place not in self._table_names:
            self._table_names[place] = super().name_of(entry)
        return self._table_names[place]

    def _stage(self, entry: Entry) -> str:
        return name if (name := self.name_of(entry)).startswith(("ls_", "lr_")) else ""

    def is_look_up(self, table: TableId) -> bool:
        if not isinstance(table, int):
            return False
        return self._stages.is_look_up(table) if self._stages else table >= Table.BINDINGS

    def drops(self, entry: Entry) -> bool:
        """OVN's stages also drop by saying nothing of where the packet goes next."""
        if "resubmit" in entry.actions_text:
            return False
        is_stage = self._release is not Release.OURS and self._stage(entry)
        return super().drops(entry) or bool(is_stage and is_dead_end(entry))

    def routine(self, entry: Entry) -> str:
        return self._drops.routine(entry)

    def deciders(self, entry: Entry) -> Sequence[Entry]:
        return self._drops.deciders(entry) if self._stages else ()

    def cause(self, entry: Entry) -> str:
        return "" if self._release is Release.OURS else self._drops.cause(entry)

    def logical(self, entry: Entry) -> str:
        flows = [str(flow) for flow in self._origins.of(entry)]
        if len(flows) < 2:
            return "".join(flows)
        return f"{'each' if entry.values('conjunction') else 'one'} of: {listed(flows, 3)}"

    def datapath(self, key: int | None) -> str:
        known = self._origins.datapaths.get(key or 0)
        return super().datapath(key) + (f" ({known.name})" if known and known.name else "")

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
        looked_up = (tables.NEXT_HOP,) if table == self._bindings else ()
        if self._release is Release.OTHER:
            is_late = kind == SWITCH and self._stages and self._stages.names
            return (*_EVERY_RELEASE, *_GENEVE, *looked_up, *(SWITCH_REGISTERS if is_late else ()))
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
        if port in map(self.number, self.patches()):
            return f"to {Side.PROVIDER.value}, by {self.port(port)}"
        if port in map(self.number, self._network.tunnels):
            node = f" to {ip_text(tunnel_to)}" if tunnel_to else ""
            return f"into the tunnel{node} on {self.port(port)}, as datapath {tunnel_id}"
        plugged = [
            one for one in self.findings.logical_ports if one.port and self.number(one.port) == port
        ]
        if len(plugged) == 1:
            return f"to {self._described(plugged[0])}, on {self.port(port)}"
        return super().receiver(port, tunnel_id, tunnel_to)

    def patches(self) -> dict[PortId, Side]:
        return {one.in_port or 0: Side.PROVIDER for one in self._network.localnets.values()}

    def holds(self, address: str) -> bool:
        return any(one.port for one in self._network.holders(address))

    def _described(self, port: LogicalPort) -> str:
        known = self._origins.datapaths.get(port.datapath)
        datapath = (known and known.name) or port.datapath
        place = f"port {port.name or port.key} of {self.kind(port.datapath)} {datapath}"
        return f"{port.ips[0]} ({place})" if port.ips else place

    def start(self, packet: Packet, vnid: int | None) -> Start:
        network, hint = self._network, "describe the packet with --packet"
        holders = [one for one in network.holders(packet.source) if one.mac and not one.peer]
        if not holders and (ports := network.gateway_for(packet.source)):
            return self._from_behind(packet, *ports)
        is_ours = network.holders(packet.source) or network.is_inside(packet.source)
        if network.localnets and not is_ours:
            return self._from_outside(packet)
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
        notices: tuple[str, ...] = ()
        if not mac and sender.datapath in network.localnets:
            mac = stand_in(packet.destination)
            notices = (
                f"no port has {packet.destination}, so a MAC on the provider network is assumed",
            )
        if not mac:
            raise NotFoundError(
                f"the dump does not show which MAC {packet.source} would send to, to reach"
                f" {packet.destination}; {hint}"
            )
        arrival = f"from {self._described(sender)}, on {self.port(way_in.in_port or 0)}"
        return Start(
            f"{way_in.match_text},{packet.headers(sender.mac or '', mac)}", arrival, notices
        )

    def _from_behind(self, packet: Packet, gateway: LogicalPort, router: LogicalPort) -> Start:
        """As OVN-Kubernetes' pods on other nodes are, behind a port of its transit switch."""
        headers = packet.headers(gateway.mac or "", router.mac or "")
        arrival = f"from behind {self._described(gateway)}"
        if way_in := self._network.ways_in.get((gateway.datapath, gateway.key)):
            return Start(f"{way_in.match_text},{headers}", arrival)
        tunnel = f"tun_id={gateway.datapath},tun_dst={UNDERLAY_STAND_IN}"
        ports = f"tun_metadata0={gateway.key << tables.TUNNEL_INPORT.offset | router.key:#x}"
        return Start(
            f"{in_port(gateway.tunnel or 0)},{tunnel},{ports},{headers}",
            f"{arrival}, through the tunnel on {self.port(gateway.tunnel or 0)}",
            (f"{packet.source} is on another node, whose flows may not let the packet get here",),
        )

    def _from_outside(self, packet: Packet) -> Start:
        ways = self._network.ways_from_outside(packet.destination)
        if len(ways) != 1:
            raise NotFoundError(
                f"the dump shows no logical port with the address {packet.source}, and"
                f" {'several ways' if ways else 'no way'} from a provider network to"
                f" {packet.destination}; describe the packet with --packet"
            )
        ((way_in, mac),) = ways
        port, vlan = way_in.in_port or 0, vlan_of(way_in)
        known = (one.mac for one in self.findings.bindings if one.ip == packet.source)
        headers = packet.headers(next(known, stand_in(packet.source)), mac)
        arrival = f"from {Side.PROVIDER.value}, by {self.port(port)}"
        return Start(arriving(headers, port, vlan), arrival + f", on VLAN {vlan}" * bool(vlan))
