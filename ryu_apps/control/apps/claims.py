"""Records which app owns each flow, group and meter that is not ours."""

from __future__ import annotations

import logging
import sqlite3
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from ryu_apps.home import hand_over
from ryu_apps.openflow.drift import live_identity
from ryu_apps.openflow.replies import LiveFlow

log = logging.getLogger(__name__)

_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA journal_mode = MEMORY;
CREATE TABLE IF NOT EXISTS claims (bridge, slot, claim, PRIMARY KEY (bridge, slot));
"""


class Claim(NamedTuple):
    app: str
    flow: LiveFlow | None = None
    definition: tuple[int, int] = (0, 0)
    """For a group or a meter: the type of the message that sets it, and its id."""

    @property
    def slot(self) -> Hashable:
        return live_identity(self.flow) if self.flow else self.definition


class ClaimFile:
    """Keeps claims through a restart. If it is lost, apps' older flows count as made by hand."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, isolation_level=None, timeout=0)
        database.executescript(_SCHEMA)
        hand_over(self._path)
        return database

    def read(self, bridge: str) -> Iterator[Claim]:
        if self._path.exists():
            for (claim,) in self._run("SELECT claim FROM claims WHERE bridge = ?", bridge):
                yield msgpack.decode(claim, type=Claim)

    def write(self, bridge: str, claim: Claim) -> None:
        row = bridge, msgpack.encode(claim.slot), msgpack.encode(claim)
        self._run("REPLACE INTO claims VALUES (?, ?, ?)", *row)

    def erase(self, bridge: str, slot: Hashable) -> None:
        self._run("DELETE FROM claims WHERE bridge = ? AND slot = ?", bridge, msgpack.encode(slot))

    def _run(self, statement: str, *values: object) -> list[tuple[bytes]]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            log.error("%s: %s; apps' flows will not outlast a restart", self._path, error)
            return []


class Claims:
    """Those on one bridge. Flows are as the switch spells them."""

    def __init__(self, file: ClaimFile, bridge: str, loaded: Collection[str]) -> None:
        """What belonged to an app that is no longer `loaded` now belongs to nobody."""
        self._file, self._bridge = file, bridge
        self._claims: dict[Hashable, Claim] = {}
        self._cookies: Counter[tuple[str, int, int]] = Counter()
        for claim in file.read(bridge):
            if claim.app in loaded:
                self._remember(claim)
            else:
                file.erase(bridge, claim.slot)

    def __bool__(self) -> bool:
        return bool(self._claims)

    def flows(self) -> list[tuple[str, LiveFlow]]:
        return [(claim.app, claim.flow) for claim in self._claims.values() if claim.flow]

    def definitions(self, kind: int) -> dict[int, str]:
        """The groups or the meters, by id, each with its app."""
        found = (claim for claim in self._claims.values() if claim.definition[0] == kind)
        return {claim.definition[1]: claim.app for claim in found}

    def owner(self, flow: LiveFlow) -> str | None:
        """None also for an app's flow that somebody else has changed since."""
        claim = self._claims.get(live_identity(flow))
        return claim.app if claim and claim.flow and _is_same(claim.flow, flow) else None

    def has_cookie(self, app: str, table: int, cookie: int) -> bool:
        return self._cookies[app, table, cookie] > 0

    def add(self, claim: Claim) -> None:
        self._forget(claim.slot)
        self._remember(claim)
        self._file.write(self._bridge, claim)

    def drop(self, slot: Hashable) -> Claim | None:
        if claim := self._forget(slot):
            self._file.erase(self._bridge, slot)
        return claim

    def unclaimed(self, live: Iterable[LiveFlow]) -> list[LiveFlow]:
        """Given all that the bridge holds, end the claims on what is gone, and return the rest."""
        gone = {slot for slot, claim in self._claims.items() if claim.flow}
        rest = []
        for flow in live:
            if gone and self.owner(flow):
                gone.remove(live_identity(flow))
            else:
                rest.append(flow)
        for slot in gone:
            self.drop(slot)
        return rest

    def _remember(self, claim: Claim) -> None:
        self._claims[claim.slot] = claim
        if claim.flow:
            self._cookies[claim.app, claim.flow.table, claim.flow.cookie] += 1

    def _forget(self, slot: Hashable) -> Claim | None:
        if (claim := self._claims.pop(slot, None)) and claim.flow:
            self._cookies[key := (claim.app, claim.flow.table, claim.flow.cookie)] -= 1
            if not self._cookies[key]:
                del self._cookies[key]
        return claim


def _is_same(one: LiveFlow, other: LiveFlow) -> bool:
    return (one.cookie, one.instructions) == (other.cookie, other.instructions)
