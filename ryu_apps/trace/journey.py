"""Following a packet from end to end: through bridges, tunnels and the nodes' kernels."""

from __future__ import annotations

from functools import partial

from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.model.addresses import MULTICAST, contains, ip_text, mac_text
from ryu_apps.model.load_balancers import LoadBalancer
from ryu_apps.model.logical import Logical, LogicalPort, LogicalRouter
from ryu_apps.model.network import cluster_network
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.pods import Pod
from ryu_apps.model.resource import AT_ADDRESS, every
from ryu_apps.model.services import Backend, Service
from ryu_apps.openflow.fields import ETH_DST, ETH_SRC, REG, TUN_DST, TUN_ID
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.openshift.tables import ASIDE, NODE_PORT, TUNNEL_PORT
from ryu_apps.trace import netfilter
from ryu_apps.trace.br0 import Br0
from ryu_apps.trace.cast import pods_for
from ryu_apps.trace.endings import (
    MAX_BRANCHES,
    Ending,
    Hop,
    balanced,
    copied,
    dropped,
    dropped_at,
    lacks_port,
)
from ryu_apps.trace.endpoints import Endpoint, at_address, is_internal
from ryu_apps.trace.logical_journey import LogicalJourney
from ryu_apps.trace.mirrors import Mirrors
from ryu_apps.trace.networks import gateway_at, network_of
from ryu_apps.trace.ofproto import Output
from ryu_apps.trace.packets import Packet, group_mac
from ryu_apps.trace.replies import is_in_doubt, reply_states
from ryu_apps.trace.steps import step

_SHOWN = REG[:2]


