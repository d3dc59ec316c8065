"""One connected bridge that belongs to a node."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ryu_apps.control.follower import Follower, Followers
from ryu_apps.control.released import Released
from ryu_apps.openflow import messages
from ryu_apps.openflow.replies import LiveFlow, Port
from ryu_apps.openflow.sync import Sync, Updates
from ryu_apps.packet_in.neighbours import Neighbours
from ryu_apps.pipelines.pipeline import Link, Pipeline

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)


class Bridge(Follower):
    def __init__(
        self, followers: Followers, neighbours: Neighbours, released: Released,
        channel: DatapathChannel, node: str, pipeline: Pipeline,
    ) -> None:  # fmt: skip
        self.ports: Mapping[str, Port] = channel.ports()
        super().__init__(followers, node, pipeline.bridge, pipeline.root, self.ports)
        self.channel = channel
        self._pipeline, self._neighbours, self._released = pipeline, neighbours, released
        self._sync = Sync(channel)
        self._found: list[LiveFlow] | None = None
        """What the switch held when it connected, until our first bundle has replaced it."""
        self._ports_changed = False

    def ports_changed(self) -> None:
        self._ports_changed = True
        self.wake()

    def prepare(self) -> None:
        if self.confirmed < 0 and self._found is None:
            self._found = self._sync.begin(self._pipeline.options)
            self._neighbours.read_back(self, self._found)
        if self._ports_changed:
            self._ports_changed = False
            self.ports = self.channel.ports()
            self.compiler.set_ports(self.ports)

    def push(self, updates: Updates) -> None:
        if self._found is None:
            self._sync.update(updates)
        else:
            self._sync.replace(self.compiler.output, self._found)
            self._found = None

    def finish(self, revision: int) -> None:
        """Once an address's flows are gone, see that its next holder inherits no connection."""
        flushes = self._released.unflushed(self.node, self.target, revision)
        if flushes and self.channel.ask(flushes):
            log.warning("%s cannot flush a deleted pod's connections: that takes OVS 3.1", self)
        self._released.flushed(self.node, self.target, revision)

    def link(self, datapath: int, port: int, address: str) -> Link | None:
        cluster = self.ledger.cluster
        return self._pipeline.link(cluster, self.node, self.ports, datapath, port, address)

    def packet_out(self, frame: bytes, actions: bytes) -> None:
        self.channel.post(messages.packet_out(frame, actions).wire())
