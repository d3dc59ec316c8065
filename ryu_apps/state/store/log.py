"""What the controller needs of a store."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Resource

Target = tuple[str, str]
"""A node, and one of its bridges or "netfilter"."""


class Snapshot(NamedTuple):
    revision: int
    """0 for an empty store; each commit adds one."""
    resources: list[Resource]


class Store(Protocol):
    """A durable log of revisions. Calls may block, and may come from any thread, one at a time."""

    def snapshot(self) -> Snapshot: ...

    def commit(self, base: int, changes: Sequence[Change]) -> int:
        """Make all the changes durable on top of revision `base`, or none. Returns the new one."""

    def programmed(self) -> list[Target]:
        """The bridges and agents that were marked. Marks are in no revision."""

    def mark_programmed(self, target: Target) -> None: ...

    def close(self) -> None: ...


def presumed_programmed(resources: Iterable[Resource]) -> list[Target]:
    """The marks for a store of format 1, which has none: any of its nodes may hold flows."""
    nodes = [one.name for one in resources if isinstance(one, HostSubnet)]
    return [(node, bridge) for node in nodes for bridge in ("br0", "br-int")]
