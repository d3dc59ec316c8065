"""The node agent: keeps a node's netfilter rules and egress IPs as the controller says."""

from __future__ import annotations

import logging
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import msgspec

from ryu_apps.errors import ConflictError, RyushiftError, SwitchError
from ryu_apps.node.egress_ips import EgressIpError
from ryu_apps.node.netfilter import Netfilter
from ryu_apps.pipelines.netfilter.updates import Poll, Update

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.05, 1.0


class Api(Protocol):
    def post(self, path: str, body: Any) -> Any: ...


class Agent:
    """Acts on the network namespace of the thread that calls `run`.

    A poll lasts up to `POLL_SECONDS`, so the client's timeout must be longer.
    `on_outage` is called when the controller stops answering, and again when it resumes.
    """

    def __init__(self, api: Api, node: str, on_outage: Callable[[], None] = lambda: None) -> None:
        self.synced = threading.Event()
        """Set once the node first holds what it should."""
        self.failure = ""
        """What is wrong at present, if anything."""
        self._api, self._node, self._on_outage = api, node, on_outage
        self._is_in_touch = True
        self._netfilter = Netfilter()
        self._stopped = threading.Event()

    def run(self) -> None:
        """Follow the controller, through its restarts, until stopped or replaced by another agent.

        The node keeps its rules afterwards, so traffic flows while no agent runs.
        """
        poll, pause = Poll(uuid.uuid4().hex), _FIRST_RETRY_SECONDS
        while not self._stopped.is_set():
            try:
                update = self._send(poll)
            except ConflictError as error:
                self._report(str(error))
                return
            except (RyushiftError, msgspec.ValidationError) as error:
                self._note_contact(is_in_touch=False)
                self._report(str(error))
                self._stopped.wait(pause)
                pause = min(pause * 2, _LAST_RETRY_SECONDS)
            else:
                self._note_contact(is_in_touch=True)
                culprit = ""
                if update.number and not self._stopped.is_set():
                    culprit = self._carry_out(update, is_new=update.number != poll.done)
                poll = Poll(poll.agent, update.number, self.failure, culprit)
                pause = _FIRST_RETRY_SECONDS
        with suppress(RyushiftError):
            self._send(Poll(poll.agent, poll.done, leaving=True))

    def stop(self) -> None:
        """May be called from any thread. `run` returns when its present poll does."""
        self._stopped.set()

    def _note_contact(self, *, is_in_touch: bool) -> None:
        if is_in_touch != self._is_in_touch:
            self._is_in_touch = is_in_touch
            self._on_outage()

    def _send(self, poll: Poll) -> Update:
        reply = self._api.post(f"/v1/agents/{self._node}/poll", msgspec.to_builtins(poll))
        return msgspec.convert(reply, Update)

    def _carry_out(self, update: Update, *, is_new: bool) -> str:
        """Make an update. Returns the egress IP that it failed on, if it did."""
        try:
            if is_new:
                self._netfilter.apply(update)
            else:
                self._netfilter.mend()
        except SwitchError as error:
            self._report(str(error))
            return error.address if isinstance(error, EgressIpError) else ""
        self.failure = ""
        self.synced.set()
        return ""

    def _report(self, failure: str) -> None:
        if failure != self.failure and not self._stopped.is_set():
            log.warning("agent of %s: %s", self._node, failure)
        self.failure = failure
