"""Sends each request to one of several controllers, and turns to the next when that one fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from ryu_apps.client import STALE
from ryu_apps.client.pool import FROZEN_SECONDS, GLANCE_SECONDS, NotSentError, Pool, reason
from ryu_apps.errors import UnavailableError
from ryu_apps.settings import Certificates


class Controllers:
    """Stays with one until it is down, frozen or stale. A write that may have arrived goes once."""

    def __init__(self, urls: list[str], advice: str, tls: Certificates) -> None:
        self.are_several, self._advice = len(urls) > 1, advice
        self._pools = [Pool(url, tls, watched=self.are_several) for url in urls]

    def open(
        self,
        method: str,
        target: str,
        body: bytes | None,
        headers: Mapping[str, Any],
        seconds: float,
    ) -> tuple[Pool, BaseHTTPResponse]:
        """The first reply that is not stale or, with none to be had, one that is."""
        failures, stale = [], None
        for pool in self._pools:
            try:
                with self.reaching(pool, method):
                    if self.are_several and method != "GET":
                        self._require_awake(pool)
                    response = pool.request(method, target, body, headers, seconds)
            except UnavailableError as error:
                if not isinstance(error, NotSentError) and (
                    method != "GET" or not self.are_several
                ):
                    raise
                failures.append(str(error))
                continue
            if stale:
                stale[1].close()
            if STALE not in response.headers:
                return pool, response
            self._demote(pool)
            stale = pool, response
        if stale:
            return stale
        raise UnavailableError("; ".join(failures) + self._advice)

    @contextmanager
    def reaching(self, pool: Pool, method: str = "GET") -> Iterator[None]:
        """Turn a lost connection into UnavailableError, and from now on try its pool last."""
        try:
            yield
        except NotSentError:
            self._demote(pool)
            raise
        except (OSError, HTTPError) as error:
            self._demote(pool)
            doubt = "" if method == "GET" else "; it may or may not have made the change"
            raise UnavailableError(
                f"lost the controller at {pool.url}: {reason(error)}{doubt}"
            ) from error

    def close(self) -> None:
        for pool in self._pools:
            pool.close()

    def _require_awake(self, pool: Pool) -> None:
        """Keep a write from a frozen controller, which would make it whenever it thawed."""
        if pool.answers(GLANCE_SECONDS):
            return
        others = (other for other in self._pools if other is not pool)
        if any(other.answers(GLANCE_SECONDS) for other in others) or not pool.answers(
            FROZEN_SECONDS
        ):
            raise NotSentError(f"no controller answers at {pool.url}")

    def _demote(self, pool: Pool) -> None:
        self._pools = sorted(self._pools, key=lambda other: other is pool)
