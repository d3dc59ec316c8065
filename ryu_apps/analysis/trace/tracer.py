"""Follows a packet from end to end: through bridges, tunnels and the nodes' kernels."""

from __future__ import annotations

from functools import partial

from ryu_apps.analysis.sandbox.ofproto import Output
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace import netfilter
from ryu_apps.analysis.trace.br0 import Br0, with_deciding_rules
from ryu_apps.analysis.trace.endpoints import Endpoint, at_address, is_internal
from ryu_apps.analysis.trace.foreign import Diversions
from ryu_apps.analysis.trace.logical_tracer import LogicalTracer
from ryu_apps.analysis.trace.networks import gateway_at, network_of
from ryu_apps.analysis.trace.packets import Packet, group_mac
from ryu_apps.analysis.trace.result import (
    MAX_BRANCHES,
    Hop,
    Result,
    balanced,
    dropped,
    dropped_at,
    lacks_port,
)
from ryu_apps.analysis.trace.steps import step
from ryu_apps.analysis.trace.tunnels import cross, flood
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.intent.egress import egress_node_at
from ryu_apps.intent.frontends import entry_node
from ryu_apps.intent.services import Backend
from ryu_apps.openflow.fields import ETH_DST, ETH_SRC, REG, TUN_ID
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.openshift.tables import ASIDE, NODE_PORT, TUNNEL_PORT
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.logical import Logical
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.state.addresses import MULTICAST, contains, mac_text
from ryu_apps.state.resource import every

_SHOWN = REG[:2]


