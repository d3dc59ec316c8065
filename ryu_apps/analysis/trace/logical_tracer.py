"""Follows a packet through logical networks: across br-int, Geneve and the physical network."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from ipaddress import ip_address
from itertools import chain
from typing import NamedTuple

from ryu_apps.analysis.sandbox.ofproto import Values, Visit
from ryu_apps.analysis.sandbox.shadow_bridges import BridgeTrace, ShadowBridges
from ryu_apps.analysis.trace.br_int import BrInt, headers, in_place_of, with_registers
from ryu_apps.analysis.trace.endpoints import at_address, is_internal
from ryu_apps.analysis.trace.hops import HopSender
from ryu_apps.analysis.trace.networks import Gateway, assumed_mac, gateway_at, holder_on, mac_of
from ryu_apps.analysis.trace.packets import Packet, addresses, group_mac
from ryu_apps.analysis.trace.replies import Call, Entry
from ryu_apps.analysis.trace.result import (
    MAX_BRANCHES,
    Result,
    balanced,
    dropped,
    dropped_at,
    lacks_port,
)
from ryu_apps.analysis.trace.steps import Step
from ryu_apps.analysis.trace.tunnels import cross, flood
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.openflow.actions import with_port
from ryu_apps.openflow.fields import ETH_DST, TUN_DST, TUN_ID, TUN_OPTION
from ryu_apps.pipelines.neighbours import BROADCAST_MAC
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.pipelines.ovn.switches import first_router_port
from ryu_apps.pipelines.ovn.tables import (
    BACKEND,
    HAIRPIN,
    HAIRPIN_MARK,
    TUNNEL_PORT,
    ZONE,
    Router,
    Switch,
    Table,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.acls import ACL, BY_SOURCE_PORT
from ryu_apps.resources.ovn.load_balancers import BALANCING_ON, LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains, ip_text, mac_number, network
from ryu_apps.state.resource import AT_ADDRESS

_GROUP_BIT = 1 << 40


class _Leg(NamedTuple):
    """A packet on one node, and its way so far."""

    bridge: BrInt
    packet: Packet
    arrival: str
    call: Call
    """For a reply, the call that it answers."""
    steps: tuple[Step, ...] = ()
    """On this node."""
    acls: tuple[str, ...] = ()
    """Those that allowed it, here or before."""
    link: str = ""
    next_hop: str = ""
    """The last that a router chose, and the switch that it is on."""
    remark: str = ""

    def then(self, result: Result) -> Result:
        return result.after(self.bridge.hop(self.arrival, self.steps))

    def delivered(self, where: str, receiver: str) -> Result:
        allowed = f", allowed by {listed(self.acls)}" if self.acls else ""
        return Result(True, f"delivered to {where}{self.remark}{allowed}", receivers=(receiver,))


class LogicalTracer:
    """`into_node` follows what reaches a node from outside."""

    def __init__(
        self, shadows: ShadowBridges, into_node: Callable[[HostSubnet, Packet, str], Result]
    ) -> None:
        self._shadows, self._cluster = shadows, shadows.cluster
        self._into_node, self._hops = into_node, HopSender(shadows)

    def expect(self, port: LogicalPort) -> None:
        """Name the likely receiver, to spare the trace that would find it lacking."""
        self._hops.involve([port])

    def from_port(self, port: LogicalPort, packet: Packet, call: Call | None = None) -> Result:
        spec, destination = port.spec, ip_address(packet.destination)
        if packet.destination in port.addresses or destination.is_loopback:
            inside = f"delivered inside {port.name}, without reaching a bridge"
            return Result(True, inside, receivers=(port.name,))
        bridge = self._bridge(spec.node)
        if (number := bridge.port_of(port)) is None:
            why = f"the port {spec.port} of {port.name} is not plugged in"
            return dropped(f"before {spec.node}", why)
        if not (next_mac := self._first_hop(spec.switch, packet)):
            why = f"{packet.destination} is not on {spec.switch}, which has no router"
            return dropped(f"inside {port.name}", why)
        flow = (
            f"in_port={number},{packet.headers(mac_of(self._cluster, port, spec.switch), next_mac)}"
        )
        arrival = f"from {port.name}, on port {number}"
        if spec.parent:
            flow += f",dl_vlan={spec.vlan}"
            arrival += f", in VLAN {spec.vlan} of {spec.parent}"
        self._hops.involve([port])
        leg = _Leg(bridge, packet, arrival, call or Call(packet, port))
        return self._qualified(self._through(leg, flow), packet)

    def from_outside(
        self, gateway: Gateway, packet: Packet, sender: str, call: Call | None = None
    ) -> Result:
        bridge = self._bridge(gateway.router.spec.node)
        leg = _Leg(bridge, packet, "", call or Call(packet, None))
        return self._qualified(self._by_uplink(leg, gateway, sender), packet)

    def _qualified(self, result: Result, packet: Packet) -> Result:
        """Say which source port was assumed, where an ACL could care."""
        if packet.is_reply or not self._cluster.count(BY_SOURCE_PORT(packet.protocol.upper())):
            return result
        return result._replace(reason=f"{result.reason} (from source port {packet.source_port})")

    def _by_uplink(self, leg: _Leg, gateway: Gateway, sender: str) -> Result:
        router, switch = gateway
        if (number := leg.bridge.uplink_to(switch)) is None:
            return lacks_port(leg.bridge.name, switch.uplink)
        frame = leg.packet.headers(assumed_mac(leg.packet.source), router.port_on(switch.name).mac)
        arrival = f"from {sender}, over the physical network"
        return self._through(leg._replace(arrival=arrival), f"in_port={number},{frame}")

    def _bridge(self, node: str) -> BrInt:
        ports = self._shadows.ports(node, BR_INT.bridge)
        return BrInt(self._cluster, self._cluster.require(HostSubnet, node), ports)

    def _first_hop(self, name: str, packet: Packet) -> str | None:
        """The MAC that a host's own routes and ARP would send to."""
        view, target = self._cluster, packet.destination
        switch = view.require(LogicalSwitch, name).spec
        subnet = switch.subnet6 if packet.is_ipv6 else switch.subnet
        if packet.protocol == "arp" or target == str(network(switch.subnet).broadcast_address):
            return BROADCAST_MAC
        if mac := group_mac(target):
            return mac
        if not contains(subnet, target):
            router = first_router_port(view, name)
            return router.mac if router else None
        for balancer in view.find(BALANCING_ON(name)):
            if balancer.spec.vip == target:
                return balancer.mac
        holder = holder_on(view, name, target)
        return mac_of(view, holder, name) if holder else assumed_mac(target)

    def _through(self, leg: _Leg, flow: str, table: int = Table.ENTRY) -> Result:
        """Follow a packet from a table on, until it leaves the bridge or something else decides."""
        return self._along(leg, self._hops.send(leg.bridge.name, leg.packet, flow, table))

    def _along(self, leg: _Leg, traced: BridgeTrace) -> Result:
        steps, asking = list(leg.steps), deque[Visit]()
        for index, (visit, claims) in enumerate(traced.visits):
            if visit.does("ct("):
                asking.append(visit)
            elif visit.table == Table.AFTER_CONNTRACK and asking:
                if not leg.packet.is_reply:
                    leg = _tracked(leg, asking.popleft(), visit.before)
                elif known := _as_reply(leg, asking.popleft(), visit.before):
                    return self._through(leg._replace(steps=tuple(steps)), known, visit.table)
            steps.append(leg.bridge.step(visit, claims))
            if visit.table == Router.IN_IP_ROUTING and not leg.packet.is_reply:
                leg = _routed(leg, visit.before)
            if not steps[-1].says or not claims:
                continue
            owner, stage = claims[0].owner, claims[0].item.table
            if owner.kind == ACL.__name__:
                leg = leg._replace(acls=(*leg.acls, str(owner)))
            elif stage is Router.IN_ARP_RESOLVE:
                link, address = leg.bridge.next_hop(visit.before, leg.packet)
                leg = leg._replace(link=link, next_hop=address)
            elif stage is Switch.IN_LB and not visit.does("controller("):
                return self._to_backends(leg._replace(steps=tuple(steps)), visit, owner.name)
            elif stage is Router.IN_ARP_REQUEST:
                return self._after_asking(leg._replace(steps=tuple(steps)), visit.values)
            elif (stage is Router.IN_IP_INPUT or stage is Switch.IN_ARP_RSP) and _answers(visit):
                rest = traced._replace(visits=traced.visits[index + 1 :])
                return self._by_bridge(leg._replace(steps=tuple(steps)), owner.name, rest)
        leg = leg._replace(steps=tuple(steps))
        if traced.failure:
            why = f"it goes round in circles, until Open vSwitch gives up: {traced.failure}"
            return leg.then(dropped(f"on {leg.bridge.name}", why))
        senders = [visit for visit, _ in traced.visits if visit.outputs]
        return leg.then(self._onward(leg, senders) or dropped_at(leg.bridge.name, steps[-1]))

    def _by_bridge(self, leg: _Leg, name: str, rest: BridgeTrace) -> Result:
        """The bridge answers in `name`'s place, and the `rest` of the trace is the answer's."""
        result = leg.then(leg.delivered(f"{name}, for which {leg.bridge.name} answers", name))
        if leg.packet.protocol != "icmp" or leg.packet.is_reply:
            return result
        answer = leg._replace(packet=leg.packet.reply(), steps=())
        return _answered(result, self._along(answer, rest))

    def _to_backends(self, leg: _Leg, choice: Visit, name: str) -> Result:
        targets, branches = self._cluster.require(LoadBalancer, name).targets, []
        for number, target in enumerate(targets[:MAX_BRANCHES]):
            flow = with_registers(leg.packet, choice.values | {BACKEND.field: number})
            result = self._through(leg, f"ct_state=trk|new,{flow}", Switch.IN_STATEFUL)
            branches.append((with_port(*target), result))
        return balanced(branches, len(targets))

    def _after_asking(self, leg: _Leg, values: Values) -> Result:
        """Do as the controller does once the next hop has answered."""
        view, switch = self._cluster, leg.link
        if holder := holder_on(view, switch, leg.next_hop):
            mac = mac_of(view, holder, switch)
        elif view.require(LogicalSwitch, switch).spec.external:
            mac = assumed_mac(leg.next_hop)
        else:
            why = f"no port of {switch} has the address {leg.next_hop}, so nothing answers for it"
            return leg.then(dropped_at(leg.bridge.name, leg.steps[-1], why))
        request = "neighbour solicitation" if leg.packet.is_ipv6 else "ARP request"
        leg = leg._replace(remark=f", once {leg.next_hop} has answered the controller's {request}")
        flow = with_registers(leg.packet, values | {ETH_DST: mac_number(mac)})
        return self._through(leg, flow, Table.REMOTE_OUTPUT)

    def _onward(self, leg: _Leg, senders: list[Visit]) -> Result | None:
        """Of the copies of a flood that is meant for one, only the best is shown."""
        local, remote = (
            [
                output.values
                for visit in senders
                if visit.table in tables
                for output in visit.outputs
            ]
            for tables in ((Table.DELIVERY, Switch.OUT_QOS_MARK), (Table.REMOTE_OUTPUT,))
        )
        if not (copies := local + remote):
            return None
        if len(remote) > 1:
            likely = self._likely_node(leg, remote[0])
            remote.sort(key=lambda values: ip_text(values[TUN_DST]) != likely)

        handed = (self._handed_over(leg, values) for values in local)
        tunnelled = partial(self._in_tunnel, leg)
        if copies[0][ETH_DST] & _GROUP_BIT and leg.packet.protocol != "arp":
            return flood(handed, remote, tunnelled)
        failures = []
        for result in chain(handed, map(tunnelled, remote[:MAX_BRANCHES])):
            if result.delivered:
                return result
            failures.append(result)
        if local and copies[0][ETH_DST] == mac_number(assumed_mac(leg.packet.destination)):
            return failures[0]  # nobody has the address, so no other node has more to tell
        return failures[min(len(local), len(failures) - 1)]

    def _likely_node(self, leg: _Leg, values: Values) -> str:
        switch = leg.bridge.datapath(values)
        holder = switch and holder_on(
            self._cluster, switch.name, leg.next_hop or leg.packet.destination
        )
        node = self._cluster.get(HostSubnet, holder.spec.node) if holder else None
        return node.host_ip if node else ""

    def _in_tunnel(self, leg: _Leg, values: Values) -> Result:
        def arrive(peer: HostSubnet, tunnel: str) -> Result:
            flow = f"{tunnel},tun_metadata0={values[TUN_OPTION]:#x},{headers(leg.packet, values)}"
            arrival = f"through the tunnel from {leg.bridge.name}, with VNI {values[TUN_ID]}"
            there = leg._replace(bridge=self._bridge(peer.name), arrival=arrival, steps=())
            return self._through(there, flow)

        def number_on(node: HostSubnet) -> int | None:
            return self._bridge(node.name).tunnel

        return cross(self._cluster, leg.bridge.node, values, TUNNEL_PORT, number_on, arrive)

    def _handed_over(self, leg: _Leg, values: Values) -> Result:
        view, switch, packet = (
            self._cluster,
            leg.bridge.datapath(values),
            leg.packet.rewritten(values),
        )
        if not isinstance(switch, LogicalSwitch):
            return dropped(f"on {leg.bridge.name}", "its switch is gone")
        if not (port := leg.bridge.outport(switch, values)):
            return self._outside(leg._replace(packet=packet, steps=()), switch)
        holds = holder_on(view, switch.name, packet.destination) == port
        if packet.protocol == "arp" or not values[ETH_DST] & _GROUP_BIT:
            own = mac_number(mac_of(view, port, switch.name)) == values[ETH_DST]
            if not (holds or own):
                why = f"no port of {switch.name} that it was flooded to has the address"
                return dropped(f"on {leg.bridge.name}", f"{why} {packet.destination}")
            if not holds:
                leg = leg._replace(remark=f", as the next hop for {packet.destination}")
        if packet.is_reply and (why := leg.call.refusal(packet, port)):
            return dropped(f"on {leg.bridge.name}", why)
        result = leg.delivered(f"{port.name} on {leg.bridge.name}", port.name)
        if packet.is_reply or not holds or not self._doubts_reply(leg.call, port):
            return result
        if packet.source in port.addresses:
            return result._replace(lost_reply=f"kept by {port.name}, which sees itself as caller")
        return _answered(result, self.from_port(port, packet.reply(), leg.call))

    def _doubts_reply(self, call: Call, server: LogicalPort) -> bool:
        """Flows that are not ours, at either end, may stop a reply too."""
        nodes = (port.spec.node for port in (call.client, server) if port)
        return call.is_in_doubt(self._cluster, server) or (
            call.first.protocol != "arp"
            and any(self._shadows.is_altered(node, BR_INT.bridge) for node in nodes)
        )

    def _outside(self, leg: _Leg, switch: LogicalSwitch) -> Result:
        """The physical network is taken to lead anywhere but to pods and Services."""
        view, packet, node = self._cluster, leg.packet, leg.bridge.name
        target, sender = at_address(view, packet.destination), f"{packet.source} on {node}"
        if gateway := gateway_at(view, leg.next_hop) or gateway_at(view, target.ip):
            bridge = self._bridge(gateway.router.spec.node)
            return self._by_uplink(leg._replace(bridge=bridge), gateway, sender)
        if packet.is_reply:
            why = leg.call.refusal(packet, None)
            return dropped(f"on {node}", why) if why else leg.delivered(target.name, target.name)
        result = self._beyond(leg, sender)
        if not (result.connects and leg.call.is_in_doubt(view, None)):
            return result
        # What was not translated is taken to be routed back to the gateway that it left by.
        left_by = Gateway(leg.call.routers[-1], switch)
        gateway = gateway_at(view, packet.source) or left_by
        return _answered(result, self.from_outside(gateway, packet.reply(), target.name, leg.call))

    def _beyond(self, leg: _Leg, sender: str) -> Result:
        view, packet, node = self._cluster, leg.packet, leg.bridge.name
        target = at_address(view, packet.destination)
        for address in (leg.next_hop, target.ip):
            if (
                isinstance(host := view.first(AT_ADDRESS(address)), HostSubnet)
                and host.host_ip == address
            ):
                return self._into_node(host, packet, f"routed in from {sender}")
        if not packet.is_ipv6 and is_internal(view, target.ip):
            return dropped("outside the cluster", f"no route leads to {target.name}")
        return leg.delivered(f"{target.name}, leaving {node} from {packet.source}", target.name)


