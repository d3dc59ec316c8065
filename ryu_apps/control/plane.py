"""The controller's parts, put together. REST reads and writes through this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ryu_apps.control.agents import Agents
from ryu_apps.control.follower import Followers
from ryu_apps.control.ledger import Ledger
from ryu_apps.control.switches import Switches
from ryu_apps.model.cluster import Change
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.store.log import Store


class Pending(NamedTuple):
    """A disconnected switch or, with a name, an absent port."""

    node: str
    bridge: str
    port: str = ""


class ControlPlane:
    def __init__(self, store: Store) -> None:
        self.ledger = Ledger(store)
        self.cluster = self.ledger.cluster
        self.followers = Followers(self.ledger)
        self.switches = Switches(self.followers)
        self.agents = Agents(self.followers)

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        """A bridge's ports by name, or None while it is not connected."""
        connected = self.switches.bridge(node, bridge)
        return connected.ports if connected else None

    def flows(self, node: str, bridge: str) -> list[Owned[Flow]]:
        """What a bridge was last given or, while it is not connected, what it would be given."""
        if connected := self.switches.bridge(node, bridge):
            return connected.compiler.flows()
        compiler = Compiler(PIPELINES[bridge].root, self.cluster, node)
        compiler.settle()
        return compiler.flows()

    def pending(self, changes: Sequence[Change]) -> list[Pending]:
        """What must still come before the changes have their full effect."""
        missing = set()
        for bridge, pipeline in PIPELINES.items():
            for node, port in pipeline.concerns(self.cluster, changes):
                if (ports := self.ports(node, bridge)) is None:
                    missing.add(Pending(node, bridge))
                elif port and port not in ports:
                    missing.add(Pending(node, bridge, port))
        return sorted(missing)
