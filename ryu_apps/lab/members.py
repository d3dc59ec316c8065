"""Lists what a cluster asks of the lab: everything that has a network namespace of its own."""

from __future__ import annotations

from dataclasses import dataclass, field

from ryu_apps.analysis.trace.networks import routes_from_outside
from ryu_apps.errors import InvalidError
from ryu_apps.intent.frontends import entry_nodes
from ryu_apps.lab.hosts import NO_RESOLVER
from ryu_apps.lab.protocol import MAX_HOSTS, MAX_NODES, Kind
from ryu_apps.lab.switches import gateway_device
from ryu_apps.node import bridges
from ryu_apps.node.names import resolv_conf
from ryu_apps.node.network import DEVICE
from ryu_apps.node.port_plan import PortPlan, logical_port_plan, pod_plan, via
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.ovn.switches import first_router_port
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import COMMAND_ANNOTATION, Pod
from ryu_apps.resources.links import Settings, declared_link
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.ports import ADDRESS_ANNOTATION, LogicalPort, server_name
from ryu_apps.resources.ovn.routers import GATEWAYS_ON, RouterPort
from ryu_apps.resources.ovn.switches import Dhcp, LogicalSwitch
from ryu_apps.state.addresses import network
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Resource, every, without_annotation

_ON_LINK = f"default dev {DEVICE}"
"""The underlay is one Ethernet, whatever addresses its nodes and hosts have."""

Ports = tuple[tuple[str, int], ...]
"""Protocols and port numbers."""


@dataclass(frozen=True)
class Member:
    """A node or a host. One that is no longer equal to what was built must be made anew."""

    resource: Resource = field(compare=False)
    kind: Kind
    ip: str
    ip6: str = ""
    plug: PortPlan | None = field(default=None, compare=False)
    """With none, it is on the underlay."""
    wiring: tuple[object, ...] = ()
    carrier: Member | None = None
    """Its node, or a child port's parent."""
    command: str = ""
    uses_dhcp: bool = False
    tunnels: tuple[str, int] | None = None
    """A node's subnet and VXLAN port."""

    routes: tuple[str, ...] = field(default=(), compare=False)
    resolv_conf: str = field(default="", compare=False)
    serves: Ports = field(default=(), compare=False)
    """Where its built-in servers listen."""
    offer: tuple[Dhcp, RouterPort] | None = field(default=None, compare=False)
    """What decides the controller's answer to its DHCP."""
    has_br_int: bool = field(default=False, compare=False)
    uplinks: frozenset[str] = field(default=frozenset(), compare=False)
    link: Settings = field(default_factory=dict, compare=False)
    """What its manifest says of its link to the underlay."""

    @property
    def name(self) -> str:
        return self.resource.key.path

    @property
    def addresses(self) -> list[str]:
        """Those that the lab gives it, with their prefixes."""
        return list(self.plug.addresses) if self.plug else [f"{self.ip}/32"]


def members(view: View, *, commands: bool = True) -> dict[str, Member]:
    """The lab's nodes and hosts, by name. Without `commands`, hosts' own commands are left out."""
    subnets = list(view.find(every(HostSubnet)))
    pods = [pod for pod in view.find(every(Pod)) if pod.status.port]
    ports = [port for port in view.find(every(LogicalPort)) if not server_name(port)]
    if not commands:
        pods = [without_annotation(pod, COMMAND_ANNOTATION) for pod in pods]
        ports = [without_annotation(port, COMMAND_ANNOTATION) for port in ports]
    hosts = len(pods) + len(ports) + view.count(every(ExternalHost))
    if len(subnets) > MAX_NODES or hosts > MAX_HOSTS:
        raise InvalidError(
            f"a lab holds at most {MAX_NODES} nodes and {MAX_HOSTS} hosts, and this cluster has "
            f"{len(subnets)} and {hosts}; `trace -f` and `reach -f` have no such limit"
        )
    cluster, logical = cluster_network(view), set(PIPELINES[bridges.BR_INT].nodes(view))
    nodes = {one.name: _node(one, cluster, one.name in logical, view) for one in subnets}
    gateways = {str(network(one.subnet)): one for one in subnets} | entry_nodes(view)
    next_hops = routes_from_outside(view) | {to: node.host_ip for to, node in gateways.items()}
    found = (
        *nodes.values(),
        *(_external_host(host, next_hops) for host in view.find(every(ExternalHost))),
        *(_pod(pod, nodes[pod.node], view) for pod in pods),
        *(_logical_port(port, nodes[port.spec.node], view) for port in ports),
    )
    return {member.name: member for member in found}


