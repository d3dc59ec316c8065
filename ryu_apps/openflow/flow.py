"""Flows and meters as values, and the cookie that leads from a flow back to its owner."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast
from zlib import crc32

from msgspec import Struct

from ryu_apps.openflow.actions import Action, actions_text, actions_wire, load, resubmit
from ryu_apps.openflow.fields import REG, Term
from ryu_apps.openflow.match import Match, match, match_text
from ryu_apps.resources.hooks import APP_TABLES
from ryu_apps.state.resource import Key

_REASON = (1 << 20) - 1
"""The bits of a cookie that are not its owner's."""
MAX_ACTION_BYTES = 32 << 10
"""In one flow. An OpenFlow message holds 64 KiB, and a flow must also fit in a switch's reply."""
OWN_METERS = 1 << 24
"""On a switch, our meters' ids lie above this, and leave the low ones to other apps."""
PIECE = REG[8].bits(0, 16, name="piece", purpose="The piece of a split flow to run next, or 0.")


class Stage(IntEnum):
    """The base of a pipeline's tables: each member is a number and a purpose."""

    purpose: str

    def __new__(cls, number: int, purpose: str = "") -> Any:
        member = int.__new__(cls, number)
        member._value_ = number
        member.purpose = purpose
        return member

    @cached_property
    def title(self) -> str:
        return self.name.lower().replace("_", " ")


class _PlainStage(Stage):
    @cached_property
    def title(self) -> str:
        return f"{'app' if self in APP_TABLES else 'other'} {self:d}"


@lru_cache(maxsize=256)
def plain_table(number: int) -> Stage:
    """A table that no pipeline declares, such as an app's."""
    members = {"PLAIN": (number, "Holds the flows of other apps.")}
    return cast("Stage", cast("Any", _PlainStage)("Plain", members).PLAIN)


def app_key(app: str) -> Key:
    """Names another Ryu app as an owner."""
    return Key("App", "", app)


class Item(Protocol):
    """Something that a pipeline puts on a node: a flow, a meter, a netfilter element."""

    @property
    def slot(self) -> Hashable:
        """Where it goes. A node holds one item in each slot."""

    def merged(self, claims: Sequence[Any]) -> Sequence[Item]:
        """Combine all the items that claim this slot, of which this is the first.

        The first item returned takes the slot. Any others hold what did not fit in it.
        """


ItemT_co = TypeVar("ItemT_co", bound=Item, covariant=True)


class Owned(Struct, Generic[ItemT_co], frozen=True, order=True, gc=False, cache_hash=True):
    owner: Key
    item: ItemT_co


def is_foundation(owner: Key) -> bool:
    """Whether it owns the flows that a whole bridge rests on, rather than one resource's."""
    return owner.kind in ("Node", "Pipeline")


class _FlowFields(NamedTuple):
    slot: tuple[Stage, int, Match]
    actions: tuple[Action, ...]
    says: str
    shared: bool
    logical: str


