"""The conductor: takes each server that is being built or deleted to its next step.

It keeps nothing but clocks, so any controller carries on from what the store holds.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import eventlet

from ryu_apps import settings
from ryu_apps.compute import steps
from ryu_apps.compute.claims import compute_node
from ryu_apps.compute.resources.compute_nodes import ComputeNode
from ryu_apps.compute.resources.servers import BY_NOVA, UNSETTLED, Server, ports_of
from ryu_apps.control.signal import Signal
from ryu_apps.errors import ConflictError, InvalidError, NotFoundError, RyushiftError
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.state.resource import every
from ryu_apps.supervisor import supervise

if TYPE_CHECKING:
    from ryu_apps.control.plane import ControlPlane

log = logging.getLogger(__name__)

BRIDGE = "br-int"
DELETE_SECONDS = 30
GATHER_SECONDS = 10
"""How long a declared server waits, once one node has joined, for the others."""
_ROUND_SECONDS = 0.25
_PORT_SECONDS = 2.0


def start(plane: ControlPlane) -> None:
    conductor = Conductor(plane, settings.BUILD_TIMEOUT.seconds)
    plane.revisions.listeners.append(conductor.notice)
    for server in sorted(plane.cluster.find(UNSETTLED()), key=lambda server: server.name):
        conductor.wake(server.name)


class Conductor:
    def __init__(self, plane: ControlPlane, patience: float) -> None:
        self._plane, self._cluster, self._patience = plane, plane.cluster, patience
        self._changed: dict[str, Signal] = {}
        """For each server that a green thread is tending."""

    def notice(self, _: Sequence[Change], delta: Delta) -> None:
        for key in delta.get(UNSETTLED(), ()):
            self.wake(key.name)

    def wake(self, name: str) -> None:
        if name in self._changed:
            self._changed[name].notify()
        else:
            self._changed[name] = Signal()
            eventlet.spawn_n(self._tend, name)

    def _tend(self, name: str) -> None:
        def tend() -> None:
            while (server := self._cluster.get(Server, name)) and UNSETTLED() in server.lookups():
                self._see_through(server)

        try:
            supervise("conductor", tend, name)
        finally:
            del self._changed[name]

    def _see_through(self, server: Server) -> None:
        """Return once the server has left its present step."""
        since, told = time.monotonic(), ""
        while not self._has_left(server):
            if _is_early(server) and not self._joined():
                since = time.monotonic()
            try:
                if step := self._next(server, time.monotonic() - since):
                    self._take(step, server)
            except RyushiftError as error:
                if told != (told := str(error)):
                    log.error("%s must wait: %s", server.key, error)
            self._changed[server.name].wait_for(partial(self._has_left, server), _ROUND_SECONDS)

    def _has_left(self, seen: Server) -> bool:
        server = self._cluster.get(Server, seen.name)
        return not server or steps.stage(server) != steps.stage(seen)

    def _next(self, server: Server, waited: float) -> steps.Step | None:
        step = server.status.step
        if step == "plugged" and self._is_wired(server):
            return steps.start
        if not self._plane.membership.leads:
            return None
        if step == "scheduling":
            return steps.place if self._may_place(server, waited) else None
        if not compute_node(self._cluster, server.status.node).status.session:
            lost = partial(steps.fail, "the agent has gone")
            return steps.finish_deleting if step == "deleting" else lost
        if step == "networking":
            return steps.connect
        limit = min(self._patience, DELETE_SECONDS) if step == "deleting" else self._patience
        return partial(steps.give_up, limit) if waited > limit else None

    def _take(self, step: steps.Step, server: Server) -> None:
        write = self._plane.revisions.write
        try:
            write(partial(steps.take, step, server))
        except (InvalidError, ConflictError, NotFoundError) as error:
            if step is not steps.connect:
                raise
            problem = f"its ports could not be made: {str(error).removeprefix('request: ')}"
            write(partial(steps.take, partial(steps.abort, problem), server))
        after = self._cluster.get(Server, server.name)
        if after and after.status.fault not in ("", server.status.fault):
            log.warning("%s: %s", server.key, after.status.fault)

    def _joined(self) -> int:
        nodes = self._cluster.find(every(ComputeNode))
        return sum(bool(node.status.machine.cells) for node in nodes)

    def _may_place(self, server: Server, waited: float) -> bool:
        if not _is_early(server) or waited > GATHER_SECONDS:
            return True
        return 0 < self._joined() >= self._cluster.count(every(HostSubnet))

    def _is_wired(self, server: Server) -> bool:
        """Whether br-int has the server's ports, and has confirmed the flows for them.

        Only the controller that programs the bridge can tell.
        """
        names = {port.spec.port for port in ports_of(self._cluster, server)}
        find = partial(self._plane.switches.bridge, server.status.node, BRIDGE)
        if not names or not (bridge := find()):
            return not names
        wait_for = self._plane.reconcilers.progressed.wait_for
        if not wait_for(lambda: names <= bridge.ports.keys(), _PORT_SECONDS):
            return False
        # The ports are known before their flows are sent, but not before this call is made.
        call = bridge.asked
        wait_for(lambda: bridge.answered >= call or find() is not bridge, _PORT_SECONDS)
        return bridge.answered >= call and not bridge.failure and names <= bridge.ports.keys()


def _is_early(server: Server) -> bool:
    """A server of a topology file exists before its lab does, and so waits for the nodes."""
    return server.status.step == "scheduling" and BY_NOVA not in server.metadata.annotations
