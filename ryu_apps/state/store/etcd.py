"""The store of several controllers: a log of revisions in etcd, and a snapshot to start from.

live/head             the last revision; every commit compares and replaces it
live/programmed/…     a mark for each bridge and agent that has been sent anything
log/REVISION          its changes, or the number of chunks that hold them
snapshot              the same for a whole cluster
chunks/REVISION/ID/N  written beforehand, and of no effect until an entry names them
"""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, Struct, json, msgpack

from ryu_apps.errors import ConflictError, UnavailableError
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Key, Resource
from ryu_apps.state.store import gateway
from ryu_apps.state.store.gateway import (
    MOST_BYTES,
    MOST_OPERATIONS,
    Gateway,
    InDoubtError,
    Request,
    absent,
    holds,
    put,
    under,
)
from ryu_apps.state.store.log import Snapshot, Target, presumed_programmed
from ryu_apps.state.store.records import decoders

FORMAT = 2
HEAD, PULSE = b"live/head", b"live/pulse"
"""Every write under `live/` touches the pulse, so one read tells whether a watcher is behind."""
PROGRAMMED = b"live/programmed/"
DOUBT_SECONDS = 5.0
"""How long a commit that got no answer keeps asking what became of it."""
_ENTRIES_A_READ = 200
_NULL = Raw(b"null")

News = dict[Key, Resource | None]


class OutrunError(ConflictError):
    """Another controller's write came first, and this one changed nothing."""


class UnknownOutcomeError(UnavailableError):
    """The write may or may not have been committed."""


class Head(Struct):
    format: int
    origin: str
    """Tells this store from one that is made afresh in its place."""
    revision: int


class Committed(NamedTuple):
    revision: int
    news: News


class _Entry(Struct):
    revision: int
    id: str
    data: bytes = b""
    chunks: int = 0


