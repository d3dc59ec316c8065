"""Neutron's br-int, with or without its OVS firewall: its instances' ports and their networks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property

from ryu_apps.analysis.explain.findings import BridgePort, Segment
from ryu_apps.analysis.explain.layout import Layout, Role, Side, Start
from ryu_apps.analysis.explain.packets import in_port, stand_in, vlan_of, vlan_set_by
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.trace.packets import Packet, group_mac
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.openflow.fields import REG, Bits
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import PortId

ARP_SPOOF, MAC_SPOOF, TRANSIENT = 24, 25, 60
BASE_EGRESS, RULES_EGRESS, ACCEPT_OR_INGRESS = 71, 72, 73
BASE_INGRESS, RULES_INGRESS = 81, 82
ACCEPTED_INGRESS, DROPPED, SWITCH_ACCEPTED = 92, 93, 94

_ROLES: dict[TableId, Role] = {
    0: Role("local switching", "Sort packets by port; turn a provider's VLAN into a local one."),
    1: Role("dvr to source mac", "Give what another node routed the router's MAC, from a tunnel."),
    2: Role("dvr to source mac physical", "The same, from a provider network."),
    3: Role("dvr arp", "Address a distributed router's ARP to its instance, from a tunnel."),
    4: Role("dvr arp physical", "The same, from a provider network."),
    23: Role("canary", "No packet comes here: the agent sees by this flow that OVS has restarted."),
    ARP_SPOOF: Role("arp spoof", "Admit ARP and neighbour advertisements for a port's own IPs."),
    MAC_SPOOF: Role("mac spoof", "Admit a port's own MACs."),
    30: Role("local egress", "Pick out what an instance sends to a local IP."),
    31: Role("local ip", "Translate a local IP, and answer ARP for it."),
    58: Role("packet rate limit", "Limit a port's packets a second."),
    59: Role("bandwidth limit", "Limit a port's bandwidth."),
    TRANSIENT: Role("transient", "Send an instance's packets to the firewall; switch the rest."),
    61: Role("local mac direct", "Deliver to a local port by MAC, without flooding."),
    62: Role("transient egress", "Send on what is for no local port."),
    BASE_EGRESS: Role("base egress", "Admit a port's own addresses; look up the connection."),
    RULES_EGRESS: Role("egress rules", "Judge by the security groups' egress rules."),
    ACCEPT_OR_INGRESS: Role("accept or ingress", "Go to a local receiver's ingress, or commit."),
    77: Role("dhcp", "Hand an instance's DHCP request to the agent."),
    78: Role("dhcpv6", "Hand an instance's DHCPv6 request to the agent."),
    BASE_INGRESS: Role("base ingress", "Deliver ARP, ND and DHCP, and look up other connections."),
    RULES_INGRESS: Role("ingress rules", "Judge by the security groups' ingress rules."),
    91: Role("accepted egress", "Let logging see a connection that was allowed out."),
    ACCEPTED_INGRESS: Role("accepted ingress", "Let logging see a connection that was allowed in."),
    DROPPED: Role("dropped", "Let logging see what the firewall refused, and drop it."),
    SWITCH_ACCEPTED: Role("switch accepted", "Send on what was allowed out."),
}  # fmt: skip
_REGISTERS = (
    REG[5].bits(name="reg_port", purpose="The OVS port whose security groups are applied."),
    REG[6].bits(name="reg_net", purpose="That port's local VLAN, which is its conntrack zone."),
    REG[7].bits(name="reg_remote_group", purpose="The conjunction of a rule with a remote group."),
)
_TUNNEL_PATCH = "patch-tun"
_DEAD_VLAN = 4095
_HINT = "describe the packet with --packet"


def is_neutron_br_int(dump: Dump) -> bool:
    return any(map(_is_typical, dump.within(0, ARP_SPOOF, MAC_SPOOF, *range(TRANSIENT, 95))))


def _is_typical(entry: Entry) -> bool:
    table, onward = entry.table, {*entry.next_tables}
    if "metadata" in entry.match:
        return False
    if table == 0:
        is_default = not entry.match and not entry.priority and onward in ({58}, {TRANSIENT})
        return is_default or (vlan_of(entry) == _DEAD_VLAN and entry.drops)
    if table == ARP_SPOOF:
        return entry.match.keys() == {"in_port", "arp_spa"} and onward == {MAC_SPOOF}
    if table == MAC_SPOOF:
        return entry.match.keys() == {"in_port", "dl_src"} and entry.priority == 2
    if table == TRANSIENT:
        return bool(entry.sets("reg5") and entry.sets("reg6"))
    is_firewall = table in (BASE_EGRESS, RULES_EGRESS, BASE_INGRESS, RULES_INGRESS)
    return (
        is_firewall
        and bool(entry.exact("reg5"))
        and bool({"ct_state", "in_port"} & entry.match.keys())
    )


class Integration(Layout):
    name, title, bridge, side = "neutron-br-int", "Neutron's br-int", "br-int", Side.INTEGRATION

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        if dump.within(BASE_EGRESS, RULES_EGRESS, BASE_INGRESS, RULES_INGRESS):
            self.title += ", with the OVS firewall"
        self._instances: dict[PortId, BridgePort] = {}
        self._macs: dict[tuple[PortId, str], str] = {}
        """By port and address, since an allowed address pair may have a MAC of its own."""
        self._remote: list[BridgePort] = []
        self._patches: dict[PortId, Side] = {}
        self._find_instances()
        self._find_patches()
        self._vlans = {one.vlan for one in self.findings.segments}
        self.findings.ports = [
            *self._instances.values(),
            *(BridgePort(port, f"patch to {far.value}") for port, far in self._patches.items()),
        ]

    def _instance(self, port: PortId) -> BridgePort:
        new = BridgePort(port, "instance", vlan=self.interface(port).tag)
        return self._instances.setdefault(self.number(port), new)

    def _find_instances(self) -> None:
        for entry in self.dump.within(TRANSIENT):
            if (port := entry.in_port) and (number := entry.sets("reg5")):
                # This is where a dump with names gives a port's number away.
                self.ports |= {port: number} if isinstance(port, str) else {}
                instance = self._instance(port)
                instance.vlan = entry.sets("reg6")
                instance.role += ", without port security" * (
                    ACCEPT_OR_INGRESS in entry.next_tables
                )
        for entry in self.dump.within(ARP_SPOOF, MAC_SPOOF, BASE_EGRESS):
            is_admitted = entry.next_tables and DROPPED not in entry.next_tables
            if not (entry.in_port and is_admitted):
                continue
            instance = self._instance(entry.in_port)
            address, mac = entry.address("arp_spa", "nw_src", "ipv6_src"), entry.address("dl_src")
            if address not in ("", "0.0.0.0", "::", *instance.ips):
                instance.ips.append(address)
            instance.mac = instance.mac or mac or None
            if address and mac:
                self._macs[self.number(entry.in_port), address] = mac

    def _find_patches(self) -> None:
        for entry in self.dump.within(0):
            if entry.in_port and entry.priority == 3 and (vlan := vlan_set_by(entry)):
                outer = vlan_of(entry) or None
                kind = "vlan" if outer else "flat"
                self.findings.segments.append(Segment(vlan, kind, outer, [entry.in_port]))
                self._patches[entry.in_port] = Side.PROVIDER
            elif entry.in_port and entry.priority == 2 and entry.drops and len(entry.match) == 1:
                self._patches[entry.in_port] = Side.PROVIDER
        direct = (one for one in self.dump.within(62, SWITCH_ACCEPTED) if vlan_set_by(one))
        others = [
            port for one in direct for port in one.values("output") if port not in self._patches
        ]
        if others or _TUNNEL_PATCH in self.dump.port_names:
            self._patches[next(iter(others), _TUNNEL_PATCH)] = Side.TUNNEL

    def patches(self) -> dict[PortId, Side]:
        """Ordinary switching reaches the patch to br-tun, so often no flow names it."""
        has_tunnel = Side.TUNNEL in self._patches.values()
        return self._patches | ({} if has_tunnel else {_TUNNEL_PATCH: Side.TUNNEL})

    def meet(self, other: Layout) -> None:
        self._remote += [one for one in other.findings.ports if one.mac and one.vlan]
        self._vlans |= {one.vlan for one in other.findings.segments}

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        return [_ROLES[table]] if table in _ROLES else []

    def registers(self, table: TableId, kind: str) -> Sequence[Bits]:
        return _REGISTERS

    def drops(self, entry: Entry) -> bool:
        """A connection that no rule allows any more is marked, and nothing else is done."""
        only_marks = [action.verb for action in entry.actions] == ["ct"] and not entry.next_tables
        return entry.drops or (entry.table in (RULES_EGRESS, RULES_INGRESS) and only_marks)

    def routine(self, entry: Entry) -> str:
        if entry.table == ACCEPTED_INGRESS:
            return "the packet has been delivered, and this was logging's copy"
        if entry.table == 0 and entry.priority == 2 and entry.in_port in self._patches:
            return "the provider network carries VLANs that have no port on this node"
        return ""

    def deciders(self, entry: Entry) -> Sequence[Entry]:
        return self._refusals if entry.table == DROPPED else ()

    @cached_property
    def _refusals(self) -> list[Entry]:
        return [entry for entry in self.dump.entries if DROPPED in entry.next_tables]

    def cause(self, entry: Entry) -> str:
        table, state = entry.table, str(entry.match.get("ct_state", ("", ""))[1])
        if DROPPED not in entry.next_tables and not self.drops(entry):
            return ""
        if table in (RULES_EGRESS, RULES_INGRESS) and entry.priority:
            way = "egress" if table == RULES_EGRESS else "ingress"
            if "+inv" in state:
                return "conntrack's verdict, invalid"
            lapsed = " any more" * ("+est" in state or "ct_mark" in entry.match)
            return f"the security groups: no {way} rule allows it{lapsed}"
        if table == BASE_EGRESS and entry.priority == 70:
            return "port security: an instance may not serve DHCP or advertise a router"
        if table == ARP_SPOOF or (table == BASE_EGRESS and entry.priority):
            return "port security: the addresses are not the port's own"
        return "the dead VLAN, of ports that are not bound" if vlan_of(entry) == _DEAD_VLAN else ""

    def receiver(self, port: PortId, tunnel_id: int, tunnel_to: int) -> str:
        if (instance := self._instances.get(self.number(port))) and instance.ips:
            return f"to the instance {instance.ips[0]}, on {self.port(port)}"
        far = {self.number(one): far for one, far in self._patches.items()}.get(self.number(port))
        return f"to {far.value}, by {self.port(port)}" if far else f"to {self.port(port)}"

    def access_vlan(self, port: PortId, mac: str) -> int | None:
        """Without the OVS firewall no flow has a port's VLAN, and the receiver's stands in."""
        instance = self._instances.get(port)
        if vlan := (instance and instance.vlan) or self.interface(port).tag:
            return vlan
        vlans = {one.vlan for one in self._remote if one.mac == mac} or self._vlans
        vlan = next(iter(vlans)) if len(vlans) == 1 else None
        if vlans:
            so = f"{vlan} is assumed" if vlan else "the trace goes no further"
            self.notices.append(
                f"the dump does not show the VLAN of {self.port(port)}, so {so};"
                " add what `ovs-vsctl show` prints"
            )
        return vlan

    def port_with(self, mac: str, vlan: int | None) -> PortId | None:
        holders = (one for one in self._instances.values() if one.mac == mac)
        return next((one.port for one in holders if not vlan or one.vlan in (None, vlan)), None)

    def floods_beyond(self, port: PortId, vlan: int | None, patches: Collection[PortId]) -> bool:
        """Only the patch that carries the network matters: no instance here has the MAC."""
        return self.number(self._carrier(vlan)[0]) not in patches

    def _carrier(self, vlan: int | None) -> tuple[PortId, int | None]:
        """The patch by which a network leaves, and the VLAN with which its packets come in."""
        for segment in self.findings.segments:
            if segment.vlan == vlan:
                return segment.ports[0], segment.id
        return next(one for one, far in self.patches().items() if far is Side.TUNNEL), vlan

    def _holders(self, address: str) -> list[BridgePort]:
        return [one for one in self._instances.values() if address in one.ips]

    def holds(self, address: str) -> bool:
        return bool(self._holders(address))

    def _mac(self, address: str, vlan: int | None) -> str | None:
        """Of an address on a network."""
        for one in (*self._holders(address), *self._remote):
            if address in one.ips and (not vlan or one.vlan in (None, vlan)):
                return self._macs.get((self.number(one.port), address), one.mac)
        return group_mac(address)

    def _single(self, address: str, other: str) -> BridgePort | None:
        """Tenants may use the same address. The one that has the other end too is meant."""
        holders = self._holders(address)
        near = [one for one in holders if self._mac(other, one.vlan)]
        if len(chosen := near or holders) > 1:
            raise InvalidError(f"the dump shows several ports with the address {address}; {_HINT}")
        return next(iter(chosen), None)

    def start(self, packet: Packet, vnid: int | None) -> Start:
        source, destination = packet.source, packet.destination
        if not (sender := self._single(source, destination)):
            return self._from_outside(packet)
        mac = self._mac(destination, sender.vlan)
        doubt = (
            f"the paste does not show a MAC for {destination} on the network of {source}, so one"
            " that no local port has is assumed, as a router's or another node's would be"
        )
        own = self._macs.get((self.number(sender.port), source)) or sender.mac or stand_in(source)
        return Start(
            f"{in_port(sender.port)},{packet.headers(own, mac or stand_in(destination))}",
            f"from the instance {source}, on {self.port(sender.port)}",
            () if mac or packet.protocol == "arp" else (doubt,),
        )

    def _from_outside(self, packet: Packet) -> Start:
        source, destination = packet.source, packet.destination
        if not (receiver := self._single(destination, source)):
            raise NotFoundError(
                f"the dump shows no port with the address {source} or {destination}; {_HINT}"
            )
        mac = self._mac(destination, receiver.vlan) or stand_in(destination)
        port, vlan = self._carrier(self.access_vlan(self.number(receiver.port), mac))
        arrival = f"from {self.patches()[port].value}"
        headers = packet.headers(self._mac(source, receiver.vlan) or stand_in(source), mac)
        return Start(
            f"{in_port(port)},{f'dl_vlan={vlan},' * bool(vlan)}{headers}",
            f"in by {self.port(port)}, {arrival}" + f", on VLAN {vlan}" * bool(vlan),
        )
