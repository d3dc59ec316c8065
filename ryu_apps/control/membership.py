"""The membership of a controller that runs alone. `ha` and `kubernetes` extend it to several."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from ryu_apps.control.reconciler import Reconcilers, SyncStatus
from ryu_apps.openflow.replies import Port
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Key

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

Drive = Callable[[], None]
"""Keeps a switch in step, and returns once it disconnects or its reconciler is stopped."""


class ControllerStatus(Struct):
    name: str
    leads: bool
    switches: int


class Membership:
    def __init__(self, reconcilers: Reconcilers, name: str) -> None:
        self.reconcilers, self.name = reconcilers, name
        self.on_binding: Callable[[MacBinding], None] = lambda binding: None
        """Hears of what another controller has learned, before the cluster does."""

    @property
    def leads(self) -> bool:
        """Whether this one does the work that is done for all, such as watching egress nodes."""
        return True

    @property
    def in_touch(self) -> bool:
        """Whether this one would hear of another's write."""
        return True

    @property
    def expects_switches(self) -> bool:
        """Whether a switch that is connected to no controller counts as lost."""
        return True

    def close(self) -> None:
        self.reconcilers.revisions.close()

    def require_agents_welcome(self) -> None:
        """Raise if agents should turn to another controller."""

    def members(self) -> list[ControllerStatus]:
        switches = sum(one.ports is not None for one in self.reconcilers.values())
        return [ControllerStatus(self.name, True, switches)]

    def catch_up(self) -> bool:
        """Wait to know all that any controller has acknowledged. False if that cannot be had."""
        return True

    def sync_status(self, node: str, target: str) -> SyncStatus | None:
        """How a bridge or an agent is doing, or None if it is connected to no controller."""
        reconciler = self.reconcilers.get((node, target))
        return reconciler.sync_status(self.name) if reconciler else None

    def troubles(self) -> Iterator[SyncStatus]:
        """The statuses of the bridges and agents that have refused something."""
        troubled = (one for one in self.reconcilers.values() if one.failure or one.is_isolating)
        return (one.sync_status(self.name) for one in troubled)

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        reconciler = self.reconcilers.get((node, bridge))
        return reconciler.ports if reconciler else None

    def wait(self, revision: int, timeout: float, changes: Sequence[Change] = ()) -> None:
        """Return once every connected bridge and agent holds a revision."""
        self.reconcilers.wait(revision, timeout, changes)

    def attend(self, channel: DatapathChannel, place: tuple[str, str], drive: Drive) -> None:
        """For as long as a connection lasts, drive its switch whenever it is ours."""
        drive()

    def stirred(self, place: tuple[str, str]) -> None:
        """A switch that we attend has changed its ports, or has disconnected."""

    def keep(self, key: Key, binding: MacBinding | None) -> None:
        """Record what this controller has learned, or with None has forgotten."""
        self._remember(key, binding)

    def _remember(self, key: Key, binding: MacBinding | None) -> None:
        revisions = self.reconcilers.revisions
        if (old := revisions.cluster.at(key)) != binding:
            revisions.remember([Change(key, old, binding)])
