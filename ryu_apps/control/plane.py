"""The controller's parts, put together. REST reads and writes through this."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import eventlet

from ryu_apps.control.agents import Agents
from ryu_apps.control.dns_names import DnsNames, configured_resolver
from ryu_apps.control.holds import Holds
from ryu_apps.control.membership import Membership
from ryu_apps.control.revision_log import Revision
from ryu_apps.control.switches import Switches
from ryu_apps.control.underlay import Underlay
from ryu_apps.kinds import KINDS
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.netfilter import rules as netfilter
from ryu_apps.pipelines.netfilter.elements import NETFILTER
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.admission.write import some
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.state.holds import HIDING, waits
from ryu_apps.state.resource import Key

if TYPE_CHECKING:  # it needs the `kubernetes` extra
    from ryu_apps.control.kubernetes.membership import KubernetesMembership

_CHANGES_BETWEEN_PAUSES = 2000


class Pending(NamedTuple):
    """A bridge or agent that a write has yet to reach or, with a name, an absent port."""

    node: str
    bridge: str
    port: str = ""


class ControlPlane:
    def __init__(self, membership: Membership, home: Path) -> None:
        self.membership, self.reconcilers = membership, membership.reconcilers
        self.revisions = self.reconcilers.revisions
        self.cluster = self.revisions.cluster
        self.kubernetes: KubernetesMembership | None = None
        """The membership again, if the cluster lives in Kubernetes."""
        self.switches = Switches(membership, home)
        self.agents = Agents(membership)
        self.holds = Holds(membership, lambda target: target in self.switches.clashes())
        self.dns_names = DnsNames(self.revisions, configured_resolver())
        self.underlay = Underlay()

    def ports(self, node: str, bridge: str) -> Mapping[str, Port] | None:
        """A bridge's ports by name, or None while it is connected to no controller."""
        return self.membership.ports(node, bridge)

    def flows(self, node: str, bridge: str) -> list[Owned[Flow]]:
        """What we last gave a bridge or, unless we drive it, what it is to be given."""
        if connected := self.switches.bridge(node, bridge):
            return connected.compiler.flows()
        compiler = Compiler(PIPELINES[bridge].root, self.cluster, node, self.ports(node, bridge))

        def notice(_: Sequence[Change], delta: Delta) -> None:
            compiler.notice(delta)

        self.revisions.listeners.append(notice)
        try:
            compiler.settle(eventlet.sleep)
        finally:
            self.revisions.listeners.remove(notice)
        return compiler.flows()

    def confirm(self, revision: Revision, timeout: float) -> Iterator[Revision]:
        """Wait until a write has its full effect, yielding each revision that this takes."""
        deadline = time.monotonic() + timeout

        def wait() -> None:
            self.membership.wait(
                revision.number, max(deadline - time.monotonic(), 0), revision.changes
            )

        yield (revision := self.dns_names.complete(revision, timeout / 2))
        wait()
        if self.cluster.count(HIDING()) or self.revisions.revealed > revision.number:
            self.holds.lift_urgent(deadline)
            yield (
                revision := revision._replace(number=max(self.revisions.revealed, revision.number))
            )
            wait()

    def troubles(self, key: Key) -> list[str]:
        """Why a resource does not have its effect, on each node where it is known not to."""
        found = [cause for one in self.membership.troubles() if (cause := one.closed.get(str(key)))]
        found += filter(None, [self._problems.get(key)])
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
        hidden = [key for hold in self.cluster.find(HIDING()) for key in hold.hidden]
        for key in [key for key in hidden if key.kind == NetNamespace.__name__]:
            hidden += (pod.key for pod in self.cluster.find(PODS_IN("", key.name)))
        refused = (one.closed for one in self.membership.troubles())
        return set(map(str, [*hidden, *self._problems])).union(*refused)

    @property
    def only_observes(self) -> bool:
        """Whether the cluster's network is another plugin, so that what we allocate is no fact."""
        return bool(self.kubernetes and not self.kubernetes.follower.facts.is_ours)

    def caveats(self) -> list[str]:
        """What any answer about a live cluster may be wrong for."""
        problems = [
            f"{key}: {problem}"
            for key, problem in self._problems.items()
            if KINDS[key.kind].restricts
        ]
        return [*self.kubernetes.watches.caveats, *problems] if self.kubernetes else []

    def pending(self, revision: Revision, *, first: int | None, waited: bool) -> list[Pending]:
        """What must still come before a write has its full effect.

        `first` is the first revision that it made. With none, all that is missing is listed.
        """
        changes, missing = revision.changes, {Pending(*one) for one in self.switches.clashes()}
        for at in range(0, len(changes), _CHANGES_BETWEEN_PAUSES):
            if at:
                eventlet.sleep()
            missing.update(self._never_programmed(changes[at : at + _CHANGES_BETWEEN_PAUSES]))
        for target in self.revisions.programmed:
            if self.reconcilers.confirmed.get(target, -1) >= revision.number and first is not None:
                continue
            if status := self.membership.sync_status(*target):
                if waited and status.confirmed < revision.number:
                    missing.add(Pending(*target))
            elif self._is_expected(*target) and (
                (changes and first is None) or self.reconcilers.misses(target, first)
            ):
                missing.add(Pending(*target))
        for hold in self.cluster.find(HIDING()):
            if any(self.cluster.count(HIDING(change.key)) for change in changes):
                missing.update(Pending(*target) for target in self.holds.awaited(hold))
        return sorted(missing)

    @property
    def _problems(self) -> Mapping[Key, str]:
        return self.kubernetes.follower.problems if self.kubernetes else {}

    def _is_expected(self, node: str, target: str) -> bool:
        """A br-int that has lost its last port is removed from its node, and never comes back."""
        return PIPELINES.get(target, BR0).is_on(self.cluster, node)

    def _never_programmed(self, changes: Sequence[Change]) -> Iterator[Pending]:
        """Absent ports, and the bridges and agents that changes need but that have yet to come."""
        programmed = self.revisions.programmed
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
