"""The other Ryu apps' share of one OpenFlow connection."""

from __future__ import annotations

import logging
import sys
from collections import deque
from collections.abc import Callable, Mapping
from copy import copy
from types import FrameType
from typing import Any, NamedTuple, Protocol

from eventlet import spawn_n

from ryu_apps.openflow import app_messages
from ryu_apps.openflow.messages import Type

log = logging.getLogger(__name__)

MOST_HELD = 100_000
"""The messages that may wait for one switch."""
READS = (Type.GET_CONFIG_REQUEST, Type.MULTIPART_REQUEST)

_HANDSHAKE = (Type.HELLO, Type.ERROR, Type.ECHO_REQUEST, Type.ECHO_REPLY, Type.FEATURES_REQUEST)
_PORT_DESCRIPTION = b"\0\x0d"


class Sent(NamedTuple):
    app: str
    message: bytes


class Gate(Protocol):
    """Stands between the apps and a node's bridge."""

    def wake(self) -> None:
        """Called when a message has been held."""

    def shows(self, app: str, table: int, cookie: int) -> bool:
        """Whether an app is to hear of a flow: its packet-ins and its statistics."""


def app_name(app: object) -> str:
    """As in `ofctl_rest.RestStatsApi`."""
    return f"{type(app).__module__.rpartition('.')[2]}.{type(app).__name__}"


class AppLine:
    """Holds what apps send until it is known whose switch this is.

    A switch that is no node's is then left to them. For a node's bridge, a `gate` takes over.
    """

    def __init__(
        self, send: Callable[[bytes], object], apps: Mapping[str, Any],
        event_for: Callable[[bytes], Any], observers: Callable[[Any], list[Any]],
    ) -> None:  # fmt: skip
        self.send = send
        """Writes to the switch."""
        self._apps, self._event_for, self._observers = apps, event_for, observers
        self.held: deque[Sent] = deque()
        self.gate: Gate | None = None
        self.is_direct = False
        self.has_written = False
        """Whether an app has changed the switch directly, so that nobody knows what is whose."""
        self._is_nodes = False
        self._released = bytearray()

    def loaded_apps(self) -> set[str]:
        return set(map(app_name, self._apps.values()))

    def submit(self, data: bytes) -> None:
        """Take what an app, or Ryu itself, has written to the connection."""
        for message in app_messages.split(data):
            if _is_handshake(message) or self._may_pass(message):
                self._note(message)
                self._write(message)
            elif len(self.held) < MOST_HELD:
                self.held.append(Sent(self._sender(), message))
                if len(self.held) == MOST_HELD:
                    log.error("%d messages of apps wait for a switch; more are refused", MOST_HELD)
                if self.gate:
                    self.gate.wake()
            else:
                self.deliver(app_messages.error_for(message, app_messages.NOT_PERMITTED))

    def leave_to_apps(self) -> None:
        """Note that it is no node's. Like `reserve`, this does not yield."""
        self.is_direct, self._is_nodes = True, False
        self._release()

    def reserve(self) -> None:
        """Note that it is a node's bridge. Until it has a gate, apps can only read."""
        self.is_direct, self._is_nodes = False, True
        self._release()

    def deliver(self, message: bytes) -> None:
        """Hand the apps a message from a node's bridge, as far as the gate shows it to each."""
        event = self._event_for(message)
        for app in self._observers(event):
            # Waiting for an app that packets have swamped would hold up the bridge's other users.
            is_swamped = message[1] != Type.MULTIPART_REPLY and app.events.full()
            if not is_swamped and (shown := self._as_shown(event, app_name(app))):
                app.send_event(app.name, shown, event.msg.datapath.state)

    def _as_shown(self, event: Any, app: str) -> Any:
        gate, parsed = self.gate, event.msg
        if parsed.msg_type == Type.PACKET_IN:
            return event if gate and gate.shows(app, parsed.table_id, parsed.cookie) else None
        if parsed.msg_type == Type.MULTIPART_REPLY and gate:
            flows = [one for one in parsed.body if gate.shows(app, one.table_id, one.cookie)]
            event = copy(event)
            event.msg = copy(parsed)
            event.msg.body = flows
        return event

    def _may_pass(self, message: bytes) -> bool:
        return self.is_direct or (self._is_nodes and not self.gate and message[1] in READS)

    def _release(self) -> None:
        """Send on, in one write of another green thread, what need no longer be held."""
        held, self.held = self.held, deque()
        for sent in held:
            if self._may_pass(sent.message):
                self._note(sent.message)
                self._released += sent.message
            else:
                self.held.append(sent)
        if self._released:
            spawn_n(self._write)

    def _note(self, message: bytes) -> None:
        self.has_written |= message[1] in (Type.FLOW_MOD, Type.GROUP_MOD, Type.METER_MOD)

    def _write(self, message: bytes = b"") -> None:
        data, self._released = bytes(self._released) + message, bytearray()
        if data:
            self.send(data)

    def _sender(self) -> str:
        """The app that is calling. Ryu does not say, so it is the nearest one up the stack.

        A REST handler is no method of its app, but shares the app's module.
        """
        apps = {id(app): app for app in self._apps.values()}
        modules = {type(app).__module__: app for app in apps.values()}
        frame: FrameType | None = sys._getframe(1)
        while frame:
            app = apps.get(id(frame.f_locals.get("self")))
            if app := app or modules.get(frame.f_globals.get("__name__", "")):
                return app_name(app)
            frame = frame.f_back
        return "unknown"


def _is_handshake(message: bytes) -> bool:
    asks_for_ports = message[1] == Type.MULTIPART_REQUEST and message[8:10] == _PORT_DESCRIPTION
    return asks_for_ports or message[1] in _HANDSHAKE
