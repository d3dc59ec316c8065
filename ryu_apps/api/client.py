"""`Client`: the REST API from Python. It imports nothing of the server, so it is quick to load."""

from __future__ import annotations

import json
import os
from base64 import b64encode
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote, urlencode

from urllib3 import BaseHTTPResponse

from ryu_apps import settings
from ryu_apps.client import FILES
from ryu_apps.client.failover import Controllers
from ryu_apps.errors import InvalidError, RyushiftError, UnavailableError

_SILENT_STREAM_SECONDS = 10.0
"""With several controllers, how long a stream may be silent before we take it for dead."""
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
        self, url: str, token: str | None = None, *, timeout: float = 660.0, advice: str = "",
        tls: settings.Certificates = settings.CLIENT_TLS,
    ) -> None:  # fmt: skip
        """`advice` ends the error that says that nothing answers at `url`."""
        self.url, self.token, self.timeout = url.rstrip("/"), token, timeout
        self._controllers = Controllers(url.split(","), advice, tls)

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
        seconds = self.timeout
        if self._controllers.are_several:
            seconds = min(seconds, _SILENT_STREAM_SECONDS)
        with self._reply("GET", _target(path, query), seconds) as response:
            yield from (self._decode(line) for line in response if line.endswith(b"\n"))
            raise ConnectionError("it closed the connection")

    def download(self, path: str, **query: Any) -> Generator[bytes, None, None]:
        """The body of a long reply, piece by piece as it arrives."""
        with self._reply("GET", _target(path, query), self.timeout) as response:
            yield from response.stream()

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        media_type: str = "application/json",
    ) -> bytes:
        """The body of the reply, as it came."""
        target = _target(path, query or {})
        with self._reply(method, target, self.timeout, body, media_type) as response:
            return response.read()

    def close(self) -> None:
        self._controllers.close()

    @contextmanager
    def _reply(
        self, method: str, target: str, seconds: float,
        body: bytes | None = None, media_type: str = "",
    ) -> Iterator[BaseHTTPResponse]:  # fmt: skip
        """Send a request, and raise any problem. The reply's body is yet to be read."""
        headers = self._headers(body, media_type)
        pool, response = self._controllers.open(method, target, body, headers, seconds)
        with self._controllers.reaching(pool), closing(response):
            self._check(pool.url, response)
            yield response

    def _headers(self, body: bytes | None, media_type: str) -> dict[str, bytes]:
        headers = {"Content-Type": media_type.encode()} if body is not None else {}
        if token := (self.token or "").strip():
            if not token.isprintable():
                raise InvalidError("the token holds a control character")
            headers["Authorization"] = f"Bearer {token}".encode()
        return headers

    def _check(self, url: str, response: BaseHTTPResponse) -> None:
        if response.status in (200, 202):
            return
        if response.headers.get("Content-Type") != "application/problem+json":
            raise _stranger(url, f"{response.status} {response.reason}")
        error = _ERRORS.get(response.status, RyushiftError)(self._decode(response.read())["detail"])
        error.status = response.status
        raise error

    def _decode(self, reply: bytes) -> Any:
        try:
            return json.loads(reply)
        except ValueError:
            raise _stranger(self.url, "something other than JSON") from None


def _stranger(url: str, answer: str) -> RyushiftError:
    return UnavailableError(f"{url} answered with {answer}; is it a ryushift controller?")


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
    from ryu_apps.sources.manifests.checkout import sources

    files = [
        {"name": one.name, "data": b64encode(one.data).decode(), "optional": one.optional}
        for one in sources(list(paths))
    ]
    return json.dumps({"files": files}).encode()
