"""A revision log that other controllers write to as well."""

from __future__ import annotations

import logging
from time import perf_counter

import eventlet

from ryu_apps.control import metrics
from ryu_apps.control.ha.leased_state import LeasedState, Note, Topic
from ryu_apps.control.revision_log import Edit, Revision, RevisionLog, off_the_hub
from ryu_apps.errors import RyushiftError, UnavailableError
from ryu_apps.state.cluster import Change
from ryu_apps.state.store.etcd import EtcdStore, News, OutrunError
from ryu_apps.state.store.gateway import absent, under
from ryu_apps.state.store.log import Snapshot, Target
from ryu_apps.state.store.records import decoders

log = logging.getLogger(__name__)

SNAPSHOT_AFTER = 10_000
"""Changes, or as many as the cluster has resources if that is more."""
_ENTRY_WEIGHT = 10
"""What a revision costs to replay apart from its changes, in changes."""
_RETRY_SECONDS = 0.5
_LARGE = 1000


class EtcdRevisionLog(RevisionLog):
    def __init__(self, leased: LeasedState) -> None:
        self._log = EtcdStore(leased.etcd, off_the_hub)
        super().__init__(self._log)
        self._leased = leased
        self._turns = Topic(leased, "turns", bool)
        self._marks = Topic(leased, "programmed", tuple[str, str])
        self._marks.listeners.append(self._notice_mark)
        self._unsaved = self._log.replayed * _ENTRY_WEIGHT

    def follow(self) -> None:
        """Take in the others' revisions as they come."""
        said = ""
        while True:
            self._leased.changed.wait_for(lambda: self._leased.head > self.revision)
            try:
                self._reach(self._leased.head)
            except RyushiftError as error:
                if said != (said := str(error)):
                    log.error("%s", error)
                eventlet.sleep(_RETRY_SECONDS)

    def catch_up(self) -> bool:
        """Wait to hold all that has been committed by now. False if etcd cannot say."""
        if not self._leased.sync():
            return False
        try:
            self._reach(self._leased.head)
        except UnavailableError:
            return False
        return True

    def save_if_due(self) -> None:
        if self._unsaved > max(SNAPSHOT_AFTER, len(self.cluster.resources)):
            self._unsaved, stored = 0, decoders()
            resources = [one for key, one in self.cluster.resources.items() if key.kind in stored]
            self._log.save(Snapshot(self.revision, resources))

    def mark_programmed(self, target: Target) -> None:
        """Then catch up, since other controllers may have lifted holds without waiting for it."""
        if target not in self.programmed:
            super().mark_programmed(target)
            self.catch_up()

    def _store_programmed(self, target: Target) -> None:
        self._log.mark_programmed(target)

    def _notice_mark(self, _: str, __: str, mark: Note[Target] | None) -> None:
        if mark:
            self.note_programmed([mark.value])

    def _make(self, edit: Edit, dry_run: bool) -> Revision:
        """Whoever loses a race queues for a turn, or quick writes would starve a slow one."""
        try:
            return self._attempt(edit, dry_run, in_turn=False)
        except OutrunError:
            self._turns.show("", True)
        try:
            while True:
                self._leased.changed.wait_for(
                    lambda: self._is_our_turn() or not self._leased.in_touch
                )
                try:
                    return self._attempt(edit, dry_run, in_turn=True)
                except OutrunError:
                    continue
        finally:
            self._turns.show("", None)

    def _is_our_turn(self) -> bool:
        queue = self._turns.about("")
        first = min(queue, key=lambda author: queue[author].since, default=None)
        return first == self._leased.me and self._turns.is_settled("")

    def _attempt(self, edit: Edit, dry_run: bool, *, in_turn: bool) -> Revision:
        try:
            self._read_on()
        except UnavailableError as error:
            raise UnavailableError(f"{error}; nothing was changed") from None
        outcome = off_the_hub(self._draft, edit)
        if dry_run or not outcome.changes:
            return outcome
        began = perf_counter()
        nobody_waits = [] if in_turn else [absent(under(self._turns.prefix))]
        number = self._log.commit(self.revision, outcome.changes, *nobody_waits)
        metrics.COMMIT_SECONDS.observe(perf_counter() - began)
        return outcome._replace(number=number)

    def _reach(self, revision: int) -> None:
        if revision > self.revision:
            with self._writing:
                if revision > self.revision:
                    self._read_on()

    def _read_on(self) -> None:
        if (missed := self._log.since(self.revision)) is not None:
            for number, news in missed:
                self._take(number, news)
            return
        snapshot, stored = self._log.snapshot(), decoders()
        news = dict.fromkeys(key for key in self.cluster.resources if key.kind in stored)
        news.update((one.key, one) for one in snapshot.resources)
        self._take(snapshot.revision, news)

    def _take(self, number: int, news: News) -> None:
        def revision() -> Revision:
            every = (Change(key, self.cluster.at(key), new) for key, new in news.items())
            changes = [change for change in every if change.old != change.new]
            return Revision(number, changes, filing=self.cluster.file(changes))

        self._advance(off_the_hub(revision) if len(news) > _LARGE else revision())

    def _advance(self, revision: Revision) -> None:
        self._unsaved += len(revision.changes) + _ENTRY_WEIGHT
        super()._advance(revision)