def _routed(leg: _Leg, values: Values) -> _Leg:
    """Note the router that a request passes. A switch has a table of the same number."""
    if not isinstance(router := leg.bridge.datapath(values), LogicalRouter):
        return leg
    return leg._replace(call=leg.call._replace(routers=(*leg.call.routers, router)))


def _tracked(leg: _Leg, asked: Visit, after: Values) -> _Leg:
    """Note the entry that a request leaves in conntrack, if it leaves one."""
    if not asked.does("ct(commit"):
        return leg
    flags = after[ZONE.field]
    packets = leg.packet.rewritten(asked.values), leg.packet.rewritten(after)
    mark = HAIRPIN.read(flags) << HAIRPIN_MARK.offset
    entry = Entry(leg.bridge.name, ZONE.read(flags), *packets, mark)
    return leg._replace(call=leg.call._replace(entries=(*leg.call.entries, entry)))


def _as_reply(leg: _Leg, asked: Visit, after: Values) -> str:
    """The flow with which a reply comes out of conntrack, unless OVS has it right already."""
    translates = any(",nat" in action for action in asked.actions)
    zone, reply = ZONE.read(after[ZONE.field]), leg.packet.rewritten(asked.values)
    found = leg.call.look_up(leg.bridge.name, zone, reply, translates=translates)
    return f"{found[0]},{in_place_of(found[1], after)}" if found else ""


def _answered(request: Result, reply: Result) -> Result:
    return request if reply.delivered else request._replace(lost_reply=reply.reason)


def _answers(visit: Visit) -> bool:
    """Whether the flow turns a request round."""
    return addresses(visit.before) != addresses(visit.values)
