"""Rebuilds the logical network from one node's flows, as far as they show it.

Flows are recognised by their shape and not by their table, so that any release will do.
"""

from __future__ import annotations

from ryu_apps.analysis.explain.findings import Datapath, Findings, LogicalPort
from ryu_apps.analysis.explain.layout import bindings, neighbour
from ryu_apps.analysis.explain.lflows import ROUTER, SWITCH
from ryu_apps.analysis.explain.ovn.tables import finds_port
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.parser import Entry
from ryu_apps.openflow.spellings import PortId
from ryu_apps.pipelines.ovn.tables import REMOTE_NODE, Table
from ryu_apps.state.addresses import contains, ip_text, is_ipv6, mac_text, network

_Key = tuple[int, int]
_LAST_PORT_KEY = 0x7FFF
_LOCALNET_PRIORITY = 100
"""A container's VLAN inside a VM has a higher one."""


class Network:
    def __init__(self, dump: Dump, delivery_table: int, bindings_table: int) -> None:
        self._delivery = delivery_table
        self.kinds: dict[int, str] = {}
        self.ways_in: dict[_Key, Entry] = {}
        self.localnets: dict[int, Entry] = {}
        """By a switch, the flow that admits its provider network."""
        self.tunnels: set[PortId] = set()
        self._geneve: set[PortId | None] = set()
        self._datapaths: set[int] = set()
        self._ports: dict[_Key, LogicalPort] = {}
        self._peers: dict[_Key, _Key] = {}
        self._addresses: dict[tuple[int, str], set[str]] = {}
        """By a switch and a MAC on it."""
        self._neighbours: list[tuple[_Key, str, str]] = []
        """A router's port, and an address and a MAC behind it."""
        self._subnets: dict[_Key, list[str]] = {}
        self._routes: list[tuple[str, _Key, str]] = []
        """Static routes but the default: the prefix, the router's port and the next hop."""
        self._bindings = list(bindings(dump, bindings_table))
        for entry in dump.entries:
            if entry.table == Table.ENTRY:
                self._note_entry(entry)
            elif datapath := entry.exact("metadata"):
                self._datapaths.add(datapath)
                if len(entry.match) > 1:
                    self._note(entry, datapath)
        self._address_ports()

    def _port(self, datapath: int, key: int) -> LogicalPort:
        self._datapaths.add(datapath)
        return self._ports.setdefault((datapath, key), LogicalPort(datapath, key, []))

    def _note_entry(self, entry: Entry) -> None:
        is_tunnel = entry.moves("tun_id", "metadata")
        if is_tunnel and entry.in_port:
            self.tunnels.add(entry.in_port)
            if entry.moves("tun_metadata0", "reg14"):
                self._geneve.add(entry.in_port)
        datapath = entry.exact("tun_id") if is_tunnel else entry.sets("metadata")
        if datapath and (key := entry.sets("reg14")):
            is_tagged = {"dl_vlan", "vlan_tci"} & entry.match.keys()
            if is_tagged and entry.priority == _LOCALNET_PRIORITY and not is_tunnel:
                self.localnets.setdefault(datapath, entry)
            self.ways_in.setdefault((datapath, key), entry)
            if not is_tunnel:
                self._port(datapath, key).port = entry.in_port

    def _note(self, entry: Entry, datapath: int) -> None:
        if (key := entry.exact("reg15")) and key <= _LAST_PORT_KEY:
            self._note_output(entry, datapath, key)
        elif finds_port(entry):
            self.kinds.setdefault(datapath, SWITCH)
            if (key := entry.sets("reg15") or 0) <= _LAST_PORT_KEY:
                port, node = self._port(datapath, key), entry.sets(REMOTE_NODE.field.name)
                port.mac, port.node = entry.address("dl_dst"), ip_text(node) if node else None
        elif entry.values("dec_ttl") and (key := entry.sets("reg15")):
            self._note_route(entry, datapath, key)
        elif entry.exact("arp_tpa") and (mac := entry.sets("arp_sha")):
            self._addresses.setdefault((datapath, mac_text(mac)), set()).add(
                entry.address("arp_tpa")
            )
        elif (key := entry.exact("reg14")) and not entry.drops:
            self._note_port_security(entry, datapath)

    def _note_port_security(self, entry: Entry, datapath: int) -> None:
        mac, address = entry.exact("dl_src"), entry.exact("nw_src") or entry.exact("arp_spa")
        if mac and address:
            self._addresses.setdefault((datapath, mac_text(mac)), set()).add(ip_text(address))

    def _note_route(self, entry: Entry, datapath: int, key: int) -> None:
        self.kinds[datapath] = ROUTER
        port, mac = self._port(datapath, key), entry.sets("dl_src")
        port.mac = mac_text(mac) if mac else port.mac
        if entry.protocol == "ip" and entry.moves("nw_dst", "reg0") and "nw_dst" in entry.match:
            self._subnets.setdefault((datapath, key), []).append(entry.address("nw_dst"))
        elif entry.protocol == "ip" and "nw_dst" in entry.match and (via := entry.sets("reg0")):
            self._routes.append((entry.address("nw_dst"), (datapath, key), ip_text(via)))

    def _note_output(self, entry: Entry, datapath: int, key: int) -> None:
        outputs, peer = entry.values("output"), (entry.sets("metadata"), entry.sets("reg14"))
        if outputs and (entry.sets("tun_id") or entry.moves("metadata", "tun_id")):
            self.tunnels.add(outputs[0])
            self._port(datapath, key).tunnel = outputs[0]
        elif entry.table == self._delivery and peer[0] and peer[1]:
            self._peers[datapath, key] = peer[0], peer[1]
            self._port(datapath, key)
        elif entry.table == self._delivery and outputs:
            self._port(datapath, key).port = outputs[0]
        elif (mac := entry.sets("dl_dst")) and (address := neighbour(entry)):
            self.kinds[datapath] = ROUTER
            self._neighbours.append(((datapath, key), address, mac_text(mac)))

    def _address_ports(self) -> None:
        for port, address, mac in self._neighbours:
            if peer := self._peers.get(port):
                self._addresses.setdefault((peer[0], mac), set()).add(address)
        for key, one in self._ports.items():
            # A router's port and the switch's port that it is patched to share their addresses.
            ends = one.datapath, self._peers.get(key, key)[0]
            found = {ip for end in ends for ip in self._addresses.get((end, one.mac or ""), ())}
            one.ips = sorted(found, key=lambda address: (is_ipv6(address), address))
            if peer := self._peers.get(key):
                one.peer = f"port {peer[1]} of {self.kinds.get(peer[0], 'datapath')} {peer[0]}"

    def findings(self) -> Findings:
        return Findings(
            datapaths=[Datapath(key, self.kinds.get(key)) for key in sorted(self._datapaths)],
            logical_ports=[self._ports[key] for key in sorted(self._ports)],
            bindings=self._bindings,
        )

    def holders(self, address: str) -> list[LogicalPort]:
        return [port for port in self._ports.values() if address in port.ips]

    def next_hop(self, sender: LogicalPort, address: str) -> str | None:
        """The address's MAC if it is on the sender's switch, or else that of the router there."""
        for holder in self.holders(address):
            if holder.datapath == sender.datapath:
                return holder.mac
        if len(gateways := self._gateways(sender.datapath)) != 1:
            return None
        ((mac, peer),) = gateways
        if address in self._ports.get(peer, sender).ips:
            return mac
        return None if any(contains(one, address) for one in self._subnets.get(peer, ())) else mac

    def _gateways(self, switch: int) -> list[tuple[str | None, _Key]]:
        """The MAC and the port of each router on a switch."""
        return [
            (self._ports.get(peer, self._ports[key]).mac or self._ports[key].mac, peer)
            for key, peer in self._peers.items()
            if key[0] == switch and self.kinds.get(peer[0]) == ROUTER
        ]

    def is_inside(self, address: str) -> bool:
        """Whether routers send an address's packets to a switch that has no provider network."""
        routed = [(port, [prefix]) for prefix, port, _ in self._routes]
        return any(
            contains(subnet, address)
            for port, subnets in (*self._subnets.items(), *routed)
            if self._peers.get(port, port)[0] not in self.localnets
            for subnet in subnets
        )

    def gateway_for(self, address: str) -> tuple[LogicalPort, LogicalPort] | None:
        """The port that a static route puts an address behind, and the router's on that switch."""
        routes = [route for route in self._routes if contains(route[0], address)]
        for _, port, via in sorted(routes, key=lambda route: -network(route[0]).prefixlen):
            own = self._ports.get(self._peers.get(port, (0, 0)))
            for holder in self.holders(via):
                has_way_in = holder.port or holder.tunnel in self._geneve
                if own and holder.datapath == own.datapath and has_way_in:
                    return holder, own
        return None

    def ways_from_outside(self, address: str) -> list[tuple[Entry, str]]:
        """The provider networks that lead to an address, each with the MAC to send to there."""
        answering = [
            (way_in, mac)
            for (datapath, mac), addresses in self._addresses.items()
            if address in addresses and (way_in := self.localnets.get(datapath))
        ]
        routers = [
            (way_in, mac, peer[0])
            for switch, way_in in self.localnets.items()
            for mac, peer in self._gateways(switch)
            if mac
        ]
        knowing = {
            router
            for (router, _), subnets in self._subnets.items()
            if any(contains(subnet, address) for subnet in subnets)
        }
        routing = [one for one in routers if one[2] in knowing] or routers
        return answering or [(way_in, mac) for way_in, mac, _ in routing]
