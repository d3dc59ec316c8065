"""Soft state that controllers share in etcd. Each one's entries expire with its lease."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

import eventlet
from msgspec import Struct, json

from ryu_apps.control.signal import Signal, spawn
from ryu_apps.errors import UnavailableError
from ryu_apps.state.store.etcd import HEAD, PULSE, Head
from ryu_apps.state.store.gateway import (
    MOST_BYTES,
    MOST_OPERATIONS,
    Gateway,
    Pair,
    Request,
    delete,
    put,
    under,
)
from ryu_apps.supervisor import supervise

log = logging.getLogger(__name__)

T = TypeVar("T")

LEASE_SECONDS = 2
"""The least that etcd grants with its default election time-out. It checks twice a second."""
_RENEW_SECONDS = 0.3
_RETRY_SECONDS, _FAILURES_UNTOLD = 0.1, 50
_SYNC_SECONDS, _HURRIED_SECONDS = 1.0, 0.25


class Note(Struct, Generic[T], frozen=True):
    value: T
    since: int
    """The revision of etcd's at which it was first put up."""
    changed: int


class Topic(Generic[T]):
    """Notes of one type, by subject and then by author. Ours are among them once etcd has them."""

    def __init__(
        self, leased: LeasedState, name: str, kind: type[T], *, lasting: bool = True
    ) -> None:
        """Notes that are `lasting` go up again after a lease has run out."""
        self.notes: dict[str, dict[str, Note[T]]] = {}
        self.listeners: list[Callable[[str, str, Note[T] | None], None]] = []
        """Told the subject, the author and the note, once a whole revision is in."""
        self.lasting = lasting
        self.prefix = b"%blive/%b/" % (leased.etcd.prefix, name.encode())
        self._leased, self._decode = leased, json.Decoder(kind).decode
        leased.topics[name] = self

    def about(self, subject: str) -> Mapping[str, Note[T]]:
        return self.notes.get(subject, {})

    def show(self, subject: str, value: T | None) -> None:
        """Put a note up soon, or with None take it down."""
        self._leased.want(self._key(subject), None if value is None else json.encode(value))

    def is_settled(self, subject: str) -> bool:
        """Whether `notes` has our last word on the subject."""
        return self._leased.is_settled(self._key(subject))

    def take(self, subject: str, author: str, pair: Pair | None) -> None:
        notes = self.notes.setdefault(subject, {})
        if pair:
            notes[author] = Note(self._decode(pair.value), pair.create_revision, pair.mod_revision)
        else:
            notes.pop(author, None)
        if not notes:
            del self.notes[subject]

    def _key(self, subject: str) -> bytes:
        return self.prefix + f"{subject}/{self._leased.me}".encode()


