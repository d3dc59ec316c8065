"""A store that keeps nothing, for a controller whose cluster lives in Kubernetes."""

from __future__ import annotations

from collections.abc import Sequence

from ryu_apps.state.cluster import Change
from ryu_apps.state.store.log import Snapshot, Target


class NoStore:
    def snapshot(self) -> Snapshot:
        return Snapshot(0, [])

    def commit(self, base: int, changes: Sequence[Change]) -> int:
        return base + 1

    def programmed(self) -> list[Target]:
        return []

    def mark_programmed(self, target: Target) -> None:
        pass

    def close(self) -> None:
        pass
