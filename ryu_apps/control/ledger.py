"""The cluster, and the one path by which it changes: draft, commit, apply, tell."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from eventlet import tpool
from eventlet.semaphore import Semaphore

from ryu_apps.control import metrics
from ryu_apps.control.signal import Signal
from ryu_apps.errors import RyushiftError
from ryu_apps.model.cluster import Change, Cluster, Delta, Draft, Filing
from ryu_apps.store.log import Store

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


class Ledger:
    def __init__(self, store: Store) -> None:
        snapshot = store.snapshot()
        self.cluster = Cluster(snapshot.resources)
        self.revision = snapshot.revision
        self.listeners: list[Callable[[Sequence[Change], Delta], None]] = []
        """Told of every change, soft state included, as it is applied. They must not yield."""
        self.advanced = Signal()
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
            outcome = self._make(edit, dry_run)
            if outcome.number != self.revision:
                self._advance(outcome)
            return outcome

    def remember(self, changes: Sequence[Change], filing: Filing | None = None) -> None:
        """Change the cluster in memory alone, as befits soft state."""
        delta = self.cluster.apply(changes, filing)
        for listener in self.listeners:
            listener(changes, delta)

    def since(self, revision: int) -> list[Revision] | None:
        """The revisions after the one given, or None if they are not all remembered."""
        missed = self.revision - revision
        if not 0 <= missed <= len(self._history):
            return None
        return [self._history[index] for index in range(-missed, 0)]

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
        edit(draft)
        changes = draft.changes()
        return Revision(self.revision, changes, draft.notices, draft.file(changes))

    def _advance(self, revision: Revision) -> None:
        self._record(revision._replace(filing=None))
        self.revision = revision.number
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
