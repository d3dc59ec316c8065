"""Sending one packet through br-int's mirrors, which get their ports' flows as it needs them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ryu_apps.model.logical import LogicalPort
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.trace.cast import LOOK_UPS, ports_sought, tracked_neighbour
from ryu_apps.trace.mirrors import Mirrors, Passage
from ryu_apps.trace.packets import Packet

NEW = "trk,new"


class Passages:
    """`states` are conntrack's answers, by the table that asks. Otherwise the connection is new."""

    def __init__(self, mirrors: Mirrors, states: Mapping[int, str]) -> None:
        self._mirrors, self._states = mirrors, states
        self._cast: dict[str, LogicalPort] = {}

    def involve(self, ports: Iterable[LogicalPort]) -> bool:
        """Whether any of them is new to this packet."""
        new = [] if self._mirrors.whole else [one for one in ports if one.name not in self._cast]
        self._cast |= {port.name: port for port in new}
        for port in {(port.spec.node, port.spec.switch): port for port in new}.values():
            if neighbour := tracked_neighbour(self._mirrors.cluster, port):
                self._cast[neighbour.name] = neighbour
        return bool(new)

    def send(self, node: str, packet: Packet, flow: str, table: int) -> Passage:
        """Whom it is for, and which tables ask conntrack, show only in the trace itself."""
        given: list[str] = []
        while True:
            passage = self._mirrors.send(node, BR_INT, flow, self._cast.values(), table, given)
            if self._lacked_a_port(node, packet, passage):
                given = []
                continue
            asking = (visit for visit, _ in passage.visits if self._states and visit.does("ct("))
            wanted = [self._states.get(visit.table, NEW) for visit in asking]
            if all(state == NEW for state in wanted[len(given) :]):
                return passage
            given = wanted[: len(given) + 1]

    def _lacked_a_port(self, node: str, packet: Packet, passage: Passage) -> bool:
        mirrors = self._mirrors
        return any(
            self.involve(ports_sought(mirrors.cluster, visit, packet))
            and mirrors.include(node, BR_INT, self._cast.values())
            for visit, _ in passage.visits
            if visit.table in LOOK_UPS
        )
