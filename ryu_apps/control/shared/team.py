"""Several controllers, each of which tells the others how its bridges and agents are doing."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import eventlet

from ryu_apps.control.follower import Followers, Standing, require_confirmed
from ryu_apps.control.shared.bindings import SharedBindings
from ryu_apps.control.shared.board import Board, Note, Topic
from ryu_apps.control.shared.ledger import SharedLedger
from ryu_apps.control.shared.shares import Shares
from ryu_apps.control.signal import spawn
from ryu_apps.control.team import Drive, Member, Team
from ryu_apps.errors import RyushiftError
from ryu_apps.model.bindings import MacBinding
from ryu_apps.model.cluster import Change
from ryu_apps.model.resource import Key
from ryu_apps.openflow.replies import Port
from ryu_apps.store.gateway import Gateway

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

Report = dict[str, Standing]
"""By `NODE/TARGET`."""

_ROUND_SECONDS = 0.5


class SharedTeam(Team):
    def __init__(self, etcd: Gateway, name: str) -> None:
        self._board = board = Board(etcd)
        self._ledger = SharedLedger(board)
        super().__init__(Followers(self._ledger), name)
        self._names = Topic(board, "members", str)
        self._reports = Topic(board, "reports", Report)
        self._ports = Topic(board, "ports", dict[str, Port])
        self._shares = Shares(board, self._ledger.catch_up, self._stop)
        self._bindings = SharedBindings(
            board, self._drives, lambda binding: self.on_binding(binding), self._remember
        )
        self._shown_ports: dict[str, Mapping[str, Port]] = {}
        self._replugged: set[str] = set()
        self._reports.listeners.append(self._notice)
        self._names.show("", name)
        board.start()
        spawn("log reader", self._ledger.follow)
        spawn("status reporter", self._report)
        spawn("housekeeping", self._keep_house)

    @property
    def leads(self) -> bool:
        return self._board.in_touch and self._eldest() == self._board.me

    @property
    def in_touch(self) -> bool:
        return self._board.in_touch

    def members(self) -> list[Member]:
        loads = Counter(map(self._shares.holder, self._shares.offers.notes))
        members = sorted((note.value, author) for author, note in self._names.about("").items())
        return [Member(name, author == self._eldest(), loads[author]) for name, author in members]

    def catch_up(self) -> bool:
        return self._ledger.catch_up()

    def standing(self, node: str, target: str) -> Standing | None:
        return super().standing(node, target) or self._reported(f"{node}/{target}")

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        if (ours := super().ports(node, bridge)) is not None:
            return ours
        if (reported := self._reported_ports(switch := f"{node}/{bridge}")) is not None:
            return reported
        if channel := self._shares.attended.get(switch):
            return channel.ports()
        return {} if self._shares.offers.about(switch) else None

    def wait(self, revision: int, timeout: float, changes: Sequence[Change] = ()) -> None:
        """Goes by what etcd holds, so that every controller can then be asked about it."""

        def behind() -> Iterator[str]:
            for place, standing in self._everyone():
                if standing.tried < revision or self._is_replugging(place):
                    yield place

        self._board.changed.wait_for(lambda: next(behind(), None) is None, timeout)
        require_confirmed(revision, changes, self.troubles(), behind())

    def troubles(self) -> Iterator[Standing]:
        return (standing for _, standing in self._everyone() if standing.error)

    def attend(self, channel: DatapathChannel, place: tuple[str, str], drive: Drive) -> None:
        self._shares.attend(channel, "/".join(place), drive)

    def stirred(self, place: tuple[str, str]) -> None:
        self._replugged.add(switch := "/".join(place))
        self._shares.stirred(switch)

    def keep(self, key: Key, binding: MacBinding | None) -> None:
        self._bindings.keep(key, binding)

    def _eldest(self) -> str | None:
        members = self._names.about("")
        return min(members, key=lambda author: members[author].since, default=None)

    def _drives(self, author: str, binding: MacBinding) -> bool:
        return self._shares.holder(f"{binding.node}/{binding.bridge}") == author

    def _stop(self, switch: str) -> None:
        node, _, bridge = switch.partition("/")
        if follower := self.followers.get((node, bridge)):
            follower.stop()

    def _everyone(self) -> Iterator[tuple[str, Standing]]:
        reports = (note.value for note in self._reports.about("").values())
        for place in set(self._shares.offers.notes).union(self._shares.attended, *reports):
            if standing := self._reported(place):
                yield place, standing

    def _reported(self, place: str) -> Standing | None:
        reports = self._reports.about("")
        # Offers go with a lease, which a loaded machine can lose while the switch stays connected.
        if self._shares.offers.about(place) or place in self._shares.attended:
            # Only its holder's word counts; between two holders, a switch is connected and behind.
            report = reports.get(self._shares.holder(place) or "")
            return (report.value.get(place) if report else None) or Standing()
        standings = (note.value[place] for note in reports.values() if place in note.value)
        return max(standings, key=lambda standing: standing.tried, default=None)

    def _reported_ports(self, switch: str) -> Mapping[str, Port] | None:
        note = self._ports.about(switch).get(self._shares.holder(switch) or "")
        return note.value if note else None

    def _is_replugging(self, switch: str) -> bool:
        """Whether we have seen a change of ports that the switch's holder has yet to act on."""
        if switch not in self._replugged:
            return False
        channel = self._shares.attended.get(switch)
        if not channel or channel.ports() == self._reported_ports(switch):
            self._replugged.remove(switch)
        return switch in self._replugged

    def _report(self) -> None:
        while True:
            followers = {str(follower): follower for follower in self.followers.values()}
            for switch in self._shown_ports.keys() - followers.keys():
                self._ports.show(switch, None)
                del self._shown_ports[switch]
            for switch, follower in followers.items():
                ports = follower.served_ports
                if ports is not None and ports is not self._shown_ports.get(switch):
                    self._shown_ports[switch] = ports
                    self._ports.show(switch, dict(ports))
            self._reports.show("", {at: one.standing(self.name) for at, one in followers.items()})
            self.followers.progressed.wait()

    def _notice(self, _: str, author: str, note: Note[Report] | None) -> None:
        for switch, standing in note.value.items() if note and author != self._board.me else ():
            node, _, target = switch.partition("/")
            if standing.confirmed >= 0 and self._shares.holder(switch) in (author, None):
                self.followers.confirmed[node, target] = standing.confirmed
                self.followers.absent.pop((node, target), None)

    def _keep_house(self) -> None:
        while True:
            eventlet.sleep(_ROUND_SECONDS)
            if not self._board.in_touch:
                # Agents must find a controller that can still tell them something new.
                for follower in [one for one in self.followers.values() if one.ports is None]:
                    follower.stop()
            elif self.leads:
                try:
                    self._ledger.save_if_due()
                except RyushiftError as error:
                    log.warning("no snapshot was saved: %s", error)
