"""Passes apps' messages on to a node's bridge, notes what they own, and keeps them off ours."""

from __future__ import annotations

import logging
import struct
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING

from eventlet.semaphore import Semaphore

from ryu_apps.control.apps.claims import Claim, Claims
from ryu_apps.control.signal import Signal, spawn
from ryu_apps.openflow import app_messages, messages, replies
from ryu_apps.openflow.app_line import READS, Sent
from ryu_apps.openflow.app_messages import NOT_PERMITTED, OVERLAP, Command, FlowMod
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.drift import live_identity
from ryu_apps.openflow.flow import OWN_METERS
from ryu_apps.openflow.messages import HEADER, Message, Type
from ryu_apps.openflow.replies import Error, LiveFlow

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

_BATCH = 200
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
        with suppress(DisconnectedError):
            while self._line.gate is self and self._line.held:
                if additions := self._next_additions():
                    with self.turn:
                        self._add_flows(additions)
                else:
                    with self._refusing(sent := self._line.held.popleft()):
                        self._forward(*sent)
        self._is_working, self._is_screened = False, True
        self._rested.notify()

    @contextmanager
    def _refusing(self, sent: Sent) -> Iterator[None]:
        """Tell the app and the log if the block refuses a message."""
        try:
            yield
        except (_RefusedError, struct.error, ValueError) as problem:
            malformed = _RefusedError(f"it is malformed: {problem}")
            refusal = problem if isinstance(problem, _RefusedError) else malformed
            log.warning("%s refuses a message of %s: %s", self._bridge, sent.app, refusal)
            self._line.deliver(app_messages.error_for(sent.message, refusal.error))

    def _forward(self, app: str, message: bytes) -> None:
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

    def _next_additions(self) -> list[tuple[Sent, FlowMod]]:
        """The flow additions at the head of the queue, which can share their round trips."""
        held, additions = self._line.held, list[tuple[Sent, FlowMod]]()
        while held and len(additions) < _BATCH and app_messages.adds_flow(held[0].message):
            additions.append((held[0], FlowMod.read(held.popleft().message)))
        return additions

    def _add_flows(self, additions: Sequence[tuple[Sent, FlowMod]]) -> None:
        strays, accepted = set(map(live_identity, self._strays())), []
        surveys = self._ask([mod.survey() for _, mod in additions])
        for (sent, mod), survey in zip(additions, surveys, strict=True):
            with self._refusing(sent):
                _check(survey)
                covered = _covered(mod, survey)
                if len(self._not_ours(covered, strays)) < len(covered):
                    self._refuse_overlap(sent.app, mod)
                accepted.append((sent, mod))
        answers = self._ask([one for _, mod in accepted for one in (mod.message(), mod.survey())])
        for (sent, mod), outcome, survey in zip(accepted, answers[::2], answers[1::2], strict=True):
            with self._refusing(sent):
                _check(outcome)
                # Every other flow that its match covers is narrower.
                if flow := min(_covered(mod, survey), key=app_messages.bits_matched, default=None):
                    self._claims.add(Claim(sent.app, flow))
                    if live_identity(flow) in strays:
                        self._inspect()

    def _change_flows(self, app: str, mod: FlowMod) -> None:
        [survey] = self._ask([mod.survey()])
        _check(survey)  # or nothing would be known of what it is about to change
        covered = _covered(mod, survey)
        strays = set(map(live_identity, self._strays()))
        theirs = self._not_ours(covered, strays)
        if mod.is_strict and len(theirs) < len(covered):
            self._refuse_overlap(app, mod)
        if covered and not theirs and not mod.deletes:
            raise _RefusedError("the flows that it would change are all the controller's")
        # "Delete all flows" thus deletes all that are not ours.
        mods = [mod] if len(theirs) == len(covered) else [mod.aimed_at(flow) for flow in theirs]
        *outcomes, survey = self._ask([*(one.message() for one in mods), mod.survey()])
        after = {live_identity(flow): flow for flow in _covered(mod, survey)}
        for before in theirs:
            if not (flow := after.get(live_identity(before))):
                self._claims.drop(live_identity(before))
            elif flow.instructions != before.instructions:
                self._claims.add(Claim(app, flow))
        if strays.intersection(map(live_identity, theirs)):
            self._inspect()
        _check(chain.from_iterable(outcomes))

    def _not_ours(self, flows: Iterable[LiveFlow], strays: Set[Hashable]) -> list[LiveFlow]:
        return [flow for flow in flows if self._claims.owner(flow) or live_identity(flow) in strays]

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
        _check(chain.from_iterable(self._ask(requests)))
        if deletes:
            for number in numbers:
                self._claims.drop((kind, number))
            self._inspect()  # the flows that used it have gone with it
        else:
            self._claims.add(Claim(app, definition=(kind, number)))

    def _ask(self, requests: Sequence[Message]) -> list[list[bytes]]:
        """What the switch says to each request."""
        answers: list[list[bytes]] = [[] for _ in requests]
        for reply in self._channel.ask(requests):
            answers[reply.request].append(reply.message)
        return answers


def _covered(mod: FlowMod, survey: Iterable[bytes]) -> list[LiveFlow]:
    """The flows that a flow-mod concerns, from the answer to its survey."""
    found = replies.flows(part for part in survey if part[1] != Type.ERROR)
    return [flow for flow in found if not mod.is_strict or flow.priority == mod.priority]


def _check(answer: Iterable[bytes]) -> None:
    for error in (replies.error(part) for part in answer if part[1] == Type.ERROR):
        raise _RefusedError(f"the switch answers: {error}", error)
