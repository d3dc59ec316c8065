"""Binds each OpenFlow connection to a node's bridge, and routes packet-ins to handlers."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import eventlet
from msgspec import Struct

from ryu_apps import settings
from ryu_apps.control import metrics
from ryu_apps.control.apps.claims import ClaimFile
from ryu_apps.control.bridge import Bridge
from ryu_apps.control.membership import Membership
from ryu_apps.control.precompile import Precompiler
from ryu_apps.control.signal import spawn
from ryu_apps.openflow import messages, replies
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.packet_in.announcements import Announcements
from ryu_apps.packet_in.answers import answers
from ryu_apps.packet_in.decoding import decode
from ryu_apps.packet_in.neighbours import Neighbours
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.neighbours import Opcode
from ryu_apps.pipelines.openshift.tables import BRIDGE
from ryu_apps.pipelines.pipeline import Place
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.state.store.log import Target

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

TICK_SECONDS = 0.2

_PACKET_INS = {opcode: metrics.PACKET_INS.labels(opcode.name.lower()) for opcode in Opcode}


class SwitchStatus(Struct):
    node: str
    bridge: str
    connected: bool = False
    revision: int | None = None
    """The last one that it confirmed on this connection."""
    flows: int = 0
    error: str | None = None
    controller: str | None = None
    """The name of the one that programs it."""
    drift: int = 0
    """The flows that were changed by hand, and have not been put right."""


@dataclass
class _Waiting:
    """A switch that is connected, and that we do not program."""

    names: list[str]
    told: str = ""
    contests: Target | None = None
    """The bridge that it claims to be, if another switch is that already."""


class Switches:
    def __init__(self, membership: Membership, home: Path) -> None:
        self._membership, self._reconcilers, self._revisions = (
            membership,
            membership.reconcilers,
            membership.reconcilers.revisions,
        )
        self._places: dict[DatapathChannel, tuple[str, str]] = {}
        """The switches that belong to a node, whichever controller drives them."""
        self._bridges: dict[DatapathChannel, Bridge] = {}
        self._waiting: dict[DatapathChannel, _Waiting] = {}
        self._claim_file = ClaimFile(home / "apps.sqlite")
        self.on_served: Callable[[Bridge], None] = lambda bridge: None
        """Called when a bridge first holds our flows, and when it does after its ports changed."""
        self._precompiler = Precompiler(self._revisions, home / "bridges")
        self._neighbours = Neighbours(
            self._revisions.cluster, membership.keep, time.monotonic,
            lambda outcome: metrics.HELD_PACKETS.labels(outcome).inc(),
            settings.BINDING_AGE.seconds,
        )  # fmt: skip
        self._announcements = Announcements(
            self._revisions.cluster, self._bridges.values(), time.monotonic
        )
        membership.on_binding = self._neighbours.heard
        self._revisions.listeners.append(self._notice)
        spawn("neighbour timer", self._keep_time)

    def bridge(self, node: str, name: str) -> Bridge | None:
        """None unless this controller drives it."""
        reconciler = self._reconcilers.get((node, name))
        return reconciler if isinstance(reconciler, Bridge) else None

    def bridges(self) -> list[Bridge]:
        """Those that this controller drives."""
        return list(self._bridges.values())

    def place_of(self, channel: DatapathChannel) -> tuple[str, str] | None:
        """The node and the bridge that a switch is."""
        return self._places.get(channel)

    def statuses(self) -> list[SwitchStatus]:
        expected = (
            (node, name)
            for name, pipeline in PIPELINES.items()
            for node in pipeline.nodes(self._revisions.cluster)
        )
        return [self._status(*place) for place in sorted(expected)]

    def clashes(self) -> dict[Target, str]:
        """The bridges that a second switch claims, which may be the real one, and how it does."""
        return {one.contests: one.told for one in self._waiting.values() if one.contests}

    def connected(self, channel: DatapathChannel) -> None:
        spawn("handshake", partial(self._identify, channel), channel.address)

    def disconnected(self, channel: DatapathChannel) -> None:
        channel.close()
        self._waiting.pop(channel, None)
        if place := self._places.pop(channel, None):
            log.info("%s/%s disconnected", *place)
            self._let_go(channel)
            self._membership.stirred(place)
            self._adopt_waiting()

    def port_changed(self, channel: DatapathChannel, number: int, *, deleted: bool) -> None:
        if place := self._places.get(channel):
            self._membership.stirred(place)
        if bridge := self._bridges.get(channel):
            bridge.ports_changed()
            for name, port in bridge.ports.items() if deleted else ():
                if port.number == number:
                    self._neighbours.unplugged(Place(bridge.node, name))

    def _packet_in(self, channel: DatapathChannel, found: replies.Properties) -> None:
        if not (bridge := self._bridges.get(channel)) or not (packet := decode(found)):
            return
        _PACKET_INS[packet.opcode].inc()
        if packet.opcode in (Opcode.ARP, Opcode.ND_NS):
            self._neighbours.resolve(bridge, packet)
        elif packet.opcode in (Opcode.PUT_ARP, Opcode.PUT_ND):
            self._neighbours.learn(bridge, packet)
        else:
            for reply in answers(packet):
                bridge.packet_out(*reply)

    def _status(self, node: str, name: str) -> SwitchStatus:
        clash = self.clashes().get((node, name))
        if not (sync_status := self._membership.sync_status(node, name)):
            return SwitchStatus(node, name, error=clash)
        revision = sync_status.confirmed if sync_status.confirmed >= 0 else None
        return SwitchStatus(
            node, name, True, revision, sync_status.size, clash or sync_status.error or None,
            sync_status.controller or None, sync_status.drift,
        )  # fmt: skip

    def _identify(self, channel: DatapathChannel) -> None:
        try:
            described = [*map(replies.datapath_description, channel.fetch(messages.DESCRIBE))]
        except DisconnectedError:
            return
        own_name = [
            name for name, port in channel.ports().items() if port.number == messages.LOCAL_PORT
        ]
        if channel.is_open:
            self._waiting[channel] = _Waiting([name for name in described + own_name if name])
            self._adopt_waiting()

    def _adopt_waiting(self) -> None:
        for channel, waiting in list(self._waiting.items()):
            switch = f"switch {channel.datapath_id:016x} at {channel.address}"
            waiting.contests = None
            if place := self._place(waiting.names):
                channel.apps.reserve()
            if not place:
                names = " or ".join(map(repr, dict.fromkeys(waiting.names)))
                _tell(waiting, logging.INFO, f"{switch} is left alone: no node is called {names}")
                channel.apps.leave_to_apps()
            elif channel.apps.has_written:
                # As it connects anew, apps send their flows again, and we note whose they are.
                del self._waiting[channel]
                log.info("%s is now %s/%s, and must reconnect", switch, *place)
                spawn("hang-up", channel.datapath.close, switch)
            elif channel.certified not in (None, place[0]):
                refusal = f"it claims {place[0]}, but its certificate names {channel.certified!r}"
                _tell(waiting, logging.ERROR, f"{switch} is not programmed: {refusal}")
            elif clash := self._clash(channel, place):
                waiting.contests = place
                _tell(waiting, logging.ERROR, f"{switch} is not programmed: {clash}")
            else:
                del self._waiting[channel]
                self._places[channel] = place
                channel.on_packet_in = partial(self._packet_in, channel)
                log.info("%s is %s/%s", switch, *place)
                drive = partial(self._drive, channel, *place)
                spawn("mastership", partial(self._membership.attend, channel, place, drive), switch)

    def _drive(self, channel: DatapathChannel, node: str, name: str) -> None:
        if not channel.is_open:
            return
        bridge = self._bridges[channel] = Bridge(
            self._reconcilers, self._neighbours, channel, node, PIPELINES[name], self._claim_file
        )
        bridge.on_served = self.on_served
        if compiler := self._precompiler.take(node, name):
            bridge.carry_on(compiler)
        self._precompiler.expect((one.node, one.target) for one in self._bridges.values())
        try:
            bridge.follow()
        finally:
            self._let_go(channel)

    def _let_go(self, channel: DatapathChannel) -> None:
        if bridge := self._bridges.pop(channel, None):
            bridge.stop()
            self._neighbours.disconnected(bridge)

    def _place(self, names: Sequence[str]) -> tuple[str, str] | None:
        for name in names:
            node, _, bridge = name.partition("/")
            if (bridge or BRIDGE) in PIPELINES and self._revisions.cluster.get(HostSubnet, node):
                return node, bridge or BRIDGE
        return None

    def _clash(self, channel: DatapathChannel, place: tuple[str, str]) -> str:
        """Hanging up would only make the second claimant reconnect, so it waits its turn."""
        for other, taken in self._places.items():
            bridge = "/".join(taken)
            if taken == place:
                return f"it claims {bridge}, which the switch at {other.address} already is"
            # A certified switch is not to be kept out by another that has taken its id.
            if other.datapath_id == channel.datapath_id and not channel.certified:
                return f"it has the datapath id of {bridge}, at {other.address}"
        return ""

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        self._neighbours.notice(changes)
        self._announcements.notice(changes)
        if self._waiting and any(isinstance(change.new, HostSubnet) for change in changes):
            self._adopt_waiting()

    def _keep_time(self) -> None:
        while True:
            eventlet.sleep(TICK_SECONDS)
            self._neighbours.tick()
            self._announcements.tick()


def _tell(waiting: _Waiting, level: int, news: str) -> None:
    if news != waiting.told:
        waiting.told = news
        log.log(level, "%s", news)
