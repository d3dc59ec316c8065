"""Holds: freed addresses, VNIDs, keys and ids, kept from reuse until every node has let them go.

A node that has missed a change still takes a freed value for its former owner's. So allocation
passes held values over, and a resource that asks for one by name is hidden from the pipelines,
which closes it, until the hold is lifted.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, cast

from msgspec.structs import replace

from ryu_apps.state.cluster import Change, Cluster, Delta, Draft, View
from ryu_apps.state.resource import Index, Key, Lookup, Metadata, Resource, every

Identifier = tuple[str | int, ...]
"""A look-up as the store keeps it: the name of its index, then its values."""

HELD: Index[Hold] = Index()
"""(*identifier)"""
HIDING: Index[Hold] = Index()
"""(key of a resource that waits for the hold), or () for all that hold up any traffic."""
FLUSHING: Index[Hold] = Index()
"""(): the holds that end connections."""
GUARDING: Index[Hold] = Index()
"""(): the holds that have guards."""
URGENT_HOLDS: Index[Hold] = Index()
"""(): the holds that must be lifted as soon as they can be, and not with the next write."""


class Ends(NamedTuple):
    """One direction of a connection, as conntrack has it. What is left out may be anything."""

    source: str = ""
    destination: str = ""
    source_port: int = 0
    destination_port: int = 0


class Connections(NamedTuple):
    original: Ends = Ends()
    reply: Ends = Ends()
    protocol: str = ""


class Flush(NamedTuple):
    """Connections to end: those of a pod's address on every node, or of a zone on one."""

    address: str = ""
    node: str = ""
    zone: int = 0
    only: Connections | None = None
    """Narrows it to some translated connections. With no zone, those of every zone."""


class Guard(NamedTuple):
    """Connections to deny until every node has a write: from CIDRs to CIDRs, on some ports."""

    clients: tuple[str, ...]
    servers: tuple[str, ...]
    ports: tuple[tuple[str, int, int], ...]
    """Each a protocol, and its first and last port."""


class Hold(Resource, frozen=True):
    """What one revision holds back on one kind of bridge. It is stored, but is no user's kind."""

    plural: ClassVar[str] = "holds"

    revision: int
    bridge: str
    freed: tuple[tuple[Identifier, Key], ...] = ()
    """Each value, with its former owner."""
    flushes: tuple[Flush, ...] = ()
    waiting: tuple[tuple[Identifier, Key], ...] = ()
    """Each value that has been asked for meanwhile, with its next owner."""
    guards: tuple[Guard, ...] = ()
    closed: tuple[Key, ...] = ()
    """Logical ports that would be open too soon, if they did not wait for the other nodes."""
    in_use: bool = False
    """Something that it flushes is in use again, so a restart must not repeat the flush."""
    confirmed: bool = False
    """Every node has confirmed it. Its values may be allocated, but their new owners still wait."""

    @property
    def hidden(self) -> set[Key]:
        return {key for _, key in self.waiting}.union(self.closed)

    @property
    def closes(self) -> bool:
        """Whether it holds up any traffic."""
        return bool(self.waiting or self.closed or self.guards)

    @property
    def needs_settling(self) -> bool:
        """Whether hosts that are already sending will take its values the moment it is lifted."""
        tags = ("vnid", "datapath-key")
        return self.closes or any(identifier[0] in tags for identifier, _ in self.freed)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from {HELD(*identifier) for identifier, _ in self.freed}
        yield from map(HIDING, self.hidden)
        if self.closes:
            yield HIDING()
        if self.flushes:
            yield FLUSHING()
        if self.guards:
            yield GUARDING()
        if self.closes or self.in_use:
            yield URGENT_HOLDS()


_HOLDS = every(Hold)


def is_held(draft: Draft, lookup: Lookup[Any]) -> bool:
    """Whether a node may know a value that is free in the draft, as one freed by this write."""
    if draft.base.count(lookup):
        return True
    if not draft.count(_HOLDS):
        return False
    held = HELD(*_identifier(lookup))
    return bool(draft.count(held)) and not all(hold.confirmed for hold in draft.find(held))


def place_hold(
    draft: Draft,
    revision: int,
    bridge: str,
    changes: Sequence[Change],
    flushes: Collection[Flush],
    guards: Collection[Guard] = (),
    closed: Collection[Key] = (),
) -> None:
    """Hold what some changes free, all of which concern one kind of bridge."""
    freed = tuple(
        (_identifier(lookup), key)
        for key, old, new in changes
        if old
        for lookup in set(old.identifiers()).difference(new.identifiers() if new else ())
    )
    if freed or flushes or guards or closed:
        zones = {identifier[1:] for identifier, _ in freed if identifier[0] == "zone"}
        draft.put(
            Hold(
                metadata=Metadata(name=f"{revision}.{bridge}"),
                revision=revision,
                bridge=bridge,
                freed=freed,
                flushes=tuple(flushes),
                guards=tuple(guards),
                closed=tuple(sorted(closed)),
                in_use=any(one.zone and (one.node, one.zone) not in zones for one in flushes),
            )
        )


def queue_claims(draft: Draft, changes: Sequence[Change]) -> None:
    """Have each changed resource wait for the holds on the values that it takes from others."""
    claims: dict[Key, list[tuple[Identifier, Key]]] = {}
    for key, old, new in changes:
        for hold in draft.find(HIDING(key)):
            claims.setdefault(hold.key, [])
        if new and not new.restricts:
            for lookup in set(new.identifiers()).difference(old.identifiers() if old else ()):
                for hold in draft.find(HELD(*(identifier := _identifier(lookup)))):
                    claims.setdefault(hold.key, []).append((identifier, key))
    for hold_key, claimed in claims.items():
        draft.put(_with_claims(draft, cast("Hold", draft.at(hold_key)), claimed))


def _with_claims(view: View, hold: Hold, claims: list[tuple[Identifier, Key]]) -> Hold:
    """An owner may have its own value back at once. One that gave up its claim stops waiting."""
    owners: dict[Identifier, set[Key]] = {}
    for identifier, owner in hold.freed:
        owners.setdefault(identifier, set()).add(owner)
    waiting = [claim for claim in claims if owners[claim[0]] != {claim[1]}]
    in_use = hold.in_use or (len(waiting) < len(claims) and bool(hold.flushes))
    for identifier, key in hold.waiting:
        if (resource := view.at(key)) and identifier in map(_identifier, resource.identifiers()):
            waiting.append((identifier, key))
    return replace(hold, waiting=tuple(waiting), in_use=in_use)


def with_visibility(cluster: Cluster, changes: Iterable[Change], delta: Delta) -> Delta:
    """Add to a delta the look-ups of the resources that its holds hide or reveal."""
    if HIDING() not in delta:
        return delta
    holds = [hold for _, *both in changes for hold in both if isinstance(hold, Hold)]
    wider = {question: set(keys) for question, keys in delta.items()}
    for key in {key for hold in holds for key in hold.hidden}:
        for question in (key, *resource.lookups()) if (resource := cluster.at(key)) else ():
            wider.setdefault(question, set()).add(key)
    return cast("Delta", wider)


def waits(view: View, key: Key) -> list[str]:
    """The held values that a resource waits for, in words."""
    entries = (entry for hold in view.find(HIDING(key)) for entry in hold.waiting)
    values = {f"{what[0]} {what[-1]}" for what, waiter in entries if waiter == key}
    return sorted(values) or ["former ACLs"] * bool(view.count(HIDING(key)))


def _identifier(lookup: Lookup[Any]) -> Identifier:
    index, *values = cast("tuple[Any, ...]", lookup)
    return index.name, *values
