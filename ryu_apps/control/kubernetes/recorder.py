"""Writes to the API server, in the background: what we have allocated, and Events."""

from __future__ import annotations

import logging
from collections.abc import Callable

import eventlet

from ryu_apps.control.kubernetes.follower import Follower, Told
from ryu_apps.control.reconciler import Reconcilers
from ryu_apps.control.signal import Signal
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK
from ryu_apps.sources.kubernetes.facts import OWNER_KINDS
from ryu_apps.sources.kubernetes.records import Call, event, recording
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer
from ryu_apps.state.resource import Key
from ryu_apps.state.store.log import Target

log = logging.getLogger(__name__)

EVENTS_A_SECOND = 10
_RETRY_SECONDS = 1
_OBSERVING = "ryushift only observes this cluster. In its answers, "


class Recorder:
    """A standby keeps the same queues, so that it knows what to write when it takes over."""

    def __init__(
        self, server: ApiServer, follower: Follower, reconcilers: Reconcilers,
        leads: Callable[[], bool],
    ) -> None:  # fmt: skip
        self._server, self._follower, self._leads = server, follower, leads
        self._revisions = reconcilers.revisions
        self._unrecorded: set[Key] = set()
        self._warnings: Told = {}
        self._warned: dict[Key, tuple[str, list[str]]] = {}
        """The UID of each object that has had Events, and their messages."""
        self._programmed: frozenset[Target] = frozenset()
        self._refusals: set[tuple[str, int]] = set()
        self._woken = Signal()
        follower.on_told = self._note

    def record(self) -> None:
        """Keep the ClusterNetwork, HostSubnets and NetNamespaces written, for ever."""
        facts = self._follower.facts
        while True:
            programmed, known = self._revisions.programmed, self._programmed
            self._unrecorded.update(Key("HostSubnet", "", node) for node, _ in programmed - known)
            self._programmed = programmed
            if not self._woken.wait_for(
                lambda: self._unrecorded and facts.is_ours and self._leads(), _RETRY_SECONDS
            ):
                continue
            key = self._unrecorded.pop()
            place = key.name if key.kind == "HostSubnet" else None
            targets = {target for node, target in programmed if node == place}
            with self._follower.settling:
                call = recording(self._revisions.cluster, facts, key, targets)
            if call and not self._send(call):
                self._unrecorded.add(key)

    def warn(self) -> None:
        """Give each object that has a problem its Events, for ever."""
        facts = self._follower.facts
        while True:
            eventlet.sleep(1 / EVENTS_A_SECOND)
            if not self._woken.wait_for(lambda: self._warnings and self._leads(), _RETRY_SECONDS):
                continue
            messages = self._warnings.pop(key := next(iter(self._warnings)))
            about = (
                key if key in facts.objects else Key(OWNER_KINDS.get(key.kind, ""), "", key.name)
            )
            if not (one := facts.objects.get(about)):
                continue
            prefix = "" if facts.is_ours else _OBSERVING
            if all(self._send(event(about, one.uid, prefix + text)) for text in messages):
                self._warned[key] = one.uid, messages
            else:
                self._warnings.setdefault(key, messages)

    def _note(self, told: Told) -> None:
        facts, problems = self._follower.facts, self._follower.problems
        for key, messages in told.items():
            if key.kind in OWNER_KINDS or key == DEFAULT_NETWORK.key:
                self._unrecorded.add(key)
            if not facts.is_ours:  # then a mere notice says nothing of what the cluster does
                messages = messages[: key in problems]
            if not messages:
                self._warnings.pop(key, None)
                self._warned.pop(key, None)
            elif self._warned.get(key) != ((one := facts.objects.get(key)) and one.uid, messages):
                self._warnings[key] = messages
        self._woken.notify()

    def _send(self, call: Call) -> bool:
        """Returns False if the call should be made again."""
        try:
            self._server.send(*call)
        except ApiError as error:
            if error.is_passing:
                eventlet.sleep(_RETRY_SECONDS)
                return False
            # After a conflict, the watch brings the object as it is now.
            refusal = call.body.get("kind", "Event"), error.code
            if error.code != 409 and refusal not in self._refusals:
                self._refusals.add(refusal)
                log.warning("cannot write a %s: %s", refusal[0], error)
        return True
