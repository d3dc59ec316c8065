"""OVN-Kubernetes' gateway bridge, br-ex or breth0, which the host and OVN share with one MAC."""

from __future__ import annotations

from collections.abc import Collection

from ryu_apps.analysis.explain.findings import BridgePort, Node, Service
from ryu_apps.analysis.explain.layout import Layout, Role, Side, Start
from ryu_apps.analysis.explain.packets import arriving, stand_in, vlan_of
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.errors import NotFoundError
from ryu_apps.openflow.parser import Entry, TableId, arguments_of, options
from ryu_apps.openflow.spellings import PortId
from ryu_apps.state.addresses import contains, is_ipv6, mac_text

_COOKIE = 0xDEFF105
_DISPATCH, _TO_OVN, _TO_HOST, _HAIRPIN, _HAIRPIN_REPLY, _HOST_BACKEND = 1, 2, 3, 4, 5, 6
_SERVICE_PRIORITY, _LOCAL_GATEWAY_PRIORITY = 110, 175
_ROLES: dict[TableId, Role] = {
    0: Role("entry", "Sort packets by whether the host, OVN or the network sent them."),
    _DISPATCH: Role("dispatch", "Give a reply to the host or OVN, whichever began the connection."),
    _TO_OVN: Role("to ovn", "Send the host's packets for Services to OVN's gateway router."),
    _TO_HOST: Role("to host", "Send OVN's packets to the host."),
    _HAIRPIN: Role("hairpin", "Masquerade OVN's calls to its host, as both have the node's IP."),
    _HAIRPIN_REPLY: Role("hairpin reply", "Undo the translation on the host's replies to those."),
    _HOST_BACKEND: Role("host backend", "Send to a Service's backend on the host's network."),
    7: Role("host backend reply", "Send that backend's replies to the network."),
    11: Role("too large", "Hand the host what is too large for OVN, and OVN the rest."),
}  # fmt: skip


def is_gateway_bridge(dump: Dump) -> bool:
    """By its cookie or, where cookies were left out, by its conntrack zones."""
    return any(
        entry.cookie == _COOKIE or ("zone=64001" in entry.actions_text and entry.priority == 500)
        for entry in dump.within(0, _DISPATCH, _TO_OVN, _TO_HOST, _HAIRPIN, _HAIRPIN_REPLY)
    )


def _translated(entry: Entry, end: str) -> str:
    """The address that a flow's NAT gives the source or the destination."""
    nats = (arguments_of(one).get("nat", "") for one in entry.actions if one.verb == "ct")
    return next((options(nat).get(end, "") for nat in nats), "")


