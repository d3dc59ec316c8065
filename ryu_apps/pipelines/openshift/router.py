"""The node as a distributed router: routing in the switch, and finding pods' MACs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import DEC_TTL, Action, goto, load, move, output, resubmit, set_field
from ryu_apps.openflow.flow import Flow, Meter
from ryu_apps.openflow.match import arp, icmp, ip, match
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Output, Site
from ryu_apps.pipelines.neighbours import (
    GET_ARP, LINK_IN, LINK_OUT, NO_MAC, Opcode, arp_request, ask_controller, binding_flow,
    for_destination, put_arp,
)
from ryu_apps.pipelines.openshift.conntrack import OWN_ZONE, track
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.tables import NODE_PORT, OUT_PORT, RESOLVED, SRC_VNID, Table
from ryu_apps.pipelines.pipeline import Link, Place
from ryu_apps.resources.kubernetes.pods import LEARN, ON_PORT, Pod
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.mac_bindings import BINDINGS_OF
from ryu_apps.state.addresses import derived_mac
from ryu_apps.state.cluster import View

ICMP_METER = Meter(1, per_second=100, burst=100)
TIME_EXCEEDED = 11


def _port_meters(port: int) -> tuple[Meter, Meter]:
    """For `put_arp` and for `arp`. A port has its own, so that no flood starves another port."""
    return Meter(2 * port, per_second=50, burst=50), Meter(2 * port + 1, per_second=250, burst=500)


def _asking(gateway: str, gateway_mac: str, port: int) -> tuple[Action, ...]:
    sender = (fields.ETH_SRC, gateway_mac), (fields.ARP_SHA, gateway_mac), (fields.ARP_SPA, gateway)
    return *(set_field(*pair) for pair in sender), output(port)


def _answering(gateway: str, gateway_mac: str) -> tuple[Action, ...]:
    """Turn an ICMP error round, and route it as one from the node."""
    return (
        *(move(fields.IP_SRC, fields.IP_DST), set_field(fields.IP_SRC, gateway)),
        *(set_field(fields.ETH_SRC, gateway_mac), set_field(fields.ETH_DST, NO_MAC)),
        *(load(SRC_VNID, 0), load(RESOLVED.field, 0), OWN_ZONE, *track()),
    )


def router_flows(layout: Layout) -> Iterator[Flow | Meter]:
    routed = ip(dl_dst=layout.gateway_mac)
    expired = set_field(fields.ICMP_TYPE, TIME_EXCEEDED), set_field(fields.ICMP_CODE, 0)
    complain = ask_controller(
        Opcode.ICMP, ICMP_METER, *expired, *_answering(layout.gateway, layout.gateway_mac)
    )
    yield ICMP_METER
    for ttl in (0, 1):
        yield Flow(
            Table.OUTPUT, 410, match(*routed, nw_ttl=ttl), complain,
            says="its time to live has run out",
        )
    # Linux cannot set an ICMP type. OVS then runs each action apart, and loses what `ct` found.
    yield Flow(
        Table.ROUTE, 1010, icmp(icmp_type=TIME_EXCEEDED, nw_frag="no", ct_state="-trk"), *track(),
        says="the kernel datapath lost this error's connection, so look it up again",
    )
    # The next node cannot recognise this one's gateway MAC, so zero stands for "routed".
    yield Flow(
        Table.OUTPUT, 400, routed,
        DEC_TTL, set_field(fields.ETH_SRC, layout.gateway_mac), set_field(fields.ETH_DST, NO_MAC),
        resubmit(Table.OUTPUT), says="sent to the gateway's MAC, so routed here",
    )
    # Bridged packets ask too: their senders may still hold the MAC of an address's former pod.
    yield Flow(
        Table.OUTPUT, 200, ip(RESOLVED.equals(0)),
        move(OUT_PORT, LINK_OUT), *for_destination(GET_ARP), load(RESOLVED, 1),
        resubmit(Table.OUTPUT), says="ask for the MAC of {destination}",
    )
    yield Flow(Table.OUTPUT, 100, ip(), output(OUT_PORT), says="deliver to {out_port}")
    yield Flow(Table.GET_ARP, 0, match(), says="the MAC of {destination} is not known")

    yield Flow(Table.CONNTRACK, 200, arp(), goto(Table.LOOKUP_ARP), says="ARP needs no conntrack")
    yield Flow(
        Table.LOOKUP_ARP, 0, match(), resubmit(Table.ROUTE), says="the sender's MAC is static"
    )


def binding_flows(site: Site, pod: Pod, port: int, layout: Layout) -> Output:
    """Know a pod's MAC, or find it out."""
    if pod.status.mac != LEARN:
        yield binding_flow(
            Table.GET_ARP, 0, port, pod.ip, pod.status.mac, "the static MAC of {owner}"
        )
        return

    learning, asking = _port_meters(port)
    yield from (learning, asking)
    yield Flow(
        Table.LOOKUP_ARP, 50, arp(in_port=port),
        load(LINK_IN, port), *put_arp(learning), resubmit(Table.ROUTE),
        says="put_arp: the controller learns the MAC of {owner}",
    )
    if learned := site.first(BINDINGS_OF(pod.key)):
        yield binding_flow(
            Table.GET_ARP, 0, port, pod.ip, learned.mac, "the learned MAC of {owner}"
        )
        if not learned.stale:
            known = arp(in_port=port, arp_sha=learned.mac)
            yield Flow(
                Table.LOOKUP_ARP, 100, known, resubmit(Table.ROUTE),
                says="the MAC of {owner} is known",
            )
        return

    ask = for_destination(arp_request(asking, *_asking(layout.gateway, layout.gateway_mac, port)))
    unknown = ip(OUT_PORT.equals(port), RESOLVED.equals(1))
    yield Flow(
        Table.OUTPUT, 160, match(*unknown, dl_dst=NO_MAC), *ask,
        says="arp: the controller holds the packet, and asks for the MAC of {owner}",
    )
    yield Flow(
        Table.OUTPUT, 150, unknown, *ask, output(port),
        says="deliver to {owner} by the MAC that the sender gave, while the controller checks it",
    )


def link(
    view: View, node: str, ports: Mapping[str, Port], datapath: int, port: int, address: str
) -> Link | None:
    """The link behind a port, if that is the port of a pod whose MAC is learned."""
    name = next((name for name, known in ports.items() if known.number == port), "")
    pod = view.first(ON_PORT(node, name))
    if not isinstance(pod, Pod) or pod.status.mac != LEARN or pod.ip != address:
        return None
    gateway = view.require(HostSubnet, node).gateway
    gateway_mac = ports[NODE_PORT].mac if NODE_PORT in ports else derived_mac(gateway)
    return Link(
        name=f"{node}/{name}",
        owner=pod.key,
        capacity=1,
        plug=Place(node, name),
        probe=_asking(gateway, gateway_mac, port),
        resume=(output(port),),
        refuse=_answering(gateway, gateway_mac),
    )
