"""A dump of OpenShift SDN's br0, or of ours: its nodes, pods and ports."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ryu_apps.analysis.explain import openshift_tables
from ryu_apps.analysis.explain.findings import Node, Pod, Service
from ryu_apps.analysis.explain.layout import Layout, Role, Side, Start, bindings
from ryu_apps.analysis.explain.openshift_tables import LATE_ROUTE, REMOTE_IP
from ryu_apps.analysis.explain.packets import UNDERLAY_STAND_IN
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.errors import NotFoundError
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import PortId, shown
from ryu_apps.pipelines.neighbours import LINK_IN, LINK_OUT, NEIGHBOUR
from ryu_apps.pipelines.openshift import tables
from ryu_apps.pipelines.openshift.tables import NODE_PORT, TUNNEL_PORT, Table
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.state.addresses import contains, derived_mac, ip_number, ip_text, mac_text, network

_MODES = {f"{number:02x}": mode.short for number, mode in enumerate(Mode)}
_ADDRESSES = (tables.CLIENT, tables.SERVER, tables.VIA_TUNNEL, NEIGHBOUR)
_UPSTREAM_REGISTERS = (tables.SRC_VNID, tables.DST_VNID, tables.OUT_PORT)


class OpenShift(Layout):
    name, title, bridge = "openshift", "OpenShift SDN", tables.BRIDGE
    side = Side.ALONE

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        self._roles = openshift_tables.roles(dump)
        self._registers: Sequence[Bits] = _UPSTREAM_REGISTERS
        self._fixed: dict[str, PortId] = {TUNNEL_PORT: 1, NODE_PORT: 2}
        self._pods: dict[str, Pod] = {}
        if openshift_tables.is_early(dump):
            self.title += ", from before 3.5, whose tables ryushift has no names for"
            self._registers = _UPSTREAM_REGISTERS[:1]
        elif openshift_tables.is_ours(dump):
            self.name, self.title, self.is_ovn = "ryushift-br0", "ryushift's br0", True
            self._registers = tables.REGISTERS
        for note in (note for entry in dump.within(Table.VERSION) for note in entry.values("note")):
            self.findings.mode, self.findings.rule_version = _version(str(note))
        self._find_networks()
        self._find_fixed_ports()
        self._find_nodes()
        self._find_pods()
        self._find_services()
        self.findings.bindings = list(bindings(dump))

    def _routed_to(self, *targets: int) -> list[str]:
        routes = self.dump.within(Table.ROUTE, LATE_ROUTE)
        leading = (entry for entry in routes if {*entry.next_tables} & {*targets})
        return _in_order({entry.address("nw_dst", "arp_tpa") for entry in leading})

    def _find_networks(self) -> None:
        self.findings.cluster_networks = self._routed_to(Table.REMOTE_NODE, REMOTE_IP)
        self.findings.service_networks = self._routed_to(Table.SERVICE)
        for entry in self.dump.within(Table.ROUTE, LATE_ROUTE):
            if entry.exact("arp_tpa") and (ports := entry.values("output")):
                self.findings.gateway, self._fixed[NODE_PORT] = entry.address("arp_tpa"), ports[0]

    def _find_fixed_ports(self) -> None:
        """Upstream's are 1 and 2. Ours have whatever numbers the bridge gave them."""
        for entry in self.dump.within(Table.ENTRY):
            if entry.moves("tun_id", "reg0") and entry.in_port:
                self._fixed[TUNNEL_PORT] = entry.in_port
        for entry in self.dump.within(Table.OUTPUT):
            for port in entry.values("output"):
                if isinstance(port, str) and (number := entry.exact("reg2")):
                    self.ports.setdefault(port, number)
        for number, (name, port) in enumerate(self._fixed.items(), 1):
            self.ports.setdefault(name, port if isinstance(port, int) else number)

    def _find_nodes(self) -> None:
        ways_out = self.dump.within(openshift_tables.NODE_DNS, Table.WAY_OUT)
        dns = (one for one in ways_out if 53 in (one.exact("tcp_dst"), one.exact("udp_dst")))
        own = next((entry.address("nw_dst") for entry in dns), None)
        local = self._routed_to(Table.LOCAL_ARP, Table.POD_DESTINATION)
        nodes = [Node(subnet, own, local=True) for subnet in local]
        remote = {
            entry.address("nw_dst", "arp_tpa"): ip_text(address)
            for entry in self.dump.within(Table.REMOTE_NODE, REMOTE_IP)
            if (address := entry.sets("tun_dst"))
        }
        nodes += [Node(subnet, remote[subnet]) for subnet in _in_order(remote)]
        senders = {entry.address("tun_src") for entry in self.dump.within(Table.TUNNEL_SOURCE)}
        self.findings.nodes = nodes + [
            Node(None, ip) for ip in _in_order(senders - {*remote.values()})
        ]

    def _pod(self, entry: Entry, *fields: str) -> Pod | None:
        if not any(entry.exact(field) for field in fields) or entry.drops:
            return None
        address = entry.address(*fields)
        return self._pods.setdefault(address, Pod(address))

    def _find_pods(self) -> None:
        for entry in self.dump.within(Table.LOCAL_ARP):
            if pod := self._pod(entry, "arp_tpa"):
                pod.port = next(iter(entry.values("output")), None)
        for entry in self.dump.within(Table.POD_SOURCE, Table.SERVICE_RETURN):
            if pod := self._pod(entry, "nw_src", "arp_spa"):
                pod.port, pod.vnid = entry.in_port or pod.port, entry.sets("reg0")
                pod.mac = mac_text(mac) if (mac := entry.exact("arp_sha")) else pod.mac
        for entry in self.dump.within(Table.POD_DESTINATION):
            if (number := entry.sets("reg2")) and (pod := self._pod(entry, "nw_dst")):
                # This is the one place where a dump with names gives a port's number away.
                if isinstance(pod.port, str):
                    self.ports.setdefault(pod.port, number)
                pod.port, pod.vnid = pod.port or number, entry.sets("reg1")
        self.findings.pods = [self._pods[address] for address in _in_order(self._pods)]

    def _find_services(self) -> None:
        services: dict[str, Service] = {}
        for entry in self.dump.within(Table.SERVICE):
            if entry.exact("nw_dst"):
                address = entry.address("nw_dst")
                service = services.setdefault(address, Service(address, entry.sets("reg1"), []))
                if port := entry.address("tcp_dst", "udp_dst", "sctp_dst"):
                    service.ports.append(f"{port}/{entry.protocol.upper()}")
        self.findings.services = [services[address] for address in _in_order(services)]

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        return [self._roles[table]] if table in self._roles else []

    def routine(self, entry: Entry) -> str:
        if entry.table != Table.ENTRY:
            return ""
        if not entry.match and not entry.protocol:
            return "what is neither IPv4 nor ARP, such as every new pod's IPv6 discovery"
        is_multicast = entry.address("nw_dst") == "224.0.0.0/4"
        return "the node's own multicast is kept from the pods" if is_multicast else ""

    def registers(self, table: TableId, kind: str) -> Sequence[Bits]:
        return (NEIGHBOUR, LINK_IN, LINK_OUT) if table == Table.GET_ARP else self._registers

    def value(self, register: Bits, value: int, mask: int | None) -> str:
        if register in _ADDRESSES:
            return shown("nw_dst", value, mask)
        if register is tables.OUT_PORT and mask is None and value in self._names:
            return f"{value} ({self._names[value]})"
        return super().value(register, value, mask)

    def holds(self, address: str) -> bool:
        return address in self._pods or address == self.findings.gateway

    def note(self, table: TableId, data: str) -> str:
        mode, version = _version(data)
        if table == Table.VERSION and mode:
            return f"record the mode, {mode}, and the version of the rules, {version}"
        return super().note(table, data)

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        if port == self.ports[TUNNEL_PORT] and tunnel_to:
            return f"into the tunnel to {ip_text(tunnel_to)}, as VNID {tunnel_id}"
        if port == self.ports[NODE_PORT]:
            return f"to the node, by {NODE_PORT}"
        for pod in self._pods.values():
            if port in (pod.port, self.ports.get(str(pod.port))):
                return f"to the pod {pod.ip}, on {self.port(port)}"
        return super().receiver(port, tunnel_id, tunnel_to)

    def start(self, packet: Packet, vnid: int | None) -> Start:
        source = packet.source
        headers = packet.headers(self._mac(source), self._mac(packet.destination))
        if (pod := self._pods.get(source)) and pod.port:
            port = self.ports.get(str(pod.port), pod.port)
            return Start(
                f"in_port={port},{headers}", f"from the pod {source}, on {self.port(port)}"
            )
        holders = (
            one for one in self.findings.nodes if one.subnet and contains(one.subnet, source)
        )
        node = next(holders, None)
        if node and not node.local:
            return self._from_tunnel(node, source, headers, vnid)
        inside = node or any(contains(one, source) for one in self.findings.cluster_networks)
        if source != self.findings.gateway and (inside or not self.findings.cluster_networks):
            raise NotFoundError(
                f"the dump shows no pod or node with the address {source};"
                " say where the packet comes in with --packet"
            )
        sender = "the node" if node else "outside the cluster network"
        return Start(f"in_port={self.ports[NODE_PORT]},{headers}", f"by {NODE_PORT}, from {sender}")

    def _from_tunnel(self, node: Node, source: str, headers: str, vnid: int | None) -> Start:
        is_gateway = ip_number(source) == int(network(node.subnet or "").network_address) + 1
        doubt = (
            f"the dump does not say which VNID {source} has on its own node, so 0 is assumed,"
            " which the verdict may depend on; give it with --vnid"
        )
        own = next((one.ip for one in self.findings.nodes if one.local), None) or UNDERLAY_STAND_IN
        tunnel = f"tun_id={vnid or 0},tun_src={node.ip},tun_dst={own}"
        return Start(
            f"in_port={self.ports[TUNNEL_PORT]},{tunnel},{headers}",
            f"through the tunnel from {node.ip}, as VNID {vnid or 0}",
            () if is_gateway or vnid is not None else (doubt,),
        )

    def _mac(self, address: str) -> str:
        """Beyond the cluster network, a pod sends to its gateway."""
        if (pod := self._pods.get(address)) and pod.mac:
            return pod.mac
        on_link = any(contains(one, address) for one in self.findings.cluster_networks)
        return derived_mac(address if on_link else self.findings.gateway or address)


def _version(note: str) -> tuple[str | None, int | None]:
    mode, version, *_ = [*note.lower().split("."), ""]
    return (_MODES[mode], int(version, 16)) if mode in _MODES and version else (None, None)


def _in_order(addresses: Iterable[str]) -> list[str]:
    """Those that are addresses or prefixes, from the lowest."""
    plain = (one for one in addresses if one.count(".") == 3)
    return sorted(plain, key=lambda one: ip_number(one.partition("/")[0]))
