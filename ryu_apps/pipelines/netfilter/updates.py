"""The messages between the controller and a node's agent."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

from ryu_apps.pipelines.netfilter.elements import Set

POLL_SECONDS = 10
"""How long the controller holds a poll for which it has nothing."""

Words = Annotated[str, Meta(pattern=r"^[a-z0-9_./ ]*$(?!\n)", max_length=100)]
"""Text that cannot end an nft statement or begin another."""


class Poll(Struct, frozen=True, forbid_unknown_fields=True):
    """Acknowledges an update, and asks for the next."""

    agent: Annotated[str, Meta(min_length=1, max_length=64)]
    """Differs each time that an agent starts."""
    done: Annotated[int, Meta(ge=0, le=1 << 53)] = 0
    """The number of the last update that it dealt with."""
    error: Annotated[str, Meta(max_length=4096)] = ""
    """Why it could not make that update."""
    egress_ip: Words = ""
    """The egress IP that the error is about, if it is about one."""
    leaving: bool = False
    """It is stopping, so nobody should wait for it."""


class Update(Struct, frozen=True):
    """One transaction. With the number that was just acknowledged, it holds nothing new."""

    number: int
    reset: bool = False
    """`put` is everything that the node is to hold."""
    put: list[tuple[Set, Words, Words]] = []
    delete: list[tuple[Set, Words]] = []
