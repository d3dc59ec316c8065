"""Calls to an etcd cluster, through the JSON gateway that each member serves."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, TypeVar

import urllib3
from msgspec import DecodeError, Struct, json
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from ryu_apps import settings
from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.tls import client_context

T = TypeVar("T")
Request = Mapping[str, Any]

CALL_SECONDS = 3.0
MOST_OPERATIONS = 100
"""In one transaction. etcd's default limit is 128."""
MOST_BYTES = 512 << 10
"""Of values in one request. etcd's default limit is 1.5 MiB."""

_MEMBER = r"(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?"
_URL = re.compile(rf"etcd(s?)://({_MEMBER}(?:,{_MEMBER})*)(?:/([\w.-]*)/?)?", re.ASCII)
# The codes of gRPC after which a write may have taken effect. etcd makes the one that fills it.
_DOUBTFUL = {1, 2, 4, 8, 13, 14}
_UNAUTHENTICATED = 16
_NOT_FROM_GRPC = 2
_KEYS_A_PAGE = 4096


class InDoubtError(UnavailableError):
    """etcd gave no answer, and may yet do what it was asked."""


class _TooLargeError(UnavailableError):
    """Before 3.4.17, etcd's gateway passes no reply of more than 4 MiB."""


class Pair(Struct):
    key: bytes
    value: bytes = b""
    create_revision: int = 0
    mod_revision: int = 0


class Event(Struct):
    kv: Pair
    type: str = "PUT"


class _Header(Struct):
    revision: int = 0


class Range(Struct):
    header: _Header
    kvs: list[Pair] = []
    more: bool = False


class _Reply(Struct):
    """The members that we read of all other replies."""

    succeeded: bool = False
    token: str = ""
    ID: int = 0
    TTL: int = 0
    canceled: bool = False
    events: list[Event] = []


class _Streamed(Struct):
    result: _Reply | None = None


class _Failure(Struct):
    code: int
    message: str = ""


def under(prefix: bytes) -> Request:
    """The range of the keys that begin with `prefix`."""
    return {"key": prefix, "range_end": prefix[:-1] + bytes([prefix[-1] + 1])}


def put(key: bytes, value: bytes, lease: int = 0) -> Request:
    return {"request_put": {"key": key, "value": value, "lease": str(lease)}}


def delete(keys: Request) -> Request:
    return {"request_delete_range": keys}


def holds(key: bytes, value: bytes) -> Request:
    return {"key": key, "target": "VALUE", "value": value}


def absent(keys: Request) -> Request:
    return {**keys, "target": "CREATE", "create_revision": 0}


