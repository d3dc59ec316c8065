"""Keeping one thing on one node, a bridge or the netfilter rules, in step with the ledger."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import eventlet

from ryu_apps.control import metrics
from ryu_apps.control.ledger import Ledger
from ryu_apps.control.signal import Signal
from ryu_apps.errors import SwitchError, UnconfirmedError
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.flow import Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.openflow.sync import Updates
from ryu_apps.pipelines.compiler import Compiler, Rule

log = logging.getLogger(__name__)


class Follower(ABC):
    """Each runs in its own green thread, so a slow one delays no other.

    Changes that arrive during a push are merged into the next, so nothing queues up.
    """

    def __init__(
        self,
        followers: Followers,
        node: str,
        target: str,
        root: Rule,
        ports: Mapping[str, Port] | None = None,
    ) -> None:
        self.node, self.target = node, target
        self.ledger = followers.ledger
        self.compiler = Compiler(root, self.ledger.cluster, node, ports)
        self.confirmed = -1
        """The last revision that the node is known to hold."""
        self.failure = ""
        """Why the node refused the last push; empty if it did not."""
        self.asked, self.answered = 1, 0
        """How often it has been woken, and how many of those calls it has dealt with."""
        self._followers = followers
        self._woken = Signal()

    @abstractmethod
    def push(self, updates: Updates) -> None:
        """Make all the updates on the node, and return once it has confirmed them.

        Raises SwitchError if it made none, and DisconnectedError if it is gone.
        """

    def prepare(self) -> None:  # noqa: B027
        """Called before each compile."""

    def finish(self, revision: int) -> None:  # noqa: B027
        """Called when the node holds a revision, before anybody is told so."""

    def wake(self) -> None:
        self.asked += 1
        self._woken.notify()

    def follow(self) -> None:
        """Keep the node in step until it goes or another follower takes this one's place."""
        place = self.node, self.target
        self._followers[place] = self
        unsent: dict[Hashable, Owned[Any] | None] = {}
        try:
            while self._followers.get(place) is self:
                asked = self.asked
                self.prepare()
                unsent.update(self.compiler.settle(eventlet.sleep))
                if self._confirm(unsent, self.ledger.revision):
                    unsent = {}
                self.answered = asked
                self._followers.progressed.notify()
                self._woken.wait_for(lambda: self.asked > self.answered)
        except DisconnectedError:
            pass
        finally:
            self.stop()

    def stop(self) -> None:
        if self._followers.get(place := (self.node, self.target)) is self:
            del self._followers[place]
            self._followers.progressed.notify()
        self.wake()

    def _confirm(self, updates: Updates, revision: int) -> bool:
        try:
            if updates or self.confirmed < 0:
                with metrics.PUSH_SECONDS.labels(self.target).time():
                    self.push(updates)
        except SwitchError as error:
            self.failure = f"{self} refused revision {revision}: {error}"
            metrics.PUSH_FAILURES.labels(self.target).inc()
            log.error("%s", self.failure)
            return False
        self.finish(revision)
        self.confirmed, self.failure = revision, ""
        return True

    def __str__(self) -> str:
        return f"{self.node}/{self.target}"


class Followers(dict[tuple[str, str], Follower]):
    """Those that are connected, by node and target."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        self.progressed = Signal()
        ledger.listeners.append(self._notice)

    def wait(self, revision: int, timeout: float) -> None:
        """Return once each connected follower holds a committed revision, and all else it knows."""
        calls = [(place, one, one.asked) for place, one in self.items()]

        def behind() -> list[Follower]:
            return [one for at, one, call in calls if one.answered < call and self.get(at) is one]

        self.progressed.wait_for(lambda: not behind(), timeout)
        if failures := [one.failure for one in self.values() if one.failure]:
            raise SwitchError(failures[0])
        if late := sorted(map(str, behind())):
            raise UnconfirmedError(
                f"revision {revision} is committed, but not yet confirmed by {', '.join(late)}"
            )

    def _notice(self, _: Sequence[Change], delta: Delta) -> None:
        for follower in self.values():
            follower.compiler.notice(delta)
            follower.wake()
