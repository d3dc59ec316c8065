"""The cluster, and the one path by which it changes: draft, commit, apply, tell."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from eventlet import tpool
from eventlet.semaphore import Semaphore

from ryu_apps.control import metrics
from ryu_apps.control.signal import Signal
from ryu_apps.errors import RyushiftError
from ryu_apps.model.cluster import Change, Cluster, Delta, Draft
from ryu_apps.store.log import Store

Edit = Callable[[Draft], object]

HISTORY = 1024
"""The revisions kept for watchers to catch up on; one that is further behind starts afresh."""


class Revision(NamedTuple):
    number: int
    changes: Sequence[Change]
    notices: Sequence[str] = ()


class Ledger:
    def __init__(self, store: Store) -> None:
        snapshot = store.snapshot()
        self.cluster = Cluster(snapshot.resources)
        self.revision = snapshot.revision
        self.listeners: list[Callable[[Sequence[Change], Delta], None]] = []
        """Told of every change, soft state included, as it is applied. They must not yield."""
        self.advanced = Signal()
        self._store = store
        self._history: deque[Revision] = deque(maxlen=HISTORY)
        self._writing = Semaphore()

    def write(self, edit: Edit, *, dry_run: bool = False) -> Revision:
        """Commit what `edit` does to a draft. If it raises, or changes nothing, nothing happens.

        `edit` runs in a real thread, so that switches and readers are served however long it takes.
        """
        with self._writing:
            result: tuple[Revision, float] | RyushiftError
            result = tpool.execute(self._commit, edit, dry_run)
            if isinstance(result, RyushiftError):
                raise result
            outcome, seconds = result
            if outcome.number != self.revision:
                metrics.COMMIT_SECONDS.observe(seconds)
                self.revision = outcome.number
                self._history.append(outcome)
                self.remember(outcome.changes)
                self.advanced.notify()
            return outcome

    def remember(self, changes: Sequence[Change]) -> None:
        """Change the cluster in memory alone, as befits soft state."""
        delta = self.cluster.apply(changes)
        for listener in self.listeners:
            listener(changes, delta)

    def since(self, revision: int) -> list[Revision] | None:
        """The revisions after the one given, or None if they are not all remembered."""
        missed = self.revision - revision
        if not 0 <= missed <= len(self._history):
            return None
        return [self._history[index] for index in range(-missed, 0)]

    def _commit(self, edit: Edit, dry_run: bool) -> tuple[Revision, float] | RyushiftError:
        """Runs outside the hub, so it may take no green lock: no logging, and no metrics."""
        try:
            draft = Draft(self.cluster)
            edit(draft)
            changes, number, began = draft.changes(), self.revision, time.perf_counter()
            if changes and not dry_run:
                number = self._store.commit(number, changes)
        except RyushiftError as error:
            return error  # tpool would print the traceback of anything raised
        return Revision(number, changes, draft.notices), time.perf_counter() - began
