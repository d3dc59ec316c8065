"""Keeps a copy of one collection: lists it, then watches it, and lists again when it must."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from ryu_apps.sources.kubernetes.discovery import Collection
from ryu_apps.sources.kubernetes.objects import Observed, key_of, observe
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer
from ryu_apps.state.resource import Key

News = dict[Key, Observed | None]
"""Objects that have changed. None is one that is gone."""

_FIRST_PAUSE_SECONDS, _AWAY_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0, 10.0


def listed(server: ApiServer, collection: Collection, at: str = "") -> tuple[News, str]:
    """A collection's objects, now or `at` a resourceVersion, and the version of the list."""
    found: News = {}
    kind, version = collection.kind, ""
    for page in server.pages(collection.path, at, **collection.query):
        found.update((key_of(kind, item), observe(kind, item)) for item in page.items or ())
        version = page.metadata.version
    return found, version


def differences(old: Mapping[Key, Observed | None], new: Mapping[Key, Observed | None]) -> News:
    gone: News = dict.fromkeys(old.keys() - new.keys())
    return gone | {key: one for key, one in new.items() if old.get(key) != one}


class Reflector:
    def __init__(
        self, server: ApiServer, collection: Collection, tell: Callable[[News, str], None]
    ) -> None:
        """`tell` hears of changes, with their resourceVersion, and whenever `error` changes."""
        self.collection = collection
        self.error: ApiError | None = ApiError(0, f"{collection} are not listed yet")
        """Why the copy may be out of date."""
        self.known: News = {}
        self._server, self._tell = server, tell
        self._version = ""

    def run(self) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            try:
                if not self._version:
                    self._list()
                self._watch()
                pause = _FIRST_PAUSE_SECONDS
            except ApiError as error:
                if error.code not in (0, 429):  # such as 410, for a version that is too old
                    self._version = ""
                self.fail(error)
                time.sleep(pause)
                longest = _LONGEST_PAUSE_SECONDS if error.code == 403 else _AWAY_PAUSE_SECONDS
                pause = min(2 * pause, longest)
            except Exception as error:
                self._version = ""
                self.fail(ApiError(0, f"{self.collection} cannot be read: {error!r}"))
                raise

    def fail(self, error: ApiError) -> None:
        """Count the copy as out of date until a watch next opens."""
        self.error = error
        self._tell({}, "")

    def _list(self) -> None:
        found, self._version = listed(self._server, self.collection)
        news, self.known = differences(self.known, found), found
        self._tell(news, self._version)

    def _watch(self) -> None:
        kind, collection = self.collection.kind, self.collection
        for events in self._server.watch(collection.path, self._version, **collection.query):
            news: News = {}
            for event in events:
                self._version = event.object["metadata"]["resourceVersion"]
                if event.type == "BOOKMARK":
                    continue
                key = key_of(kind, event.object)
                if event.type == "DELETED":
                    news[key] = None
                    self.known.pop(key, None)
                elif (one := observe(kind, event.object)) != self.known.get(key):
                    news[key] = self.known[key] = one
            if news or self.error:
                self.error = None
                self._tell(news, self._version)
