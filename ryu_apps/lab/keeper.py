"""Builds the lab from the controller's cluster, and keeps it so."""

from __future__ import annotations

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from ryu_apps.api.client import Client
from ryu_apps.errors import RyushiftError, UnavailableError
from ryu_apps.lab.daemons import NodeDaemons
from ryu_apps.lab.mirror import DISCONNECTED, Mirror
from ryu_apps.lab.network import ClusterNet, Member, address_of, in_parallel, members
from ryu_apps.lab.protocol import Endpoint, Inventory, Kind
from ryu_apps.lab.servers import Listener, Servers
from ryu_apps.lab.switches import Underlay
from ryu_apps.model.nodes import ExternalHost, HostSubnet
from ryu_apps.model.pods import COMMAND_ANNOTATION, HOST_PODS, Pod
from ryu_apps.node.bridges import GATEWAY
from ryu_apps.node.nameserver import NameServer

log = logging.getLogger(__name__)

_PROGRAMMING_SECONDS = 30
_BUILDING_SECONDS = 600
_KINDS: dict[type, Kind] = {HostSubnet: "node", Pod: "pod", ExternalHost: "external host"}


class Keeper:
    def __init__(self, api: Client, directory: str) -> None:
        self.mirror = Mirror(api)
        self.servers = Servers()
        self.inventory = Inventory([], [])
        self._api, self._directory = api, directory
        self._net = ClusterNet()
        self._names = NameServer(self.mirror.cluster, self.mirror.lock)
        self._daemons: dict[str, NodeDaemons] = {}
        self._listeners: set[Listener] = set()
        self._building = threading.Lock()
        self._progress = threading.Condition()
        self._revision = DISCONNECTED
        self._failure: RyushiftError | None = None

    def follow(self) -> None:
        for revision in self.mirror.revisions():
            failure = None if revision == DISCONNECTED else self._rebuild()
            with self._progress:
                self._revision, self._failure = revision, failure
                self._progress.notify_all()

    def catch_up(self) -> None:
        """Return once the lab is as the controller now has it, and its new ports carry traffic."""
        deadline = time.monotonic() + _BUILDING_SECONDS
        wanted = self._api.get("/healthz")["revision"]
        while time.monotonic() < deadline:
            with self._progress:
                if self._progress.wait_for(lambda: self._revision >= wanted, 1):  # noqa: B023
                    if self._failure:
                        raise self._failure.with_traceback(None)
                    return
            wanted = min(wanted, self._api.get("/healthz")["revision"])
        raise UnavailableError(f"the lab has not caught up with revision {wanted}")

    def power(self, name: str, on: bool) -> None:
        with self._building:
            node = self._net[name]
            if not on:
                node.stop()
                return
            node.start()
            self._await_traffic(name, {GATEWAY})

    def refresh_tunnels(self) -> None:
        with self._building:
            for name in self._daemons:
                with suppress(RyushiftError):
                    self._net[name].seed_next_hop()

    def _rebuild(self) -> RyushiftError | None:
        try:
            with self._building:
                self._match_cluster()
        except (RyushiftError, OSError) as error:
            log.error("%s", error)
            return error if isinstance(error, RyushiftError) else UnavailableError(str(error))
        return None

    def _match_cluster(self) -> None:
        net, cluster = self._net, self.mirror.cluster
        wanted = members(cluster)
        outdated = net.outdated(wanted, cluster)
        for name in outdated & self._daemons.keys():
            self._daemons.pop(name).stop()
        net.remove(outdated)
        new = {name: member for name, member in wanted.items() if name not in net}
        net.add(new, cluster)
        net.update_routes(wanted, cluster)
        for name, member in new.items():
            if isinstance(member, HostSubnet):
                self._daemons[name] = NodeDaemons(net[name], self._api, self._names)
        endpoints = list(self._endpoints(wanted))
        self._serve([listener for pair in endpoints for listener in _listeners(*pair)])
        underlay = Endpoint(Underlay.NAME, "underlay", "", net.underlay.pid)
        self.inventory = Inventory([*(one for one, _ in endpoints), underlay], list(net.wires))
        self._start(new)

    def _serve(self, listeners: list[Listener]) -> None:
        self.servers.release(self._listeners.difference(listeners))
        self.servers.hold(dict.fromkeys(one for one in listeners if one not in self._listeners))
        self._listeners = set(listeners)

    def _start(self, new: dict[str, Member]) -> None:
        """Wait for the new members' flows, and then run their commands."""
        ports = defaultdict(set)
        for name, member in new.items():
            if isinstance(member, HostSubnet):
                ports[name].add(GATEWAY)
            elif isinstance(member, Pod):
                ports[member.node].add(member.status.port)
        try:
            in_parallel(lambda node: self._await_traffic(node, ports[node]), ports)
        finally:
            for name, member in new.items():
                if command := _command(member):
                    self._net[name].start_command(command, self._directory)

    def _await_traffic(self, name: str, ports: set[str]) -> None:
        node, agent = self._net[name], self._daemons[name].agent
        deadline, pause = time.monotonic() + _PROGRAMMING_SECONDS, 0.005
        while node.running and (closed := ports - node.admitted_ports()):
            self._api.get("/healthz")  # raises if there is no controller to wait for
            if time.monotonic() > deadline:
                raise UnavailableError(
                    f"the controller has sent {name} no flows for its port {min(closed)}; "
                    "see `ryushift get switches` and the controller's log"
                )
            time.sleep(pause)
            pause = min(pause * 2, 0.2)
        if not agent.synced.wait(_PROGRAMMING_SECONDS):
            raise UnavailableError(f"the agent on {name} did not start: {agent.failure}")

    def _endpoints(self, wanted: dict[str, Member]) -> Iterator[tuple[Endpoint, Member]]:
        for name, member in sorted(wanted.items()):
            node, pid = member.node if isinstance(member, Pod) else "", self._net[name].pid
            yield Endpoint(name, _KINDS[type(member)], address_of(member), pid, node), member
        for pod in self.mirror.cluster.find(HOST_PODS("")):
            yield Endpoint(pod.key.path, "pod", pod.ip, self._net[pod.node].pid, pod.node), pod


def _listeners(endpoint: Endpoint, member: Member) -> Iterator[Listener]:
    """A pod with a command of its own keeps its ports for that."""
    if isinstance(member, ExternalHost):
        for protocol in ("tcp", "udp"):
            yield from (Listener(endpoint, protocol, port) for port in member.spec.ports)
    elif isinstance(member, Pod) and not _command(member):
        for port in member.ports:
            yield Listener(endpoint, port.protocol.lower(), port.container_port)


def _command(member: Member) -> str:
    if isinstance(member, Pod) and not member.spec.host_network:
        return member.metadata.annotations.get(COMMAND_ANNOTATION, "")
    return ""
