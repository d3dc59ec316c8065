"""Builds the lab from the controller's cluster, and keeps it so."""

from __future__ import annotations

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from ryu_apps.api.client import Client
from ryu_apps.compute.resources.compute_nodes import ComputeNode
from ryu_apps.compute.resources.servers import Server
from ryu_apps.control.underlay import UnderlayReport
from ryu_apps.errors import NotFoundError, RyushiftError, UnavailableError
from ryu_apps.lab import dhcp
from ryu_apps.lab.hosts import NODE_FOLDERS
from ryu_apps.lab.layout import Layout
from ryu_apps.lab.members import Member, Ports, declared_ports, has_command, members
from ryu_apps.lab.network import ClusterNet
from ryu_apps.lab.protocol import Endpoint, Interface, Inventory, Kind, Wire
from ryu_apps.lab.reports import underlay_report
from ryu_apps.lab.servers import Listener, Servers
from ryu_apps.lab.wires import in_parallel
from ryu_apps.node.bridges import BR_INT, BRIDGE, GATEWAY
from ryu_apps.node.daemons import NodeDaemons
from ryu_apps.node.informer import DISCONNECTED, Informer
from ryu_apps.node.nameserver import NameServer
from ryu_apps.node.readiness import PATIENCE_SECONDS, await_flows
from ryu_apps.resources.kubernetes.pods import HOST_PODS, ON_PORT
from ryu_apps.resources.links import Shape
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.resource import every

log = logging.getLogger(__name__)

_BUILDING_SECONDS = 600
_CALLING_FOR_SERVERS = (LogicalSwitch, ComputeNode, Server)
"""A cluster with none of these has no use for the nodes' server agents."""


