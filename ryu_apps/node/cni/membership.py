"""Keeps a Kubernetes node in touch with the leading controller."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, TypeVar, cast

import msgspec
from msgspec import Struct

from ryu_apps.errors import NotFoundError, RyushiftError, UnavailableError
from ryu_apps.install.names import LEASE, NAMESPACE
from ryu_apps.kinds import from_manifest
from ryu_apps.node.cni.credentials import Credentials
from ryu_apps.node.cni.leader import LeaderClient
from ryu_apps.node.cni.lease import Leader, LeaseWatch
from ryu_apps.node.cni.sandboxes import Sandboxes
from ryu_apps.node.host.record import write_whole
from ryu_apps.node.host.survey import meet
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK, ClusterNetwork
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.kubernetes.server import ApiServer
from ryu_apps.state.resource import Resource

R = TypeVar("R", bound=Resource)

REPORT_SECONDS = 5
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5
"""Between two reports. It lets many DELs share one, and grows while they fail."""


class Assignment(Struct, frozen=True):
    """What the node last learned. It is on disk, for an agent that starts while nobody answers."""

    leader: Leader
    target: str
    """The leader's, for `ovs-vsctl set-controller`."""
    node: HostSubnet
    cluster: ClusterNetwork


class Membership:
    """Holds a certificate, reports the sandboxes, and learns the node's `assignment`.

    It reads two resources, and keeps no copy of the cluster: other nodes' pods cost it nothing.
    """

    def __init__(
        self, node: str, server: ApiServer, api: LeaderClient, sandboxes: Sandboxes,
        folder: Path, token_file: Path, news: threading.Event,
    ) -> None:  # fmt: skip
        self._node, self._api, self._sandboxes, self._news = node, api, sandboxes, news
        self._file = folder / "assignment.json"
        self._credentials = Credentials(node, folder, token_file)
        self._met: tuple[Leader, str] | None = None
        self._has_new_leader = threading.Event()
        self.trouble = "the agent is starting"
        self.assignment: Assignment | None = None
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self.assignment = msgspec.json.decode(self._file.read_bytes(), type=Assignment)
        last = self.assignment.leader if self.assignment else None
        self.lease = LeaseWatch(server, last, self._turn_to)
        if last:
            self._turn_to(last)

    def run(self) -> NoReturn:
        pause = _SHORTEST_PAUSE_SECONDS
        while True:
            self._api.due.clear()
            try:
                self._confer()
                self.trouble, pause = "", _SHORTEST_PAUSE_SECONDS
            except (RyushiftError, OSError) as error:
                self.trouble = "; ".join(filter(None, (str(error), self.lease.failure)))
                self._met, pause = None, min(2 * pause, _LONGEST_PAUSE_SECONDS)
            self._news.set()
            if self._has_new_leader.wait(pause):
                self._has_new_leader.clear()
                pause = _SHORTEST_PAUSE_SECONDS
            elif not self.trouble:
                self._api.due.wait(REPORT_SECONDS)

    def _turn_to(self, leader: Leader) -> None:
        self._api.turn_to(leader.url)
        self._has_new_leader.set()

    def _confer(self) -> None:
        if not (leader := self.lease.leader):
            raise UnavailableError(f"no controller is known to hold the Lease {NAMESPACE}/{LEASE}")
        self._api.during_term(self._credentials.keep, leader.url, leader.authority)
        try:
            node = self._read(HostSubnet, self._node)
        except NotFoundError:
            raise NotFoundError(
                f"the controller has given {self._node} no HostSubnet yet;"
                f" see `kubectl describe node {self._node}`"
            ) from None
        # Before the bridge turns to a new leader, which must not take the node's pods for gone.
        self._sandboxes.report()
        cluster = self._read(ClusterNetwork, DEFAULT_NETWORK.name)
        if not self._met or self._met[0] != leader:
            self._met = leader, self._api.during_term(meet, leader.url, None)[1]
        assignment = Assignment(*self._met, node, cluster)
        if assignment != self.assignment:
            write_whole(self._file, msgspec.json.encode(assignment))
            self.assignment = assignment

    def _read(self, kind: type[R], name: str) -> R:
        return cast(R, from_manifest(self._api.get(f"/v1/{kind.plural}/{name}")))
