"""A client for the REST API. It needs the standard library alone, so that it is quick to import."""

from __future__ import annotations

import json
import os
import selectors
import socket
from base64 import b64encode
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from ryu_apps.errors import InvalidError, RyushiftError, UnavailableError

FILES = "application/vnd.ryushift.files+json"
"""The media type of several named files in one body."""

STALE = "Ryushift-Stale"
"""The header of a controller that is out of touch with etcd."""

CONNECT_SECONDS = 5.0
_ERRORS = {
    error.status: error
    for error in RyushiftError.__subclasses__()
    if error.__module__ == RyushiftError.__module__
}


class Client:
    """Talks to `http://HOST:PORT` or `unix:PATH`, keeping connections open. Threads may share it.

    Keyword arguments become the query: `dry_run=True` is `?dry-run=true`, `from_="a"` is
    `?from=a`, a list repeats its parameter, and None leaves it out. Replies are plain JSON values,
    and problems are raised as the classes of `ryu_apps.errors`.
    """

    def __init__(
        self, url: str, token: str | None = None, *, timeout: float = 660.0, advice: str = ""
    ) -> None:
        """`advice` ends the error that says that nothing answers at `url`."""
        self.url, self.token, self.timeout, self._advice = url.rstrip("/"), token, timeout, advice
        self._idle: list[HTTPConnection] = []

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
        with self._reaching(), closing(self._connect()) as connection:
            with self._send(connection, "GET", path, query) as response:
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
        with self._reaching():
            connection = self._reuse() or self._connect()
            try:
                reply = self._send(connection, method, path, query or {}, body, media_type).read()
            except BaseException:
                connection.close()
                raise
        self._idle.append(connection)
        return reply

    def close(self) -> None:
        while connection := self._reuse():
            connection.close()

    def __del__(self) -> None:
        for connection in self._idle:
            connection.close()

    def _reuse(self) -> HTTPConnection | None:
        """An idle connection that the other end has not closed, as a restart would."""
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.sock and _is_quiet(connection.sock):
                return connection
            connection.close()

    def _connect(self) -> HTTPConnection:
        try:
            address = urlsplit(self.url)
            kind = {"http": HTTPConnection, "https": HTTPSConnection, "unix": _UnixConnection}
            place = self.url.removeprefix("unix:") if address.scheme == "unix" else address.netloc
            if not place:
                raise ValueError("no host")
            connection: HTTPConnection = kind[address.scheme](place, timeout=CONNECT_SECONDS)
            connection.connect()
        except (KeyError, ValueError, OverflowError, HTTPException):
            raise InvalidError(
                f'"{self.url}" is not the URL of a controller, such as http://127.0.0.1:8080'
            ) from None
        except OSError as error:
            raise UnavailableError(
                f"no controller answers at {self.url}: {error.strerror or error}{self._advice}"
            ) from error
        connection.sock.settimeout(self.timeout)
        return connection

    def _send(
        self,
        connection: HTTPConnection,
        method: str,
        path: str,
        query: Mapping[str, Any],
        body: bytes | None = None,
        media_type: str = "",
    ) -> HTTPResponse:
        headers = {"Content-Type": media_type.encode()} if body is not None else {}
        if token := (self.token or "").strip():
            if not token.isprintable():
                raise InvalidError("the token holds a control character")
            headers["Authorization"] = f"Bearer {token}".encode()
        connection.request(method, _target(path, query), body, headers)
        response = connection.getresponse()
        if response.status == 200:
            return response
        if response.getheader("Content-Type") != "application/problem+json":
            raise self._stranger(f"{response.status} {response.reason}")
        error = _ERRORS.get(response.status, RyushiftError)(self._decode(response.read())["detail"])
        error.status = response.status
        raise error

    def _decode(self, reply: bytes) -> Any:
        try:
            return json.loads(reply)
        except ValueError:
            raise self._stranger("something other than JSON") from None

    def _stranger(self, answer: str) -> RyushiftError:
        return UnavailableError(f"{self.url} answered with {answer}; is it a ryushift controller?")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnavailableError(f"lost the controller at {self.url}: {reason}") from error


class _UnixConnection(HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        with socket.socket(socket.AF_UNIX) as fresh:
            fresh.connect(self._path)
            self.sock = fresh.dup()


def _is_quiet(connection: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return not selector.select(0)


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
