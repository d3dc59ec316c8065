"""The controller's parts, put together. REST reads and writes through this."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import eventlet

from ryu_apps.control.agents import Agents
from ryu_apps.control.dns_names import DnsNames, configured_resolver
from ryu_apps.control.holds import Holds
from ryu_apps.control.ledger import Revision
from ryu_apps.control.switches import Switches
from ryu_apps.control.team import Team
from ryu_apps.model.cluster import Change, Delta
from ryu_apps.model.holds import HIDING, waits
from ryu_apps.model.pods import PODS_IN, Pod
from ryu_apps.model.resource import Key
from ryu_apps.model.rules.write import some
from ryu_apps.model.tenants import NetNamespace
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.netfilter import rules as netfilter
from ryu_apps.pipelines.netfilter.elements import NETFILTER
from ryu_apps.pipelines.openshift.br0 import BR0

_CHANGES_BETWEEN_PAUSES = 2000


class Pending(NamedTuple):
    """A bridge or agent that a write has yet to reach or, with a name, an absent port."""

    node: str
    bridge: str
    port: str = ""


class ControlPlane:
    def __init__(self, team: Team, home: Path) -> None:
        self.team, self.followers = team, team.followers
        self.ledger = self.followers.ledger
        self.cluster = self.ledger.cluster
        self.switches = Switches(team, home)
        self.agents = Agents(team)
        self.holds = Holds(team, lambda target: target in self.switches.clashes())
        self.dns_names = DnsNames(self.ledger, configured_resolver())

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        """A bridge's ports by name, or None while it is connected to no controller."""
        return self.team.ports(node, bridge)

    def flows(self, node: str, bridge: str) -> list[Owned[Flow]]:
        """What we last gave a bridge or, unless we drive it, what it is to be given."""
        if connected := self.switches.bridge(node, bridge):
            return connected.compiler.flows()
        compiler = Compiler(PIPELINES[bridge].root, self.cluster, node, self.ports(node, bridge))

        def notice(_: Sequence[Change], delta: Delta) -> None:
            compiler.notice(delta)

        self.ledger.listeners.append(notice)
        try:
            compiler.settle(eventlet.sleep)
        finally:
            self.ledger.listeners.remove(notice)
        return compiler.flows()

    def confirm(self, revision: Revision, timeout: float) -> Iterator[Revision]:
        """Wait until a write has its full effect, yielding each revision that this takes."""
        deadline = time.monotonic() + timeout

        def wait() -> None:
            self.team.wait(revision.number, max(deadline - time.monotonic(), 0), revision.changes)

        yield (revision := self.dns_names.complete(revision, timeout / 2))
        wait()
        if self.cluster.count(HIDING()) or self.ledger.revealed > revision.number:
            self.holds.lift_urgent(deadline)
            yield (revision := revision._replace(number=max(self.ledger.revealed, revision.number)))
            wait()

    def troubles(self, key: Key) -> list[str]:
        """Why a resource does not have its effect, on each node where it is known not to."""
        found = [cause for one in self.team.troubles() if (cause := one.closed.get(str(key)))]
        if key.kind == Pod.__name__ and self.cluster.count(HIDING()):
            found += self.troubles(Key(NetNamespace.__name__, "", key.namespace))
        if values := waits(self.cluster, key):
            late = sorted(
                {at for hold in self.cluster.find(HIDING(key)) for at in self.holds.awaited(hold)}
            )
            nodes = some(["/".join(target) for target in late]) or "every node"
            found.append(f"{key} is closed until {nodes} has let go of the {some(values)}")
        return found

    def troubled(self) -> set[str]:
        """The resources that `troubles` has anything to say about."""
        hidden = [key for hold in self.cluster.find(HIDING()) for _, key in hold.waiting]
        for key in [key for key in hidden if key.kind == NetNamespace.__name__]:
            hidden += (pod.key for pod in self.cluster.find(PODS_IN("", key.name)))
        return set(map(str, hidden)).union(*(one.closed for one in self.team.troubles()))

    def pending(self, revision: Revision, *, first: int | None, waited: bool) -> list[Pending]:
        """What must still come before a write has its full effect.

        `first` is the first revision that it made. With none, all that is missing is listed.
        """
        changes, missing = revision.changes, {Pending(*one) for one in self.switches.clashes()}
        for at in range(0, len(changes), _CHANGES_BETWEEN_PAUSES):
            if at:
                eventlet.sleep()
            missing.update(self._never_programmed(changes[at : at + _CHANGES_BETWEEN_PAUSES]))
        for target in self.ledger.programmed:
            if self.followers.confirmed.get(target, -1) >= revision.number and first is not None:
                continue
            if status := self.team.standing(*target):
                if waited and status.confirmed < revision.number:
                    missing.add(Pending(*target))
            elif self._is_expected(*target) and (
                (changes and first is None) or self.followers.misses(target, first)
            ):
                missing.add(Pending(*target))
        for hold in self.cluster.find(HIDING()):
            if any(self.cluster.count(HIDING(change.key)) for change in changes):
                missing.update(Pending(*target) for target in self.holds.awaited(hold))
        return sorted(missing)

    def _is_expected(self, node: str, target: str) -> bool:
        """A br-int that has lost its last port is removed from its node, and never comes back."""
        return PIPELINES.get(target, BR0).is_on(self.cluster, node)

    def _never_programmed(self, changes: Sequence[Change]) -> Iterator[Pending]:
        """Absent ports, and the bridges and agents that changes need but that have yet to come."""
        programmed = self.ledger.programmed
        for bridge, pipeline in PIPELINES.items():
            for node, port in pipeline.concerns(self.cluster, changes):
                if (ports := self.ports(node, bridge)) is None:
                    if port or (node, bridge) not in programmed:
                        yield Pending(node, bridge)
                elif port and port not in ports:
                    yield Pending(node, bridge, port)
        for node in BR0.nodes(self.cluster) if netfilter.concerns(self.cluster, changes) else ():
            if (node, NETFILTER) not in programmed:
                yield Pending(node, NETFILTER)
