"""The flows that join logical ports to OVS ports, to tunnels and to each other."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import (
    CT_CLEAR, POP_VLAN, PUSH_VLAN, Action, clone, load, move, output, pop, push, resubmit,
    set_field,
)
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import VLAN_PRESENT, Match, ip, ipv6, match
from ryu_apps.pipelines.compiler import Output, Part, Site
from ryu_apps.pipelines.ovn.expressions import GROUP_MACS
from ryu_apps.pipelines.ovn.logical import Datapath
from ryu_apps.pipelines.ovn.tables import (
    DATAPATH, DNAT_ZONE, FIRST_EGRESS, FIRST_INGRESS, FLOOD_KEY, FROM_TUNNEL, IN_ROUTER, INPORT,
    LOOPBACK, NEXT_NODE, OUTPORT, PORT_ZONE, REMOTE_NODE, RESUME, SNAT_ZONE, STATELESS, TEACHES,
    TRACKED, TUNNEL_INPORT, TUNNEL_OUTPORT, TUNNEL_PORT, UNKNOWN_KEY, ZONE, Router, Switch, Table,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.logical import MAX_ZONE
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import EXTERNAL_KEY, LogicalSwitch
from ryu_apps.state.resource import Key

CROWD = 128
"""With more ports of one switch on a node, floods take a short way."""
ASSUMED_TUNNEL = 1
_NO_TUNNEL = 65001
"""A number that OVS never assigns by itself, for a bridge that lacks the port."""
_NO_PORT = 0xFFFF
"""Not 0, as OVN once had it: a packet-out would then be lost when it recirculates."""

_VNI = fields.TUN_ID.bits(0, 24)
_KEY = DATAPATH.field.bits(0, 24)
_KEYS = (
    (_KEY, _VNI),
    (INPORT.field.bits(0, 15), TUNNEL_INPORT),
    (OUTPORT.field.bits(0, 16), TUNNEL_OUTPORT),
)
_AFTER_CT = (
    *(Switch.IN_ACL, Switch.IN_ARP_RSP, Switch.OUT_LB, Switch.OUT_PORT_SEC_IP),
    *(Router.IN_DNAT, Router.IN_IP_ROUTING, Router.OUT_EGR_LOOP),
)
_EGRESS = resubmit(Table.CHECK_LOOPBACK)
_OWN_PORT = "it would leave by the port that it came in by"


def assumed_port(port: LogicalPort) -> int:
    """A port's number where no switch can be asked. A child has its parent's."""
    return port.status.zone + 1


def assumed_uplink(switch: LogicalSwitch) -> int:
    return MAX_ZONE + 2 + switch.status.key % 4096


def _tunnel(site: Site) -> int:
    port = site.port(TUNNEL_PORT, ASSUMED_TUNNEL)
    return port.number if port else _NO_TUNNEL


def _into_tunnel(site: Site) -> tuple[Action, ...]:
    return *(move(*pair) for pair in _KEYS), output(_tunnel(site))


def common_flows(site: Site) -> Output:
    yield Flow(
        Table.ENTRY, 0, match(),
        says="the OVS port is no logical port's, and no known node's tunnel",
    )
    yield from _after_conntrack()

    table = Table.REMOTE_OUTPUT
    yield Flow(table, 150, match(FROM_TUNNEL.equals(1)), resubmit(Table.LOCAL_OUTPUT))
    yield Flow(table, 50, match(REMOTE_NODE.equals(0)), resubmit(Table.LOCAL_OUTPUT))
    yield Flow(
        table, 0, match(), move(REMOTE_NODE, fields.TUN_DST), *_into_tunnel(site),
        says="tunnel to the port's node",
    )
    for group in (FLOOD_KEY, UNKNOWN_KEY):
        yield Flow(
            Table.LOCAL_OUTPUT, 50, match(OUTPORT.equals(group)), says="no port here takes it"
        )
    yield Flow(Table.LOCAL_OUTPUT, 0, match(), _EGRESS)

    fresh = (
        *(load(register, 0) for register in fields.REG[:10] if register is not NEXT_NODE.field),
        load(TRACKED, 0),
        load(STATELESS, 0),
    )
    yield Flow(Table.CHECK_LOOPBACK, 0, match(), *fresh, resubmit(FIRST_EGRESS))
    # Always, since children share their parent's OVS port; table 34 has seen to loops.
    in_port = fields.SHORT_IN_PORT
    yield Flow(
        Table.SAVE_IN_PORT, 0, match(), push(in_port), load(in_port, _NO_PORT),
        resubmit(Table.DELIVERY), pop(in_port),
    )
    yield Flow(Table.DELIVERY, 0, match(), says="the port is not plugged in")
    yield Flow(Table.BINDINGS, 0, match(), says="the MAC is not known")


def _after_conntrack() -> Iterator[Flow]:
    """Userspace OVS holds fragments, and releases those that expired or overflowed a batch among
    whatever packets pass next, with *those* packets' registers. Their zone gives them away.
    """
    table = Table.AFTER_CONNTRACK
    for family in (ip, ipv6):
        for priority, held in (
            (200, family(ct_state="-trk")),
            (100, family(TRACKED.equals(1), nw_frag="yes")),
        ):
            yield Flow(table, priority, held, says="a fragment that conntrack let go out of turn")
    for stage in _AFTER_CT:
        yield Flow(table, 50, match(RESUME.equals(stage)), load(TRACKED, 1), resubmit(stage))
        # Linux cannot set an ICMP type. OVS then runs each action apart, and loses what `ct` found.
        for family in (ip, ipv6):
            yield Flow(
                table, 210, family(RESUME.equals(stage), nw_frag="no", ct_state="-trk"),
                resubmit(stage - 1), says="the kernel datapath lost its connection, so ask again",
            )


def zone_flow(zone: int) -> Flow:
    """Let the fragments pass that conntrack returns to their own zone."""
    own = match(TRACKED.equals(1), ZONE.equals(zone), ct_zone=zone)
    return Flow(Table.AFTER_CONNTRACK, 150, own, load(TRACKED, 0), resubmit(Table.AFTER_CONNTRACK))


def _at(datapath: Datapath, key: int) -> Match:
    return match(DATAPATH.equals(datapath.key), OUTPORT.equals(key))


def _entering(datapath: Datapath, key: int) -> tuple[Action, ...]:
    return load(DATAPATH, datapath.key), load(INPORT, key), resubmit(FIRST_INGRESS)


def _no_loop(datapath: Datapath, key: int) -> Flow:
    back = match(*_at(datapath, key), INPORT.equals(key), LOOPBACK.equals(0))
    return Flow(Table.CHECK_LOOPBACK, 100, back, says=_OWN_PORT)


def _copy(table: Table, datapath: Datapath, group: int, *actions: Action) -> Iterator[Flow]:
    """Make a group of ports include one more."""
    members = _at(datapath, group)
    yield Flow(table, 100, members, *actions, says="copy to each port of the group", shared=True)
    if table is Table.REMOTE_OUTPUT:
        yield Flow(
            table, 100, members, resubmit(Table.LOCAL_OUTPUT),
            says="copy to each port of the group", shared=True,
        )


def takes_unknown(port: LogicalPort) -> bool:
    return port.learns or not port.spec.port_security


def teaches(port: LogicalPort) -> bool:
    """Whether it may have addresses whose MAC we do not know."""
    return takes_unknown(port) or bool(port.spec.allowed_addresses)


def _plug(site: Site, port: LogicalPort) -> int | None:
    """The number of its OVS port, if that is plugged in."""
    parent = site.get(LogicalPort, port.spec.parent) if port.spec.parent else port
    plug = site.port(port.spec.port, assumed_port(parent)) if parent else None
    return plug.number if plug else None


def _out(port: LogicalPort, number: int) -> Action:
    if not port.spec.parent:
        return output(number)
    tag = set_field(fields.VLAN_VID, VLAN_PRESENT | port.spec.vlan)
    return clone(PUSH_VLAN, tag, output(number))


def port_flows(site: Site, port: LogicalPort, datapath: Datapath) -> Output:
    """A port of this node, while it is plugged in."""
    spec, key, zone = port.spec, port.status.key, port.status.zone
    if (number := _plug(site, port)) is None:
        return
    own_zone = load(PORT_ZONE, zone)
    enter = own_zone, *[load(TEACHES, 1)] * teaches(port), *_entering(datapath, key)
    came, out = match(in_port=number), _out(port, number)
    if spec.parent:
        tagged = match(*came, vlan_vid=VLAN_PRESENT | spec.vlan)
        yield Flow(Table.ENTRY, 150, tagged, POP_VLAN, *enter, says="from {owner}, by its VLAN")
    else:
        yield Flow(Table.ENTRY, 100, came, *enter, says="from {owner}")
    yield Flow(Table.LOCAL_OUTPUT, 100, _at(datapath, key), own_zone, _EGRESS)
    yield _no_loop(datapath, key)
    yield Flow(Table.DELIVERY, 100, _at(datapath, key), out, says="deliver to {owner}")
    yield zone_flow(zone)
    if takes_unknown(port):
        yield from _copy(Table.LOCAL_OUTPUT, datapath, UNKNOWN_KEY, _egress_copy(port))


def _egress_copy(port: LogicalPort) -> Action:
    return clone(load(OUTPORT, port.status.key), load(PORT_ZONE, port.status.zone), _EGRESS)


def flood_flows(site: Site, port: LogicalPort, datapath: Datapath, crowded: bool) -> Output:
    """Give a port of this node its copy of a flood.

    OVS follows 4,096 resubmits for a packet, and the egress pipeline takes 12. So on a `crowded`
    switch a copy visits the only stage that could stop it, the ACLs, and is sent from the next.
    """
    if (number := _plug(site, port)) is None:
        return
    key, copy = port.status.key, _egress_copy(port)
    if crowded:
        no_in_port = load(fields.SHORT_IN_PORT, _NO_PORT)
        copy = clone(load(OUTPORT, key), no_in_port, resubmit(Switch.OUT_ACL))
        flooded = match(*_at(datapath, key), dl_dst=GROUP_MACS)
        yield Flow(
            Switch.OUT_QOS_MARK, 60, match(*flooded, INPORT.equals(key)), says=_OWN_PORT
        )
        yield Flow(Switch.OUT_QOS_MARK, 50, flooded, _out(port, number), says="deliver to {owner}")
    yield from _copy(Table.LOCAL_OUTPUT, datapath, FLOOD_KEY, copy)


def uplink_flows(site: Site, switch: LogicalSwitch, datapath: Datapath) -> Output:
    if plug := site.port(switch.uplink, assumed_uplink(switch)):
        enter = load(TEACHES, 1), *_entering(datapath, EXTERNAL_KEY)
        yield Flow(
            Table.ENTRY, 100, match(in_port=plug.number), *enter, says="from the physical network"
        )
        yield _no_loop(datapath, EXTERNAL_KEY)
        yield Flow(
            Table.DELIVERY, 100, _at(datapath, EXTERNAL_KEY), output(plug.number),
            says="send to the physical network",
        )
        for group in (FLOOD_KEY, UNKNOWN_KEY):
            yield from _copy(
                Table.LOCAL_OUTPUT, datapath, group, clone(load(OUTPORT, EXTERNAL_KEY), _EGRESS)
            )


def peer_flows(site: Site, node: str, datapath: Datapath, group: int) -> Output:
    """Exchange a switch's packets with another node that has members of one of its groups."""
    address = site.require(HostSubnet, node).host_ip
    yield from _copy(
        Table.REMOTE_OUTPUT, datapath, group, set_field(fields.TUN_DST, address),
        *_into_tunnel(site),
    )
    yield Part(_from_peer, address, owner=Key("Node", "", node))


