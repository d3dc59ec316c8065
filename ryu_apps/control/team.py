"""What a controller knows of all the controllers, itself included. Here it is the only one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from ryu_apps.control.follower import Followers, Standing
from ryu_apps.model.bindings import MacBinding
from ryu_apps.model.cluster import Change
from ryu_apps.model.resource import Key
from ryu_apps.openflow.replies import Port

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

Drive = Callable[[], None]
"""Keeps a switch in step, and returns once it disconnects or its follower is stopped."""


class Member(Struct):
    name: str
    leads: bool
    switches: int


class Team:
    """`shared.team` has the same for several controllers."""

    def __init__(self, followers: Followers, name: str) -> None:
        self.followers, self.name = followers, name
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

    def members(self) -> list[Member]:
        switches = sum(one.ports is not None for one in self.followers.values())
        return [Member(self.name, True, switches)]

    def catch_up(self) -> bool:
        """Wait to know all that any controller has acknowledged. False if that cannot be had."""
        return True

    def standing(self, node: str, target: str) -> Standing | None:
        """How a bridge or an agent is doing, or None if it is connected to no controller."""
        follower = self.followers.get((node, target))
        return follower.standing(self.name) if follower else None

    def troubles(self) -> Iterator[Standing]:
        """The statuses of the bridges and agents that have refused something."""
        troubled = (one for one in self.followers.values() if one.failure or one.is_isolating)
        return (one.standing(self.name) for one in troubled)

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        follower = self.followers.get((node, bridge))
        return follower.ports if follower else None

    def wait(self, revision: int, timeout: float, changes: Sequence[Change] = ()) -> None:
        """Return once every connected bridge and agent holds a revision."""
        self.followers.wait(revision, timeout, changes)

    def attend(self, channel: DatapathChannel, place: tuple[str, str], drive: Drive) -> None:
        """For as long as a connection lasts, drive its switch whenever it is ours."""
        drive()

    def stirred(self, place: tuple[str, str]) -> None:
        """A switch that we attend has changed its ports, or has disconnected."""

    def keep(self, key: Key, binding: MacBinding | None) -> None:
        """Record what this controller has learned, or with None has forgotten."""
        self._remember(key, binding)

    def _remember(self, key: Key, binding: MacBinding | None) -> None:
        ledger = self.followers.ledger
        if (old := ledger.cluster.at(key)) != binding:
            ledger.remember([Change(key, old, binding)])
