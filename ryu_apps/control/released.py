"""Addresses that pods have given up, until every switch has forgotten their connections."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import takewhile

from ryu_apps.control.ledger import Ledger
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.model.pods import Pod

REMEMBERED = 1 << 16
"""For the sake of switches that are disconnected."""


class Released:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._addresses: deque[tuple[int, str]] = deque(maxlen=REMEMBERED)
        self._flushed: dict[tuple[str, str], int] = {}
        ledger.listeners.append(self._notice)

    def unflushed(self, node: str, bridge: str, revision: int) -> set[str]:
        """The addresses released up to `revision` that a bridge has not flushed."""
        done = self._flushed.get((node, bridge), -1)
        recent = takewhile(lambda entry: entry[0] > done, reversed(self._addresses))
        return {address for released, address in recent if released <= revision}

    def flushed(self, node: str, bridge: str, revision: int) -> None:
        self._flushed[node, bridge] = revision

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        for _key, old, new in changes:
            kept = new.ip if isinstance(new, Pod) else None
            if isinstance(old, Pod) and old.status.port and old.ip != kept:
                self._addresses.append((self._ledger.revision, old.ip))
