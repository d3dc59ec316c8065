"""Neutron's br-tun: its tunnels, the networks that they carry, and the ports on other nodes."""

from __future__ import annotations

from ryu_apps.analysis.explain.findings import BridgePort, Segment
from ryu_apps.analysis.explain.layout import Layout, Role, Side, Start
from ryu_apps.analysis.explain.packets import arriving, read_packet, stand_in, vlan_of, vlan_set_by
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.errors import NotFoundError
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import PortId
from ryu_apps.state.addresses import ip_text, mac_text

DVR, FROM_BR_INT, DVR_NOT_LEARN, LEARN, UNICAST, ARP_RESPONDER, FLOOD = 1, 2, 9, 10, 20, 21, 22

_KINDS: dict[TableId, str] = {3: "gre", 4: "vxlan", 6: "geneve"}
"""By the table that takes a tunnel's packets."""
_ROLES: dict[TableId, Role] = {
    0: Role("entry", "Sort packets by whether they come from br-int or from a tunnel."),
    DVR: Role("dvr", "Keep a distributed router's own traffic here; give the rest the node's MAC."),
    FROM_BR_INT: Role("from br-int", "Sort into unicast, ARP requests and other broadcast."),
    **{
        table: Role(f"from {kind}", "Turn the tunnel's id into the network's local VLAN.")
        for table, kind in _KINDS.items()
    },
    DVR_NOT_LEARN: Role("dvr not learn", "Pass what another node routed, and learn nothing."),
    LEARN: Role("learn", "Learn which tunnel leads to the sender, and send to br-int."),
    UNICAST: Role("unicast", "Send into the tunnel that leads to the MAC, or else flood."),
    ARP_RESPONDER: Role("arp responder", "Answer ARP for ports on other nodes."),
    FLOOD: Role("flood", "Send into the tunnel to each node that has the network."),
}  # fmt: skip


def is_neutron_br_tun(dump: Dump) -> bool:
    return any(map(_is_typical, dump.within(FROM_BR_INT, *_KINDS, LEARN, UNICAST, FLOOD)))


def _is_typical(entry: Entry) -> bool:
    if entry.table == FROM_BR_INT:
        return entry.match.keys() == {"dl_dst"} and entry.next_tables in ([UNICAST], [FLOOD])
    if entry.table in _KINDS:
        return entry.match.keys() == {"tun_id"} and bool(vlan_set_by(entry))
    if entry.table == LEARN:
        return any(f"table={UNICAST}," in str(one) for one in entry.values("learn")) and bool(
            entry.values("output")
        )
    return bool(vlan_of(entry) and entry.sets("tun_id") and entry.values("output"))


