"""Keeps one bridge, or one node's netfilter rules, in step with the revision log."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from ryu_apps.control import metrics
from ryu_apps.control.isolation import Isolation
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.control.signal import Signal, give_way
from ryu_apps.errors import SwitchError, UnconfirmedError
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.flow import Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.openflow.sync import RefusedItemsError, Updates
from ryu_apps.pipelines.compiler import Compiler, Emitter
from ryu_apps.pipelines.pipeline import Isolate
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import Change, Delta, View
from ryu_apps.state.holds import FLUSHING
from ryu_apps.state.store.log import Target
from ryu_apps.supervisor import supervise

log = logging.getLogger(__name__)

MOST_QUEUED = 100_000
"""The changes that wait for a stalled node. Beyond them, it is compiled afresh when it answers."""
_MANY_CHANGES = 1000
_NAMED = 20
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 30.0


class SyncStatus(Struct, array_like=True):
    """How far a bridge or an agent has come. A revision of -1 is none."""

    controller: str = ""
    confirmed: int = -1
    tried: int = -1
    size: int = 0
    """Its flows, or an agent's elements."""
    failure: str = ""
    """Why it took nothing of the last push."""
    drift: int = 0
    changed: int = -1
    """The last revision that changed what it should hold."""
    closed: dict[str, str] = {}
    """The owners that are isolated there, each with the refusal that caused it."""

    @property
    def error(self) -> str:
        return self.failure or next(iter(self.closed.values()), "")


def require_confirmed(
    revision: int, changes: Sequence[Change], statuses: Iterable[SyncStatus], late: Iterable[str]
) -> None:
    """Raise if a write is itself refused, or is unconfirmed. Others' refusals do not fail it."""
    for status in statuses:
        if status.failure and status.changed >= revision:
            raise SwitchError(status.failure)
        for change in changes if status.closed else ():
            if refusal := status.closed.get(str(change.key)):
                raise SwitchError(refusal)
    if late := sorted(late):
        more = f" and {len(late) - _NAMED} more" if late[_NAMED:] else ""
        named = ", ".join(late[:_NAMED]) + more
        raise UnconfirmedError(
            f"revision {revision} is committed, but not yet confirmed by {named}"
        )


def _may_flush(cluster: View, delta: Delta) -> bool:
    """Whether a change may end connections, which is work even where no flow changes."""
    return any(map(cluster.at, delta.get(FLUSHING(), ())))


