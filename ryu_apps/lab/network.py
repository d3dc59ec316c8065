"""The Mininet network of a lab, kept in the shape of the cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ryu_apps.errors import InvalidError
from ryu_apps.lab import kernel
from ryu_apps.lab.hosts import DEVICE, LabHost, outside_routes, pod_routes
from ryu_apps.lab.protocol import Wire
from ryu_apps.lab.switches import RESERVED_PORTS, NodeSwitch, Underlay
from ryu_apps.lab.wires import WiredNet
from ryu_apps.model.addresses import network
from ryu_apps.model.cluster import View
from ryu_apps.model.network import cluster_network
from ryu_apps.model.nodes import ExternalHost, HostSubnet
from ryu_apps.model.pods import COMMAND_ANNOTATION, Pod
from ryu_apps.model.resource import every
from ryu_apps.node.names import resolv_conf

MAX_NODES, MAX_HOSTS = 200, 2000
"""Each takes a pseudo-terminal, of which Linux has about 4,000."""

Member = HostSubnet | Pod | ExternalHost
T = TypeVar("T")


def members(view: View) -> dict[str, Member]:
    """What has a network namespace of its own, by its name in the lab."""
    nodes = list(view.find(every(HostSubnet)))
    pods = [pod for pod in view.find(every(Pod)) if pod.status.port]
    hosts: list[Member] = [*pods, *view.find(every(ExternalHost))]
    if len(nodes) > MAX_NODES or len(hosts) > MAX_HOSTS:
        raise InvalidError(
            f"a lab holds at most {MAX_NODES} nodes and {MAX_HOSTS} pods, and this cluster has "
            f"{len(nodes)} and {len(hosts)}; `trace -f` and `reach -f` have no such limit"
        )
    for pod in pods:
        if pod.status.port in RESERVED_PORTS:
            raise InvalidError(f"{pod.key}: a lab node cannot have a port {pod.status.port!r}")
    named = {member.key.path: member for member in (*hosts, *nodes)}
    for host in hosts:
        if named[host.key.path] is not host:
            raise InvalidError(f"{host.key} has the name of a node; the lab needs them to differ")
    return named


def address_of(member: Member) -> str:
    if isinstance(member, HostSubnet):
        return member.host_ip
    return member.ip if isinstance(member, Pod) else member.spec.ip


def _build(member: Member, view: View) -> Hashable:
    """What cannot change without making the member anew."""
    if isinstance(member, HostSubnet):
        return member.host_ip, member.subnet, cluster_network(view).vxlan_port
    if isinstance(member, ExternalHost):
        return member.spec.ip
    command = member.metadata.annotations.get(COMMAND_ANNOTATION)
    node = _build(view.require(HostSubnet, member.node), view)
    return member.node, node, member.ip, member.status.mac, member.status.port, command


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Most of the work is waiting for programs. All of it ends before a failure is raised."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, items))


class ClusterNet(WiredNet):
    def __init__(self) -> None:
        super().__init__()
        self.underlay: Underlay = self.addSwitch(
            Underlay.NAME, Underlay, dpid="1", inNamespace=True
        )
        self.underlay.start()
        self._builds: dict[str, Hashable] = {}

    def outdated(self, wanted: dict[str, Member], view: View) -> set[str]:
        """The members that must go, or be made anew. So must any that a failure left half made."""
        return {
            name
            for name in self.nameToNode.keys() - {Underlay.NAME}
            if name not in wanted or self._builds.get(name) != _build(wanted[name], view)
        }

    def remove(self, names: Collection[str]) -> None:
        if not names:
            return
        ports = defaultdict(list)
        for wire in [wire for wire in self.wires if wire.near in names]:
            self.forget_wire(wire)
            if wire.far not in names:
                ports[wire.far].append(wire.far_device)
        kernel.kill_neighbours({self[name].pid for name in names})
        try:
            in_parallel(lambda switch: self[switch].unplug(ports[switch]), ports)
        finally:
            for name in names:
                self._builds.pop(name, None)
                self.forget(name)

    def add(self, new: dict[str, Member], view: View) -> None:
        in_parallel(lambda name: self._create(name, new[name], view), new)

        outside = {name: one for name, one in new.items() if not isinstance(one, Pod)}
        self.underlay.plug([(self[name], address_of(one)) for name, one in outside.items()])
        for name, member in outside.items():
            wire = Wire(name, DEVICE, Underlay.NAME, Underlay.port_for(self[name]))
            self.add_wire(wire, address_of(member))
        in_parallel(lambda name: self._bring_up(name, new[name], view), outside)

        pods = {name: one for name, one in new.items() if isinstance(one, Pod)}
        on_node = defaultdict(list)
        for name, pod in pods.items():
            on_node[pod.node].append((self[name], pod))
            self.add_wire(Wire(name, DEVICE, pod.node, pod.status.port), pod.ip)
        in_parallel(lambda node: self[node].plug(on_node[node]), on_node)
        in_parallel(lambda name: self._bring_up(name, new[name], view), pods)
        self._builds.update({name: _build(member, view) for name, member in new.items()})

    def update_routes(self, wanted: dict[str, Member], view: View) -> None:
        for name, member in wanted.items():
            self[name].ip(self[name].reroute(self._routes(member, view)))

    def _create(self, name: str, member: Member, view: View) -> None:
        if isinstance(member, HostSubnet):
            tunnels = {"subnet": member, "vxlan_port": cluster_network(view).vxlan_port}
            self.addSwitch(name, NodeSwitch, dpid="1", inNamespace=True, **tunnels)
        else:
            self.addHost(name, LabHost, ip=address_of(member))

    def _bring_up(self, name: str, member: Member, view: View) -> None:
        if isinstance(member, HostSubnet):
            self[name].boot(cluster_network(view))
            self[name].resolve_by(resolv_conf(member.gateway, "default"))
        elif isinstance(member, Pod):
            node = view.require(HostSubnet, member.node)
            address = f"{member.ip}/{network(node.subnet).prefixlen}"
            self[name].bring_up(address, self._routes(member, view))
            self[name].resolve_by(resolv_conf(node.gateway, member.namespace))
        else:
            self[name].bring_up(member.spec.ip, self._routes(member, view))

    def _routes(self, member: Member, view: View) -> list[str]:
        if isinstance(member, HostSubnet):
            node: NodeSwitch = self[member.name]
            return node.routes_in(cluster_network(view))
        if isinstance(member, Pod):
            return pod_routes(member, view.require(HostSubnet, member.node), cluster_network(view))
        return outside_routes(view.find(every(HostSubnet)))
