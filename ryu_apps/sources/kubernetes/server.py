"""A Kubernetes API server, called through the official client.

The client loads the kubeconfig and renews credentials. Its replies are read raw and decoded by
msgspec, since building its models takes twenty times as long.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, TypedDict, TypeVar

import msgspec
import urllib3
from msgspec import Struct

from ryu_apps.errors import InvalidError, UnavailableError

try:
    from kubernetes import client, config
except ImportError:
    raise UnavailableError(
        "reading a Kubernetes cluster needs its client: pip install 'ryushift[kubernetes]'"
    ) from None

Document = dict[str, Any]
T = TypeVar("T")

PAGE_SIZE = 500
CONNECT_SECONDS, REPLY_SECONDS = 5, 30
WATCH_SECONDS = 60
"""The server ends each watch after one to two times this. One that outlasts that is dead."""
_CONNECTIONS = 64
"""Kept open at most: each watch takes one."""


class ApiError(UnavailableError):
    """The API server refused a call, with this HTTP `code`; or did not answer, with 0."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code

    @property
    def is_passing(self) -> bool:
        """Whether the same call may succeed later, with nothing changed in between."""
        return self.code in (0, 401, 429) or self.code >= 500


class Event(Struct):
    """One line of a watch: ADDED, MODIFIED, DELETED or BOOKMARK."""

    type: str
    object: Document


class _Listed(Struct):
    version: str = msgspec.field(name="resourceVersion", default="")
    rest: str = msgspec.field(name="continue", default="")


class Page(Struct, Generic[T]):
    metadata: _Listed
    items: list[T] | None = None


class _PodMetadata(TypedDict, total=False):
    """It leaves out `managedFields`, which would take half the time of decoding a pod."""

    name: str
    namespace: str
    uid: str
    resourceVersion: str
    creationTimestamp: Any
    deletionTimestamp: Any
    labels: Any
    annotations: Any
    ownerReferences: Any


class _Pod(TypedDict, total=False):
    metadata: _PodMetadata
    spec: Any
    status: Any


_EVENTS = msgspec.json.Decoder(Event)


