"""The controller's parts, put together. REST reads and writes through this."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import eventlet

from ryu_apps.control.agents import Agents
from ryu_apps.control.dns_names import DnsNames, configured_resolver
from ryu_apps.control.switches import Switches
from ryu_apps.control.team import Team
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler

_CHANGES_BETWEEN_PAUSES = 2000


class Pending(NamedTuple):
    """A disconnected switch or, with a name, an absent port."""

    node: str
    bridge: str
    port: str = ""


class ControlPlane:
    def __init__(self, team: Team, home: Path) -> None:
        self.team, self.followers = team, team.followers
        self.ledger = self.followers.ledger
        self.cluster = self.ledger.cluster
        self.switches = Switches(team, home)
        self.agents = Agents(team)
        self.dns_names = DnsNames(self.ledger, configured_resolver())

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        """A bridge's ports by name, or None while it is connected to no controller."""
        return self.team.ports(node, bridge)

    def flows(self, node: str, bridge: str) -> list[Owned[Flow]]:
        """What we last gave a bridge or, unless we drive it, what it is to be given."""
        if connected := self.switches.bridge(node, bridge):
            return connected.compiler.flows()
        compiler = Compiler(PIPELINES[bridge].root, self.cluster, node, self.ports(node, bridge))

        def notice(_: Sequence[Change], delta: Delta) -> None:
            compiler.notice(delta)

        self.ledger.listeners.append(notice)
        try:
            compiler.settle(eventlet.sleep)
        finally:
            self.ledger.listeners.remove(notice)
        return compiler.flows()

    def pending(self, changes: Sequence[Change]) -> list[Pending]:
        """What must still come before the changes have their full effect."""
        missing: set[Pending] = set()
        for at in range(0, len(changes), _CHANGES_BETWEEN_PAUSES):
            if at:
                eventlet.sleep()
            missing.update(self._missing(changes[at : at + _CHANGES_BETWEEN_PAUSES]))
        return sorted(missing)

    def _missing(self, changes: Sequence[Change]) -> Iterator[Pending]:
        for bridge, pipeline in PIPELINES.items():
            for node, port in pipeline.concerns(self.cluster, changes):
                if (ports := self.ports(node, bridge)) is None:
                    yield Pending(node, bridge)
                elif port and port not in ports:
                    yield Pending(node, bridge, port)
