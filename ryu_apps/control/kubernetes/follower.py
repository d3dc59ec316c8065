"""Turns a live cluster's news into revisions."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Iterable

import eventlet
from eventlet.semaphore import Semaphore

from ryu_apps.control.kubernetes.watches import Watches
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.control.signal import Signal
from ryu_apps.errors import InvalidError
from ryu_apps.resources.kubernetes.pods import pods_on
from ryu_apps.resources.kubernetes.sandboxes import Sandbox
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK, ClusterNetwork
from ryu_apps.sources.kubernetes.projection import Projection
from ryu_apps.sources.kubernetes.reflector import News, differences, listed
from ryu_apps.sources.kubernetes.server import ApiServer
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key

log = logging.getLogger(__name__)

Told = dict[Key, list[str]]
"""The keys that a write has settled, each with what the object's owner should be told."""

_REMINDER_SECONDS = 5


class Follower:
    def __init__(self, server: ApiServer, watches: Watches, revisions: RevisionLog) -> None:
        self._projection = Projection()
        self.facts = self._projection.facts
        """A write changes these in a real thread. Hold `settling` to read more than one."""
        self.settling = Semaphore()
        self.settled = Signal()
        self.problems: dict[Key, str] = {}
        """Why each of these objects does not have its effect."""
        self.version = 0
        """The latest resourceVersion that the cluster reflects."""
        self.on_told: Callable[[Told], None] = lambda told: None
        self._server, self._watches, self._revisions = server, watches, revisions
        self._again: set[Key] = set()

    def await_first_list(self) -> None:
        """Raises InvalidError if the API server refuses us."""
        watches = self._watches

        def is_refused() -> bool:
            return bool(watches.error and watches.error.code in (401, 403))

        while not watches.changed.wait_for(
            lambda: is_refused() or (not watches.error and watches.are_all_tried), _REMINDER_SECONDS
        ):
            log.warning("waiting for the first list: %s", watches.error or "some kinds are slow")
        if watches.error:
            hint = "; --skip-unsupported goes on without any kind but namespaces, nodes and pods"
            raise InvalidError(f"{watches.error}{hint * (watches.error.code == 403)}")
        watches.fresh_at = 0
        self.settle()

    def run(self) -> None:
        watches = self._watches
        while True:
            if not self._again:
                watches.changed.wait_for(lambda: watches.news and not watches.error)
            if not (watches.error or watches.in_touch):
                eventlet.sleep(watches.fresh_at - time.monotonic())
            self.settle()

    def settle(self) -> None:
        """Bring the cluster up to date with all that has been heard."""
        with self.settling:
            self._settle()

    def adopt(self, first_network: ClusterNetwork) -> None:
        """Treat the cluster from now on as one whose network we are."""
        with self.settling:
            self.facts.first_network = first_network
            if self._revisions.revision:
                self._again.update(self.facts.objects, [DEFAULT_NETWORK.key])
                self._settle()

    def set_sandboxes(self, node: str, sandboxes: Iterable[Sandbox]) -> None:
        """Take the addresses of a node's pods from its agent, which lists them oldest first."""
        new = {Key("Pod", one.namespace, one.name): one for one in sandboxes}
        with self.settling:
            if (old := self.facts.sandboxes.get(node)) is None:
                self._again.update(new, (pod.key for pod in pods_on(self._revisions.cluster, node)))
            else:
                self._again.update(key for key, _ in old.items() ^ new.items())
            self.facts.sandboxes[node] = new
            self._settle()

    def forget_sandboxes(self) -> None:
        with self.settling:
            for node in self.facts.sandboxes:
                self._again.update(pod.key for pod in pods_on(self._revisions.cluster, node))
            self.facts.sandboxes.clear()
            self._settle()

    def replay_since(self, version: str, between: Callable[[], None]) -> None:
        """Go back to the cluster as it was at a resourceVersion, and come forward in one write.

        Raises ApiError, and changes nothing, if the API server no longer remembers that far.
        """
        then: News = {}
        kinds = {one.kind: one for one in self._watches.collections if one.is_needed}
        for collection in kinds.values():
            then |= listed(self._server, collection, version)[0]
        with self.settling:
            self._settle()
            now = {key: one for key, one in self.facts.objects.items() if key.kind in kinds}
            self._write(differences(now, then), ())
            between()
            self._write(differences(then, now), ())

    def _settle(self) -> None:
        version = self._watches.version if self._watches.in_touch else self.version
        news, again, self._again = self._watches.take_news(), self._again, set()
        if news or again or not self._revisions.revision:
            self._write(news, again)
        self.version = version
        self.settled.notify()

    def _write(self, news: News, again: Collection[Key]) -> None:
        told: Told = {}

        def edit(draft: Draft) -> None:
            told.update(self._projection.apply(draft, news, again))

        try:
            self._revisions.write(edit)
        except Exception:  # the facts have changed, and the cluster has not
            self._again.update(news, again)
            raise
        for key in told:
            if not (problem := self._projection.problems.get(key)):
                self.problems.pop(key, None)
            elif problem != self.problems.get(key):
                self.problems[key] = problem
                log.warning("%s: %s", key, problem)
        self.on_told(told)
