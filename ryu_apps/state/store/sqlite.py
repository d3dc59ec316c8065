"""The store of a single controller: one SQLite file, synced once for each revision."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ryu_apps.errors import ConflictError, UnavailableError
from ryu_apps.home import hand_over, make_folder
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Resource
from ryu_apps.state.store.log import Snapshot, Target, presumed_programmed
from ryu_apps.state.store.records import decoders

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"ryus", "big")

_SCHEMA = f"""
BEGIN;
CREATE TABLE resources (
    kind TEXT NOT NULL, namespace TEXT NOT NULL, name TEXT NOT NULL, body BLOB NOT NULL,
    UNIQUE (kind, namespace, name)
);
CREATE TABLE revision (number INTEGER NOT NULL);
INSERT INTO revision VALUES (0);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
COMMIT;
"""
"""Format 1. A new store is upgraded from it as an old one is."""
_MARK = "INSERT OR IGNORE INTO programmed VALUES (?, ?)"
_ADVANCE = "UPDATE revision SET number = number + 1 WHERE number = ?"
_DELETE = "DELETE FROM resources WHERE kind = ? AND namespace = ? AND name = ?"
_PUT = """
INSERT INTO resources VALUES (?, ?, ?, ?)
ON CONFLICT (kind, namespace, name) DO UPDATE SET body = excluded.body
"""


class SqliteStore:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        with self._explained("open"):
            make_folder(self.path.parent)
            self._refuse_orphaned_log()
            if not self.path.exists():
                self.path.touch(mode=0o600)
                # SQLite gives its log the owner and the mode of this file.
                hand_over(self.path)
            self._db = sqlite3.connect(
                self.path, timeout=0, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def snapshot(self) -> Snapshot:
        resources: list[Resource] = []
        with self._explained("read"):
            for kind, body in self._db.execute("SELECT kind, body FROM resources ORDER BY rowid"):
                if kind not in decoders():
                    raise self._too_new(f"holds the kind {kind}")
                resources.append(decoders()[kind].decode(body))
            return Snapshot(self._number("SELECT number FROM revision"), resources)

    def commit(self, base: int, changes: Sequence[Change]) -> int:
        encode = msgspec.json.encode
        gone = ((key.kind, key.namespace, key.name) for key, _, new in changes if new is None)
        put = ((key.kind, key.namespace, key.name, encode(new)) for key, _, new in changes if new)
        with self._explained("write to"), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if not self._db.execute(_ADVANCE, (base,)).rowcount:
                current = self._number("SELECT number FROM revision")
                raise ConflictError(f"the store is at revision {current}, not at {base}")
            self._db.executemany(_DELETE, gone)
            self._db.executemany(_PUT, put)
        return base + 1

    def programmed(self) -> list[Target]:
        with self._explained("read"):
            return self._db.execute("SELECT node, target FROM programmed").fetchall()

    def mark_programmed(self, target: Target) -> None:
        with self._explained("write to"):
            self._db.execute(_MARK, target)

    def close(self) -> None:
        """SQLite then moves its log into the file, which holds the whole cluster by itself."""
        self._db.close()

    def _prepare(self) -> None:
        # The lock is held until the process ends, however it ends, and keeps other controllers out.
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        self._db.executescript("BEGIN EXCLUSIVE; COMMIT")
        empty = not self._number("SELECT count(*) FROM sqlite_master")
        if not empty and self._number("PRAGMA application_id") != APPLICATION_ID:
            raise UnavailableError(f"{self.path} is another program's database, not our store")
        if (version := self._number("PRAGMA user_version")) > FORMAT:
            raise self._too_new(f"has format {version}, and we read format {FORMAT}")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        if empty:
            self._db.executescript(_SCHEMA)
        if version < FORMAT:
            self._upgrade()
        # What a killed controller left in the log goes into the file at once.
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _upgrade(self) -> None:
        marks = presumed_programmed(self.snapshot().resources)
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.execute(
                "CREATE TABLE programmed (node TEXT, target TEXT, UNIQUE (node, target))"
            )
            self._db.executemany(_MARK, marks)
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _refuse_orphaned_log(self) -> None:
        """SQLite would take an empty file for a new store, and delete the log beside it."""
        log = self.path.with_name(f"{self.path.name}-wal")
        if _size(log) and not _size(self.path):
            raise UnavailableError(
                f"the store {self.path} is empty or missing, but its log {log.name} is not; put the"
                " file back from a backup, or delete the log to start with no cluster"
            )

    def _number(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

    def _too_new(self, sign: str) -> UnavailableError:
        return UnavailableError(
            f"the store {self.path} {sign}: a newer ryushift wrote it; upgrade, or set "
            "RYUSHIFT_HOME to another folder"
        )

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            problem = str(error)
            if "is locked" in problem:
                problem = "another controller is using it; stop that one, or set RYUSHIFT_HOME"
            raise UnavailableError(f"cannot {verb} the store {self.path}: {problem}") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
