"""Reconciles node agents, each through its long poll."""

from __future__ import annotations

import logging
import random
import time
import weakref
from collections.abc import Callable, Sequence
from typing import cast

import eventlet
from msgspec import Struct

from ryu_apps.control.membership import Membership
from ryu_apps.control.reconciler import Reconciler, Reconcilers
from ryu_apps.control.signal import Signal, spawn
from ryu_apps.errors import ConflictError, SwitchError
from ryu_apps.openflow.channel import DisconnectedError
from ryu_apps.openflow.sync import RefusedItemsError, Updates
from ryu_apps.pipelines.netfilter.elements import NETFILTER, Set
from ryu_apps.pipelines.netfilter.rules import node_elements
from ryu_apps.pipelines.netfilter.sharing import AgentCompiler, SharedElements
from ryu_apps.pipelines.netfilter.updates import POLL_SECONDS, Poll, Update
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.state.resource import every

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 5.0
"""An agent that stays away longer between two polls is gone. A write waits for 10 s by default."""
SECONDS_PER_ELEMENT = 0.001
"""What it is allowed on top, for each element that it was given: 30 times what an idle node takes.

An agent that is given up for late is sent everything again, and would be late again.
"""
_OWNERS_NAMED = 3


class AgentStatus(Struct):
    node: str
    connected: bool
    revision: int | None = None
    """The last that it confirmed."""
    elements: int = 0
    error: str = ""


class RemoteAgent(Reconciler):
    """One run of a node's agent, for as long as it keeps polling."""

    compiler: AgentCompiler

    def __init__(
        self, reconcilers: Reconcilers, shared: SharedElements, node: str, first: Poll
    ) -> None:
        self._shared = shared
        super().__init__(reconcilers, node, NETFILTER, node_elements)
        self.id = first.agent
        self._heard = first
        self._offer = Update(first.done)
        self._polls = 0
        self._due = time.monotonic() + PATIENCE_SECONDS
        self._changed = Signal()

    def continues(self, poll: Poll) -> bool:
        """False if the agent has been with another controller since it last came."""
        return poll.done in (self._heard.done, self._offer.number)

    def new_compiler(self) -> AgentCompiler:
        return AgentCompiler(self._shared, self.node)

    def size(self) -> int:
        return self.compiler.size()

    def push(self, updates: Updates) -> None:
        # A leap, for an agent that comes from elsewhere, keeps two controllers' numbers apart.
        leaps = self.confirmed < 0 and self._offer.number
        number = self._offer.number + (random.randrange(1, 1 << 24) if leaps else 1)
        self._offer = Update(
            number,
            reset=self.confirmed < 0,
            put=[owned.item for owned in updates.values() if owned],
            delete=[cast("tuple[Set, str]", slot) for slot, owned in updates.items() if not owned],
        )
        self._changed.notify()
        self._changed.wait_for(lambda: self.gone or self._heard.done == number)
        self._offer = Update(number)
        if self.gone:
            raise DisconnectedError(f"the agent of {self.node} is gone")
        if self._heard.error:
            if culprit := self.compiler.output.get((Set.EGRESS_IPS, self._heard.egress_ip)):
                raise RefusedItemsError({culprit.owner: self._heard.error})
            owners = sorted({str(owned.owner) for owned in updates.values() if owned})
            raise SwitchError(": ".join(filter(None, (_some_of(owners), self._heard.error))))

    def poll(self, poll: Poll) -> Update:
        """Take an acknowledgement, and wait for an update. One that was lost is given again."""
        if poll.leaving:
            self.stop()
        self._heard = poll
        self._changed.notify()
        self._polls += 1
        try:
            self._changed.wait_for(
                lambda: self.gone or self._offer.number > poll.done, POLL_SECONDS
            )
        finally:
            self._polls -= 1
            work = len(self._offer.put) + len(self._offer.delete)
            self._due = time.monotonic() + PATIENCE_SECONDS + work * SECONDS_PER_ELEMENT
        return self._offer if self._offer.number > poll.done else Update(poll.done)

    def expire(self) -> None:
        """Wait until the agent is gone, or is late in coming back."""
        while not self.gone:
            left = PATIENCE_SECONDS if self._polls else self._due - time.monotonic()
            if left > 0:
                eventlet.sleep(min(left, PATIENCE_SECONDS))
            else:
                log.warning("%s: the agent has stopped answering", self)
                self.stop()

    def stop(self) -> None:
        super().stop()
        self._changed.notify()

    def _compile_afresh(self) -> None:
        self._unsent.update(dict.fromkeys(self.compiler.inherited))
        super()._compile_afresh()


def _some_of(owners: list[str]) -> str:
    more = len(owners) - _OWNERS_NAMED
    return ", ".join(owners[:_OWNERS_NAMED]) + (f" and {more} more" if more > 0 else "")


class Agents:
    def __init__(self, membership: Membership) -> None:
        self._membership, self._reconcilers = membership, membership.reconcilers
        self._cluster = membership.reconcilers.revisions.cluster
        self._shared: Callable[[], SharedElements | None] = lambda: None
        """A weak reference, so that the shared elements go with the last agent's compiler."""
        # Ahead of the agents' reconcilers, which ask the shared compiler if it has work for them.
        self._reconcilers.revisions.listeners.insert(0, self._notice)

    def connected(self, node: str) -> RemoteAgent | None:
        return cast("RemoteAgent | None", self._reconcilers.get((node, NETFILTER)))

    def admit(self, node: str, poll: Poll) -> RemoteAgent:
        """The reconciler for a poll. An agent that has just started replaces any other."""
        self._membership.require_agents_welcome()
        current = self.connected(node)
        if current and self._cluster.get(HostSubnet, node) is None:
            current.stop()
        self._cluster.require(HostSubnet, node)
        if current:
            if current.id == poll.agent and current.continues(poll):
                return current
            if current.id != poll.agent and poll.done:
                raise ConflictError(f"another agent has taken over node {node}")
            current.stop()
        self._shared = weakref.ref(shared := self._shared() or SharedElements(self._cluster))
        agent = RemoteAgent(self._reconcilers, shared, node, poll)
        self._reconcilers[node, NETFILTER] = agent
        eventlet.spawn_n(agent.follow)
        spawn("agent timer", agent.expire, agent)
        return agent

    def statuses(self) -> list[AgentStatus]:
        names = sorted(node.name for node in self._cluster.find(every(HostSubnet)))
        return [self._status(name) for name in names]

    def _notice(self, _: Sequence[Change], delta: Delta) -> None:
        if shared := self._shared():
            shared.notice(delta)

    def _status(self, node: str) -> AgentStatus:
        if (sync_status := self._membership.sync_status(node, NETFILTER)) is None:
            return AgentStatus(node, connected=False)
        revision = sync_status.confirmed if sync_status.confirmed >= 0 else None
        return AgentStatus(node, True, revision, sync_status.size, sync_status.error)