class Reconciler(ABC):
    """Keeps one bridge or agent in step. Each has a green thread, so a slow one delays no other.

    Changes that arrive during a push are merged into the next, so nothing queues up.
    """

    def __init__(
        self,
        reconcilers: Reconcilers,
        node: str,
        target: str,
        root: Emitter,
        isolate: Isolate = lambda view, node, owner: (),
        ports: Mapping[str, Port] | None = None,
    ) -> None:
        self.node, self.target = node, target
        self.revisions = reconcilers.revisions
        self.ports = ports
        """None for what is no bridge."""
        self._reconcilers, self._root = reconcilers, root
        self.compiler = self.new_compiler()
        self.served_ports: Mapping[str, Port] | None = None
        """The ports as they were at the last push."""
        self.gone = False
        self.drift: Sized = ()
        """What has been changed by hand, and not put right."""
        self.confirmed = -1
        """The last revision that the node is known to hold."""
        self.changed = -1
        """The last revision that changed what the node should hold."""
        self.failure = ""
        """Why the node took nothing of the last push; empty if it did take it."""
        self.asked, self.answered = 1, 0
        """How often it has been woken, and how many of those calls it has dealt with."""
        self._isolation = Isolation(self.revisions.cluster, node, target, isolate)
        self._closed: dict[str, str] = {}
        self._tried = -1
        self._unsent: dict[Hashable, Owned[Any] | None] = {}
        self._has_much_to_do = False
        self._queued: int | None = None
        """While a push is under way, the changes that have come since it began."""
        self._woken = Signal()

    @abstractmethod
    def push(self, updates: Updates) -> None:
        """Make all the updates on the node, and return once it has confirmed them.

        Raises SwitchError if it made none, and DisconnectedError if it is gone.
        """

    def size(self) -> int:
        """The number of flows or elements that the node should hold."""
        return len(self.compiler.output)

    def new_compiler(self) -> Compiler:
        return Compiler(self._root, self.revisions.cluster, self.node, self.ports)

    def prepare(self) -> None:  # noqa: B027
        """Called before each compile."""

    def finish(self, revision: int) -> None:  # noqa: B027
        """Called when the node holds a revision, before anybody is told so."""

    @property
    def is_isolating(self) -> bool:
        return bool(self._closed)

    def sync_status(self, controller: str) -> SyncStatus:
        return SyncStatus(
            controller, self.confirmed, self._tried, self.size(), self.failure, len(self.drift),
            self.changed, self._closed,
        )  # fmt: skip

    def notice(self, changes: Sequence[Change], delta: Delta) -> None:
        if self._queued is not None:
            self._queued += len(changes)
        if (self._queued or 0) <= MOST_QUEUED:
            self.compiler.notice(delta)
        self._isolation.notice(changes)
        self._has_much_to_do |= len(changes) > _MANY_CHANGES
        if self._is_in_step() and not _may_flush(self.revisions.cluster, delta):
            # Most writes concern few nodes. The others have them as they stand, and sleep on.
            self.confirmed = revision = self.revisions.revision
            self._reconcilers.confirmed[self.node, self.target] = revision
            self._answer(self.asked, revision)
        else:
            self.wake()

    def _is_in_step(self) -> bool:
        has_trouble = self.gone or self.failure or self._closed or self.drift
        return self.asked == self.answered and not has_trouble and not self.compiler.is_stale

    def wake(self) -> None:
        self.asked += 1
        self._woken.notify()

    def follow(self) -> None:
        """Keep the node in step until it goes or another reconciler takes this one's place."""
        if self.gone:  # it may have been stopped before its green thread first ran
            return
        self._reconcilers[self.node, self.target] = self
        self._reconcilers.absent.pop((self.node, self.target), None)
        self._reconcilers.progressed.notify()
        try:
            supervise("reconciler", self._run, self)
        finally:
            self.stop()

    def stop(self) -> None:
        self.gone = True
        if self._reconcilers.get(place := (self.node, self.target)) is self:
            del self._reconcilers[place]
            if self.confirmed >= 0 and self._queued is None:
                self._reconcilers.absent[place] = Absent(self.compiler, self.changed)
            self._reconcilers.progressed.notify()
        self.wake()

    def _run(self) -> None:
        patience = _FIRST_RETRY_SECONDS
        try:
            self.revisions.mark_programmed((self.node, self.target))
            while self._reconcilers.get((self.node, self.target)) is self:
                self._reconcile()
                if not (self.failure or self._closed):
                    patience = _FIRST_RETRY_SECONDS
                    self._woken.wait_for(lambda: self.asked > self.answered)
                elif not self._woken.wait_for(lambda: self.asked > self.answered, patience):
                    patience = min(2 * patience, _LAST_RETRY_SECONDS)
                    self._isolation.try_again()
        except DisconnectedError:
            pass
        except Exception as error:
            self.failure = f"{self} is not in step, since its reconciler failed: {error!r}"
            self.changed, self.confirmed = self.revisions.revision, -1
            self._compile_afresh()
            self._answer(self.asked, self.revisions.revision)
            raise

    def _reconcile(self) -> None:
        asked = self.asked
        self.prepare()
        if self._has_much_to_do:  # so has every other, and their first steps would add up
            self._has_much_to_do = False
            give_way()
        self.compiler.tolerates_errors = True
        updates = self.compiler.settle(give_way)
        if self.gone:
            return
        revision, self._queued = self.revisions.revision, 0
        if updates:
            self._unsent.update(updates)
            self.changed = revision
        self._confirm(revision)
        if self._queued > MOST_QUEUED:
            self._compile_afresh()
        self._answer(asked, revision)

    def _compile_afresh(self) -> None:
        self._unsent.update(dict.fromkeys(self.compiler.output))
        self.compiler = self.new_compiler()

    def _answer(self, asked: int, revision: int) -> None:
        self._tried, self._queued, self.served_ports = revision, None, self.ports
        self.answered = asked
        self._reconcilers.progressed.notify()

    def _confirm(self, revision: int) -> None:
        try:
            self._push_isolating(revision)
            if not self.gone:
                self.finish(revision)
        except SwitchError as error:
            if not self.gone:  # else another controller has taken the switch
                self.failure = f"{self} refused revision {revision}: {error}"
                metrics.PUSH_FAILURES.labels(self.target).inc()
                log.error("%s", self.failure)
            return
        self._unsent, self._closed = {}, self._isolation.confirm()
        self.confirmed, self.failure = revision, ""
        if not self.gone:
            self._reconcilers.confirmed[self.node, self.target] = revision

    def _push_isolating(self, revision: int) -> None:
        """Push again and again, each time without the owners that the node has refused."""
        while True:
            self._unsent.update(self._isolation.apply(self.compiler))
            try:
                if self._unsent or self.confirmed < 0:
                    with metrics.PUSH_SECONDS.labels(self.target).time():
                        self.push(self._unsent)
                return
            except RefusedItemsError as error:
                if self.gone or not self._isolation.add(error.reasons, revision):
                    raise
                metrics.PUSH_FAILURES.labels(self.target).inc()

    def __str__(self) -> str:
        return f"{self.node}/{self.target}"


