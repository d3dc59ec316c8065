"""Passes apps' messages on to a node's bridge, notes what they own, and keeps them off ours."""

from __future__ import annotations

import logging
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from eventlet.semaphore import Semaphore

from ryu_apps.control.apps.claims import Claim, Claims
from ryu_apps.control.signal import Signal, spawn
from ryu_apps.openflow import app_messages, messages, replies
from ryu_apps.openflow.app_line import READS
from ryu_apps.openflow.app_messages import NOT_PERMITTED, OVERLAP, Command, FlowMod
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.drift import live_identity
from ryu_apps.openflow.flow import OWN_METERS
from ryu_apps.openflow.messages import HEADER, Message, Type
from ryu_apps.openflow.replies import Error, LiveFlow

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

_HARMLESS = (*READS, Type.BARRIER_REQUEST, Type.PORT_MOD, Type.QUEUE_REQUEST, Type.ASYNC_REQUEST)
_EVERY = {Type.GROUP_MOD: messages.ALL_GROUPS, Type.METER_MOD: messages.ALL_METERS}


class _RefusedError(Exception):
    def __init__(self, why: str, error: Error = NOT_PERMITTED) -> None:
        super().__init__(why)
        self.error = error


class AppGate:
    """Takes one bridge's messages in the order that they were sent.

    `strays` gives the flows that were added by hand, and `inspect` has the bridge read afresh.
    """

    def __init__(
        self, bridge: str, channel: DatapathChannel, claims: Claims,
        strays: Callable[[], Iterable[LiveFlow]], inspect: Callable[[], None],
    ) -> None:  # fmt: skip
        self._bridge, self._channel, self._line = bridge, channel, channel.apps
        self._claims, self._strays, self._inspect = claims, strays, inspect
        self.turn = Semaphore()
        """Held by whoever reads the bridge's flows in order to change them."""
        self._plain_switches: set[str] = set()
        """The apps that asked for all unmatched packets, as one does that runs a whole switch."""
        self._is_working = self._is_screened = False
        self._rested = Signal()

    def open(self) -> None:
        if self._line.gate is not self:
            self._line.gate = self
            self.wake()

    def close(self) -> None:
        if self._line.gate is self:
            self._line.gate = None

    def wake(self) -> None:
        if not self._is_working:
            self._is_working = True
            spawn("apps' messages", self._work, self._bridge)

    def wait(self, timeout: float) -> None:
        """Return once all that apps have sent is on the switch."""
        self._rested.wait_for(lambda: not self._is_working, timeout)

    def shows(self, app: str, table: int, cookie: int) -> bool:
        """A learning switch that heard of another app's packets would flood them to all tenants."""
        is_trusted = self._is_screened and app not in self._plain_switches
        return is_trusted or self._claims.has_cookie(app, table, cookie)

    def _work(self) -> None:
        # All that apps sent as the switch connected is screened before they hear of others' flows.
        while self._line.gate is self and self._line.held:
            app, message = self._line.held.popleft()
            try:
                self._forward(app, message)
            except _RefusedError as refusal:
                log.warning("%s refuses a message of %s: %s", self._bridge, app, refusal)
                self._line.deliver(app_messages.error_for(message, refusal.error))
            except DisconnectedError:
                break
        self._is_working, self._is_screened = False, True
        self._rested.notify()

    def _forward(self, app: str, message: bytes) -> None:
        try:
            if (kind := message[1]) == Type.FLOW_MOD:
                with self.turn:
                    self._change_flows(app, FlowMod.read(message))
            elif kind in _EVERY:
                with self.turn:
                    self._define(app, message)
            elif kind == Type.PACKET_OUT and app_messages.floods(message):
                raise _RefusedError("a flooded packet would reach every tenant; name its ports")
            elif kind == Type.PACKET_OUT or kind in _HARMLESS:
                self._line.send(message)
            else:
                raise _RefusedError(
                    f"type {kind} is not for apps: the bridge's options, role, bundles and"
                    " extensions are the controller's"
                )
        except (struct.error, ValueError) as error:
            raise _RefusedError(f"it is malformed: {error}") from error

    def _change_flows(self, app: str, mod: FlowMod) -> None:
        covered = self._covered(mod)
        strays = set(map(live_identity, self._strays()))
        theirs = [one for one in covered if self._claims.owner(one) or live_identity(one) in strays]
        if mod.is_strict and len(theirs) < len(covered):
            self._refuse_overlap(app, mod)
        if covered and not theirs and not mod.deletes:
            raise _RefusedError("the flows that it would change are all the controller's")
        # "Delete all flows" thus deletes all that are not ours.
        mods = [mod] if len(theirs) == len(covered) else [mod.aimed_at(flow) for flow in theirs]
        self._send([one.message() for one in mods])
        after = {live_identity(flow): flow for flow in self._covered(mod)}
        for before in theirs:
            if not (flow := after.get(live_identity(before))):
                self._claims.drop(live_identity(before))
            elif flow.instructions != before.instructions:
                self._claims.add(Claim(app, flow))
        if mod.command is Command.ADD and after:
            # Every other flow that its match covers is narrower.
            self._claims.add(Claim(app, min(after.values(), key=app_messages.bits_matched)))
        if strays.intersection(map(live_identity, theirs)):
            self._inspect()

    def _covered(self, mod: FlowMod) -> list[LiveFlow]:
        found = replies.flows(self._channel.fetch(mod.survey()))
        return [flow for flow in found if not mod.is_strict or flow.priority == mod.priority]

    def _refuse_overlap(self, app: str, mod: FlowMod) -> None:
        if (mod.command, mod.table, mod.priority, mod.match) == (Command.ADD, 0, 0, b""):
            self._plain_switches.add(app)
            why = "the table-miss flow is the controller's; the app hears only of its own flows"
        else:
            why = (
                f"its match covers a flow of the controller's in table {mod.table} at priority"
                f" {mod.priority}; choose another priority, or hook in a table of your own"
            )
        raise _RefusedError(why, OVERLAP)

    def _define(self, app: str, message: bytes) -> None:
        """Add, change or delete a group or a meter. We have no groups of our own."""
        kind, (command, number) = message[1], app_messages.definition_change(message)
        deletes = command == app_messages.DELETE_DEFINITION
        numbers, requests = [number], [Message(kind, message[HEADER.size :])]
        if deletes and number == _EVERY[Type(kind)]:
            numbers = list(self._claims.definitions(kind))
            if kind == Type.METER_MOD:
                requests = list(map(messages.delete_meter, numbers))
        elif kind == Type.METER_MOD and number >= OWN_METERS:
            raise _RefusedError(f"meter ids from {OWN_METERS} up are the controller's")
        self._send(requests)
        if deletes:
            for number in numbers:
                self._claims.drop((kind, number))
            self._inspect()  # the flows that used it have gone with it
        else:
            self._claims.add(Claim(app, definition=(kind, number)))

    def _send(self, requests: Sequence[Message]) -> None:
        """Send requests in place of an app's message. The app hears of the first that fails."""
        for reply in self._channel.ask(requests):
            if reply.is_error:
                error = replies.error(reply.message)
                raise _RefusedError(f"the switch answers: {error}", error)
