"""Keeping one thing on one node, a bridge or the netfilter rules, in step with the ledger."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from ryu_apps.control import metrics
from ryu_apps.control.isolation import Isolation
from ryu_apps.control.ledger import Ledger
from ryu_apps.control.signal import Signal, give_way
from ryu_apps.errors import SwitchError, UnconfirmedError
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.flow import Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.openflow.sync import RefusedItemsError, Updates
from ryu_apps.pipelines.compiler import Compiler, Rule
from ryu_apps.pipelines.pipeline import Isolate
from ryu_apps.store.log import Target
from ryu_apps.supervisor import supervise

log = logging.getLogger(__name__)

MOST_QUEUED = 100_000
"""The changes that wait for a stalled node. Beyond them, it is compiled afresh when it answers."""
_NAMED = 20
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 30.0


class Standing(Struct, array_like=True):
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
    revision: int, changes: Sequence[Change], statuses: Iterable[Standing], late: Iterable[str]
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


class Follower(ABC):
    """Keeps one bridge or agent in step. Each has a green thread, so a slow one delays no other.

    Changes that arrive during a push are merged into the next, so nothing queues up.
    """

    def __init__(
        self,
        followers: Followers,
        node: str,
        target: str,
        root: Rule,
        isolate: Isolate = lambda view, node, owner: (),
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
        self.changed = -1
        """The last revision that changed what the node should hold."""
        self.failure = ""
        """Why the node took nothing of the last push; empty if it did take it."""
        self.asked, self.answered = 1, 0
        """How often it has been woken, and how many of those calls it has dealt with."""
        self._followers, self._root = followers, root
        self._isolation = Isolation(self.ledger.cluster, node, target, isolate)
        self._closed: dict[str, str] = {}
        self._tried = -1
        self._unsent: dict[Hashable, Owned[Any] | None] = {}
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

    @property
    def is_isolating(self) -> bool:
        return bool(self._closed)

    def carry_on(self, compiler: Compiler) -> None:
        """Before `follow`: take over a compiler. The first push must send its whole output."""
        self.compiler = compiler
        compiler.set_ports(self.ports or {})
        self._meters = {slot for slot in compiler.output if isinstance(slot, int)}

    def standing(self, controller: str) -> Standing:
        size = max(len(self.compiler.output) - len(self._meters), 0)
        return Standing(
            controller, self.confirmed, self._tried, size, self.failure, len(self.drift),
            self.changed, self._closed,
        )  # fmt: skip

    def notice(self, changes: Sequence[Change], delta: Delta) -> None:
        if self._queued is not None:
            self._queued += len(changes)
        if (self._queued or 0) <= MOST_QUEUED:
            self.compiler.notice(delta)
        self._isolation.notice(changes)
        self.wake()

    def wake(self) -> None:
        self.asked += 1
        self._woken.notify()

    def follow(self) -> None:
        """Keep the node in step until it goes or another follower takes this one's place."""
        if self.gone:  # it may have been stopped before its green thread first ran
            return
        self._followers[self.node, self.target] = self
        self._followers.absent.pop((self.node, self.target), None)
        self._followers.progressed.notify()
        try:
            supervise("reconciler", self._run, self)
        finally:
            self.stop()

    def stop(self) -> None:
        self.gone = True
        if self._followers.get(place := (self.node, self.target)) is self:
            del self._followers[place]
            if self.confirmed >= 0 and self._queued is None:
                self._followers.absent[place] = Absent(self.compiler, self.changed)
            self._followers.progressed.notify()
        self.wake()

    def _run(self) -> None:
        patience = _FIRST_RETRY_SECONDS
        try:
            self.ledger.mark_programmed((self.node, self.target))
            while self._followers.get((self.node, self.target)) is self:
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
            self.changed, self.confirmed = self.ledger.revision, -1
            self._compile_afresh()
            self._answer(self.asked, self.ledger.revision)
            raise

    def _reconcile(self) -> None:
        asked = self.asked
        self.prepare()
        self.compiler.tolerates_errors = True
        updates = self.compiler.settle(give_way)
        if self.gone:
            return
        revision, self._queued = self.ledger.revision, 0
        if updates:
            self._unsent.update(updates)
            self.changed = revision
        self._confirm(revision)
        if self._queued > MOST_QUEUED:
            self._compile_afresh()
        self._answer(asked, revision)

    def _compile_afresh(self) -> None:
        self._unsent.update(dict.fromkeys(self.compiler.output))
        self.compiler = Compiler(self._root, self.ledger.cluster, self.node, self.ports)

    def _answer(self, asked: int, revision: int) -> None:
        self._tried, self._queued, self.served_ports = revision, None, self.ports
        self.answered = asked
        self._followers.progressed.notify()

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
        for slot in (slot for slot in self._unsent if isinstance(slot, int)):
            (self._meters.add if self._unsent[slot] else self._meters.discard)(slot)
        self._unsent, self._closed = {}, self._isolation.confirm()
        self.confirmed, self.failure = revision, ""
        if not self.gone:
            self._followers.confirmed[self.node, self.target] = revision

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


class Followers(dict[Target, Follower]):
    """The bridges and agents that are connected to this controller."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        self.progressed = Signal()
        self.confirmed: dict[Target, int] = {}
        """The last revision that each is known to have confirmed, to any controller."""
        self.absent: dict[Target, Absent] = {}
        ledger.listeners.append(self._notice)

    def wait(self, revision: int, timeout: float, changes: Sequence[Change] = ()) -> None:
        """Return once each connected follower holds a committed revision, and all else it knows."""
        calls = {one: one.asked for one in self.values()}

        def behind() -> Iterator[str]:
            return (str(one) for one in self.values() if one.answered < calls.get(one, 1))

        self.progressed.wait_for(lambda: next(behind(), None) is None, timeout)
        troubled = (one.standing("") for one in self.values() if one.failure or one.is_isolating)
        require_confirmed(revision, changes, troubled, behind())

    def misses(self, target: Target, revision: int | None) -> bool:
        """Whether an absent one lacks what a revision changed or, with None, what any did."""
        if not (absent := self.absent.get(target)):
            return True
        if absent.compiler.settle(give_way):
            absent.changed = self.ledger.revision
        absent.backlog = 0
        return absent.changed >= (
            self.confirmed.get(target, -1) + 1 if revision is None else revision
        )

    def _notice(self, changes: Sequence[Change], delta: Delta) -> None:
        for follower in self.values():
            follower.notice(changes, delta)
        for target, absent in list(self.absent.items()):
            absent.compiler.notice(delta)
            absent.backlog += len(changes)
            if absent.backlog > MOST_QUEUED or not self.ledger.cluster.get(HostSubnet, target[0]):
                del self.absent[target]
