"""Sends one packet through br-int's shadow bridges, loading ports' flows as it needs them."""

from __future__ import annotations

from collections.abc import Iterable

from ryu_apps.analysis.sandbox.ofproto import Visit
from ryu_apps.analysis.sandbox.relevant_endpoints import LOOK_UPS, ports_sought, tracked_neighbour
from ryu_apps.analysis.sandbox.shadow_bridges import BridgeTrace, ShadowBridges
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.pipelines.ovn.tables import Router
from ryu_apps.resources.ovn.ports import LogicalPort


class HopSender:
    def __init__(self, shadows: ShadowBridges) -> None:
        self._shadows = shadows
        self._relevant: dict[str, LogicalPort] = {}

    def involve(self, ports: Iterable[LogicalPort]) -> bool:
        """Whether any of them is new to this packet."""
        new = (
            [] if self._shadows.whole else [one for one in ports if one.name not in self._relevant]
        )
        self._relevant |= {port.name: port for port in new}
        for port in {(port.spec.node, port.spec.switch): port for port in new}.values():
            if neighbour := tracked_neighbour(self._shadows.cluster, port):
                self._relevant[neighbour.name] = neighbour
        return bool(new)

    def send(self, node: str, packet: Packet, flow: str, table: int) -> BridgeTrace:
        """Whom it is for shows only in the trace itself."""
        while True:
            traced = self._shadows.send(node, BR_INT, flow, self._relevant.values(), table)
            if not self._lacked_a_port(node, packet, traced):
                visits = [pair for pair in traced.visits if not _is_oversize(pair[0])]
                return traced._replace(visits=visits)

    def _lacked_a_port(self, node: str, packet: Packet, traced: BridgeTrace) -> bool:
        shadows = self._shadows
        return any(
            self.involve(ports_sought(shadows.cluster, visit, packet))
            and shadows.include(node, BR_INT, self._relevant.values())
            for visit, _ in traced.visits
            if visit.table in LOOK_UPS
        )


def _is_oversize(visit: Visit) -> bool:
    """OVS traces both outcomes of measuring a packet, and ours is small."""
    return visit.table == Router.IN_UNSNAT and visit.does("controller(")
