"""Stands for the Lease. Takes over the nodes when it is won, and lets go when it is lost."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from eventlet import Timeout

from ryu_apps.control.kubernetes.follower import Follower
from ryu_apps.control.kubernetes.lease import RENEW_SECONDS, Lease
from ryu_apps.control.kubernetes.watches import Watches
from ryu_apps.control.reconciler import Reconcilers
from ryu_apps.control.signal import Signal, spawn
from ryu_apps.install import names
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.kubernetes.server import ApiError
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.state.holds import GUARDING
from ryu_apps.state.resource import every

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 20
"""How long after a takeover a node that has not come is still expected."""
_LOOK_SECONDS, _SHORTEST_RENEW_SECONDS = 0.5, 0.05


class Election:
    """Guards live in memory, and die with a controller. So the holder keeps a checkpoint in the
    Lease, and its successor replays all changes since then as one write, which brings new guards.
    """

    def __init__(
        self, lease: Lease, watches: Watches, follower: Follower, reconcilers: Reconcilers
    ) -> None:
        self.led_since: float | None = None
        """When we finished taking over; None unless we hold the Lease."""
        self.changed = Signal()
        self.annotations: dict[str, str] = {}
        """What we publish in the Lease while we hold it."""
        self.before_leading: Callable[[], None] = lambda: None
        self._lease, self._watches, self._follower = lease, watches, follower
        self._reconcilers, self._revisions = reconcilers, reconcilers.revisions
        self._term: object | None = None
        self._policy_changed = False
        self._revisions.listeners.append(self._notice)

    def run(self) -> None:
        while True:
            try:
                self._round()
            except ApiError as error:
                log.debug("cannot keep the Lease: %s", error)
                if not error.is_passing and error.code != 409 and self._term:
                    log.error("cannot renew the Lease: %s", error)
            time.sleep(_SHORTEST_RENEW_SECONDS)
            self._reconcilers.progressed.wait_for(self._is_checkpoint_due, _LOOK_SECONDS)

    def resign(self) -> None:
        """Let a standby take over at once."""
        if self._term:
            with Timeout(RENEW_SECONDS, False), suppress(ApiError):
                self._lease.read()
                if self._lease.is_ours:
                    self._lease.release(self._checkpoint())

    def _round(self) -> None:
        lease = self._lease
        is_due = time.monotonic() - lease.renewed_at > RENEW_SECONDS or self._is_checkpoint_due()
        if self._term and not is_due:
            return
        checkpoint = self._checkpoint()
        self._policy_changed &= not checkpoint
        lease.read()
        if not lease.exists:
            return
        if not self._follower.facts.is_ours:
            self._step_down()
            self._follower.adopt(lease.first_network())
        if self._term and not lease.is_ours:
            log.warning("%s has taken the Lease", lease.holder or "nobody")
            self._step_down()
        if self._term:
            lease.hold(self.annotations | checkpoint)
        elif self._watches.in_touch and (lease.is_ours or lease.is_free):
            lease.hold(self.annotations)
            self._term = term = object()
            spawn("takeover", lambda: self._take_over(term))

    def _take_over(self, term: object) -> None:
        def expect_nodes() -> None:
            for host in self._revisions.cluster.find(every(HostSubnet)):
                record = self._follower.facts.record(host.key)
                self._revisions.note_programmed(
                    [(host.name, one) for one in record.programmed] if record else ()
                )

        if version := self._lease.annotations.get(names.CHECKPOINT_ANNOTATION):
            try:
                self._follower.replay_since(version, expect_nodes)
            except ApiError as error:
                log.warning("changes made while no controller led get no guards: %s", error)
        expect_nodes()
        self.before_leading()
        if self._term is not term:
            self._revisions.forget_programmed()
            return
        self.led_since = time.monotonic()
        self.changed.notify()
        log.info("this controller holds the Lease, and programs the nodes")

    def _step_down(self) -> None:
        self._term = self.led_since = None
        for reconciler in list(self._reconcilers.values()):
            reconciler.stop()
        self._reconcilers.absent.clear()
        self._revisions.forget_programmed()
        self._revisions.write(lambda draft: None)  # lifts the holds, as no node is awaited now
        self._follower.forget_sandboxes()
        self.changed.notify()

    def _checkpoint(self) -> dict[str, str]:
        """The annotation that names the present, if the nodes are known to hold it."""
        if not self._is_steady():
            return {}
        # In a quiet cluster only the Lease has a version that will not soon be compacted.
        is_quiet = time.monotonic() - self._lease.renewed_at > RENEW_SECONDS
        version = max(self._follower.version, self._lease.version * is_quiet)
        return {names.CHECKPOINT_ANNOTATION: str(version)}

    def _is_checkpoint_due(self) -> bool:
        return self._policy_changed and self._is_steady()

    def _is_steady(self) -> bool:
        revisions, watches = self._revisions, self._watches
        if self.led_since is None or not watches.in_touch or revisions.cluster.count(GUARDING()):
            return False
        if watches.news or self._follower.settling.locked():
            return False
        is_early = time.monotonic() - self.led_since < RECONNECT_SECONDS
        targets = revisions.programmed if is_early else self._reconcilers
        confirmed = self._reconcilers.confirmed
        return all(confirmed.get(target, -1) >= revisions.revision for target in targets)

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        self._policy_changed = self._policy_changed or any(map(_may_move_a_deny, changes))


def _may_move_a_deny(change: Change) -> bool:
    _, old, new = change
    if old and new and old.metadata.labels != new.metadata.labels:
        return True
    return any(one.restricts for one in (old, new) if one)
