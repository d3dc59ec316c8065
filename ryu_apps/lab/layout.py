"""The underlay that a lab is to build, as plain data."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from ryu_apps.resources.links import Settings


class SwitchPort(NamedTuple):
    switch: str
    number: int

    @property
    def device(self) -> str:
        """Named as Mininet does, if that fits in Linux's 15 characters."""
        usual = f"{self.switch}-eth{self.number}"
        return usual if len(usual) <= 15 else f"eth{self.number}"


class Trunk(NamedTuple):
    """A link between two switches."""

    near: SwitchPort
    far: SwitchPort
    link: Settings

    @property
    def ends(self) -> tuple[SwitchPort, SwitchPort]:
        return self.near, self.far


class HostPort(NamedTuple):
    """Where a `Topo` has a host, and so where a node goes."""

    host: str
    port: SwitchPort
    link: Settings
    ip: str = ""


class Layout(Struct, frozen=True):
    """With no switches, the underlay is one Linux bridge."""

    link: Settings = {}
    """For every link of the underlay, where nothing else says."""
    switches: dict[str, str] = {}
    """Their datapath ids, by name."""
    trunks: list[Trunk] = []
    hosts: list[HostPort] = []
    bare: bool = False
    """The switches forward nothing but what an app tells them to."""
    controlled: bool = False
    """The switches connect to the lab's controllers, for the apps there."""

    def islands(self, trunks: list[Trunk] | None = None) -> int:
        """How many groups of switches the trunks, or only these, leave unconnected."""
        groups = {name: {name} for name in self.switches}
        for near, far, _ in self.trunks if trunks is None else trunks:
            if (group := groups[near.switch]) is not groups[far.switch]:
                group |= groups[far.switch]
                groups.update(dict.fromkeys(group, group))
        return len({id(group) for group in groups.values()})

    @property
    def needs_spanning_tree(self) -> bool:
        """Whether the switches work by themselves, and have a loop."""
        return not self.bare and len(self.trunks) > len(self.switches) - self.islands()