class Journey:
    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors, self._cluster = mirrors, mirrors.cluster
        self._logical = LogicalJourney(mirrors, self._in_kernel)

    def follow(self, source: Endpoint, target: Endpoint, protocol: str, port: int | None) -> Ending:
        packet, client = Packet(source.ip, target.ip, protocol, port), source.holder
        if isinstance(target.holder, LogicalPort):
            self._logical.expect(target.holder)
        ending = self._start(source, target, packet)
        if ending.delivered and _is_astray(ending, source, target):
            why = f"from {source.name}, a packet for {target.ip} is {ending.reason}"
            return dropped(f"short of {target.name}", why)._replace(hops=ending.hops)
        if isinstance(client, LogicalPort) and isinstance(server := target.holder, LogicalPort):
            return ending._replace(lost_reply=self._lost_reply(client, server, packet, ending))
        return ending

    def _lost_reply(
        self, client: LogicalPort, server: LogicalPort, packet: Packet, request: Ending
    ) -> str:
        answered = request.delivered and packet.protocol != "arp"
        if not (answered and is_in_doubt(self._cluster, client, server, request.hops)):
            return ""
        states = reply_states(request.hops, packet.protocol)
        back = LogicalJourney(self._mirrors, self._in_kernel, states)
        reply = back.from_port(server, packet.reply())
        return "" if client.name in reply.receivers else reply.reason

    def _start(self, source: Endpoint, target: Endpoint, packet: Packet) -> Ending:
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

    def _to_private(self, source: Endpoint, target: Endpoint, packet: Packet) -> Ending:
        """Hosts outside, but not nodes, are taken to route a network's subnets to its gateway."""
        port, is_outside = target.holder, not isinstance(source.holder, Pod | HostSubnet)
        if isinstance(port, LogicalPort) and is_outside and packet.protocol != "arp":
            for gateway in network_of(self._cluster, port.spec.switch).gateways:
                return self._logical.from_outside(gateway, packet, source.name)
        why = f"no route leads from {source.name} to {target.name}, which has no floating address"
        return dropped("outside the logical networks", why)

    def _br0(self, node: HostSubnet) -> Br0:
        return Br0(self._cluster, node, self._mirrors.ports(node.name, BR0.bridge))

    def _from_pod(self, pod: Pod, packet: Packet) -> Ending:
        if packet.destination == pod.ip or contains("127.0.0.0/8", packet.destination):
            return Ending(True, f"delivered inside {pod.key.path}, without reaching a bridge")
        br0 = self._br0(self._cluster.require(HostSubnet, pod.node))
        if (port := br0.port_of(pod)) is None:
            why = f"the port {pod.status.port} of {pod.key.path} is not plugged in"
            return dropped(f"before {pod.node}", why)
        arrival = f"from {pod.key.path}, on port {port}"
        return self._on_bridge(br0, packet, f"in_port={port},{br0.from_pod(pod, packet)}", arrival)

    def _from_outside(self, source: Endpoint, target: Endpoint, packet: Packet) -> Ending:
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
            holders = (
                n for n in nodes if contains(n.subnet, target.ip) or target.ip in n.egress_ips
            )
            node = next(holders, None)
        if node:
            return self._in_kernel(node, packet, f"routed in from {source.name}")
        if is_internal(view, target.ip):
            return dropped("outside the cluster", f"no route leads to {target.name}")
        raise InvalidError(f"neither {source.name} nor {target.name} is in the cluster")

    def _on_bridge(self, br0: Br0, packet: Packet, flow: str, arrival: str) -> Ending:
        passage = self._mirrors.send(br0.node.name, BR0, flow, pods_for(self._cluster, packet))
        name = partial(br0.name, likely=packet.destination)
        steps = [step(visit, claims, BR0, name, _SHOWN) for visit, claims in passage.visits]
        tables = [one.table for one in steps if one.table not in ASIDE]
        hop, last = Hop(br0.node.name, BR0.bridge, arrival, tables, steps), steps[-1]
        if contains(MULTICAST, packet.destination) and passage.outputs:
            ending = self._copies(br0, packet, passage.outputs)
        elif passage.outputs:
            ending = self._leaving(br0, packet, passage.outputs[0])
        elif "controller(" in last.flow:
            pod = at_address(self._cluster, packet.destination).name
            held = "once it has answered the controller's ARP request"
            ending = Ending(True, f"delivered to {pod} on {hop.node}, {held}", receivers=(pod,))
        else:
            why = "nobody but its sender would get it" if "output:" in last.flow else last.says
            ending = dropped_at(hop.node, last, why)
        return ending.after(hop)

    def _leaving(self, br0: Br0, packet: Packet, output: Output) -> Ending:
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
        return Ending(True, f"delivered to {name} on {node.name}", receivers=(name,))

    def _in_tunnel(self, sender: Br0, packet: Packet, output: Output) -> Ending:
        vnid, address, source_mac, target_mac = (
            output.values.get(field, 0) for field in (TUN_ID, TUN_DST, ETH_SRC, ETH_DST)
        )
        if not isinstance(peer := self._cluster.first(AT_ADDRESS(ip_text(address))), HostSubnet):
            return dropped("in the tunnel", f"no node has the address {ip_text(address)} any more")
        receiver = self._br0(peer)
        for end in (sender, receiver):
            if not end.has(TUNNEL_PORT):
                return lacks_port(end.node.name, TUNNEL_PORT)
        flow = (
            f"in_port={receiver.layout.vxlan0},tun_id={vnid},tun_src={sender.node.host_ip},"
            f"tun_dst={peer.host_ip},{packet.headers(mac_text(source_mac), mac_text(target_mac))}"
        )
        arrival = f"through the tunnel from {sender.node.name}, as {sender.name('src_vnid', vnid)}"
        return self._on_bridge(receiver, packet, flow, arrival)

    def _copies(self, br0: Br0, packet: Packet, outputs: list[Output]) -> Ending:
        tunnelled = [output for output in outputs if output.port == br0.layout.vxlan0]
        local = [output for output in outputs if output.port != br0.layout.vxlan0]
        endings = [self._leaving(br0, packet, one) for one in local + tunnelled[:MAX_BRANCHES]]
        return copied(endings, len(tunnelled) - MAX_BRANCHES)

    def _in_kernel(self, node: HostSubnet, packet: Packet, arrival: str) -> Ending:
        if not (call := netfilter.service_call(self._cluster, packet)):
            return self._routed(node, packet, arrival, dnated=False)
        if not call.backends:
            return Ending(False, f"refused by the netfilter of {node.name}: {call.refusal}")
        followed = call.backends[:MAX_BRANCHES]
        branches = [self._to_backend(node, packet, call.service, one) for one in followed]
        return balanced(branches, len(call.backends))

    def _to_backend(
        self, node: HostSubnet, packet: Packet, service: str, backend: Backend
    ) -> tuple[str, Ending]:
        name = f"{at_address(self._cluster, backend.ip).name}:{backend.port}"
        arrival = f"after DNAT from {service} to {name}"
        packet = packet._replace(destination=backend.ip, port=backend.port)
        if packet.source == backend.ip and contains(node.subnet, backend.ip):
            packet = packet._replace(source=node.gateway)
            arrival += f", masqueraded as {node.gateway} since the pod calls itself"
        return name, self._routed(node, packet, arrival, dnated=True)

    def _routed(self, node: HostSubnet, packet: Packet, arrival: str, *, dnated: bool) -> Ending:
        view, target = self._cluster, at_address(self._cluster, packet.destination)
        if cluster_network(view).holds(target.ip) and target.ip != node.gateway:
            br0 = self._br0(node)
            if not br0.has(NODE_PORT):
                return lacks_port(node.name, NODE_PORT)
            flow = f"in_port={br0.layout.tun0},{br0.from_node(packet)}"
            return self._on_bridge(br0, packet, flow, f"by {NODE_PORT}, {arrival}")
        if obstacle := netfilter.obstacle(view, packet):
            return Ending(False, f"refused by a node's netfilter: {obstacle}")
        how = f", {arrival}" if dnated else ""
        if target.ip in (node.gateway, node.host_ip):
            return Ending(True, f"delivered to {node.name} itself{how}")
        address, source = netfilter.disguise(view, node, packet, dnated=dnated)
        if gateway := gateway_at(view, target.ip):
            sender = f"{node.name}, {source}"
            return self._logical.from_outside(gateway, packet._replace(source=address), sender)
        return Ending(True, f"delivered to {target.name}{how}: it leaves {node.name} {source}")


def _is_astray(ending: Ending, source: Endpoint, target: Endpoint) -> bool:
    """Whether the sender's network has another holder of the target's address."""
    sender, meant = source.holder, target.holder
    if not isinstance(sender, LogicalPort) and not isinstance(meant, LogicalPort):
        return False
    if isinstance(sender, LogicalPort) and isinstance(meant, LoadBalancer):
        return sender.spec.switch not in meant.spec.switches
    if meant is None or target.name == target.ip or not ending.receivers:
        return False
    on_br0 = bool(ending.hops) and ending.hops[-1].bridge == BR0.bridge
    return target.name not in ending.receivers and not (on_br0 and ending.branches)
