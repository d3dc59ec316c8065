"""Shares the switches out among the controllers that they are connected to."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import eventlet

from ryu_apps.control.ha import roles
from ryu_apps.control.ha.leased_state import LeasedState, Topic
from ryu_apps.control.membership import Drive
from ryu_apps.control.signal import Signal
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.supervisor import supervise

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

_PLAN_SECONDS = 0.02
_RETRY_SECONDS = 0.2


def share_out(offers: Mapping[str, Collection[str]], held: Mapping[str, str]) -> dict[str, str]:
    """A controller for each switch, from those that offer. The same input gives the same plan.

    A switch stays where it is, unless moving it makes the loads more even.
    """
    plan = {switch: held[switch] for switch, able in offers.items() if held.get(switch) in able}
    load = Counter(plan.values())

    def idlest(switch: str) -> str:
        return min(offers[switch], key=lambda controller: (load[controller], controller))

    for switch in [*sorted(offers.keys() - plan.keys()), *sorted(plan)]:
        present, best = plan.get(switch), idlest(switch)
        if present is None or load[present] > load[best] + 1:
            plan[switch] = best
            load.update({best: 1, present or "": -1})
    return plan


class Mastership:
    """Every controller offers for the switches that it is connected to, and claims its share.

    Of several claims, the latest holds. Its revision in etcd goes into the generation id.
    """

    def __init__(
        self, leased: LeasedState, catch_up: Callable[[], bool], stop: Callable[[str], None]
    ) -> None:
        """`stop` ends the driving of a switch."""
        self._leased, self._catch_up, self._stop = leased, catch_up, stop
        self.attended: dict[str, DatapathChannel] = {}
        self.offers = Topic(leased, "offers", bool)
        self._claims = Topic(leased, "claims", bool, lasting=False)
        self._plan: dict[str, str] = {}
        self._outdated = False
        self._seats: defaultdict[str, Signal] = defaultdict(Signal)
        self._ours: dict[str, int] = {}
        """The revision of each claim that we act on."""
        for topic in (self.offers, self._claims):
            topic.listeners.append(self._notice)

    def holder(self, switch: str) -> str | None:
        claims = self._claims.about(switch)
        return max(claims, key=lambda author: claims[author].since, default=None)

    def attend(self, channel: DatapathChannel, switch: str, drive: Drive) -> None:
        """For as long as a connection lasts, drive its switch whenever it is ours."""
        seat = self._seats[switch]
        seat.wait_for(lambda: switch not in self.attended)
        self.attended[switch] = channel
        try:
            with suppress(DisconnectedError):
                roles.stand_by(channel)
                self.offers.show(switch, True)
                while channel.is_open:
                    seat.wait_for(lambda: self._is_due(switch) or not channel.is_open)
                    if channel.is_open:
                        self._hold(channel, switch, drive)
        finally:
            self.offers.show(switch, None)
            del self.attended[switch]
            seat.notify()

    def stirred(self, switch: str) -> None:
        self._seats[switch].notify()

    def _is_due(self, switch: str) -> bool:
        return self._plan.get(switch) == self._leased.me and not self._outdated

    def _hold(self, channel: DatapathChannel, switch: str, drive: Drive) -> None:
        self._show_claim(switch, True)
        try:
            if claim := self._claims.about(switch).get(self._leased.me):
                self._ours[switch] = claim.since
            if claim and self._fence(channel, switch):
                drive()
            else:
                eventlet.sleep(_RETRY_SECONDS)
        finally:
            self._ours.pop(switch, None)
            self._show_claim(switch, None)

    def _fence(self, channel: DatapathChannel, switch: str) -> bool:
        """Shut the former master out, and then read whatever it may have sent the switch."""
        # Ids build on the switch's own, so that they still rise after etcd is made afresh. The
        # claim is checked after that is read, so that whoever claims later reads no less.
        generation = roles.generation(channel) + self._ours[switch]
        return (
            self._leased.sync()
            and self._stands(switch)
            and roles.take_over(channel, generation)
            and self._catch_up()
            and self._stands(switch)
        )

    def _stands(self, switch: str) -> bool:
        latest = max((note.since for note in self._claims.about(switch).values()), default=None)
        return latest == self._ours[switch]

    def _show_claim(self, switch: str, claim: bool | None) -> None:
        self._claims.show(switch, claim)
        self._leased.changed.wait_for(lambda: self._claims.is_settled(switch))

    def _notice(self, switch: str, *_: object) -> None:
        if switch in self._ours and not self._stands(switch):
            self._stop(switch)
        if not self._outdated:
            self._outdated = True
            eventlet.spawn_after(_PLAN_SECONDS, supervise, "mastership plan", self._plan_again)

    def _plan_again(self) -> None:
        held = {switch: self.holder(switch) or "" for switch in self._claims.notes}
        self._plan, self._outdated = share_out(self.offers.notes, held), False
        for switch in self.attended:
            if self._is_due(switch):
                self._seats[switch].notify()