class Flow(_FlowFields):
    """One flow. With no actions it drops.

    `says` tells a trace's reader what the flow means. It may name `{owner}`, the packet's
    `{source}` and `{destination}`, and any of the pipeline's registers, as in `{src_vnid}`.
    A `shared` flow adds its actions to those of other owners' flows with the same match.
    `logical` is the logical flow that it was translated from, if any, in OVN's notation.
    """

    __slots__ = ()

    def __new__(
        cls, table: Stage, priority: int, match: Match, *actions: Action,
        says: str = "", shared: bool = False, logical: str = "",
    ) -> Flow:  # fmt: skip
        return tuple.__new__(cls, ((table, priority, match), actions, says, shared, logical))

    @property
    def table(self) -> Stage:
        return self.slot[0]

    @property
    def priority(self) -> int:
        return self.slot[1]

    @property
    def match(self) -> Match:
        return self.slot[2]

    @property
    def is_clause(self) -> bool:
        """Whether it is a clause of conjunctions, which no packet ever visits."""
        return self.shared and self.actions[0].text.startswith("conjunction(")

    def matching(self, conditions: Match) -> Flow:
        """The same flow, for other packets."""
        return tuple.__new__(Flow, ((*self.slot[:2], conditions), *self[1:]))

    def merged(self, claims: Sequence[Flow]) -> Sequence[Flow]:
        # OVS allows no ordinary action beside a conjunction, and such a flow decides by itself.
        if plain := [flow for flow in claims if not flow.shared]:
            return [min(plain)]
        pieces = _in_pieces(sorted(dict.fromkeys([flow.actions for flow in claims])))
        return list(self._as_clauses(pieces) if self.is_clause else self._as_calls(pieces))

    def _as_clauses(self, pieces: list[list[Action]]) -> Iterator[Flow]:
        """Give each piece a match that means the same: PIECE is 0, under a mask of its own."""
        for number, actions in enumerate(pieces):
            yield self._piece(self.priority, PIECE.equals(0, number), actions)

    def _as_calls(self, pieces: list[list[Action]]) -> Iterator[Flow]:
        """Have the first piece call the others, each of which clears PIECE before it acts."""
        numbers = range(1, len(pieces))
        calls = [one for n in numbers for one in (load(PIECE, n), resubmit(self.table))]
        yield self._piece(self.priority, PIECE.equals(0, 0), pieces[0] + calls)
        for n in numbers:
            yield self._piece(self.priority + 1, PIECE.equals(n), [load(PIECE, 0), *pieces[n]])

    def _piece(self, priority: int, condition: Term, actions: list[Action]) -> Flow:
        conditions = match(*self.match, condition) if condition.mask else self.match
        return Flow(
            self.table, priority, conditions, *actions,
            says=self.says, shared=True, logical=self.logical,
        )  # fmt: skip

    def __str__(self) -> str:
        conditions = ",".join(filter(None, (f"priority={self.priority}", match_text(self.match))))
        return f"table={self.table:d}, {conditions} actions={actions_text(self.actions) or 'drop'}"


def _in_pieces(shares: Sequence[tuple[Action, ...]]) -> list[list[Action]]:
    """Join several flows' actions into as few lists as hold them, keeping each flow's together."""
    whole = [action for actions in shares for action in actions]
    if len(actions_wire(whole)) <= MAX_ACTION_BYTES:
        return [whole]
    pieces: list[list[Action]] = [[]]
    room = MAX_ACTION_BYTES
    for actions in shares:
        if (size := len(actions_wire(actions))) > room:
            pieces.append([])
            room = MAX_ACTION_BYTES
        pieces[-1] += actions
        room -= size
    return pieces


class Meter(NamedTuple):
    """A limit on packets to the controller."""

    id: int
    per_second: int
    burst: int

    @property
    def slot(self) -> int:
        """Its id on the switch."""
        return OWN_METERS + self.id

    def merged(self, claims: Sequence[Meter]) -> Sequence[Meter]:
        return [self]


@lru_cache(maxsize=1 << 14)
def _owner_bits(owner: Key) -> int:
    digest = blake2b(str(owner).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") & ~_REASON


def cookie_for(owner: Key, table: Stage, reason: str) -> int:
    """The owner in the high 44 bits, and the table and reason in the low 20."""
    return _owner_bits(owner) | crc32(f"{table._name_} {reason}".encode()) & _REASON


def cookie(owned: Owned[Flow]) -> int:
    flow = owned.item
    return cookie_for(owned.owner, flow.slot[0], flow.logical or flow.says)


def is_cookie_of(number: int, owner: Key) -> bool:
    return number & ~_REASON == _owner_bits(owner)


def flow_line(owned: Owned[Flow]) -> str:
    """The flow as `ovs-ofctl add-flows` reads it."""
    return f"cookie={cookie(owned):#x}, {owned.item}"
