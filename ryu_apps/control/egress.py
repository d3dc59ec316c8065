"""Tracks which egress nodes are alive, and the addresses of the firewalls' DNS names."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import eventlet
from msgspec.structs import replace

from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.control.signal import spawn
from ryu_apps.errors import RyushiftError
from ryu_apps.pipelines.openshift.tables import BRIDGE
from ryu_apps.resources.openshift.egress_ips import EgressIP
from ryu_apps.resources.openshift.host_subnets import EGRESS_NODES, HostSubnet
from ryu_apps.sources.admission.egress_ips import assign
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import every

if TYPE_CHECKING:
    from ryu_apps.control.plane import ControlPlane

log = logging.getLogger(__name__)

GRACE_SECONDS = 3.0
FIRST_GRACE_SECONDS = 20.0
"""From our start, for a switch that has yet to connect. OVS may wait 8 s between attempts."""
_ROUND_SECONDS = 0.25


def start(plane: ControlPlane) -> None:
    def is_there(node: str) -> bool:
        return plane.ports(node, BRIDGE) is not None or not plane.membership.expects_switches

    nodes = EgressNodes(plane.revisions, is_there)
    spawn("egress node watch", partial(nodes.watch, lambda: plane.membership.leads))
    spawn("DNS recorder", partial(plane.dns_names.watch, lambda: plane.membership.leads))


class EgressNodes:
    """Marks an egress node as lost while its switch is away, which moves its egress IPs."""

    def __init__(self, revisions: RevisionLog, connected: Callable[[str], bool]) -> None:
        self._revisions, self._connected = revisions, connected
        self._deadlines: dict[str, float] = {}
        self._first_deadline = 0.0
        self._lost = {
            node.name for node in revisions.cluster.find(every(HostSubnet)) if node.status.lost
        }

    def watch(self, leads: Callable[[], bool]) -> None:
        while True:
            try:
                self.check(time.monotonic(), acts=leads())
            except RyushiftError as error:
                log.error("cannot record the state of egress nodes: %s", error)
            eventlet.sleep(_ROUND_SECONDS)

    def check(self, now: float, *, acts: bool = True) -> None:
        """Every controller keeps time, so that any can carry on, and one `acts`."""
        cluster = self._revisions.cluster
        self._first_deadline = self._first_deadline or now + FIRST_GRACE_SECONDS
        # A lost node stays under watch though it lose its addresses, so that it can be cleared.
        names = self._lost | {node.name for node in cluster.find(EGRESS_NODES())}
        names.update(one.node for ip in cluster.find(every(EgressIP)) for one in ip.status.items)
        nodes = [node for name in names if (node := cluster.get(HostSubnet, name))]
        self._deadlines = {node.name: self._deadline(node, now) for node in nodes}
        lost = {name for name, deadline in self._deadlines.items() if deadline <= now}
        changed = [node.name for node in nodes if node.status.lost != (node.name in lost)]
        if changed and acts:
            self._revisions.write(partial(_mark, changed, lost))
            for name in changed:
                log.warning("egress node %s is %s", name, "lost" if name in lost else "back")
        self._lost = lost.union(changed)

    def _deadline(self, node: HostSubnet, now: float) -> float:
        if self._connected(node.name):
            return now + GRACE_SECONDS
        unseen = max(self._first_deadline, now + GRACE_SECONDS)
        return now if node.status.lost else self._deadlines.get(node.name, unseen)


def _mark(names: list[str], lost: set[str], draft: Draft) -> None:
    for name in names:
        if node := draft.get(HostSubnet, name):
            draft.put(replace(node, status=replace(node.status, lost=name in lost)))
    assign(draft)
