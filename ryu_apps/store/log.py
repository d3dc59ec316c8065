"""What the controller needs of a store."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ryu_apps.model.cluster import Change
from ryu_apps.model.resource import Resource


class Snapshot(NamedTuple):
    revision: int
    """0 for an empty store; each commit adds one."""
    resources: list[Resource]


class Store(Protocol):
    """A durable log of revisions. Calls may block, and may come from any thread, one at a time."""

    def snapshot(self) -> Snapshot: ...

    def commit(self, base: int, changes: Sequence[Change]) -> int:
        """Make all the changes durable on top of revision `base`, or none. Returns the new one."""

    def close(self) -> None: ...