def has_command(host: Resource | None) -> bool:
    return host is not None and COMMAND_ANNOTATION in host.metadata.annotations


def _node(node: HostSubnet, cluster: ClusterNetwork, has_br_int: bool, view: View) -> Member:
    attached = (
        view.require(LogicalSwitch, port.switch)
        for router in view.find(GATEWAYS_ON(node.name))
        for port in router.spec.ports
    )
    return Member(
        node,
        "node",
        node.host_ip,
        tunnels=(node.subnet, cluster.vxlan_port),
        routes=(_ON_LINK, *bridges.gateway_routes(gateway_device(), cluster)),
        resolv_conf=resolv_conf(node.gateway, "default"),
        has_br_int=has_br_int,
        uplinks=frozenset(switch.uplink for switch in attached if switch.spec.external),
        link=declared_link(node) | declared_link(view.get(Node, node.name)),
    )


def _external_host(host: ExternalHost, next_hops: dict[str, str]) -> Member:
    """`next_hops` lead to pod subnets, Services' external addresses and logical switches."""
    inward = (f"{prefix} {via(address)}" for prefix, address in next_hops.items())
    return Member(
        host,
        "external host",
        host.spec.ip,
        routes=(_ON_LINK, *inward),
        serves=_tcp_and_udp(*host.spec.ports),
        link=declared_link(host),
    )


def _pod(pod: Pod, carrier: Member, view: View) -> Member:
    plan = pod_plan(pod, view)
    command = pod.metadata.annotations.get(COMMAND_ANNOTATION, "")
    return Member(
        pod,
        "pod",
        pod.ip,
        plug=plan,
        wiring=plan.wiring,
        carrier=carrier,
        command=command,
        routes=plan.routes,
        resolv_conf=resolv_conf(plan.name_servers[0], pod.namespace),
        serves=() if command else declared_ports(pod),
    )


def declared_ports(pod: Pod) -> Ports:
    return tuple((port.protocol.lower(), port.container_port) for port in pod.ports)


def _logical_port(port: LogicalPort, node: Member, view: View) -> Member:
    spec, annotations = port.spec, port.metadata.annotations
    switch = view.require(LogicalSwitch, spec.switch).spec
    router = first_router_port(view, spec.switch) or RouterPort(spec.switch)
    parent = view.require(LogicalPort, spec.parent) if spec.parent else None
    uses_dhcp, command = ADDRESS_ANNOTATION in annotations, annotations.get(COMMAND_ANNOTATION, "")
    plan = logical_port_plan(port, view)
    resolvers = "".join(f"nameserver {server}\n" for server in plan.name_servers)
    return Member(
        port,
        "logical port",
        spec.ip,
        spec.ip6,
        plan,
        plan.wiring,
        carrier=_logical_port(parent, node, view) if parent else node,
        command=command,
        uses_dhcp=uses_dhcp,
        routes=plan.routes,
        resolv_conf=NO_RESOLVER if uses_dhcp else resolvers or NO_RESOLVER,
        serves=() if command else _tcp_and_udp(80),
        offer=(switch.dhcp, router) if uses_dhcp else None,
    )


def _tcp_and_udp(*ports: int) -> Ports:
    return tuple((protocol, port) for protocol in ("tcp", "udp") for port in ports)
