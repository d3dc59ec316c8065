"""The flows that every node has whatever its pods: entry, routing, tunnels and output."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from ryu_apps.openflow.actions import goto, load, move, note, output, set_field
from ryu_apps.openflow.fields import ETH_DST, TUN_DST, TUN_ID
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import arp, ip, match, udp
from ryu_apps.pipelines.compiler import Output, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift.conntrack import describing, entering, track
from ryu_apps.pipelines.openshift.layout import VNID_TO_TUNNEL, Layout, to_tunnel
from ryu_apps.pipelines.openshift.tables import (
    CARRIED_VNID, DESCRIBED, OUT_PORT, SRC_VNID, TO_NODE, VIA_NODE, Table,
)
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import MULTICAST

RULE_VERSION = 7
FORGED_TUNNEL = "a pod may not send to a tunnel port, where it could forge a VNID"
TO_TUNNEL_PORT = Conjunction(Table.WAY_OUT, 300, 1, ("addresses", "ports"), (), FORGED_TUNNEL)

_MISSES = {
    Table.ENTRY: "only IPv4 and ARP are carried",
    Table.TUNNEL_SOURCE: "the tunnel packet is from no known node",
    Table.POD_SOURCE: "the port is no pod's, or the source address or MAC is not that pod's own",
    Table.SERVICE_RETURN: "{source} is not a pod of this node",
    Table.LOCAL_ARP: "no pod that is plugged in here has this address",
    Table.REMOTE_NODE: "no node's subnet holds {destination}",
    Table.POD_DESTINATION: "no pod that is plugged in here has the address of {destination}",
}


def routing_flows(layout: Layout) -> Iterator[Flow]:
    yield from _entry(layout)
    yield from _route(layout)
    yield from _output(layout)
    for table, says in _MISSES.items():
        yield Flow(table, 0, match(), says=says)
    version = note(bytes([list(Mode).index(layout.mode), RULE_VERSION]))
    yield Flow(Table.VERSION, 32768, match(), version, says=f"the mode is {layout.mode.short}")


def _entry(layout: Layout) -> Iterator[Flow]:
    tunnel, node = match(in_port=layout.vxlan0), match(in_port=layout.tun0)
    arrive = move(TUN_ID.bits(0, 32), SRC_VNID), goto(Table.TUNNEL_SOURCE)
    tunnelled = "from the tunnel, whose id is the source's VNID"
    for cidr in layout.cidrs:
        own = match(*node, nw_src=layout.gateway, nw_dst=cidr)
        yield from entering(400, own, *track(), says="from the node itself, with VNID 0")
        returned = match(*node, nw_src=layout.subnet, nw_dst=cidr)
        yield from entering(
            300, returned, goto(Table.SERVICE_RETURN), says="back from the node, after DNAT"
        )
        yield from entering(200, match(*tunnel, nw_src=cidr), *arrive, says=tunnelled)
        yield from entering(200, match(*tunnel, nw_dst=cidr), *arrive, says=tunnelled)
        yield Flow(
            Table.ENTRY, 200, arp(*tunnel, arp_spa=cidr, arp_tpa=layout.subnet), *arrive,
            says=tunnelled,
        )
        asked = arp(*node, arp_spa=layout.gateway, arp_tpa=cidr)
        yield Flow(Table.ENTRY, 200, asked, goto(Table.ROUTE), says="ARP from the node itself")
    yield Flow(
        Table.ENTRY, 250, ip(*node, nw_dst=MULTICAST),
        says="the node may not send multicast to pods",
    )
    yield from entering(200, node, *track(), says="from outside the pod network, with VNID 0")
    yield Flow(Table.ENTRY, 150, tunnel, says="the tunnel carries only the pod network's traffic")
    yield Flow(Table.ENTRY, 150, node, says="the node may send only IPv4, and its own ARP")
    yield from entering(100, match(), goto(Table.POD_SOURCE), says="from a pod's port")
    yield Flow(Table.ENTRY, 100, arp(), goto(Table.POD_SOURCE), says="ARP from a pod's port")
    yield Flow(Table.CONNTRACK, 200, ip(), *track(), says="look up the connection")


def _route(layout: Layout) -> Iterator[Flow]:
    table = Table.ROUTE
    for port in layout.tunnel_udp_ports:
        yield Flow(table, 400, udp(nw_dst=layout.gateway, udp_dst=port), says=FORGED_TUNNEL)
    yield Flow(
        table, 300, arp(arp_tpa=layout.gateway), output(layout.tun0),
        says="ARP for the node's gateway",
    )
    yield Flow(table, 300, ip(nw_dst=layout.gateway), *layout.to_node, says="for the node itself")

    local, here = match(nw_dst=layout.subnet), "for this node's subnet"
    if layout.has_policy:
        yield from describing(
            table, 210, match(DESCRIBED.equals(0), *local), Table.POD_DESTINATION, here
        )
    yield Flow(table, 200, ip(*local), goto(Table.POD_DESTINATION), says=here)
    yield Flow(table, 200, arp(arp_tpa=layout.subnet), goto(Table.LOCAL_ARP), says=here)

    for cidr in layout.cidrs:
        for packet in (ip(nw_dst=cidr), arp(arp_tpa=cidr)):
            yield Flow(
                table, 100, packet, goto(Table.REMOTE_NODE), says="for another node's subnet"
            )
    yield Flow(
        table, 100, ip(nw_dst=layout.service_network), goto(Table.SERVICE),
        says="for the service network",
    )

    arrived = ip(in_port=layout.vxlan0, nw_dst=MULTICAST)
    yield Flow(table, 50, arrived, goto(Table.MULTICAST_LOCAL), says="multicast from another node")
    yield Flow(table, 25, ip(nw_dst=MULTICAST), goto(Table.MULTICAST), says="multicast")
    yield Flow(table, 0, ip(), goto(Table.WAY_OUT), says="for an address outside the pod network")
    yield Flow(table, 0, arp(), says="ARP for an address outside the pod network")


def _output(layout: Layout) -> Iterator[Flow]:
    """Out to the node and the tunnel. `router` has the way out to a pod."""
    unmark = load(CARRIED_VNID, 0)  # the node's netfilter has its own uses for marks
    to_node = unmark, set_field(ETH_DST, layout.gateway_mac), output(layout.tun0)
    dnated = ip(VIA_NODE.equals(1), ct_state="+trk+rpl")
    yield Flow(
        Table.OUTPUT, 600, dnated, *to_node, says="a reply goes back through the node, to undo DNAT"
    )
    yield Flow(
        Table.OUTPUT, 500, ip(OUT_PORT.equals(layout.tun0)), *to_node,
        says="send to the node, by tun0",
    )
    yield Flow(
        Table.OUTPUT, 300, ip(OUT_PORT.equals(layout.vxlan0)), unmark, output(layout.vxlan0),
        says="send into the tunnel",
    )


def node_flows(site: Site, peer: HostSubnet, layout: Layout) -> Output:
    yield from _address_flows(peer.host_ip)
    if peer.name != site.node:
        yield from _tunnel_flows(peer.host_ip, peer.subnet, layout.vxlan0)


# These are most of a large cluster's flows, and the same on every node.
_shared = lru_cache(maxsize=1 << 13)


@_shared
def _address_flows(address: str) -> tuple[Flow, ...]:
    direct = load(TO_NODE, 1), goto(Table.FIREWALL)
    says = "for a node's own address, which no egress IP is used for"
    return (
        Flow(Table.WAY_OUT, 150, ip(nw_dst=address), *direct, says=says),
        TO_TUNNEL_PORT.alternative("addresses", udp(nw_dst=address)),
    )


@_shared
def _tunnel_flows(address: str, subnet: str, vxlan0: int) -> tuple[Flow, ...]:
    known, there = "the sender is known: {owner}", "tunnel to {owner}, as {src_vnid}"
    untracked = VNID_TO_TUNNEL, set_field(TUN_DST, address), output(vxlan0)
    return (
        Flow(Table.TUNNEL_SOURCE, 100, ip(tun_src=address), *track(), says=known),
        Flow(Table.TUNNEL_SOURCE, 100, arp(tun_src=address), goto(Table.ROUTE), says=known),
        Flow(Table.REMOTE_NODE, 100, ip(nw_dst=subnet), *to_tunnel(vxlan0, address), says=there),
        Flow(Table.REMOTE_NODE, 100, arp(arp_tpa=subnet), *untracked, says=there),
    )
