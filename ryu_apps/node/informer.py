"""A copy of the controller's cluster, kept by `/v1/watch`."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

from ryu_apps.api.client import Client
from ryu_apps.errors import RyushiftError
from ryu_apps.kinds import from_manifest
from ryu_apps.state.cluster import Change, Cluster

log = logging.getLogger(__name__)

DISCONNECTED = -1


class Informer:
    def __init__(self, api: Client) -> None:
        self.cluster = Cluster()
        self.lock = threading.Lock()
        """For other threads to hold while they read the cluster."""
        self._api = api

    def revisions(self) -> Iterator[int]:
        """Each revision, once the cluster holds it; DISCONNECTED whenever the controller goes."""
        while True:
            # Always from a reset: a restarted controller may have another store.
            try:
                for update in self._api.watch():
                    changes = self._changes(update)
                    with self.lock:
                        self.cluster.apply(changes)
                    yield update["revision"]
            except RyushiftError as error:
                log.debug("the watch ended: %s", error)
            yield DISCONNECTED
            time.sleep(0.1)

    def _changes(self, update: dict[str, Any]) -> list[Change]:
        news = dict.fromkeys(self.cluster.resources if update.get("reset") else ())
        for event in update["changes"]:
            resource = from_manifest(event["object"])
            news[resource.key] = None if event["type"] == "DELETED" else resource
        return [Change(key, self.cluster.at(key), new) for key, new in news.items()]
