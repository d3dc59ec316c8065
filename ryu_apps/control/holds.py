"""Places holds on what each write frees, and lifts them once the nodes have confirmed it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

import eventlet
from msgspec.structs import replace

from ryu_apps.control.membership import Membership
from ryu_apps.control.revision_log import Edit
from ryu_apps.intent.acls import ports_to_close
from ryu_apps.intent.stale_connections import stale_translations
from ryu_apps.intent.transitions import guards_for
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.netfilter.elements import NETFILTER
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.logical import Logical
from ryu_apps.state.cluster import Change, Draft
from ryu_apps.state.holds import URGENT_HOLDS, Hold, place_hold, queue_claims
from ryu_apps.state.resource import Key, every
from ryu_apps.state.store.log import Target

log = logging.getLogger(__name__)

SETTLING_SECONDS = 0.2
"""A switch confirms new flows before it has revalidated its datapath's copies of the old ones."""
_ROUND_SECONDS = 0.05


class Holds:
    """A hold is lifted by the next write, unless something waits for it. Then it takes its own."""

    def __init__(self, membership: Membership, is_contested: Callable[[Target], bool]) -> None:
        """A bridge `is_contested` while two switches claim it: its word may be the wrong one's."""
        self._membership, self._revisions, self._is_contested = (
            membership,
            membership.reconcilers.revisions,
            is_contested,
        )
        self._cluster = self._revisions.cluster
        self._settled_at: dict[Key, float] = {}
        """When each confirmed hold may be lifted."""
        self._revisions.lift_holds, self._revisions.place_holds = self._lifting, self._place

    def awaited(self, hold: Hold) -> Iterator[Target]:
        """The bridges and agents that have been programmed, and have yet to confirm a hold."""
        confirmed, flushing = (
            self._membership.reconcilers.confirmed,
            {one.node for one in hold.flushes},
        )
        for target in self._revisions.programmed:
            node, name = target
            if (
                _bridge_of(name) == hold.bridge
                and (confirmed.get(target, -1) < hold.revision or self._is_contested(target))
                and self._cluster.get(HostSubnet, node)
                and (node in flushing or PIPELINES[hold.bridge].is_on(self._cluster, node))
            ):
                yield target

    def lift_urgent(self, deadline: float = 0) -> None:
        """Lift the confirmed holds that something waits for, in a revision of their own.

        Until `deadline`, this waits for them to settle.
        """
        urgent = self._cluster.members(URGENT_HOLDS())
        if times := [when for key, when in self._survey().items() if key in urgent]:
            eventlet.sleep(max(min(max(times), deadline) - time.monotonic(), 0))
            if min(times) <= time.monotonic():
                self._revisions.write(lambda draft: None)

    def watch(self) -> None:
        """Notice when holds are confirmed, and lift the urgent ones that no writer waits for."""

        def any_unconfirmed() -> bool:
            return self._cluster.count(every(Hold)) > len(self._settled_at)

        while True:
            self._revisions.advanced.wait_for(
                lambda: any_unconfirmed() or self._cluster.count(URGENT_HOLDS())
            )
            eventlet.sleep(_ROUND_SECONDS)
            if self._membership.leads:
                self.lift_urgent()
            else:
                self._survey()

    def _survey(self) -> dict[Key, float]:
        """Find the confirmed holds. Oldest first, so that an absent node ends the search."""
        found, stuck, now = {}, set(), time.monotonic()
        for hold in sorted(self._cluster.find(every(Hold)), key=attrgetter("revision")):
            if hold.bridge in stuck:
                continue
            if not (late := next(self.awaited(hold), None)):
                settled = now + SETTLING_SECONDS * hold.needs_settling
                found[hold.key] = self._settled_at.get(hold.key, settled)
            elif PIPELINES[hold.bridge].is_on(self._cluster, late[0]):
                stuck.add(hold.bridge)
        self._settled_at = found
        return found

    def _lifting(self) -> Edit:
        """An edit that drops the holds that have settled, and marks those that have yet to."""
        settled = {key: when <= time.monotonic() for key, when in self._survey().items()}

        def lift(draft: Draft) -> None:
            for key, is_settled in settled.items():
                if is_settled:
                    draft.delete(key)
                elif isinstance(hold := draft.at(key), Hold):
                    draft.put(replace(hold, confirmed=True))

        return lift

    def _place(self, draft: Draft, changes: Sequence[Change]) -> bool:
        """Runs off the hub. Returns whether it may have changed the draft."""
        if not (bridges := self._revisions.programmed_kinds):
            return False
        replaced = [change for change in changes if change.old]
        for bridge in {_bridge_of(name) for name in bridges}:
            own = [
                one for one in replaced if isinstance(one.old, Logical) == (bridge == BR_INT.bridge)
            ]
            flushes = [flush for change in own for flush in PIPELINES[bridge].flushes(change)]
            flushes += stale_translations(draft.base, changes) if bridge == BR_INT.bridge else ()
            guards = guards_for(draft, changes) if bridge == BR0.bridge else ()
            closed = ports_to_close(draft, changes) if bridge == BR_INT.bridge else ()
            place_hold(draft, self._revisions.revision + 1, bridge, own, flushes, guards, closed)
        if not draft.count(every(Hold)):
            return False
        queue_claims(draft, changes)
        return True


def _bridge_of(target: str) -> str:
    """An agent's rules name the same addresses as br0's flows."""
    return BR0.bridge if target == NETFILTER else target
