"""Keeping one thing on one node, a bridge or the netfilter rules, in step with the ledger."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import Any

from msgspec import Struct

from ryu_apps.control import metrics
from ryu_apps.control.ledger import Ledger
from ryu_apps.control.signal import Signal, give_way
from ryu_apps.errors import SwitchError, UnconfirmedError
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.flow import Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.openflow.sync import Updates
from ryu_apps.pipelines.compiler import Compiler, Rule

log = logging.getLogger(__name__)

MOST_QUEUED = 100_000
"""The changes that wait for a stalled node. Beyond them, it is compiled afresh when it stirs."""
_NAMED = 20


class Standing(Struct, array_like=True):
    """How far a follower has come. A revision of -1 is none."""

    controller: str = ""
    confirmed: int = -1
    tried: int = -1
    size: int = 0
    """Its flows, or an agent's elements."""
    failure: str = ""
    drift: int = 0


def unconfirmed(revision: int, behind: Iterable[str]) -> UnconfirmedError:
    late = sorted(behind)
    named = ", ".join(late[:_NAMED]) + (f" and {len(late) - _NAMED} more" if late[_NAMED:] else "")
    return UnconfirmedError(f"revision {revision} is committed, but not yet confirmed by {named}")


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
        self.ports = ports
        """None for what is no bridge."""
        self.served_ports: Mapping[str, Port] | None = None
        """The ports as they were at the last push."""
        self.gone = False
        self.drift: Sized = ()
        """What has been changed by hand, and not put right."""
        self.confirmed = -1
        """The last revision that the node is known to hold."""
        self.failure = ""
        """Why the node refused the last push; empty if it did not."""
        self.asked, self.answered = 1, 0
        """How often it has been woken, and how many of those calls it has dealt with."""
        self._followers, self._root = followers, root
        self._tried = -1
        self._meters: set[Hashable] = set()
        self._queued: int | None = None
        """While a push is under way, the changes that have come since it began."""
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

    def carry_on(self, compiler: Compiler) -> None:
        """Before `follow`: take over a compiler. The first push must send its whole output."""
        self.compiler = compiler
        compiler.set_ports(self.ports or {})
        self._meters = {slot for slot in compiler.output if isinstance(slot, int)}

    def standing(self, controller: str) -> Standing:
        size = max(len(self.compiler.output) - len(self._meters), 0)
        return Standing(
            controller, self.confirmed, self._tried, size, self.failure, len(self.drift)
        )

    def notice(self, changes: Sequence[Change], delta: Delta) -> None:
        if self._queued is not None:
            self._queued += len(changes)
        if (self._queued or 0) <= MOST_QUEUED:
            self.compiler.notice(delta)
        self.wake()

    def wake(self) -> None:
        self.asked += 1
        self._woken.notify()

    def follow(self) -> None:
        """Keep the node in step until it goes or another follower takes this one's place."""
        if self.gone:  # it may have been stopped before its green thread first ran
            return
        place = self.node, self.target
        self._followers[place] = self
        self._followers.progressed.notify()
        unsent: dict[Hashable, Owned[Any] | None] = {}
        try:
            while self._followers.get(place) is self:
                asked = self.asked
                self.prepare()
                unsent.update(self.compiler.settle(give_way))
                if self.gone:
                    return
                revision, self._queued = self.ledger.revision, 0
                if self._confirm(unsent, revision):
                    unsent = {}
                if self._queued > MOST_QUEUED:
                    unsent.update(dict.fromkeys(self.compiler.output))
                    self.compiler = Compiler(self._root, self.ledger.cluster, self.node, self.ports)
                self._tried, self._queued, self.served_ports = revision, None, self.ports
                self.answered = asked
                self._followers.progressed.notify()
                self._woken.wait_for(lambda: self.asked > self.answered)
        except DisconnectedError:
            pass
        finally:
            self.stop()

    def stop(self) -> None:
        self.gone = True
        if self._followers.get(place := (self.node, self.target)) is self:
            del self._followers[place]
            self._followers.progressed.notify()
        self.wake()

    def _confirm(self, updates: Updates, revision: int) -> bool:
        try:
            if updates or self.confirmed < 0:
                with metrics.PUSH_SECONDS.labels(self.target).time():
                    self.push(updates)
            if not self.gone:
                self.finish(revision)
        except SwitchError as error:
            if self.gone:  # another controller has taken the switch
                return False
            self.failure = f"{self} refused revision {revision}: {error}"
            metrics.PUSH_FAILURES.labels(self.target).inc()
            log.error("%s", self.failure)
            return False
        for slot in (slot for slot in updates if isinstance(slot, int)):
            (self._meters.add if updates[slot] else self._meters.discard)(slot)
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
        if late := behind():
            raise unconfirmed(revision, map(str, late))

    def _notice(self, changes: Sequence[Change], delta: Delta) -> None:
        for follower in self.values():
            follower.notice(changes, delta)
