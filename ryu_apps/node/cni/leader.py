"""The client of whichever controller leads."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from ryu_apps.api.client import Client
from ryu_apps.errors import UnavailableError

T = TypeVar("T")

_REPLY_SECONDS = 30
"""Longer than the controller holds a poll, or waits for a pod's flows."""
_MOST_CALLS = 1024


class LeaderClient:
    """A call fails as soon as another controller leads, since the old one may never answer."""

    def __init__(self) -> None:
        self.due = threading.Event()
        """Set when a report is due, as when a controller may have started with no word of us."""
        self._leader: Client | None = None
        self._term_ended: Future[Any] = Future()
        self._threads = ThreadPoolExecutor(_MOST_CALLS, "call")

    def turn_to(self, url: str) -> None:
        self._leader = Client(url, timeout=_REPLY_SECONDS)
        ended, self._term_ended = self._term_ended, Future()
        ended.set_result(None)
        self.due.set()

    def get(self, path: str) -> Any:
        return self.during_term(lambda: self._client().get(path))

    def post(self, path: str, body: Any) -> Any:
        return self.during_term(lambda: self._client().post(path, body))

    def put(self, path: str, body: Any) -> Any:
        data = json.dumps(body).encode()
        return json.loads(self.during_term(lambda: self._client().request("PUT", path, None, data)))

    def during_term(self, work: Callable[..., T], *arguments: object) -> T:
        """The result of `work`, unless the leader changes first: UnavailableError."""
        ended = self._term_ended
        outcome = self._threads.submit(work, *arguments)
        wait([outcome, ended], return_when=FIRST_COMPLETED)
        try:
            if not outcome.done():
                raise UnavailableError("another controller has taken the lead")
            return outcome.result()
        except UnavailableError:
            self.due.set()
            raise

    def _client(self) -> Client:
        if not self._leader:
            raise UnavailableError("no controller is known yet")
        return self._leader