class Gateway:
    """Stays with one member until it fails, and then tries the next. Threads may share it."""

    def __init__(self, url: str, user: str | None = None) -> None:
        self._user = settings.ETCD_USER.text if user is None else user
        if not (parts := _URL.fullmatch(url)):
            raise InvalidError(
                "the store is not of the form etcd://HOST:PORT[,HOST:PORT…][/NAME] (etcds:// for "
                "TLS); a user and password go in RYUSHIFT_ETCD_USER and RYUSHIFT_ETCD_PASSWORD"
            )
        self.url = url
        self.prefix = f"/ryushift/{parts[3] or 'default'}/".encode()
        self._members = [
            f"http{parts[1]}://{member}{'' if re.search(r':[0-9]+$', member) else ':2379'}"
            for member in parts[2].split(",")
        ]
        self.member = self._members[0]
        tls = client_context(settings.ETCD_TLS) if parts[1] else None
        self._pool = urllib3.PoolManager(maxsize=16, retries=False, ssl_context=tls)
        # Without it, a member that has lost its quorum would keep us waiting.
        self._headers = {"Grpc-Metadata-Hasleader": "true"}

    def range(self, keys: Request, seconds: float = CALL_SECONDS) -> Range:
        """Read keys as of one moment, which a quorum vouches for, in pages that etcd can send."""
        request = {**keys, "limit": _KEYS_A_PAGE}
        whole = Range(_Header())
        while True:
            try:
                page = self._read("kv/range", request, Range, seconds)
            except _TooLargeError:
                if request["limit"] == 1:
                    raise
                request["limit"] = max(request["limit"] // 8, 1)
                continue
            whole.header.revision = whole.header.revision or page.header.revision
            whole.kvs += page.kvs
            if not page.more:
                return whole
            request |= {"key": page.kvs[-1].key + b"\0", "revision": whole.header.revision}

    def get(self, key: bytes, seconds: float = CALL_SECONDS) -> Pair | None:
        return next(iter(self.range({"key": key}, seconds).kvs), None)

    def transact(self, operations: Sequence[Request], *conditions: Request) -> bool:
        """Do all the operations if the conditions hold, and say whether they did."""
        request = {"compare": conditions, "success": operations}
        return self._call("kv/txn", request, _Reply, CALL_SECONDS).succeeded

    def grant(self, seconds: int) -> int:
        return self._read("lease/grant", {"TTL": seconds}, _Reply, CALL_SECONDS).ID

    def renew(self, lease: int, seconds: float) -> bool:
        """False if the lease has run out."""
        if result := self._read("lease/keepalive", {"ID": str(lease)}, _Streamed, seconds).result:
            return result.TTL > 0
        raise self._unavailable("it cannot renew a lease")

    def watch(self, keys: Request, after: int) -> Iterator[list[Event]]:
        """Changes since a revision of etcd's, until the member fails or has compacted them."""
        request = {"create_request": {**keys, "start_revision": after + 1}}
        try:
            with closing(self._post(self.member, "watch", request, None)) as response:
                line = b""
                for piece in response.stream(None):
                    *whole, line = (line + piece).split(b"\n")
                    for text in whole:
                        result = json.decode(text, type=_Streamed, strict=False).result
                        if not result or result.canceled:
                            return
                        yield result.events
        except (HTTPError, DecodeError) as error:
            raise self._unavailable(error) from None

    def administer(self, path: str, **request: object) -> dict[str, Any]:
        """Any other of etcd's calls, such as `auth/enable`."""
        return self._call(path, request, dict[str, Any], CALL_SECONDS)

    def close(self) -> None:
        self._pool.clear()

    def _read(self, path: str, request: Request, reply: type[T], seconds: float) -> T:
        """A call that does no harm if it is repeated."""
        for _ in self._members[1:]:
            try:
                return self._call(path, request, reply, seconds)
            except InDoubtError:
                continue
        return self._call(path, request, reply, seconds)

    def _call(self, path: str, request: Request, reply: type[T], seconds: float) -> T:
        refused = 0
        while True:
            member = self.member
            try:
                return json.decode(
                    self._authorised(member, path, request, seconds), type=reply, strict=False
                )
            except ConnectTimeoutError:  # or refused: nothing was sent
                self._leave(member)
                if (refused := refused + 1) == len(self._members):
                    raise self._unavailable("no member answers") from None
            except (HTTPError, DecodeError, InDoubtError) as error:
                self._leave(member)
                raise InDoubtError(str(self._unavailable(error))) from None

    def _authorised(self, member: str, path: str, request: Request, seconds: float) -> bytes:
        if (user := self._user) and "Authorization" not in self._headers:
            self._log_in(member, user)
        response = self._post(member, path, request, seconds)
        if user and response.status != 200 and _wants_login(_failure(response)):
            self._log_in(member, user)
            response = self._post(member, path, request, seconds)
        return self._body(response)

    def _log_in(self, member: str, user: str) -> None:
        self._headers.pop("Authorization", None)
        secret = {"name": user, "password": settings.ETCD_PASSWORD.text}
        reply = self._body(self._post(member, "auth/authenticate", secret, CALL_SECONDS))
        self._headers["Authorization"] = json.decode(reply, type=_Reply).token

    def _post(
        self, member: str, path: str, request: Request, seconds: float | None
    ) -> urllib3.BaseHTTPResponse:
        return self._pool.request(
            "POST", f"{member}/v3/{path}", body=json.encode(request), headers=self._headers,
            timeout=urllib3.Timeout(connect=seconds or CALL_SECONDS, read=seconds),
            preload_content=seconds is not None, redirect=False,
        )  # fmt: skip

    def _body(self, response: urllib3.BaseHTTPResponse) -> bytes:
        if response.status == 200:
            return response.data
        failure = _failure(response)
        problem = failure.message.removeprefix("etcdserver: ")
        if "received message larger than max" in problem:
            raise _TooLargeError(str(self._unavailable(problem)))
        if response.status == 404 and failure.code == _NOT_FROM_GRPC:
            raise self._unavailable(
                f"{problem}; etcd must serve its JSON gateway, which is off under --config-file"
                " unless that has `enable-grpc-gateway: true`"
            )
        if problem in ("permission denied", "user name is empty") and not self._user:
            problem = "it wants a user: set RYUSHIFT_ETCD_USER and RYUSHIFT_ETCD_PASSWORD"
        raise InDoubtError(problem) if failure.code in _DOUBTFUL else self._unavailable(problem)

    def _leave(self, member: str) -> None:
        if self.member == member:
            self.member = self._members[(self._members.index(member) + 1) % len(self._members)]

    def _unavailable(self, problem: object) -> UnavailableError:
        return UnavailableError(f"cannot use the store {self.url}: {problem}")


def _wants_login(failure: _Failure) -> bool:
    """A token expires, and a JWT also goes out of date whenever any user or role changes."""
    return failure.code == _UNAUTHENTICATED or "revision of auth store is old" in failure.message


def _failure(response: urllib3.BaseHTTPResponse) -> _Failure:
    try:
        return json.decode(response.data, type=_Failure)
    except DecodeError:
        text = response.data[:200].decode(errors="replace").strip()
        return _Failure(_NOT_FROM_GRPC, f"it answered {response.status}: {text}")