class LabReconciler:
    def __init__(self, api: Client, directory: str, layout: Layout, *, runs_commands: bool) -> None:
        self.informer = Informer(api)
        self.servers = Servers()
        self._built = Inventory([], [])
        self._api, self._directory = api, directory
        self._runs_commands = runs_commands
        self._net = ClusterNet(layout)
        self._layout = layout
        self._unshaped: RyushiftError | None = None
        self._names = NameServer(self.informer.cluster, self.informer.lock)
        self._daemons: dict[str, NodeDaemons] = {}
        self._listeners: set[Listener] = set()
        self._building = threading.Lock()
        self._progress = threading.Condition()
        self._revision = DISCONNECTED
        self._failure: RyushiftError | None = None

    def follow(self) -> None:
        for revision in self.informer.revisions():
            failure = None if revision == DISCONNECTED else self._rebuild(revision)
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

    def inventory(self) -> Inventory:
        """Servers are made by the nodes' agents, and so are looked up afresh."""
        built = self._built
        taken = {endpoint.name for endpoint in built.endpoints}
        servers = [one for node in self._daemons.copy().values() for one in _servers(node)]
        with self.informer.lock:
            ports = [self.informer.cluster.get(LogicalPort, server.name) for server in servers]
        known = [
            replace(
                one,
                name=one.id if one.name in taken else one.name,
                ip6=port.spec.ip6 if port else "",
            )
            for one, port in zip(servers, ports, strict=True)
        ]
        shapes = [pair for pair in self._net.shaper.shapes.copy().items() if pair[1]]
        return Inventory([*built.endpoints, *known], built.wires, shapes, str(self._unshaped or ""))

    def report(self) -> UnderlayReport:
        return underlay_report(self._net)

    def reshape(self, interfaces: Iterable[Interface], shape: Shape) -> None:
        with self._building:
            for interface in interfaces:
                if not any(interface in wire.ends for wire in self._net.wires):
                    raise NotFoundError(f"the lab has no link at {interface}")
                self._net.shaper.set(interface, shape)

    def pull(self, wires: Iterable[Wire], up: bool) -> None:
        """Only the switch's end is set: the other would lose its routes."""
        with self._building:
            for wire in filter(self._net.wires.get, wires):
                self._net[wire.far].ip([f"link set dev {wire.far_device} {'up' if up else 'down'}"])

    def power(self, name: str, on: bool) -> None:
        with self._building:
            node = self._net[name]
            if not on:
                node.stop()
                return
            node.start()
            if name in self._daemons:
                self._await_traffic(_every_bridge([name]), 1)
            elif self._controller_answers():
                self._net.underlay.await_ready()

    def _controller_answers(self) -> bool:
        with self._progress:
            return self._revision != DISCONNECTED

    def await_switches(self) -> None:
        """Return once the controller has programmed every node whose switch runs."""
        self.catch_up()
        with self._building:
            running = [name for name in self._daemons if self._net[name].running]
            self._await_traffic(_every_bridge(running), 1)
            self._net.underlay.await_ready()

    def refresh_tunnels(self) -> None:
        with self._building:
            for name in self._daemons:
                try:
                    self._net[name].seed_next_hop()
                except RyushiftError as error:
                    log.warning("%s", error)

    def _rebuild(self, revision: int) -> RyushiftError | None:
        try:
            with self._building:
                self._match_cluster(revision)
        except (RyushiftError, OSError) as error:
            log.error("%s", error)
            return error if isinstance(error, RyushiftError) else UnavailableError(str(error))
        return None

    def _match_cluster(self, revision: int) -> None:
        net, wanted = self._net, members(self.informer.cluster, commands=self._runs_commands)
        outdated = net.outdated(wanted)
        for name in outdated & self._daemons.keys():
            self._daemons.pop(name).stop()
        net.remove(outdated)
        new = [member for name, member in wanted.items() if name not in net]
        net.add(new)
        for member in () if self._runs_commands else new:
            if has_command(self.informer.cluster.at(member.resource.key)):
                log.warning("%s: its command is not run, without --allow-commands", member.name)
        uplinked = [member for member in wanted.values() if net.adjust(member)]
        for member in new:
            if member.kind == "node":
                node = net[member.name]
                self._daemons[node.name] = NodeDaemons(
                    node, self._api, NODE_FOLDERS / node.name, runs_commands=self._runs_commands
                )
                self._daemons[node.name].serve_names(self._names, node.subnet.gateway)
        self._publish(wanted)
        self._unshaped = net.shape_links(wanted)
        unleased = [member for member in wanted.values() if self._needs_lease(member)]
        try:
            self._await_traffic(_awaited([*new, *uplinked, *unleased]), revision)
            if uplinked or any(not member.plug for member in new):
                net.underlay.await_ready()
            in_parallel(self._lease, unleased)
            if any(self.informer.cluster.count(every(kind)) for kind in _CALLING_FOR_SERVERS):
                in_parallel(NodeDaemons.take_servers, self._daemons.values())
        finally:
            for member in new:
                if member.command:
                    net[member.name].start_command(member.command, self._directory)
        if self._unshaped:
            raise self._unshaped

    def _needs_lease(self, member: Member) -> bool:
        return member.uses_dhcp and self._net[member.name].offer != member.offer

    def _lease(self, member: Member) -> None:
        dhcp.restart_client(self._net[member.name], bool(member.offer and member.offer[0].enabled))
        self._net[member.name].offer = member.offer

    def _await_traffic(self, ports: Mapping[tuple[str, str], set[str]], revision: int) -> None:
        """`ports` are by node and bridge."""

        def wait(place: tuple[str, str]) -> None:
            node, bridge = place
            await_flows(
                self._api,
                self._net[node],
                bridge,
                ports[place],
                revision,
                partial(self._is_closed, node),
            )
            if not (agent := self._daemons[node].agent).synced.wait(PATIENCE_SECONDS):
                raise UnavailableError(f"the agent on {node} did not start: {agent.failure}")

        in_parallel(wait, ports)

    def _is_closed(self, node: str, port: str) -> bool:
        if not (host := self.informer.cluster.first(ON_PORT(node, port))):
            return False
        return "errors" in self._api.get(f"/v1/{host.plural}/{host.key.path}")["status"]

    def _publish(self, wanted: dict[str, Member]) -> None:
        """List the endpoints, and open their built-in servers."""
        served = dict(self._endpoints(wanted))
        listeners = [
            Listener(endpoint, protocol, port, ipv6)
            for endpoint, ports in served.items()
            for protocol, port in ports
            for ipv6 in {False, bool(endpoint.ip6)}
        ]
        self.servers.release(self._listeners.difference(listeners))
        self.servers.hold(dict.fromkeys(one for one in listeners if one not in self._listeners))
        self._listeners = set(listeners)
        kind: Kind = "switch" if self._layout.switches else "underlay"
        underlay = [
            Endpoint(one, kind, "", self._net[one].pid) for one in self._net.underlay.switches
        ]
        self._built = Inventory([*served, *underlay], list(self._net.wires))

    def _endpoints(self, wanted: dict[str, Member]) -> Iterator[tuple[Endpoint, Ports]]:
        for name, one in sorted(wanted.items()):
            node = one.plug.node if one.plug else ""
            host = self._net.underlay.host_of(name)
            alias = "" if host in wanted else host
            pid = self._net[name].pid
            yield Endpoint(name, one.kind, one.ip, pid, node, one.ip6, alias), one.serves
        for pod in self.informer.cluster.find(HOST_PODS("")):
            pid = self._net[pod.node].pid
            yield Endpoint(pod.key.path, "pod", pod.ip, pid, pod.node), declared_ports(pod)


def _servers(node: NodeDaemons) -> Iterator[Endpoint]:
    for guest in node.server_agent.guests if node.server_agent else ():
        ip = next(iter(guest.addresses), "")
        yield Endpoint(guest.name, "server", ip, guest.pid or 0, node.name, id=guest.id)


def _every_bridge(nodes: Iterable[str]) -> dict[tuple[str, str], set[str]]:
    awaited = {BRIDGE: {GATEWAY}, BR_INT: set()}
    return {(node, bridge): ports for node in nodes for bridge, ports in awaited.items()}


def _awaited(changed: Iterable[Member]) -> dict[tuple[str, str], set[str]]:
    """The OVS ports that must have flows for these members to work, by node and bridge."""
    ports = defaultdict(set)
    for member in changed:
        if plug := member.plug:
            ports[plug.node, plug.bridge].add(plug.port)
        elif member.kind == "node":
            ports[member.name, BRIDGE].add(GATEWAY)
            if member.has_br_int:
                ports[member.name, BR_INT].update(member.uplinks)
    return ports