class Tunnels(Layout):
    name, title, bridge, side = "neutron-br-tun", "Neutron's br-tun", "br-tun", Side.TUNNEL

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        self._patch: PortId | None = None
        self._tunnels: dict[PortId, str] = {}
        """The kind of each."""
        for entry in dump.within(0, LEARN):
            onward = next(iter(entry.next_tables), None)
            if entry.table == LEARN:
                self._patch = self._patch or next(iter(entry.values("output")), None)
            elif entry.in_port and onward in (DVR, FROM_BR_INT):
                self._patch = entry.in_port
            elif entry.in_port and onward in _KINDS:
                self._tunnels[entry.in_port] = _KINDS[onward]
        self._segments = self._find_segments()
        self._remote = self._find_remote_ports()
        self.findings.segments = [self._segments[vlan] for vlan in sorted(self._segments)]
        self.findings.ports = [
            *(BridgePort(port, f"patch to {far.value}") for port, far in self.patches().items()),
            *(
                BridgePort(port, f"{kind} tunnel{self._far_end(port)}")
                for port, kind in self._tunnels.items()
            ),
            *self._remote,
        ]

    def _find_segments(self) -> dict[int, Segment]:
        segments = {
            vlan: Segment(vlan, _KINDS[entry.table], entry.exact("tun_id"), [])
            for entry in self.dump.within(*_KINDS)
            if (vlan := vlan_set_by(entry))
        }
        for entry in self.dump.within(FLOOD):
            if vlan := vlan_of(entry):
                found = Segment(vlan, None, entry.sets("tun_id"), [])
                segments.setdefault(vlan, found).ports = entry.values("output")
        return segments

    def _find_remote_ports(self) -> list[BridgePort]:
        remote: dict[tuple[int, str], BridgePort] = {}
        for entry in self.dump.within(UNICAST):
            if entry.exact("dl_dst") and (ports := entry.values("output")):
                key = vlan, mac = vlan_of(entry), entry.address("dl_dst")
                remote.setdefault(key, BridgePort(ports[0], "on another node", mac, vlan=vlan))
        for entry in self.dump.within(ARP_RESPONDER):
            if (number := entry.sets("arp_sha")) and entry.exact("arp_tpa"):
                key = vlan, mac = vlan_of(entry), mac_text(number)
                found = remote.setdefault(key, BridgePort("", "on another node", mac, vlan=vlan))
                found.ips.append(entry.address("arp_tpa"))
        return list(remote.values())

    def _far_end(self, port: PortId) -> str:
        """Neutron names a tunnel by its kind and, in hex, the other node's address."""
        address = self.interface(port).remote_ip
        kind, _, digits = self.port(port).partition("-")
        if kind in _KINDS.values() and len(digits) == 8 and not digits.strip("0123456789abcdef"):
            address = address or ip_text(int(digits, 16))
        return f" to {address}" if address else ""

    def patches(self) -> dict[PortId, Side]:
        return {self._patch: Side.INTEGRATION} if self._patch else {}

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        return [_ROLES[table]] if table in _ROLES else []

    def routine(self, entry: Entry) -> str:
        """The flood table's default matters if one of the tunnels' networks has no flow there."""
        is_whole = all(one.ports for one in self._segments.values())
        if entry.table == FLOOD and not entry.match and is_whole:
            return "br-int floods here what belongs to networks that no tunnel carries"
        return "a distributed router's own traffic stays on its node" if entry.table == DVR else ""

    def cause(self, entry: Entry) -> str:
        if entry.match or not entry.drops:
            return ""
        if entry.table == FLOOD:
            return "the lack of a tunnel for the network"
        return "the lack of a network with that tunnel id" if entry.table in _KINDS else ""

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        if self._patch and self.number(port) == self.number(self._patch):
            return f"to {Side.INTEGRATION.value}, by {self.port(port)}"
        return f"into the tunnel{self._far_end(port)} on {self.port(port)}, as VNI {tunnel_id}"

    def start(self, packet: Packet, vnid: int | None) -> Start:
        """Alone, br-tun knows addresses only from its ARP responder."""
        sender, receiver = (
            next((one for one in self._remote if address in one.ips), None)
            for address in (packet.source, packet.destination)
        )
        source_mac = (sender and sender.mac) or stand_in(packet.source)
        headers = packet.headers(
            source_mac, (receiver and receiver.mac) or stand_in(packet.destination)
        )
        if sender or vnid is not None:
            flow = arriving(headers, 0, (sender and sender.vlan) or 0)
            if start := self.start_before(flow, vnid):
                return start
        elif self._patch and (receiver or len(self._segments) == 1):
            vlan = (receiver and receiver.vlan) or min(self._segments, default=0)
            doubt = (
                f"the dump shows neither address, so {packet.source} is taken to be on this node"
            )
            arrival = f"in by {self.port(self._patch)}, from br-int, on VLAN {vlan}"
            return Start(arriving(headers, self._patch, vlan), arrival, (doubt,) * (not receiver))
        raise NotFoundError(
            f"the dump does not show the network of {packet.source} or {packet.destination};"
            " add br-int's dump, give a remote sender's VNI with --vnid, or use --packet"
        )

    def start_before(self, packet: str, vnid: int | None) -> Start | None:
        read = read_packet(packet)
        segment = self._segments.get(vlan_of(read))
        if vnid is not None:
            segment = next((one for one in self._segments.values() if one.id == vnid), segment)
        elif segment is None or (vnid := segment.id) is None:
            return None
        known = (one.port for one in self._remote if one.port and one.mac == read.address("dl_src"))
        alike = (
            port
            for port, kind in self._tunnels.items()
            if not segment or segment.kind in (None, kind)
        )
        if not (port := next(known, None) or next(alike, None)):
            return None
        arrival = f"through the tunnel on {self.port(port)}, as VNI {vnid}"
        return Start(f"tun_id={vnid},{arriving(packet, port, 0)}", arrival)
