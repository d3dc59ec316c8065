"""What pods and ports have given up, until every switch has forgotten their connections."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from ryu_apps.control.ledger import Ledger
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.openflow.messages import Message
from ryu_apps.pipelines.bridges import PIPELINES

REMEMBERED = 1 << 18
"""For the sake of switches that are disconnected."""
_BETWEEN_TIDYINGS = 1024


class _Flush(NamedTuple):
    revision: int
    bridge: str
    node: str
    message: Message


class Released:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._flushes: deque[_Flush] = deque(maxlen=REMEMBERED)
        self._flushed: dict[tuple[str, str], int] = {}
        self._next_tidying = _BETWEEN_TIDYINGS
        ledger.listeners.append(self._notice)

    def unflushed(self, node: str, bridge: str, revision: int) -> set[Message]:
        """The flushes, up to those of `revision`, that a bridge has not made."""
        done = self._flushed.get((node, bridge), -1)
        return {
            flush.message
            for flush in takewhile(lambda flush: flush.revision > done, reversed(self._flushes))
            if flush.revision <= revision and flush.bridge == bridge and flush.node in ("", node)
        }

    def flushed(self, node: str, bridge: str, revision: int) -> None:
        self._flushed[node, bridge] = revision
        if len(self._flushes) > self._next_tidying:
            self._tidy()

    def _tidy(self) -> None:
        """Drop the flushes that every bridge has made."""
        done = {
            bridge: min(
                (
                    self._flushed.get((node, bridge), -1)
                    for node in pipeline.nodes(self._ledger.cluster)
                ),
                default=self._ledger.revision,
            )
            for bridge, pipeline in PIPELINES.items()
        }
        while self._flushes and self._flushes[0].revision <= done[self._flushes[0].bridge]:
            self._flushes.popleft()
        self._next_tidying = len(self._flushes) + _BETWEEN_TIDYINGS

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        self._flushes.extend(
            _Flush(self._ledger.revision, bridge, *flush)
            for change in changes
            if change.old
            for bridge, pipeline in PIPELINES.items()
            for flush in pipeline.flushes(change)
        )