class Tracer:
    def __init__(self, shadows: ShadowBridges) -> None:
        self._shadows, self._cluster = shadows, shadows.cluster
        self._logical = LogicalTracer(shadows, self._in_kernel)
        self._diversions = Diversions(shadows, self._from_pod, self._leaving)

    def follow(self, source: Endpoint, target: Endpoint, protocol: str, port: int | None) -> Result:
        packet = Packet(source.ip, target.ip, protocol, port)
        if isinstance(target.holder, LogicalPort):
            self._logical.expect(target.holder)
        result = self._start(source, target, packet)
        if result.delivered and _is_astray(result, source, target):
            why = f"from {source.name}, a packet for {target.ip} is {result.reason}"
            return dropped(f"short of {target.name}", why)._replace(hops=result.hops)
        return self._diversions.with_reply(result, source.holder, target.holder, packet)

    def _start(self, source: Endpoint, target: Endpoint, packet: Packet) -> Result:
        view, sender = self._cluster, source.holder
        if isinstance(sender, LogicalPort):
            return self._logical.from_port(sender, packet)
        if isinstance(sender, Service | LogicalRouter | LoadBalancer) or group_mac(source.ip):
            raise InvalidError(f"{source.name} sends nothing; it can only be a destination")
        if isinstance(target.holder, Logical) and not gateway_at(view, target.ip):
            return self._to_private(source, target, packet)
        if isinstance(sender, Pod):
            return self._from_pod(sender, packet)
        if isinstance(sender, HostSubnet):
            by_tun0 = is_internal(view, target.ip)
            packet = packet._replace(source=sender.gateway if by_tun0 else sender.host_ip)
            return self._in_kernel(sender, packet, f"sent by the node, from {packet.source}")
        if is_internal(view, source.ip):
            raise NotFoundError(f"no pod or node has the address {source.ip}")
        return self._from_outside(source, target, packet)

    def _to_private(self, source: Endpoint, target: Endpoint, packet: Packet) -> Result:
        """Hosts outside, but not nodes, are taken to route a network's subnets to its gateway."""
        port, is_outside = target.holder, not isinstance(source.holder, Pod | HostSubnet)
        if isinstance(port, LogicalPort) and is_outside and packet.protocol != "arp":
            for gateway in network_of(self._cluster, port.spec.switch).gateways:
                return self._logical.from_outside(gateway, packet, source.name)
        why = f"no route leads from {source.name} to {target.name}, which has no floating address"
        return dropped("outside the logical networks", why)

    def _br0(self, node: HostSubnet) -> Br0:
        return Br0(self._cluster, node, self._shadows.ports(node.name, BR0.bridge))

    def _from_pod(self, pod: Pod, packet: Packet) -> Result:
        if packet.destination == pod.ip or contains("127.0.0.0/8", packet.destination):
            return Result(True, f"delivered inside {pod.key.path}, without reaching a bridge")
        br0 = self._br0(self._cluster.require(HostSubnet, pod.node))
        if (port := br0.port_of(pod)) is None:
            why = f"the port {pod.status.port} of {pod.key.path} is not plugged in"
            return dropped(f"before {pod.node}", why)
        arrival = f"from {pod.key.path}, on port {port}"
        return self._on_bridge(br0, packet, f"in_port={port},{br0.from_pod(pod, packet)}", arrival)

    def _from_outside(self, source: Endpoint, target: Endpoint, packet: Packet) -> Result:
        """The outside is taken to route each node's subnet to that node."""
        holder, view = target.holder, self._cluster
        if gateway := gateway_at(view, target.ip):
            return self._logical.from_outside(gateway, packet, source.name)
        if packet.protocol == "arp":
            raise InvalidError(f"{source.name} is outside, so its ARP reaches no bridge")
        if isinstance(holder, HostSubnet):
            node: HostSubnet | None = holder
        elif isinstance(holder, Pod):
            node = view.require(HostSubnet, holder.node)
        else:
            nodes = view.find(every(HostSubnet))
            holders = (n for n in nodes if contains(n.subnet, target.ip))
            node = next(holders, None) or egress_node_at(view, target.ip)
        if node := entry_node(view, target.ip) or node:
            return self._in_kernel(node, packet, f"routed in from {source.name}")
        if is_internal(view, target.ip):
            return dropped("outside the cluster", f"no route leads to {target.name}")
        raise InvalidError(f"neither {source.name} nor {target.name} is in the cluster")

    def _on_bridge(self, br0: Br0, packet: Packet, flow: str, arrival: str) -> Result:
        traced = self._diversions.send(br0.node.name, flow, packet)
        name = partial(br0.name, likely=packet.destination)
        steps = [step(visit, claims, BR0, name, _SHOWN) for visit, claims in traced.visits]
        tables = [one.table for one in steps if one.table not in ASIDE]
        hop, last = Hop(br0.node.name, BR0.bridge, arrival, tables, steps), steps[-1]
        if contains(MULTICAST, packet.destination) and traced.outputs:
            result = self._copies(br0, packet, traced.outputs)
        elif traced.met_foreign and (diverted := self._diversions.follow(br0, packet, traced)):
            result = diverted
        elif traced.outputs and not traced.met_foreign:
            result = self._leaving(br0, packet, traced.outputs[0])
        elif "controller(userdata" in last.flow:
            pod = at_address(self._cluster, packet.destination).name
            held = "once it has answered the controller's ARP request"
            result = Result(True, f"delivered to {pod} on {hop.node}, {held}", receivers=(pod,))
        else:
            why = "nobody but its sender would get it" if "output:" in last.flow else last.says
            result = dropped_at(hop.node, last, why)
        return with_deciding_rules(result, hop).after(hop)

    def _leaving(self, br0: Br0, packet: Packet, output: Output) -> Result:
        node = br0.node
        if output.port == br0.layout.vxlan0:
            return self._in_tunnel(br0, packet, output)
        if output.port == br0.layout.tun0:
            if not br0.has(NODE_PORT):
                return lacks_port(node.name, NODE_PORT)
            return self._in_kernel(node, packet, "")
        if not (pod := br0.pod_on(output.port, packet.destination)):
            return dropped(f"on {node.name}", f"no pod is behind port {output.port} any more")
        name = pod.key.path
        return Result(True, f"delivered to {name} on {node.name}", receivers=(name,))

    def _in_tunnel(self, sender: Br0, packet: Packet, output: Output) -> Result:
        def arrive(peer: HostSubnet, tunnel: str) -> Result:
            macs = (mac_text(output.values.get(field, 0)) for field in (ETH_SRC, ETH_DST))
            vnid = sender.name("src_vnid", output.values.get(TUN_ID, 0))
            arrival = f"through the tunnel from {sender.node.name}, as {vnid}"
            return self._on_bridge(
                self._br0(peer), packet, f"{tunnel},{packet.headers(*macs)}", arrival
            )

        def number_on(node: HostSubnet) -> int | None:
            return br0.layout.vxlan0 if (br0 := self._br0(node)).has(TUNNEL_PORT) else None

        return cross(self._cluster, sender.node, output.values, TUNNEL_PORT, number_on, arrive)

    def _copies(self, br0: Br0, packet: Packet, outputs: list[Output]) -> Result:
        leaving = partial(self._leaving, br0, packet)
        local = (leaving(output) for output in outputs if output.port != br0.layout.vxlan0)
        return flood(local, [one for one in outputs if one.port == br0.layout.vxlan0], leaving)

    def _in_kernel(self, node: HostSubnet, packet: Packet, arrival: str) -> Result:
        if not (call := netfilter.service_call(self._cluster, node, packet)):
            return self._routed(node, packet, arrival, dnated=False)
        if not call.backends:
            return Result(False, call.failure(node.name))
        followed = call.backends[:MAX_BRANCHES]
        branches = [self._to_backend(node, packet, call, one) for one in followed]
        return balanced(branches, len(call.backends))

    def _to_backend(
        self, node: HostSubnet, packet: Packet, call: netfilter.Call, backend: Backend
    ) -> tuple[str, Result]:
        name = f"{at_address(self._cluster, backend.ip).name}:{backend.port}"
        packet = packet._replace(destination=backend.ip, port=backend.port)
        packet, masquerade = netfilter.as_backend_sees(self._cluster, node, packet, call)
        arrival = f"after DNAT from {call.service} to {name}{masquerade}"
        return name, self._routed(node, packet, arrival, dnated=True)

    def _routed(self, node: HostSubnet, packet: Packet, arrival: str, *, dnated: bool) -> Result:
        view, target = self._cluster, at_address(self._cluster, packet.destination)
        if cluster_network(view).holds(target.ip) and target.ip != node.gateway:
            br0 = self._br0(node)
            if not br0.has(NODE_PORT):
                return lacks_port(node.name, NODE_PORT)
            flow = f"in_port={br0.layout.tun0},{br0.from_node(packet)}"
            return self._on_bridge(br0, packet, flow, f"by {NODE_PORT}, {arrival}")
        if obstacle := netfilter.obstacle(view, packet):
            return Result(False, f"refused by a node's netfilter: {obstacle}")
        how = f", {arrival}" if dnated else ""
        if target.ip in (node.gateway, node.host_ip):
            return Result(True, f"delivered to {node.name} itself{how}")
        address, source = netfilter.snat_source(view, node, packet, dnated=dnated)
        if gateway := gateway_at(view, target.ip):
            sender = f"{node.name}, {source}"
            return self._logical.from_outside(gateway, packet._replace(source=address), sender)
        return Result(True, f"delivered to {target.name}{how}: it leaves {node.name} {source}")


def _is_astray(result: Result, source: Endpoint, target: Endpoint) -> bool:
    """Whether the sender's network has another holder of the target's address."""
    sender, meant = source.holder, target.holder
    if not isinstance(sender, LogicalPort) and not isinstance(meant, LogicalPort):
        return False
    if isinstance(sender, LogicalPort) and isinstance(meant, LoadBalancer):
        return sender.spec.switch not in meant.spec.switches
    if meant is None or target.name == target.ip or not result.receivers:
        return False
    on_br0 = bool(result.hops) and result.hops[-1].bridge == BR0.bridge
    return target.name not in result.receivers and not (on_br0 and result.branches)
