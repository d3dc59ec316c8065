"""A client for the REST API. It needs the standard library alone, so that it is quick to import."""

from __future__ import annotations

import json
import os
import time
from base64 import b64encode
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from ssl import SSLCertVerificationError
from typing import Any
from urllib.parse import quote, urlencode

from ryu_apps.api.endpoint import Endpoint, has_reply
from ryu_apps.errors import InvalidError, RyushiftError, UnavailableError

FILES = "application/vnd.ryushift.files+json"
"""The media type of several named files in one body."""

STALE = "Ryushift-Stale"
"""The header of a controller that is out of touch with etcd."""

_GLANCE_SECONDS, _FROZEN_SECONDS, _SILENT_STREAM_SECONDS = 1.0, 4.0, 10.0
"""With several controllers, how long one may take to stir before we try the next."""
_ERRORS = {
    error.status: error
    for error in RyushiftError.__subclasses__()
    if error.__module__ == RyushiftError.__module__
}


class Client:
    """Talks to `http(s)://HOST:PORT` or `unix:PATH`, and keeps connections. Threads may share it.

    Given several URLs, with commas between, it stays with one until that is down, frozen or cut off
    from etcd. A write that may have arrived is never sent again.

    Keyword arguments become the query: `dry_run=True` is `?dry-run=true`, `from_="a"` is
    `?from=a`, a list repeats its parameter, and None leaves it out. Replies are plain JSON values,
    and problems are raised as the classes of `ryu_apps.errors`.
    """

    def __init__(
        self, url: str, token: str | None = None, *, timeout: float = 660.0, advice: str = ""
    ) -> None:
        """`advice` ends the error that says that nothing answers at `url`."""
        self.url, self.token, self.timeout, self._advice = url.rstrip("/"), token, timeout, advice
        self._endpoints = [Endpoint(one) for one in url.split(",")]

    def get(self, path: str, **query: Any) -> Any:
        return self._decode(self.request("GET", path, query))

    def post(self, path: str, body: Any, **query: Any) -> Any:
        return self._decode(self.request("POST", path, query, json.dumps(body).encode()))

    def delete(self, path: str, **query: Any) -> Any:
        return self._decode(self.request("DELETE", path, query))

    def apply(
        self,
        manifests: str | bytes | Mapping[str, Any] | os.PathLike[str] | Iterable[Any],
        *,
        wait: bool = True,
        **query: Any,
    ) -> Any:
        """Apply YAML or JSON text, one manifest as a dict, a Path, or a list of paths."""
        query["wait"] = wait
        if isinstance(manifests, Mapping):
            return self.post("/v1/apply", manifests, **query)
        if isinstance(manifests, str | bytes):
            text = manifests.encode() if isinstance(manifests, str) else manifests
            return self._decode(self.request("POST", "/v1/apply", query, text, "application/yaml"))
        body = _files([manifests] if isinstance(manifests, os.PathLike) else manifests)
        return self._decode(self.request("POST", "/v1/apply", query, body, FILES))

    def join(self, *namespaces: str, to: str, wait: bool = True, **query: Any) -> Any:
        return self.post("/v1/vnids/join", {"namespaces": namespaces, "to": to}, wait=wait, **query)

    def isolate(self, *namespaces: str, wait: bool = True, **query: Any) -> Any:
        return self.post("/v1/vnids/isolate", {"namespaces": namespaces}, wait=wait, **query)

    def make_global(self, *namespaces: str, wait: bool = True, **query: Any) -> Any:
        return self.post("/v1/vnids/make-global", {"namespaces": namespaces}, wait=wait, **query)

    def watch(self, since: int | None = None) -> Generator[Any, None, None]:
        """Each revision as it is committed, until the controller goes: UnavailableError."""
        return self.stream("/v1/watch", since=since)

    def stream(self, path: str, **query: Any) -> Generator[Any, None, None]:
        """The values of an endless reply of JSON lines, over a connection of its own."""
        endpoint, connection, response = self._open("GET", path, query)
        with self._reaching(endpoint), closing(connection), response:
            if self._endpoints[1:] and connection.sock:
                connection.sock.settimeout(min(self.timeout, _SILENT_STREAM_SECONDS))
            self._check(endpoint, response)
            yield from (self._decode(line) for line in response if line.endswith(b"\n"))
            raise ConnectionError("it closed the connection")

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        media_type: str = "application/json",
    ) -> bytes:
        """The body of the reply, as it came."""
        endpoint, connection, response = self._open(method, path, query or {}, body, media_type)
        with self._reaching(endpoint), _closed_on_failure(connection):
            self._check(endpoint, response)
            reply = response.read()
        endpoint.idle.append(connection)
        return reply

    def close(self) -> None:
        for endpoint in self._endpoints:
            endpoint.close()

    def __del__(self) -> None:
        self.close()

    def _open(
        self, method: str, path: str, query: Mapping[str, Any], body: bytes | None = None,
        media_type: str = "",
    ) -> tuple[Endpoint, HTTPConnection, HTTPResponse]:  # fmt: skip
        """The first reply that is not stale or, with none to be had, one that is."""
        endpoints, headers = self._endpoints, self._headers(body, media_type)
        several, failures, stale = len(endpoints) > 1, [], None
        for endpoint in endpoints:
            try:
                connection = self._connect(endpoint, glance=several and method != "GET")
            except UnavailableError as error:
                failures.append(str(error))
                continue
            try:
                with self._reaching(endpoint, method), _closed_on_failure(connection):
                    connection.request(method, _target(path, query), body, headers)
                    if several:
                        self._await_reply(endpoint, connection)
                    response = connection.getresponse()
            except UnavailableError as error:
                if method != "GET" or not several:
                    raise
                failures.append(str(error))
                continue
            if stale:
                stale[1].close()
            if not response.getheader(STALE):
                return endpoint, connection, response
            self._leave(endpoint)
            stale = endpoint, connection, response
        if stale:
            return stale
        raise UnavailableError("; ".join(failures) + self._advice)

    def _connect(self, endpoint: Endpoint, *, glance: bool) -> HTTPConnection:
        try:
            connection = endpoint.connection()
            if glance and not (endpoint.stirs(_GLANCE_SECONDS) or self._is_last_hope(endpoint)):
                connection.close()
                raise TimeoutError("it does not stir")
        except OSError as error:
            self._leave(endpoint)
            reason = error.strerror or error
            if isinstance(error, SSLCertVerificationError):
                raise UnavailableError(
                    f"the certificate of {endpoint.url} is not trusted ({error.verify_message});"
                    " it must name that host, and RYUSHIFT_CACERT the authority that signed it"
                ) from error
            raise UnavailableError(f"no controller answers at {endpoint.url}: {reason}") from error
        connection.sock.settimeout(self.timeout)
        return connection

    def _is_last_hope(self, endpoint: Endpoint) -> bool:
        """Whether it is only slow, and no other is quicker."""
        others = (other for other in self._endpoints if other is not endpoint)
        quicker = any(other.stirs(_GLANCE_SECONDS) for other in others)
        return not quicker and endpoint.stirs(_FROZEN_SECONDS)

    def _await_reply(self, endpoint: Endpoint, connection: HTTPConnection) -> None:
        deadline = time.monotonic() + self.timeout
        while not has_reply(connection.sock, _GLANCE_SECONDS):
            if time.monotonic() > deadline or not endpoint.stirs(_FROZEN_SECONDS):
                raise TimeoutError("timed out")

    def _leave(self, endpoint: Endpoint) -> None:
        self._endpoints = sorted(self._endpoints, key=lambda other: other is endpoint)

    def _headers(self, body: bytes | None, media_type: str) -> dict[str, bytes]:
        headers = {"Content-Type": media_type.encode()} if body is not None else {}
        if token := (self.token or "").strip():
            if not token.isprintable():
                raise InvalidError("the token holds a control character")
            headers["Authorization"] = f"Bearer {token}".encode()
        return headers

    def _check(self, endpoint: Endpoint, response: HTTPResponse) -> None:
        if response.status in (200, 202):
            return
        if response.getheader("Content-Type") != "application/problem+json":
            raise _stranger(endpoint.url, f"{response.status} {response.reason}")
        error = _ERRORS.get(response.status, RyushiftError)(self._decode(response.read())["detail"])
        error.status = response.status
        raise error

    def _decode(self, reply: bytes) -> Any:
        try:
            return json.loads(reply)
        except ValueError:
            raise _stranger(self.url, "something other than JSON") from None

    @contextmanager
    def _reaching(self, endpoint: Endpoint, method: str = "GET") -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            self._leave(endpoint)
            reason = getattr(error, "strerror", None) or error
            doubt = "" if method == "GET" else "; it may or may not have made the change"
            raise UnavailableError(
                f"lost the controller at {endpoint.url}: {reason}{doubt}"
            ) from error


def _stranger(url: str, answer: str) -> RyushiftError:
    return UnavailableError(f"{url} answered with {answer}; is it a ryushift controller?")


@contextmanager
def _closed_on_failure(connection: HTTPConnection) -> Iterator[None]:
    try:
        yield
    except BaseException:
        connection.close()
        raise


def _target(path: str, query: Mapping[str, Any]) -> str:
    pairs = [
        (
            name.rstrip("_").replace("_", "-"),
            str(one).lower() if isinstance(one, bool) else str(one),
        )
        for name, value in query.items()
        for one in (value if isinstance(value, list | tuple) else [value])
        if one is not None
    ]
    # A command line's arguments can hold bytes that are not UTF-8; the controller refuses them.
    target = quote(path, errors="surrogateescape")
    return f"{target}?{urlencode(pairs, errors='surrogateescape')}" if pairs else target


def _files(paths: Iterable[Any]) -> bytes:
    from ryu_apps.model.manifests import sources  # the model is slow to import

    files = [
        {"name": one.name, "data": b64encode(one.data).decode()} for one in sources(list(paths))
    ]
    return json.dumps({"files": files}).encode()