class EtcdStore:
    """`offload(function, argument)` runs the packing and unpacking, which may take seconds."""

    def __init__(
        self, etcd: Gateway, offload: Callable[..., Any] = lambda work, value: work(value)
    ) -> None:
        self.etcd, self._offload = etcd, offload
        self.replayed = 0
        """The revisions that the last snapshot read had to add to the saved one."""
        self._origin = os.urandom(8).hex()
        if not etcd.get(head := self._key(HEAD)):
            etcd.transact([put(head, self._head(0))], absent({"key": head}))
        self._origin = self._read_head().origin
        while (found := self._read_head()).format < FORMAT:
            self._upgrade(found)

    def head(self) -> int:
        if (head := self._read_head()).origin != self._origin:
            raise self._replaced()
        return head.revision

    def snapshot(self) -> Snapshot:
        while True:
            saved = self._saved()
            news = self._unpacked(saved) if saved.revision else {}
            if news is not None and (later := self.since(saved.revision)) is not None:
                break
            if self._saved() == saved:
                raise UnavailableError(f"the store {self.etcd.url} lacks some of its keys")
        for committed in later:
            news.update(committed.news)
        self.replayed = len(later)
        return Snapshot(saved.revision + len(later), [one for one in news.values() if one])

    def since(self, revision: int) -> list[Committed] | None:
        """The revisions after the one given, or None if the log no longer reaches that far."""
        if (head := self.head()) < revision:
            raise self._replaced()
        found: list[Committed] = []
        for first in range(revision + 1, head + 1, _ENTRIES_A_READ):
            end = min(first + _ENTRIES_A_READ, head + 1)
            for pair in self.etcd.range(self._between(b"log", first, end)).kvs:
                entry = msgpack.decode(pair.value, type=_Entry)
                if (news := self._unpacked(entry)) is None:
                    return None
                found.append(Committed(entry.revision, news))
        return found if len(found) == head - revision else None

    def commit(self, base: int, changes: Sequence[Change], *conditions: Request) -> int:
        """Raises OutrunError if `base` is not the last revision, or a further condition fails."""
        unmoved = holds(self._key(HEAD), self._head(base))
        try:
            entry = self._stage(base + 1, ((key, new) for key, _, new in changes), unmoved)
        except UnavailableError as error:
            raise UnavailableError(f"{error}; nothing was changed") from None
        operations = [
            put(self._numbered(b"log", entry.revision), msgpack.encode(entry)),
            put(self._key(HEAD), self._head(entry.revision)),
            put(self._key(PULSE), b""),
        ]
        try:
            won = self.etcd.transact(operations, unmoved, *conditions)
        except InDoubtError:
            won = self._settle(entry, operations, unmoved)
        if not won:
            raise OutrunError(f"the store has moved on from revision {base}")
        return entry.revision

    def save(self, snapshot: Snapshot) -> None:
        """Keep a snapshot, and delete what only the one before it had made needless.

        That leaves slow followers the log between the two, and takes abandoned chunks along.
        """
        key = self._key(b"snapshot")
        if (former := self._saved()).revision >= snapshot.revision:
            return
        same = holds(key, msgpack.encode(former)) if former.revision else absent({"key": key})
        entry = self._stage(snapshot.revision, ((one.key, one) for one in snapshot.resources), same)
        garbage = (self._between(name, 0, former.revision + 1) for name in (b"log", b"chunks"))
        self.etcd.transact([put(key, msgpack.encode(entry)), *map(gateway.delete, garbage)], same)

    def programmed(self) -> list[Target]:
        marks = self.etcd.range(under(self._key(PROGRAMMED))).kvs
        return [json.decode(mark.value, type=Target) for mark in marks]

    def mark_programmed(self, target: Target) -> None:
        self._mark([target])

    def close(self) -> None:
        self.etcd.close()

    def _mark(self, targets: Sequence[Target]) -> None:
        marks = [
            put(self._key(PROGRAMMED + "/".join(target).encode()), json.encode(target))
            for target in targets
        ]
        for at in range(0, len(marks), MOST_OPERATIONS):
            self.etcd.transact([*marks[at : at + MOST_OPERATIONS], put(self._key(PULSE), b"")])

    def _upgrade(self, old: Head) -> None:
        """From format 1. Changes nothing that matters if another controller writes meanwhile."""
        self._mark(presumed_programmed(self.snapshot().resources))
        head = self._key(HEAD)
        self.etcd.transact([put(head, self._head(old.revision))], holds(head, json.encode(old)))

    def _settle(self, entry: _Entry, operations: list[Request], unmoved: Request) -> bool:
        """Whether a commit that got no answer won. Of it and its repeats, one at most can."""
        deadline = time.monotonic() + DOUBT_SECONDS
        while True:
            try:
                if winner := self.etcd.get(self._numbered(b"log", entry.revision)):
                    return msgpack.decode(winner.value, type=_Entry).id == entry.id
                if self.etcd.transact(operations, unmoved):
                    return True
                problem = "the log has moved on"
            except UnavailableError as error:
                problem = str(error)
            if time.monotonic() > deadline:
                raise UnknownOutcomeError(
                    f"{problem}; this write may or may not become revision {entry.revision}: "
                    "once the store is back, look or repeat it"
                )
            time.sleep(0.1)

    def _stage(
        self, revision: int, news: Iterable[tuple[Key, Resource | None]], wanted: Request
    ) -> _Entry:
        data, entry = self._offload(_pack, news), _Entry(revision, os.urandom(8).hex())
        if len(data) <= MOST_BYTES:
            entry.data = data
            return entry
        for at in range(0, len(data), MOST_BYTES):
            chunk = put(self._chunk(entry, entry.chunks), data[at : at + MOST_BYTES])
            if not self.etcd.transact([chunk], wanted):
                raise OutrunError(f"the store has moved on from revision {revision - 1}")
            entry.chunks += 1
        return entry

    def _unpacked(self, entry: _Entry) -> News | None:
        """None if its chunks have been deleted."""
        pieces = [entry.data]
        for number in range(entry.chunks):
            if not (chunk := self.etcd.get(self._chunk(entry, number))):
                return None
            pieces.append(chunk.value)
        data = b"".join(pieces)
        news: News = self._offload(_unpack, data) if len(data) > 4096 else _unpack(data)
        return news

    def _saved(self) -> _Entry:
        pair = self.etcd.get(self._key(b"snapshot"))
        return msgpack.decode(pair.value, type=_Entry) if pair else _Entry(0, "")

    def _read_head(self) -> Head:
        if not (pair := self.etcd.get(self._key(HEAD))):
            raise self._replaced()
        try:
            version = json.decode(pair.value, type=dict[str, Any]).get("format")
            if version in range(1, FORMAT + 1):
                return json.decode(pair.value, type=Head)
        except DecodeError:
            version = "unknown"
        raise UnavailableError(
            f"the store {self.etcd.url} has format {version}, and we read format {FORMAT}: "
            "upgrade, or end the URL in another /NAME"
        )

    def _replaced(self) -> UnavailableError:
        return UnavailableError(
            f"the store {self.etcd.url} has been emptied or rolled back; restart this controller"
        )

    def _head(self, revision: int) -> bytes:
        return json.encode(Head(FORMAT, self._origin, revision))

    def _key(self, name: bytes) -> bytes:
        return self.etcd.prefix + name

    def _numbered(self, name: bytes, revision: int) -> bytes:
        return self._key(b"%b/%016d" % (name, revision))

    def _between(self, name: bytes, first: int, end: int) -> Request:
        return {"key": self._numbered(name, first), "range_end": self._numbered(name, end)}

    def _chunk(self, entry: _Entry, number: int) -> bytes:
        return b"%b/%b/%d" % (self._numbered(b"chunks", entry.revision), entry.id.encode(), number)


def _pack(news: Iterable[tuple[Key, Resource | None]]) -> bytes:
    """A line for each, so that no single call keeps other threads waiting for long."""
    lines = [json.encode((key.kind, key.namespace, key.name, new)) for key, new in news]
    return zlib.compress(b"\n".join(lines), 1)


def _unpack(data: bytes) -> News:
    try:
        return dict(_records(zlib.decompress(data)))
    except (KeyError, DecodeError, zlib.error) as error:
        raise UnavailableError(
            f"cannot read the store ({error}): did a newer ryushift write it?"
        ) from None


def _records(lines: bytes) -> Iterator[tuple[Key, Resource | None]]:
    decode = json.Decoder(tuple[str, str, str, Raw]).decode
    for kind, namespace, name, body in map(decode, lines.splitlines()):
        deleted = body == _NULL
        yield Key(kind, namespace, name), None if deleted else decoders()[kind].decode(body)
