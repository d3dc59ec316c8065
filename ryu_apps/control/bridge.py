"""One connected bridge that belongs to a node."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING

import eventlet
from prometheus_client import Counter

from ryu_apps import settings
from ryu_apps.control.apps.claims import ClaimFile, Claims
from ryu_apps.control.apps.gate import AppGate
from ryu_apps.control.reconciler import Reconciler, Reconcilers
from ryu_apps.control.signal import give_way
from ryu_apps.openflow import messages, replies
from ryu_apps.openflow.drift import NO_DRIFT, Drift, drift, identity, live_identity
from ryu_apps.openflow.flow import Flow, is_foundation
from ryu_apps.openflow.messages import Message, Type
from ryu_apps.openflow.replies import LiveFlow, Port
from ryu_apps.openflow.sync import Sync, Updates
from ryu_apps.packet_in.neighbours import Neighbours
from ryu_apps.pipelines.compiler import Compiler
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
        channel: DatapathChannel, node: str, pipeline: Pipeline, claim_file: ClaimFile,
    ) -> None:  # fmt: skip
        self.ports: Mapping[str, Port] = channel.ports()
        super().__init__(
            reconcilers, node, pipeline.bridge, pipeline.root, pipeline.isolate, self.ports
        )
        self.channel = channel
        self._pipeline, self._neighbours = pipeline, neighbours
        self._sync = Sync(channel)
        self._meters: set[Hashable] = set()
        self._found: list[LiveFlow] | None = None
        """What the switch held when it connected, until our first bundle has replaced it."""
        self._ports_changed = self._must_compare = self._mend = False
        self._lost_counts = False
        """Whether the switch has lost its flows' counts, though perhaps not its connections."""
        self.drift: Drift = NO_DRIFT
        """What somebody changed by hand, where that is mended only on request."""
        self.claims = Claims(claim_file, str(self), channel.apps.loaded_apps())
        self._gate = AppGate(
            str(self), channel, self.claims, lambda: self.drift.strays, self.inspect
        )
        self.on_served: Callable[[Bridge], None] = lambda bridge: None
        self._announced_ports: Mapping[str, Port] | None = None
        self._inspection = 0
        """The value of `asked` that the last call of `inspect` left."""
        channel.pause = give_way
        channel.on_tampering = lambda: self.inspect(mend=MENDS_UNASKED)

    def carry_on(self, compiler: Compiler) -> None:
        """Before `follow`: take over a compiler. The first push sends its whole output."""
        self.compiler = compiler
        compiler.set_ports(self.ports)
        self._meters = {slot for slot in compiler.output if isinstance(slot, int)}

    def size(self) -> int:
        return max(super().size() - len(self._meters), 0)

    def inspect(self, *, mend: bool = False) -> None:
        """Have the live flows compared with ours. Only `mend` changes any."""
        self._must_compare, self._mend = True, self._mend or mend
        self.wake()
        self._inspection = self.asked

    def await_inspection(self, timeout: float) -> None:
        """Return once `claims` and `drift` tell of all that apps and the switch have said."""
        self._gate.wait(timeout)
        wanted = self._inspection
        self._reconcilers.progressed.wait_for(lambda: self.gone or self.answered >= wanted, timeout)

    def stop(self) -> None:
        self._gate.close()
        super().stop()

    def packet_counts(self) -> dict[Hashable, int]:
        """How many packets each flow has matched: ours by slot, and apps' by identity."""
        counts = {live_identity(flow): flow.packets for flow in self._sync.live_flows()}
        ours = (owned.item for owned in self.compiler.output.values())
        theirs = (live_identity(flow) for _, flow in self.claims.flows())
        return {slot: counts.get(slot, 0) for slot in theirs} | {
            flow.slot: counts.get(identity(flow), 0) for flow in ours if isinstance(flow, Flow)
        }

    def definitions(self, kind: Type) -> dict[int, Message]:
        """The groups or the meters that the switch holds."""
        request = messages.LIST_GROUPS if kind is Type.GROUP_MOD else messages.LIST_METERS
        return replies.definitions(kind, self.channel.fetch(request))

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
        with self._gate.turn:
            if self._found is None:
                self._sync.update(updates)
            else:
                self._replace(self.claims.unclaimed(self._found), "on connecting")
                self._found = None
            for owned in updates.values() if self.claims else ():
                if owned and isinstance(owned.item, Flow):
                    self._take_over(owned.item)
        for slot in (slot for slot in updates if isinstance(slot, int)):
            (self._meters.add if updates[slot] else self._meters.discard)(slot)

    def finish(self, revision: int) -> None:
        if self._must_compare or self.drift:
            with self._gate.turn:
                self._compare()
        if not self.gone:
            self._gate.open()
        if self._announced_ports is not self.ports:
            self._announced_ports = self.ports
            self.on_served(self)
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

    def _take_over(self, flow: Flow) -> None:
        if claim := self.claims.drop(identity(flow)):
            log.warning("%s has replaced a flow of %s with its own: %s", self, claim.app, flow)

    def _compare(self) -> None:
        mend, self._must_compare, self._mend = self._mend, False, False
        live, before = self.claims.unclaimed(self._sync.live_flows()), self.drift
        if mend:
            self._replace(live, "after tampering")
        else:
            self.drift = drift(self.compiler.output, live)
            if self.drift and len(self.drift) != len(before):
                hint = f"ryushift flows {self.node} --bridge {self.target} --diff"
                log.warning("%s was changed by hand: %s; see `%s`", self, self.drift, hint)

    def _replace(self, live: list[LiveFlow], occasion: str) -> None:
        spared = self.claims.definitions(Type.METER_MOD)
        mended, self.drift = self._sync.replace(self.compiler.output, live, spared), NO_DRIFT
        for owned in mended.missing if self.claims else ():
            self._take_over(owned.item)
        if (self.node, self.target) in self._reconcilers.confirmed:
            self._lost_counts |= any(is_foundation(one.owner) for one in mended.missing)
        if mended:
            REPAIRED.labels(occasion).inc(len(mended))
            log.info("%s is put right %s: %s", self, occasion, mended)
