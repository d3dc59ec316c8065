"""`Pipeline`: a bridge's tables and root emitter, as the rest of the program sees them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ryu_apps.openflow.actions import Action
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.flow import Flow, Stage, plain_table
from ryu_apps.openflow.messages import Message
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Emitter
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.holds import Flush
from ryu_apps.state.resource import Key, every

Isolate = Callable[[View, str, Key], Iterable[Key | Flow]]
"""What else it takes to close an owner on a node, once that owner's own flows are withheld.

That is further owners to withhold, which needs no room in any table, and sometimes a drop.
"""


IsUnused = Callable[[Stage, int], bool]
"""Asks the switch whether no packet has ever matched the flows of a table and priority."""


class Place(NamedTuple):
    """A node's bridge or, with a name, one port of it."""

    node: str
    port: str = ""


class Link(NamedTuple):
    """Where a neighbour's address is resolved, and how the controller sends there."""

    name: str
    """Addresses are unique within it."""
    owner: Key
    """The resource that has the address."""
    capacity: int
    """The most bindings that the owner may have."""
    plug: Place | None
    """The OVS port that the address lies behind, where that is known."""
    probe: tuple[Action, ...]
    """Turns a request for the address into one from the router, and sends it on the link."""
    resume: tuple[Action, ...]
    """Sends on a held packet, once its registers and its destination MAC are in place."""
    refuse: tuple[Action, ...]
    """Sends an ICMP error back, from the router, to the source of a held packet."""


@dataclass(frozen=True, eq=False)
class Pipeline:
    bridge: str
    tables: type[Stage]
    registers: Sequence[Bits]
    root: Emitter
    """Yields everything that belongs on a node's bridge."""
    is_on: Callable[[View, str], bool]
    """Whether a node should have this bridge."""
    isolate: Isolate
    concerns: Callable[[View, Sequence[Change]], Iterable[Place]]
    """The ports that changes wait for, and the bridges, of those that were never programmed."""
    link: Callable[[View, str, Mapping[str, Port], int, int, str], Link | None]
    """From a node, its ports, datapath and port keys, and an address: where it may be learned."""
    flushes: Callable[[Change], Iterable[Flush]]
    """The connections that a change ends."""
    flush_messages: Callable[[Sequence[Flush], IsUnused], Iterable[Message]]
    options: Sequence[Message] = ()
    """What a bridge must be told before it can take the flows."""

    def stage(self, table: int) -> Stage:
        """Any table, whether or not it is one of `tables`."""
        return self.tables(table) if table in set(self.tables) else plain_table(table)

    def nodes(self, view: View) -> list[str]:
        """The nodes that should have this bridge."""
        return [node.name for node in view.find(every(HostSubnet)) if self.is_on(view, node.name)]
