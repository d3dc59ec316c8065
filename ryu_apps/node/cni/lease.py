"""Finds the leading controller, by watching the Lease that it holds."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NoReturn

from msgspec import Struct

from ryu_apps.install.names import (
    AUTHORITY_ANNOTATION,
    LEASE,
    LEASES_PATH,
    NAMESPACE,
    URL_ANNOTATION,
)
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer, Document

_RETRY_SECONDS = 0.5
_ONLY_OURS = f"metadata.name={LEASE}"
_WATCH_SECONDS = 10
"""Short, since a machine that dies without a word may take both the API server and the leader."""


class Leader(Struct, frozen=True):
    identity: str
    url: str
    authority: str
    """In PEM."""


class LeaseWatch:
    """`leader` stays the last that was known, while the API server is away or nobody leads."""

    def __init__(
        self, server: ApiServer, leader: Leader | None, on_change: Callable[[Leader], None]
    ) -> None:
        self.leader = leader
        self.failure = ""
        """Why the Lease cannot be read at present, if it cannot."""
        self._server, self._on_change = server, on_change

    def run(self) -> NoReturn:
        while True:
            try:
                self._follow()
            except ApiError as error:
                if error.code != 410:  # as when the Lease has not changed for a long time
                    self.failure = f"cannot watch the Lease {NAMESPACE}/{LEASE}: {error}"
                time.sleep(_RETRY_SECONDS)

    def _follow(self) -> None:
        self._read(lease := self._server.get(f"{LEASES_PATH}/{LEASE}"))
        self.failure, version = "", lease["metadata"]["resourceVersion"]
        for batch in self._server.watch(
            LEASES_PATH, version, _WATCH_SECONDS, fieldSelector=_ONLY_OURS
        ):
            for event in batch:
                if event.type in ("ADDED", "MODIFIED"):
                    self._read(event.object)

    def _read(self, lease: Document) -> None:
        notes = lease["metadata"].get("annotations") or {}
        holder = (lease.get("spec") or {}).get("holderIdentity")
        url, authority = notes.get(URL_ANNOTATION), notes.get(AUTHORITY_ANNOTATION)
        if holder and url and authority and (new := Leader(holder, url, authority)) != self.leader:
            self.leader = new
            self._on_change(new)