def _from_peer(site: Site, address: str) -> Output:
    yield Flow(
        Table.ENTRY, 100, match(in_port=_tunnel(site), tun_src=address),
        *(move(carried, key) for key, carried in _KEYS), load(FROM_TUNNEL, 1), load(TEACHES, 1),
        resubmit(Table.REMOTE_OUTPUT), says="through the tunnel from {owner}",
    )


def patch_flows(router: LogicalRouter, switch: Datapath) -> Iterator[Flow]:
    """Both directions between a router that runs here and one of its switches."""
    ours, keys = Datapath(router.name, router.status.key), router.status.ports[switch.name]
    zones = [load(*pair) for pair in zip((SNAT_ZONE, DNAT_ZONE), router.status.zones, strict=False)]
    into_router = load(IN_ROUTER, 1), *zones, *_entering(ours, keys.router)
    yield _patch(switch, keys.switch, into_router, says="on to {owner}")
    yield _patch(
        ours, keys.router, _entering(switch, keys.switch), says=f"on to LogicalSwitch {switch.name}"
    )
    yield _no_loop(switch, keys.switch)
    # A distributed router hears a broadcast once, on the sender's node; a gateway on its own.
    table = Table.LOCAL_OUTPUT if router.spec.node else Table.REMOTE_OUTPUT
    yield from _copy(table, switch, FLOOD_KEY, clone(load(OUTPORT, keys.switch), _EGRESS))


def _patch(datapath: Datapath, key: int, enter: tuple[Action, ...], says: str) -> Flow:
    flags = push(TEACHES), load(TEACHES.field, 0), pop(TEACHES)
    return Flow(
        Table.DELIVERY, 100, _at(datapath, key), clone(CT_CLEAR, *flags, load(OUTPORT, 0), *enter),
        says=says,
    )