class LeasedState:
    def __init__(self, etcd: Gateway) -> None:
        self.etcd = etcd
        self.me = os.urandom(6).hex()
        """Differs each time that a controller starts."""
        self.topics: dict[str, Topic[Any]] = {}
        self.head = 0
        """The last revision of the log, as far as we have heard."""
        self.in_touch = True
        self.changed = Signal()
        self._lease = self._heard = self._watched_from = 0
        self._pairs: dict[bytes, Pair] = {}
        self._wanted: dict[bytes, bytes] = {}
        self._unsent: dict[bytes, None] = {}
        self._sending: Iterable[bytes] = ()
        self._woken = Signal()

    def start(self) -> None:
        self._lease = self.etcd.grant(LEASE_SECONDS)
        self._watcher = eventlet.spawn(supervise, "etcd watch", self._watch)
        spawn("lease renewal", self._renew)
        spawn("etcd writer", self._send)
        spawn("etcd probe", self._check)

    def want(self, key: bytes, value: bytes | None) -> None:
        if self._wanted.get(key) != value:
            if value is None:
                del self._wanted[key]
            else:
                self._wanted[key] = value
            self._queue([key])

    def is_settled(self, key: bytes) -> bool:
        return key not in self._unsent and key not in self._sending and self._agrees(key)

    def sync(self) -> bool:
        """Wait to hear of all that has been written by now. False if etcd cannot say."""
        seconds = _SYNC_SECONDS if self.in_touch else _HURRIED_SECONDS
        try:
            pulse = self.etcd.get(self.etcd.prefix + PULSE, seconds)
        except UnavailableError:
            return False
        due = pulse.mod_revision if pulse else 1
        if not self.changed.wait_for(lambda: self._heard >= due, seconds):
            self._watch_again()
        return self.changed.wait_for(lambda: self._heard >= due, 2 * seconds)

    def _agrees(self, key: bytes) -> bool:
        pair = self._pairs.get(key)
        return self._wanted.get(key) == (pair.value if pair else None)

    def _queue(self, keys: Iterable[bytes]) -> None:
        self._unsent.update(dict.fromkeys(keys))
        self._woken.notify()

    def _send(self) -> None:
        failures = 0
        while True:
            self._woken.wait_for(lambda: self._unsent)
            self._sending = batch = self._batch()
            try:
                self.etcd.transact([*batch.values(), put(self.etcd.prefix + PULSE, b"")])
                failures = 0
            except UnavailableError as error:
                if (failures := failures + 1) == _FAILURES_UNTOLD and self.in_touch:
                    log.error("the other controllers cannot be told anything: %s", error)
                self._queue(batch)
                eventlet.sleep(_RETRY_SECONDS)
            except BaseException:
                self._queue(batch)
                raise
            finally:
                self._sending = ()
            self.changed.notify()

    def _batch(self) -> dict[bytes, Request]:
        batch, size = {}, 0
        for key in self._unsent:
            value = self._wanted.get(key)
            batch[key] = delete({"key": key}) if value is None else put(key, value, self._lease)
            if (size := size + len(value or b"")) > MOST_BYTES or len(batch) == MOST_OPERATIONS:
                break
        for key in batch:
            del self._unsent[key]
        return batch

    def _renew(self) -> None:
        renewed = time.monotonic()
        while True:
            eventlet.sleep(_RENEW_SECONDS)
            try:
                if not self.etcd.renew(self._lease, 2 * _RENEW_SECONDS):
                    self._begin_again()
            except UnavailableError as error:
                if self.in_touch and time.monotonic() - renewed > LEASE_SECONDS:
                    log.error("%s", error)
                    self.in_touch = False
                    self.changed.notify()
            else:
                renewed = time.monotonic()
                if not self.in_touch:
                    log.warning("the store answers again")
                    self.in_touch = True
                    self.changed.notify()

    def _begin_again(self) -> None:
        log.warning("this controller's lease ran out, so others may have taken its switches")
        fleeting = tuple(topic.prefix for topic in self.topics.values() if not topic.lasting)
        self._wanted = {k: value for k, value in self._wanted.items() if not k.startswith(fleeting)}
        self._lease = self.etcd.grant(LEASE_SECONDS)
        self._queue(self._wanted)

    def _check(self) -> None:
        """A watch on a member that has frozen would stay silent for ever."""
        while True:
            eventlet.sleep(_SYNC_SECONDS / 2)
            self.sync()

    def _watch_again(self) -> None:
        if (second := int(time.monotonic())) > self._watched_from + 1:
            self._watched_from = second
            former, self._watcher = (
                self._watcher,
                eventlet.spawn(supervise, "etcd watch", self._watch),
            )
            former.kill()

    def _watch(self) -> None:
        """After any break we list everything again, so compaction cannot hide a change."""
        live = under(self.etcd.prefix + b"live/")
        while True:
            try:
                listing = self.etcd.range(live)
                news: dict[bytes, Pair | None] = dict.fromkeys(self._pairs)
                news.update((pair.key, pair) for pair in listing.kvs)
                self._hear(news, listing.header.revision)
                for events in filter(None, self.etcd.watch(live, self._heard)):
                    news = {one.kv.key: one.kv if one.type == "PUT" else None for one in events}
                    self._hear(news, events[-1].kv.mod_revision)
            except UnavailableError as error:
                log.debug("the watch broke, and starts again: %s", error)
            eventlet.sleep(_RETRY_SECONDS)

    def _hear(self, news: Mapping[bytes, Pair | None], revision: int) -> None:
        told = []
        for key, pair in news.items():
            if pair == self._pairs.get(key):
                continue
            if pair:
                self._pairs[key] = pair
            else:
                del self._pairs[key]
            path = key.removeprefix(self.etcd.prefix)
            if path == HEAD and pair:
                self.head = json.decode(pair.value, type=Head).revision
            name, _, rest = path.decode().removeprefix("live/").partition("/")
            if topic := self.topics.get(name):
                subject, _, author = rest.rpartition("/")
                topic.take(subject, author, pair)
                told.append((topic, subject, author))
                if author == self.me and key not in self._sending and not self._agrees(key):
                    self._queue([key])  # a request that timed out may land after a later one
        self._heard = revision
        for topic, subject, author in told:
            for listener in topic.listeners:
                listener(subject, author, topic.about(subject).get(author))
        self.changed.notify()
