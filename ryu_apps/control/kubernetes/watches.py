"""Keeps a reflector running for each kind that the cluster serves, and gathers their news."""

from __future__ import annotations

import logging
import math
import time

import eventlet
from eventlet.greenthread import GreenThread

from ryu_apps.control.signal import Signal
from ryu_apps.sources.kubernetes.discovery import (
    Collection,
    judged_without,
    not_enforced,
    served,
    unjudged_policies,
)
from ryu_apps.sources.kubernetes.reflector import News, Reflector
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer
from ryu_apps.supervisor import supervise

log = logging.getLogger(__name__)

DISCOVERY_SECONDS = 1
FOREIGN_DISCOVERY_SECONDS = 30
GRACE_SECONDS = 0.1
"""After an outage, for every watch to deliver what it missed."""
_INDISPENSABLE = ("Namespace", "Node", "Pod")


class Watches:
    """News is held back while any kind that flows depend on is out of date.

    Otherwise the removal of one policy could overtake the creation of the one that replaces it.
    """

    def __init__(self, server: ApiServer, *, skip_forbidden: bool) -> None:
        self.changed = Signal()
        self.version = 0
        """The latest resourceVersion that has been heard of."""
        self.error: ApiError | None = ApiError(0, "the cluster is not listed yet")
        """Why news is held back."""
        self.fresh_at = math.inf
        self.news: News = {}
        self._server, self._skip_forbidden = server, skip_forbidden
        self._away: ApiError | None = self.error
        self._reflectors: dict[str, Reflector] = {}
        self._threads: dict[str, GreenThread] = {}
        self._unjudged: list[str] = []

    @property
    def in_touch(self) -> bool:
        return time.monotonic() >= self.fresh_at

    @property
    def collections(self) -> list[Collection]:
        """Those that are being watched."""
        return [one.collection for one in self._reflectors.values() if not one.error]

    @property
    def are_all_tried(self) -> bool:
        """Whether every kind has been either listed or refused."""
        return all(not one.error or one.error.code for one in self._reflectors.values())

    @property
    def caveats(self) -> list[str]:
        """What an answer about the cluster may be wrong for."""
        if self.error:
            return [f"this may be out of date: {self.error}"]
        failing = (one for one in self._reflectors.values() if one.error and one.error.code)
        unread = [judged_without(one.collection, one.error) for one in failing if one.error]
        return unread + [not_enforced(self._unjudged)] * bool(self._unjudged)

    def take_news(self) -> News:
        if not self.in_touch:
            return {}
        news, self.news = self.news, {}
        return news

    def discover(self) -> None:
        """Notice, for ever, when kinds come and go, and when the API server does."""
        while True:
            try:
                self._follow({one.kind: one for one in served(self._server)})
            except ApiError as error:
                self._away = error
            self._tell({}, "")
            eventlet.sleep(DISCOVERY_SECONDS)

    def discover_foreign(self) -> None:
        """Notice, for ever, the policies of other network plugins."""
        while True:
            self.changed.wait_for(lambda: not self._away)
            try:
                if (kinds := unjudged_policies(self._server)) and kinds != self._unjudged:
                    log.warning("%s", not_enforced(kinds))
                self._unjudged = kinds
            except ApiError as error:
                log.debug("cannot look for other plugins' policies: %s", error)
            eventlet.sleep(FOREIGN_DISCOVERY_SECONDS)

    def _follow(self, wanted: dict[str, Collection]) -> None:
        for kind, reflector in list(self._reflectors.items()):
            if reflector.error and reflector.error.code == 404:
                if kind in wanted:  # perhaps in another version
                    reflector.collection = wanted[kind]
                else:
                    self._threads.pop(kind).kill()
                    self.news.update(dict.fromkeys(self._reflectors.pop(kind).known))
            elif self._away:  # its connection may be dead, and would not say so for minutes
                self._threads.pop(kind).kill()
                reflector.fail(self._away)
        for kind in wanted.keys() - self._reflectors.keys():
            self._reflectors[kind] = Reflector(self._server, wanted[kind], self._tell)
        for kind in self._reflectors.keys() - self._threads.keys():
            self._threads[kind] = eventlet.spawn(
                supervise, "reflector", self._reflectors[kind].run, kind
            )
        self._away = None

    def _tell(self, news: News, version: str) -> None:
        self.news.update(news)
        self.version = max(self.version, int(version or 0))
        errors = (one.error for one in self._reflectors.values() if self._holds_back(one))
        self.error = self._away or next(errors, None)
        if self.error:
            self.fresh_at = math.inf
        elif self.fresh_at == math.inf:
            self.fresh_at = time.monotonic() + GRACE_SECONDS
        self.changed.notify()

    def _holds_back(self, reflector: Reflector) -> bool:
        if not reflector.error or not reflector.collection.is_needed:
            return False
        may_skip = self._skip_forbidden and reflector.collection.kind not in _INDISPENSABLE
        return not (may_skip and reflector.error.code == 403)