@dataclass
class Absent:
    """The compiler of a bridge or agent that has left, kept to tell which writes it is missing."""

    compiler: Compiler
    changed: int
    """The last revision that changed what it should hold."""
    backlog: int = 0


class Reconcilers(dict[Target, Reconciler]):
    """The bridges and agents that are connected to this controller."""

    def __init__(self, revisions: RevisionLog) -> None:
        super().__init__()
        self.revisions = revisions
        self.progressed = Signal()
        self.confirmed: dict[Target, int] = {}
        """The last revision that each is known to have confirmed, to any controller."""
        self.absent: dict[Target, Absent] = {}
        revisions.listeners.append(self._notice)

    def wait(self, revision: int, timeout: float, changes: Sequence[Change] = ()) -> None:
        """Return once each connected reconciler holds a committed revision and its soft state."""
        calls = {one: one.asked for one in self.values()}

        def behind() -> Iterator[str]:
            return (str(one) for one in self.values() if one.answered < calls.get(one, 1))

        self.progressed.wait_for(lambda: next(behind(), None) is None, timeout)
        troubled = (one.sync_status("") for one in self.values() if one.failure or one.is_isolating)
        require_confirmed(revision, changes, troubled, behind())

    def misses(self, target: Target, revision: int | None) -> bool:
        """Whether an absent one lacks what a revision changed or, with None, what any did."""
        if not (absent := self.absent.get(target)):
            return True
        if absent.compiler.settle(give_way):
            absent.changed = self.revisions.revision
        absent.backlog = 0
        return absent.changed >= (
            self.confirmed.get(target, -1) + 1 if revision is None else revision
        )

    def _notice(self, changes: Sequence[Change], delta: Delta) -> None:
        for reconciler in self.values():
            reconciler.notice(changes, delta)
        for target, absent in list(self.absent.items()):
            absent.compiler.notice(delta)
            absent.backlog += len(changes)
            if absent.backlog > MOST_QUEUED or not self.revisions.cluster.get(
                HostSubnet, target[0]
            ):
                del self.absent[target]