class GatewayBridge(Layout):
    name, title, bridge = "ovn-kubernetes", "OVN-Kubernetes' gateway bridge", "br-ex"

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        self._host: PortId = "LOCAL"
        self._uplink: PortId | None = None
        self._patches: dict[PortId, Side] = {}
        self._mac: str | None = None
        self._ips: list[str] = []
        self._vlan = next(filter(None, map(vlan_of, dump.within(0, _DISPATCH, _TO_HOST))), 0)
        for entry in dump.within(_TO_HOST, _TO_OVN):
            mac = entry.sets("dl_dst")
            self._mac = mac_text(mac) if mac else self._mac
            for port in entry.values("output"):
                if entry.table == _TO_HOST:
                    self._host = port
                else:
                    self._patches[port] = Side.INTEGRATION
        for entry in dump.within(0, _HAIRPIN):
            self._note(entry)
        self._find_services()
        found = self.findings
        if dump.within(_TO_OVN):
            is_local = any(one.priority == _LOCAL_GATEWAY_PRIORITY for one in dump.within(0))
            found.mode = "local gateway" if is_local else "shared gateway"
        found.nodes = [Node(None, ip, local=True) for ip in self._ips]
        found.ports = [
            BridgePort(self._host, "host", self._mac, self._ips),
            *[BridgePort(self._uplink or "", "uplink", vlan=self._vlan or None)]
            * bool(self._uplink),
            *(BridgePort(port, "patch to br-int", self._mac) for port in self._patches),
        ]

    def _note(self, entry: Entry) -> None:
        found, onward, port = self.findings, entry.next_tables, entry.in_port
        masquerade = _translated(entry, "src") if onward in ([_TO_OVN], [_TO_HOST]) else ""
        if masquerade and masquerade not in found.masquerade_ips:
            found.masquerade_ips.append(masquerade)
        if masquerade and onward == [_TO_OVN]:
            found.service_networks.append(entry.address("nw_dst", "ipv6_dst"))
        elif onward == [_HAIRPIN] and port:
            self._patches[port] = Side.INTEGRATION
            if (address := entry.address("nw_src", "ipv6_src")) not in ("", *self._ips):
                self._ips.append(address)
        elif port and entry.priority == 100 and entry.sets("ct_mark"):
            self._uplink = next(iter(entry.values("output")), self._uplink)
            if entry.sets("ct_mark") == 1:
                self._patches[port] = Side.INTEGRATION
        elif port and entry.priority == 10 and entry.exact("dl_src"):
            self._patches[port], self._mac = Side.INTEGRATION, entry.address("dl_src")

    def _find_services(self) -> None:
        """A node port has no address of its own, and is listed under the node's."""
        services: dict[str, Service] = {}
        for entry in self.dump.within(0):
            port = entry.address("tcp_dst", "udp_dst", "sctp_dst")
            if entry.priority == _SERVICE_PRIORITY and port and entry.in_port != self._host:
                self._uplink = self._uplink or entry.in_port
                own = (ip for ip in self._ips if is_ipv6(ip) == entry.protocol.endswith("6"))
                address = entry.address("nw_dst", "ipv6_dst") or next(own, "the node")
                service = services.setdefault(address, Service(address, None, []))
                service.ports.append(f"{port}/{entry.protocol.removesuffix('6').upper()}")
        self.findings.services = list(services.values())

    def patches(self) -> dict[PortId, Side]:
        return self._patches

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        return [_ROLES[table]] if table in _ROLES else []

    def routine(self, entry: Entry) -> str:
        is_foreign = entry.table == 0 and entry.priority == 9 and entry.in_port in self._patches
        return "what OVN floods with another MAC than the node's stays inside" if is_foreign else ""

    def cause(self, entry: Entry) -> str:
        if not entry.drops:
            return ""
        if (
            entry.table == 0
            and entry.address("nw_dst", "ipv6_dst") in self.findings.service_networks
        ):
            return "the lack of a Service with that address and port"
        return "the isolation of user-defined networks" if entry.table == _TO_OVN else ""

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        whom = {self.number(one): "OVN" for one in self._patches}
        whom |= {self.number(self._uplink or 0): "the network", self.number(self._host): "the host"}
        if name := whom.get(self.number(port)):
            return f"to {name}, by {self.port(port)}"
        return super().receiver(port, tunnel_id, tunnel_to)

    def port_with(self, mac: str, vlan: int | None) -> PortId | None:
        return self._host if mac == self._mac else None

    def floods_beyond(self, port: PortId, vlan: int | None, patches: Collection[PortId]) -> bool:
        """A flood reaches the host, or from the host the network."""
        return True

    def holds(self, address: str) -> bool:
        return address in self._ips or any(one.ip == address for one in self.findings.services)

    def start(self, packet: Packet, vnid: int | None) -> Start:
        source, destination, mac = packet.source, packet.destination, self._mac
        if not mac or not self._ips:
            raise NotFoundError(
                "the dump does not show the node's addresses; describe the packet with --packet"
            )
        if source in self._ips:
            flow = arriving(packet.headers(mac, stand_in(destination)), self._host, 0)
            return Start(flow, f"from the host, by {self.port(self._host)}")
        is_service = any(contains(one, destination) for one in self.findings.service_networks)
        if self.holds(destination) and (
            start := self._from_network(packet.headers(stand_in(source), mac))
        ):
            return start
        if self.holds(destination) or is_service or not self._patches:
            raise NotFoundError(
                f"the dump does not show where {source} comes in; add br-int's dump for a pod, or"
                " describe the packet with --packet"
            )
        own = next((ip for ip in self._ips if not is_ipv6(ip)), source)
        headers = packet._replace(source=own).headers(mac, stand_in(destination))
        doubt = (
            f"neither address is the node's, so {source} is taken for a pod, whose address OVN has"
            f" translated to {own}"
        )
        patch = next(iter(self._patches))
        return Start(
            arriving(headers, patch, self._vlan), f"from OVN, by {self.port(patch)}", (doubt,)
        )

    def start_before(self, packet: str, vnid: int | None) -> Start | None:
        return self._from_network(packet)

    def _from_network(self, packet: str) -> Start | None:
        if not self._uplink:
            return None
        arrival = f"from the network, by {self.port(self._uplink)}"
        return Start(arriving(packet, self._uplink, self._vlan), arrival)
