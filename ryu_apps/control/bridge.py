"""One connected bridge that belongs to a node."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING

import eventlet
from prometheus_client import Counter

from ryu_apps import settings
from ryu_apps.control.reconciler import Reconciler, Reconcilers
from ryu_apps.openflow import messages, replies
from ryu_apps.openflow.drift import NO_DRIFT, Drift, drift, identity, live_identity
from ryu_apps.openflow.flow import Flow, is_foundation
from ryu_apps.openflow.replies import LiveFlow, Port
from ryu_apps.openflow.sync import Sync, Updates
from ryu_apps.packet_in.neighbours import Neighbours
from ryu_apps.pipelines.pipeline import Link, Pipeline
from ryu_apps.state.holds import Flush, Hold
from ryu_apps.state.resource import every

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

_REVALIDATION_SECONDS = 0.3
MENDS_UNASKED = settings.REPAIR.text != "manual"
REPAIRED = Counter("ryushift_repaired_flows", "Flows found wrong and put right.", ["found"])


class Bridge(Reconciler):
    def __init__(
        self, reconcilers: Reconcilers, neighbours: Neighbours,
        channel: DatapathChannel, node: str, pipeline: Pipeline,
    ) -> None:  # fmt: skip
        self.ports: Mapping[str, Port] = channel.ports()
        super().__init__(
            reconcilers, node, pipeline.bridge, pipeline.root, pipeline.isolate, self.ports
        )
        self.channel = channel
        self._pipeline, self._neighbours = pipeline, neighbours
        self._sync = Sync(channel)
        self._found: list[LiveFlow] | None = None
        """What the switch held when it connected, until our first bundle has replaced it."""
        self._ports_changed = self._tampered = self._mend = False
        self._lost_counts = False
        """Whether the switch has lost its flows' counts, though perhaps not its connections."""
        self.drift: Drift = NO_DRIFT
        """What somebody changed by hand, where that is mended only on request."""
        channel.on_tampering = self.inspect

    def inspect(self, *, mend: bool = False) -> None:
        """Have the live flows compared with ours. `Reconcilers.wait` waits for it."""
        self._tampered, self._mend = True, self._mend or mend
        self.wake()

    def packet_counts(self) -> dict[Hashable, int]:
        """How many packets each of our flows has matched, by slot."""
        counts = {live_identity(flow): flow.packets for flow in self._sync.live_flows()}
        ours = (owned.item for owned in self.compiler.output.values())
        return {flow.slot: counts.get(identity(flow), 0) for flow in ours if isinstance(flow, Flow)}

    def ports_changed(self) -> None:
        self._ports_changed = True
        self.wake()

    def prepare(self) -> None:
        if self.confirmed < 0 and self._found is None:
            # OVS refuses a second monitor with an error on which Ryu drops the connection.
            monitor = [] if self.channel.is_monitored else [messages.WATCH_FLOWS]
            self.channel.is_monitored = True
            self._found = self._sync.begin([*self._pipeline.options, *monitor])
            self._neighbours.read_back(self, self._found)
        if self._ports_changed:
            self._ports_changed = False
            self.ports = self.channel.ports()
            self.compiler.set_ports(self.ports)

    def push(self, updates: Updates) -> None:
        if self._found is None:
            self._sync.update(updates)
        else:
            self._replace(self._found, "on connecting")
            self._found = None

    def finish(self, revision: int) -> None:
        if self._tampered or self.drift:
            self._compare()
        # Only now, when an address's flows are gone, can its connections be ended for good.
        done = self._reconcilers.confirmed.get((self.node, self.target), -1)
        flushes = [
            flush
            for hold in self.revisions.cluster.find(every(Hold))
            if done < hold.revision <= revision and hold.bridge == self.target
            for flush in hold.flushes
            if flush.node in ("", self.node)
        ]
        if flushes and self.channel.ask(
            list(self._pipeline.flush_messages(flushes, self._is_unused))
        ):
            log.warning("%s cannot flush a deleted pod's connections: that takes OVS 3.1", self)
        if again := [one for one in flushes if one.only and one.only.protocol == "UDP"]:
            eventlet.spawn_after(_REVALIDATION_SECONDS, self._flush_again, again)

    def _flush_again(self, flushes: list[Flush]) -> None:
        """The datapath keeps the old flows for a moment, and a busy stream may meet them."""
        for message in self._pipeline.flush_messages(flushes, self._is_unused):
            self.channel.post(message.wire())

    def link(self, datapath: int, port: int, address: str) -> Link | None:
        cluster = self.revisions.cluster
        return self._pipeline.link(cluster, self.node, self.ports, datapath, port, address)

    def packet_out(self, frame: bytes, actions: bytes) -> None:
        self.channel.post(messages.packet_out(frame, actions).wire())

    def _is_unused(self, table: int, priority: int) -> bool:
        found = replies.flows(self.channel.fetch(messages.list_flows(table)))
        return not self._lost_counts and not any(
            one.packets for one in found if one.priority == priority
        )

    def _compare(self) -> None:
        mend, self._tampered, self._mend = self._mend or MENDS_UNASKED, False, False
        live, before = self._sync.live_flows(), self.drift
        if mend:
            self._replace(live, "after tampering")
        else:
            self.drift = drift(self.compiler.output, live)
            if self.drift and len(self.drift) != len(before):
                hint = f"ryushift flows {self.node} --bridge {self.target} --diff"
                log.warning("%s was changed by hand: %s; see `%s`", self, self.drift, hint)

    def _replace(self, live: list[LiveFlow], occasion: str) -> None:
        mended, self.drift = self._sync.replace(self.compiler.output, live), NO_DRIFT
        if (self.node, self.target) in self._reconcilers.confirmed:
            self._lost_counts |= any(is_foundation(one.owner) for one in mended.missing)
        if mended:
            REPAIRED.labels(occasion).inc(len(mended))
            log.info("%s is put right %s: %s", self, occasion, mended)
