"""Joins address sets to the conjunctions that name them, so that each set is worked out once.

One emitter yields a set's `Member`s, however many rules name the set, and each of those rules
yields a `Vote`. Each member then gets one flow, which carries all of the votes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Set
from typing import Any, NamedTuple

from ryu_apps.openflow.actions import Action
from ryu_apps.openflow.flow import MAX_ACTION_BYTES, Flow, Owned, Stage
from ryu_apps.openflow.match import Match
from ryu_apps.state.resource import Key


class Member(NamedTuple):
    """One match by which a packet is in a set."""

    set: Hashable
    conditions: Match


class Vote(NamedTuple):
    """Any member of a set satisfies one clause of a conjunction."""

    set: Hashable
    table: Stage
    priority: int
    action: Action
    says: str


_Template = tuple[Key, Stage, int, tuple[Action, ...], str]
"""A member's flow but for its match: owner, table, priority, actions and words."""


class _Join:
    def __init__(self) -> None:
        self.members: Counter[Match] = Counter()
        self.votes: Counter[tuple[Stage, int, Action, Key, str]] = Counter()
        self.templates: list[_Template] | None = None
        """None once the votes have changed."""
        self.changed: set[Match] = set()
        self.flows: dict[Match, list[Owned[Any]]] = {}


class SharedClauses:
    def __init__(self) -> None:
        self._joins: dict[Hashable, _Join] = defaultdict(_Join)
        self._changed: set[Hashable] = set()

    def count(self, owner: Key, entry: Member | Vote, step: int) -> None:
        """Add a member or a vote, with a `step` of 1, or withdraw it with -1."""
        join = self._joins[entry.set]
        self._changed.add(entry.set)
        if isinstance(entry, Member):
            _adjust(join.members, entry.conditions, step)
            join.changed.add(entry.conditions)
        else:
            _adjust(
                join.votes, (entry.table, entry.priority, entry.action, owner, entry.says), step
            )
            join.templates = None

    def recount(self) -> None:
        """Have all votes counted again, as when other owners are withheld."""
        for name, join in self._joins.items():
            join.templates = None
            self._changed.add(name)

    def changes(self, withheld: Set[Key]) -> Iterator[tuple[list[Owned[Any]], list[Owned[Any]]]]:
        """For each member whose flows are out of date: those that it had, and those that it has."""
        while self._changed:
            join = self._joins[name := self._changed.pop()]
            if join.templates is None:
                join.templates = list(_templates(join, withheld))
                join.changed.update(join.members)
            while join.changed:
                old = join.flows.pop(conditions := join.changed.pop(), [])
                if conditions in join.members:
                    join.flows[conditions] = [
                        Owned(
                            owner,
                            Flow(table, priority, conditions, *actions, says=says, shared=True),
                        )
                        for owner, table, priority, actions, says in join.templates
                    ]
                yield old, join.flows.get(conditions, [])
            if not join.members and not join.votes:
                del self._joins[name]


def _adjust(counts: Counter[Any], key: Hashable, step: int) -> None:
    counts[key] += step
    if not counts[key]:
        del counts[key]


def _templates(join: _Join, withheld: Set[Key]) -> Iterator[_Template]:
    """The votes of each table and priority, in runs that fit a flow. A run is its first owner's."""
    places: dict[tuple[Stage, int, str], list[tuple[Action, Key]]] = defaultdict(list)
    for table, priority, action, owner, says in join.votes:
        if owner not in withheld:
            places[table, priority, says].append((action, owner))
    for (table, priority, says), votes in places.items():
        votes.sort()
        most = MAX_ACTION_BYTES // len(votes[0][0].wire)
        for at in range(0, len(votes), most):
            actions, owners = zip(*votes[at : at + most], strict=True)
            yield min(owners), table, priority, actions, says