class ApiServer:
    """Every call raises ApiError if it fails."""

    def __init__(self, load: Callable[[Any], None]) -> None:
        """`load` fills in the client's configuration. It is called again when a token expires."""
        self._load = load
        self._client = self._connect()
        self.url: str = self._client.configuration.host

    @classmethod
    def in_cluster(cls) -> ApiServer:
        """The server of the pod that we run in, with its service account."""
        try:
            return cls(config.load_incluster_config)
        except config.ConfigException as error:
            problem = f"this is no pod with a service account ({error})"
            raise InvalidError(f"{problem}; outside a cluster, give --kubeconfig FILE") from None

    @classmethod
    def from_kubeconfig(cls, path: str = "", context: str = "") -> ApiServer:
        """With no path, the files that `kubectl` would read. They are never written."""

        def load(settings: Any) -> None:
            config.load_kube_config(path or None, context or None, settings, persist_config=False)

        try:
            return cls(load)
        except Exception as error:  # the client lets the errors of YAML and of base64 through
            where = path or config.KUBE_CONFIG_DEFAULT_LOCATION
            raise InvalidError(f"{where}: cannot be used as a kubeconfig: {error}") from None

    def get(self, path: str, **query: object) -> Document:
        return self.send("GET", path, None, **query)

    def send(self, method: str, path: str, body: Document | None, **query: object) -> Document:
        """One call. The body of a PATCH is a JSON merge patch."""
        with self._reply(method, path, body, query) as reply:
            return msgspec.json.decode(reply.data, type=Document)

    def require_ready(self) -> None:
        """A server that is still starting says that it serves no custom resources."""
        with self._reply("GET", "/readyz", None, {}, seconds=CONNECT_SECONDS) as reply:
            reply.read()

    def pages(self, path: str, at: str = "", **query: object) -> Iterator[Page[Document]]:
        """A collection as it is, or as it was `at` a resourceVersion that is not yet compacted.

        The server prepares each page while the caller works on the one before.
        """
        shape: Any = Page[_Pod] if path.endswith("/pods") else Page[Document]

        def fetch(more: dict[str, str]) -> Any:
            with self._reply("GET", path, None, {"limit": PAGE_SIZE, **query, **more}) as reply:
                return msgspec.json.decode(reply.data, type=shape)

        page = fetch({"resourceVersion": at, "resourceVersionMatch": "Exact"} if at else {})
        with ThreadPoolExecutor(1) as ahead:
            while page.metadata.rest:
                following = ahead.submit(fetch, {"continue": page.metadata.rest})
                time.sleep(0)  # a green thread sends its request only if it is given a turn
                yield page
                page = following.result()
        yield page

    def watch(
        self, path: str, version: str, about_seconds: int = WATCH_SECONDS, /, **query: object
    ) -> Iterator[list[Event]]:
        """The changes to a collection after a resourceVersion, as they come, for a minute or two.

        The first batch is empty, and says that the watch is open. The code of the error is 410
        if the version is too old.
        """
        seconds = random.randrange(about_seconds, 2 * about_seconds)
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds, **query}
        query["resourceVersion"], rest = version, b""
        with self._reply("GET", path, None, query, seconds=seconds + CONNECT_SECONDS) as reply:
            yield []
            for chunk in reply.stream(None):
                lines, _, rest = (rest + chunk).rpartition(b"\n")
                events = _EVENTS.decode_lines(lines)
                if changes := [event for event in events if event.type != "ERROR"]:
                    yield changes
                for status in (event.object for event in events if event.type == "ERROR"):
                    raise ApiError(status.get("code", 0), f"{self.url}: {status.get('message')}")

    def _connect(self) -> Any:
        settings = client.Configuration()
        self._load(settings)
        settings.retries, settings.connection_pool_maxsize = False, _CONNECTIONS
        settings.keep_alive = True
        connection = client.ApiClient(settings)
        connection.user_agent = "ryushift"
        return connection

    @contextmanager
    def _reply(
        self, method: str, path: str, body: Document | None, query: dict[str, object],
        seconds: float = REPLY_SECONDS,
    ) -> Iterator[urllib3.BaseHTTPResponse]:  # fmt: skip
        try:
            reply = self._call(method, path, body, query, seconds)
            if reply.status == 401:  # the file or the program that gives the token may have another
                reply.drain_conn()
                self._client = self._connect()
                reply = self._call(method, path, body, query, seconds)
            try:
                if reply.status >= 300:
                    raise ApiError(reply.status, f"{self.url}: {_complaint(reply)}")
                yield reply
            finally:
                reply.close()
        except (urllib3.exceptions.HTTPError, client.ApiException, config.ConfigException) as error:
            cause = getattr(error, "reason", None) or error.__cause__ or error
            problem = " ".join(str(cause).split())
            raise ApiError(0, f"the API server at {self.url} does not answer: {problem}") from None
        except msgspec.DecodeError as error:
            raise ApiError(0, f"{self.url}{path} is no Kubernetes API: {error}") from None

    def _call(
        self,
        method: str,
        path: str,
        body: Document | None,
        query: dict[str, object],
        seconds: float,
    ) -> Any:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method, path, query_params=list(query.items()), body=body,
            header_params={"Accept": "application/json", "Content-Type": media},
            auth_settings=["BearerToken"],
        )  # fmt: skip
        return self._client.call_api(*request, (CONNECT_SECONDS, seconds)).response


class _Status(Struct):
    message: str


def _complaint(reply: urllib3.BaseHTTPResponse) -> str:
    if reply.status == 401:
        return "the credentials are refused; log in again"
    try:
        return msgspec.json.decode(reply.data, type=_Status).message
    except msgspec.DecodeError:
        return f"HTTP {reply.status} {reply.reason}"
