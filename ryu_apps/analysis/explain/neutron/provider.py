"""A bridge that joins Neutron's br-int to a physical network, such as br-ex or br-vlan."""

from __future__ import annotations

from ryu_apps.analysis.explain.findings import BridgePort, Segment
from ryu_apps.analysis.explain.layout import Layout, Role, Side
from ryu_apps.analysis.explain.packets import vlan_of, vlan_set_by
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import PortId

_ROLES: dict[TableId, Role] = {
    0: Role("local switching", "Turn a local VLAN into the provider's, and switch the packet."),
    1: Role("dvr", "Give what a distributed router sends the node's MAC."),
    2: Role("local vlan translation", "Turn a local VLAN into the provider's, with DVR."),
    3: Role("dvr not learn", "Pass what another node routed, without learning from it."),
}


def _translations(dump: Dump) -> list[Entry]:
    return [
        entry
        for entry in dump.within(0, 2)
        if entry.priority == 4
        and entry.in_port
        and vlan_of(entry)
        and "NORMAL" in entry.values("output")
    ]


def is_neutron_provider(dump: Dump) -> bool:
    return bool(_translations(dump))


class Provider(Layout):
    name, title, bridge = "neutron-provider", "Neutron's bridge to a provider network", "br-ex"

    def __init__(self, dump: Dump) -> None:
        super().__init__(dump)
        self._patches: dict[PortId, Side] = {}
        for entry in _translations(dump):
            outer, port = vlan_set_by(entry) or None, entry.in_port or 0
            kind = "vlan" if outer else "flat"
            self.findings.segments.append(Segment(vlan_of(entry), kind, outer, [port]))
            self._patches[port] = Side.INTEGRATION
        self.findings.ports = [BridgePort(port, "patch to br-int") for port in self._patches]

    def patches(self) -> dict[PortId, Side]:
        return self._patches

    def roles(self, table: TableId, kind: str = "") -> list[Role]:
        return [_ROLES[table]] if table in _ROLES else []

    def routine(self, entry: Entry) -> str:
        return "br-int floods here what belongs to other networks" if self.cause(entry) else ""

    def cause(self, entry: Entry) -> str:
        is_foreign = entry.drops and entry.priority == 2 and entry.in_port in self._patches
        return "the lack of a provider network for the local VLAN" if is_foreign else ""
