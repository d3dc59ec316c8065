"""The revision log: the one path by which the cluster changes. Draft, commit, apply, notify."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeVar

from eventlet import tpool
from eventlet.semaphore import Semaphore

from ryu_apps.control import metrics
from ryu_apps.control.signal import Signal
from ryu_apps.errors import RyushiftError
from ryu_apps.state.cluster import Change, Cluster, Delta, Draft, Filing
from ryu_apps.state.holds import HIDING, URGENT_HOLDS, Hold, with_visibility
from ryu_apps.state.store.log import Store, Target
from ryu_apps.supervisor import record_failure

T = TypeVar("T")
Edit = Callable[[Draft], object]

HISTORY, HISTORY_CHANGES = 1024, 10_000
"""The revisions kept for watchers to catch up on; one that is further behind starts afresh."""


class Revision(NamedTuple):
    number: int
    changes: Sequence[Change]
    notices: Sequence[str] = ()
    filing: Filing | None = None
    """What it does to the index, where that was worked out off the hub."""


def off_the_hub(work: Callable[..., T], *arguments: Any) -> T:
    """Run in a real thread, where it may take no green lock: no logging, metrics or sockets."""

    def caught() -> T | RyushiftError:
        try:
            return work(*arguments)
        except RyushiftError as error:
            return error  # tpool would print the traceback of anything raised

    result: T | RyushiftError = tpool.execute(caught)
    if isinstance(result, RyushiftError):
        raise result
    return result


class RevisionLog:
    def __init__(self, store: Store) -> None:
        snapshot = store.snapshot()
        self.cluster = Cluster(snapshot.resources)
        self.revision = snapshot.revision
        self.listeners: list[Callable[[Sequence[Change], Delta], None]] = []
        """Told of every change, soft state included, as it is applied. They must not yield."""
        self.advanced = Signal()
        self.programmed: frozenset[Target] = frozenset()
        """The bridges and agents that have ever been sent anything, and so may still hold it."""
        self.programmed_kinds: frozenset[str] = frozenset()
        self.note_programmed(store.programmed())
        self.lift_holds: Callable[[], Edit] = lambda: lambda draft: None
        """Gives the edit, made before each write's own, that drops the holds no longer needed."""
        self.place_holds: Callable[[Draft, Sequence[Change]], bool] = lambda draft, changes: False
        """Adds to a draft the holds that its changes call for, and says if it may have any."""
        self.revealed = 0
        """The last revision that ended a resource's wait for a hold."""
        self._lift: Edit = self.lift_holds()
        self._store = store
        self._history: deque[Revision] = deque()
        self._history_changes = 0
        self._writing = Semaphore()

    def write(self, edit: Edit, *, dry_run: bool = False) -> Revision:
        """Commit what `edit` does to a draft. If it raises, or changes nothing, nothing happens.

        `edit` runs in a real thread, so that switches and readers are served however long it takes.
        It runs again, on a new draft, if another controller commits first.
        """
        with self._writing:
            self._lift = self.lift_holds()
            outcome = self._make(edit, dry_run)
            if outcome.number != self.revision:
                self._advance(outcome)
            return outcome

    def mark_programmed(self, target: Target) -> None:
        """Record durably, before it is sent anything, that a bridge or agent may hold flows."""
        if target not in self.programmed:
            with self._writing:
                self._store_programmed(target)
                self.note_programmed([target])

    def note_programmed(self, targets: Collection[Target]) -> None:
        """Count bridges and agents as programmed, where that is already on record."""
        self.programmed |= frozenset(targets)
        self.programmed_kinds |= {name for _, name in targets}

    def forget_programmed(self) -> None:
        """Wait for no node any more, since another controller answers for them."""
        self.programmed, self.programmed_kinds = frozenset(), frozenset()

    def remember(self, changes: Sequence[Change], filing: Filing | None = None) -> None:
        """Change the cluster in memory alone, as befits soft state."""
        delta = with_visibility(self.cluster, changes, self.cluster.apply(changes, filing))
        for listener in self.listeners:
            try:
                listener(changes, delta)
            except Exception as error:  # the other listeners must still hear of the change
                record_failure("listener", error)

    def since(self, revision: int) -> list[Revision] | None:
        """The revisions after the one given, or None if they are not all remembered."""
        missed = self.revision - revision
        if not 0 <= missed <= len(self._history):
            return None
        return [self._history[index] for index in range(-missed, 0)]

    def close(self) -> None:
        """Let the write in progress finish, and close the store. No other write begins."""
        self._writing.acquire()
        self._store.close()

    def _store_programmed(self, target: Target) -> None:
        off_the_hub(self._store.mark_programmed, target)

    def _make(self, edit: Edit, dry_run: bool) -> Revision:
        outcome, seconds = off_the_hub(self._commit, edit, dry_run)
        if outcome.number != self.revision:
            metrics.COMMIT_SECONDS.observe(seconds)
        return outcome

    def _commit(self, edit: Edit, dry_run: bool) -> tuple[Revision, float]:
        outcome, began = self._draft(edit), time.perf_counter()
        if outcome.changes and not dry_run:
            outcome = outcome._replace(number=self._store.commit(self.revision, outcome.changes))
        return outcome, time.perf_counter() - began

    def _draft(self, edit: Edit) -> Revision:
        draft = Draft(self.cluster)
        self._lift(draft)
        edit(draft)
        changes = draft.changes()
        if self.place_holds(draft, changes):
            changes = draft.changes()
        urgent = self.cluster.members(URGENT_HOLDS())
        if all(key.kind == Hold.__name__ and (new or key not in urgent) for key, _, new in changes):
            changes = []  # lifting alone is worth no revision
        return Revision(self.revision, changes, draft.notices, draft.file(changes))

    def _advance(self, revision: Revision) -> None:
        self._record(revision._replace(filing=None))
        self.revision = revision.number
        if (
            not self.cluster.members(HIDING())
            .keys()
            .isdisjoint(change.key for change in revision.changes if not change.new)
        ):
            self.revealed = revision.number
        self.remember(revision.changes, revision.filing)
        self.advanced.notify()

    def _record(self, revision: Revision) -> None:
        history = self._history
        is_next = revision.number == self.revision + 1
        self._history_changes += len(revision.changes)
        while history and (
            not is_next or len(history) >= HISTORY or self._history_changes > HISTORY_CHANGES
        ):
            self._history_changes -= len(history.popleft().changes)
        if is_next:
            history.append(revision)
        else:
            self._history_changes = 0
