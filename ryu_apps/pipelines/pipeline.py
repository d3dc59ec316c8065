"""What the rest of the program knows of a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ryu_apps.model.cluster import Change, View
from ryu_apps.model.resource import Key
from ryu_apps.openflow.actions import Action
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.flow import Stage
from ryu_apps.openflow.messages import Message
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Rule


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
    root: Rule
    """Yields everything that belongs on a node's bridge."""
    nodes: Callable[[View], Iterable[str]]
    """The nodes that should have this bridge."""
    concerns: Callable[[View, Sequence[Change]], Iterable[Place]]
    """Where changes have to arrive before they have their full effect."""
    link: Callable[[View, str, Mapping[str, Port], int, int, str], Link | None]
    """From a node, its ports, datapath and port keys, and an address: where it may be learned."""
    flushes: Callable[[Change], Iterable[tuple[str, Message]]]
    """Messages that end the connections of what is gone, each for one node or for "", all."""
    options: Sequence[Message] = ()
    """What a bridge must be told before it can take the flows."""
