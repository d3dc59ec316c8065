"""Conjunctive matches: "any of these, and any of those" in flows that add up, not multiply."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ryu_apps.openflow.actions import Action, conjunction
from ryu_apps.openflow.flow import Flow, Stage
from ryu_apps.openflow.match import Match, match
from ryu_apps.pipelines.shared_clauses import Vote


class Conjunction(NamedTuple):
    """A decision that takes effect when each of its clauses has a flow that matches."""

    table: Stage
    priority: int
    id: int
    clauses: tuple[str, ...]
    actions: tuple[Action, ...]
    says: str
    logical: str = ""

    def alternative(self, clause: str, conditions: Match) -> Flow:
        """One way to satisfy a clause."""
        if len(self.clauses) == 1:  # OVS wants two clauses at least
            return Flow(
                self.table,
                self.priority,
                conditions,
                *self.actions,
                says=self.says,
                logical=self.logical,
            )
        *_, vote, says = self.vote(clause, None)
        return Flow(
            self.table,
            self.priority,
            conditions,
            vote,
            says=says,
            shared=True,
            logical=self.logical,
        )

    def vote(self, clause: str, members: Hashable) -> Vote:
        """Let every member of a shared set satisfy a clause."""
        action = conjunction(self.id, self.clauses.index(clause) + 1, len(self.clauses))
        return Vote(
            members, self.table, self.priority, action, "one of the " + clause + " of {owner}"
        )

    def decision(self) -> list[Flow]:
        if len(self.clauses) == 1:
            return []
        decided = match(conj_id=self.id)
        return [
            Flow(
                self.table,
                self.priority,
                decided,
                *self.actions,
                says=self.says,
                logical=self.logical,
            )
        ]
