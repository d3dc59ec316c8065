"""Several controllers, each of which tells the others how its bridges and agents are doing."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import eventlet

from ryu_apps.control.ha.bindings import SharedBindings
from ryu_apps.control.ha.leased_state import LeasedState, Note, Topic
from ryu_apps.control.ha.mastership import Mastership
from ryu_apps.control.ha.revision_log import EtcdRevisionLog
from ryu_apps.control.membership import ControllerStatus, Drive, Membership
from ryu_apps.control.reconciler import Reconcilers, SyncStatus, require_confirmed
from ryu_apps.control.signal import spawn
from ryu_apps.errors import RyushiftError
from ryu_apps.openflow.replies import Port
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Key
from ryu_apps.state.store.gateway import Gateway

if TYPE_CHECKING:  # importing the framework patches the whole process
    from ryu_apps.openflow.framework import DatapathChannel

log = logging.getLogger(__name__)

Report = dict[str, SyncStatus]
"""By `NODE/TARGET`."""

_ROUND_SECONDS = 0.5


class EtcdMembership(Membership):
    def __init__(self, etcd: Gateway, name: str) -> None:
        self._leased = leased = LeasedState(etcd)
        self._revisions = EtcdRevisionLog(leased)
        super().__init__(Reconcilers(self._revisions), name)
        self._names = Topic(leased, "members", str)
        self._reports = Topic(leased, "reports", Report)
        self._ports = Topic(leased, "ports", dict[str, Port])
        self._mastership = Mastership(leased, self._revisions.catch_up, self._stop)
        self._bindings = SharedBindings(
            leased, self._drives, lambda binding: self.on_binding(binding), self._remember
        )
        self._shown_ports: dict[str, Mapping[str, Port]] = {}
        self._replugged: set[str] = set()
        self._reports.listeners.append(self._notice)
        self._names.show("", name)
        leased.start()
        spawn("log reader", self._revisions.follow)
        spawn("status reporter", self._report)
        spawn("housekeeping", self._keep_house)

    @property
    def leads(self) -> bool:
        return self._leased.in_touch and self._eldest() == self._leased.me

    @property
    def in_touch(self) -> bool:
        return self._leased.in_touch

    def members(self) -> list[ControllerStatus]:
        loads = Counter(map(self._mastership.holder, self._mastership.offers.notes))
        members = sorted((note.value, author) for author, note in self._names.about("").items())
        return [
            ControllerStatus(name, author == self._eldest(), loads[author])
            for name, author in members
        ]

    def catch_up(self) -> bool:
        return self._revisions.catch_up()

    def sync_status(self, node: str, target: str) -> SyncStatus | None:
        return super().sync_status(node, target) or self._reported(f"{node}/{target}")

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        if (ours := super().ports(node, bridge)) is not None:
            return ours
        if (reported := self._reported_ports(switch := f"{node}/{bridge}")) is not None:
            return reported
        if channel := self._mastership.attended.get(switch):
            return channel.ports()
        return {} if self._mastership.offers.about(switch) else None

    def wait(self, revision: int, timeout: float, changes: Sequence[Change] = ()) -> None:
        """Goes by what etcd holds, so that every controller can then be asked about it."""

        def behind() -> Iterator[str]:
            for place, sync_status in self._everyone():
                if sync_status.tried < revision or self._is_replugging(place):
                    yield place

        self._leased.changed.wait_for(lambda: next(behind(), None) is None, timeout)
        require_confirmed(revision, changes, self.troubles(), behind())

    def troubles(self) -> Iterator[SyncStatus]:
        return (sync_status for _, sync_status in self._everyone() if sync_status.error)

    def attend(self, channel: DatapathChannel, place: tuple[str, str], drive: Drive) -> None:
        self._mastership.attend(channel, "/".join(place), drive)

    def stirred(self, place: tuple[str, str]) -> None:
        self._replugged.add(switch := "/".join(place))
        self._mastership.stirred(switch)

    def keep(self, key: Key, binding: MacBinding | None) -> None:
        self._bindings.keep(key, binding)

    def _eldest(self) -> str | None:
        members = self._names.about("")
        return min(members, key=lambda author: members[author].since, default=None)

    def _drives(self, author: str, binding: MacBinding) -> bool:
        return self._mastership.holder(f"{binding.node}/{binding.bridge}") == author

    def _stop(self, switch: str) -> None:
        node, _, bridge = switch.partition("/")
        if reconciler := self.reconcilers.get((node, bridge)):
            reconciler.stop()

    def _everyone(self) -> Iterator[tuple[str, SyncStatus]]:
        reports = (note.value for note in self._reports.about("").values())
        for place in set(self._mastership.offers.notes).union(self._mastership.attended, *reports):
            if sync_status := self._reported(place):
                yield place, sync_status

    def _reported(self, place: str) -> SyncStatus | None:
        reports = self._reports.about("")
        # Offers go with a lease, which a loaded machine can lose while the switch stays connected.
        if self._mastership.offers.about(place) or place in self._mastership.attended:
            # Only its holder's word counts; between two holders, a switch is connected and behind.
            report = reports.get(self._mastership.holder(place) or "")
            return (report.value.get(place) if report else None) or SyncStatus()
        standings = (note.value[place] for note in reports.values() if place in note.value)
        return max(standings, key=lambda sync_status: sync_status.tried, default=None)

    def _reported_ports(self, switch: str) -> Mapping[str, Port] | None:
        note = self._ports.about(switch).get(self._mastership.holder(switch) or "")
        return note.value if note else None

    def _is_replugging(self, switch: str) -> bool:
        """Whether we have seen a change of ports that the switch's holder has yet to act on."""
        if switch not in self._replugged:
            return False
        channel = self._mastership.attended.get(switch)
        if not channel or channel.ports() == self._reported_ports(switch):
            self._replugged.remove(switch)
        return switch in self._replugged

    def _report(self) -> None:
        while True:
            reconcilers = {str(reconciler): reconciler for reconciler in self.reconcilers.values()}
            for switch in self._shown_ports.keys() - reconcilers.keys():
                self._ports.show(switch, None)
                del self._shown_ports[switch]
            for switch, reconciler in reconcilers.items():
                ports = reconciler.served_ports
                if ports is not None and ports is not self._shown_ports.get(switch):
                    self._shown_ports[switch] = ports
                    self._ports.show(switch, dict(ports))
            self._reports.show(
                "", {at: one.sync_status(self.name) for at, one in reconcilers.items()}
            )
            self.reconcilers.progressed.wait()

    def _notice(self, _: str, author: str, note: Note[Report] | None) -> None:
        for switch, sync_status in note.value.items() if note and author != self._leased.me else ():
            node, _, target = switch.partition("/")
            if sync_status.confirmed >= 0 and self._mastership.holder(switch) in (author, None):
                self.reconcilers.confirmed[node, target] = sync_status.confirmed
                self.reconcilers.absent.pop((node, target), None)

    def _keep_house(self) -> None:
        while True:
            eventlet.sleep(_ROUND_SECONDS)
            if not self._leased.in_touch:
                # Agents must find a controller that can still tell them something new.
                for reconciler in [one for one in self.reconcilers.values() if one.ports is None]:
                    reconciler.stop()
            elif self.leads:
                try:
                    self._revisions.save_if_due()
                except RyushiftError as error:
                    log.warning("no snapshot was saved: %s", error)
