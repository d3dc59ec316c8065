"""The connections to one controller, kept in a urllib3 pool."""

from __future__ import annotations

import selectors
import socket
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from ssl import SSLCertVerificationError
from typing import Any, cast

from urllib3 import BaseHTTPResponse, HTTPConnectionPool, HTTPSConnectionPool, Timeout
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError, LocationValueError
from urllib3.util import parse_url

from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.settings import Certificates
from ryu_apps.tls import client_context

CONNECT_SECONDS = 5.0
GLANCE_SECONDS, FROZEN_SECONDS = 1.0, 4.0
"""How long one of several controllers may take to answer a probe: at first, and at most."""
_KEPT_CONNECTIONS = 64


class NotSentError(UnavailableError):
    """No connection could be made, so the request certainly did not arrive."""


class _Connection(HTTPConnection):
    """Tells a failure to connect from a later one, and gives up on a controller that has frozen."""

    def __init__(
        self, *, url: str, tls: Certificates, is_alive: Callable[[], bool] | None, **options: Any
    ) -> None:
        super().__init__(**options)
        self._url, self._tls, self._is_alive = url, tls, is_alive

    def connect(self) -> None:
        try:
            super().connect()
        except SSLCertVerificationError as error:
            raise NotSentError(
                f"the certificate of {self._url} is not trusted ({error.verify_message});"
                " it must name that host, and RYUSHIFT_CACERT the authority that signed it"
            ) from error
        except (OSError, HTTPError) as error:
            raise NotSentError(f"no controller answers at {self._url}: {reason(error)}") from error

    def getresponse(self) -> Any:
        if self._is_alive:
            deadline = time.monotonic() + (self.timeout if isinstance(self.timeout, float) else 0)
            with selectors.DefaultSelector() as selector:
                selector.register(self.sock, selectors.EVENT_READ)
                while not selector.select(GLANCE_SECONDS):
                    if time.monotonic() > deadline or not self._is_alive():
                        raise TimeoutError("timed out")
        return super().getresponse()


class _TlsConnection(_Connection, HTTPSConnection):
    def connect(self) -> None:
        self.ssl_context = client_context(self._tls)
        super().connect()


class _UnixConnection(_Connection):
    def _new_conn(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as fresh:
            fresh.connect(self._url.removeprefix("unix:"))
            return fresh.dup()


class Pool:
    """`watched` has it probe the controller while a reply is awaited, as when there are others."""

    def __init__(self, url: str, tls: Certificates, *, watched: bool = False) -> None:
        self.url, self._tls, self._watched = url.strip().rstrip("/"), tls, watched

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None,
        headers: Mapping[str, Any],
        seconds: float,
    ) -> BaseHTTPResponse:
        """Send a request once. The reply's body is yet to be read."""
        return self._pool.urlopen(
            method, target, body, headers, retries=False, redirect=False, preload_content=False,
            timeout=Timeout(connect=CONNECT_SECONDS, read=float(seconds)),
        )  # fmt: skip

    def answers(self, seconds: float) -> bool:
        """Whether it answers anything at all. The kernel accepts calls for a frozen process too."""
        try:
            with self._new_pool(None) as probe:
                probe.urlopen("OPTIONS", "/healthz", retries=False, timeout=seconds)
        except (NotSentError, OSError, HTTPError):
            return False
        return True

    def close(self) -> None:
        if pool := vars(self).pop("_pool", None):
            pool.close()

    @cached_property
    def _pool(self) -> HTTPConnectionPool:
        # Not this one, which its own connections would then keep alive.
        probe = Pool(self.url, self._tls)
        return self._new_pool((lambda: probe.answers(FROZEN_SECONDS)) if self._watched else None)

    def _new_pool(self, is_alive: Callable[[], bool] | None) -> HTTPConnectionPool:
        is_unix = self.url.startswith("unix:") and self.url != "unix:"
        try:
            address = parse_url("http://localhost" if is_unix else self.url)
            kind = {"http": HTTPConnectionPool, "https": HTTPSConnectionPool}[address.scheme or ""]
            pool = kind(
                address.host or "", address.port, maxsize=_KEPT_CONNECTIONS, url=self.url,
                tls=self._tls, is_alive=is_alive,
            )  # fmt: skip
        except (KeyError, LocationValueError):
            raise InvalidError(
                f'"{self.url}" is not the URL of a controller, such as http://127.0.0.1:8080'
            ) from None
        secure = kind is HTTPSConnectionPool
        connection = _UnixConnection if is_unix else _TlsConnection if secure else _Connection
        vars(pool)["ConnectionCls"] = connection
        return cast(HTTPConnectionPool, pool)


def reason(error: BaseException) -> str:
    """The system's own words for a failure, from under urllib3's wrappings."""
    while not isinstance(error, OSError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return getattr(error, "strerror", None) or str(error)
