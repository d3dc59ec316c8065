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
        self.refused = -1
        self.failure = ""
        """Why the node refused revision `refused`; empty once it has accepted a later push."""
        self._followers = followers
        self._behind = True
        self._woken = Signal()

    @abstractmethod
    def push(self, updates: Updates) -> None:
        """Make all the updates on the node, and return once it has confirmed them.

        Raises SwitchError if it made none, and DisconnectedError if it is gone.
        """

    def wake(self) -> None:
        self._behind = True
        self._woken.notify()

    def follow(self) -> None:
        """Keep the node in step until it goes or another follower takes this one's place."""
        place = self.node, self.target
        self._followers[place] = self
        unsent: dict[Hashable, Owned[Any] | None] = {}
        try:
            while self._followers.get(place) is self:
                self._behind = False
                unsent.update(self.compiler.settle(eventlet.sleep))
                if self._confirm(unsent, self.ledger.revision):
                    unsent = {}
                self._followers.progressed.notify()
                self._woken.wait_for(lambda: self._behind)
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
            self.refused, self.failure = revision, f"{self} refused revision {revision}: {error}"
            metrics.PUSH_FAILURES.labels(self.target).inc()
            log.error("%s", self.failure)
            return False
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
        """Return once every connected follower has confirmed a revision."""

        def behind() -> list[Follower]:
            return [one for one in self.values() if max(one.confirmed, one.refused) < revision]

        self.progressed.wait_for(lambda: not behind(), timeout)
        for one in self.values():
            if one.confirmed < revision <= one.refused:
                raise SwitchError(one.failure)
        if late := sorted(map(str, behind())):
            raise UnconfirmedError(
                f"revision {revision} is committed, but not yet confirmed by {', '.join(late)}"
            )

    def _notice(self, _: Sequence[Change], delta: Delta) -> None:
        for follower in self.values():
            follower.compiler.notice(delta)
            follower.wake()
