"""Learned MAC bindings in table 66, and the links on which routers learn them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import load
from ryu_apps.openflow.flow import Flow, Meter
from ryu_apps.openflow.match import ICMPV6, Match, arp, ipv6, match, term
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Output, Part, Site
from ryu_apps.pipelines.neighbours import binding_flow, put_arp, put_nd
from ryu_apps.pipelines.ovn.logical import family, router_end
from ryu_apps.pipelines.ovn.routers import SEND_ERROR, Attachment, attachments
from ryu_apps.pipelines.ovn.statements import Actions, translated
from ryu_apps.pipelines.ovn.tables import DATAPATH, FIRST_INGRESS, IN_ROUTER, INPORT, OUTPORT, Table
from ryu_apps.pipelines.ovn.translation import SHARED_METER
from ryu_apps.pipelines.pipeline import Link, Place
from ryu_apps.resources.ovn.logical import HOLDING, RESERVING, WITH_DATAPATH_KEY
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.resources.ovn.ports import WITH_MORE_ADDRESSES, LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import Cluster, View
from ryu_apps.state.resource import Key

MAX_BINDINGS = 4096
"""For each port; and for each switch, of the addresses that belong to none of its ports."""

# Each message, and the field that holds the address that its sender claims.
_CLAIMS = {
    "ip4": [(arp(), fields.ARP_SPA)],
    "ip6": [
        (ipv6(nw_proto=ICMPV6, icmpv6_type=135, icmpv6_code=0), fields.IPV6_SRC),
        (ipv6(nw_proto=ICMPV6, icmpv6_type=136, icmpv6_code=0), fields.ND_TARGET),
    ],
}


def learning_flows(meter: Meter, versions: Iterable[str], only: Match = ()) -> Iterator[Flow]:
    """`put_arp` and `put_nd`, for what no flow of a known binding has caught."""
    for version in versions:
        for message, claimed in _CLAIMS[version]:
            tell = put_arp(meter) if version == "ip4" else put_nd(meter, claimed)
            yield Flow(
                Table.BINDINGS, 150 + bool(only), match(*message, *only), *tell,
                says="the controller learns the sender's MAC",
            )


def learned(_: Site, binding: MacBinding, datapath: int, port: int) -> Output:
    yield Part(
        _binding_flows, datapath, port, binding.ip, binding.mac, binding.stale, owner=binding.owner
    )


def _binding_flows(
    _: Site, datapath: int, port: int, address: str, mac: str, stale: bool
) -> Output:
    yield binding_flow(Table.BINDINGS, datapath, port, address, mac, "the learned MAC of {owner}")
    link = DATAPATH.equals(datapath), INPORT.equals(port)
    for message, claimed in () if stale else _CLAIMS[family(address)]:
        sender = term(fields.ARP_SHA if claimed is fields.ARP_SPA else fields.ETH_SRC, mac)
        yield Flow(
            Table.BINDINGS, 200, match(*message, *link, term(claimed, address), sender),
            says="the sender's MAC is known",
        )


def link(
    view: View, _: str, __: Mapping[str, Port], datapath: int, port: int, address: str
) -> Link | None:
    """The link behind a router's port, if the address is on it and has no static MAC."""
    router = view.first(WITH_DATAPATH_KEY(datapath))
    if not isinstance(router, LogicalRouter):
        return None
    switch = next((name for name, keys in router.status.ports.items() if keys.router == port), "")
    ends = attachments(view, router, switch) if switch else ()
    end = next((one for one in ends if one.holds(address)), None)
    holder = view.first(HOLDING(switch, address))
    if isinstance(view.first(RESERVING(switch, address)), LogicalRouter):
        return None
    if not end or (holder and not (isinstance(holder, LogicalPort) and holder.learns)):
        return None
    owner = holder or _allowed(view, switch, address)
    return Link(
        router_end(router.name, switch),
        owner.key if owner else Key(LogicalSwitch.__name__, "", switch),
        MAX_BINDINGS,
        Place(owner.spec.node, owner.spec.port) if isinstance(owner, LogicalPort) else None,
        *_ways_to_send(end, datapath, port),
    )


@lru_cache(maxsize=1 << 10)
def _ways_to_send(end: Attachment, datapath: int, port: int) -> tuple[Actions, Actions, Actions]:
    """A link's `probe`, `resume` and `refuse`. They name no port, and so need no cluster."""
    sender = (
        f"arp.sha = {end.mac}; arp.spa = {end.address};"
        if family(end.address) == "ip4"
        else f"nd.sll = {end.mac}; ip6.src = {end.address};"
    )
    probe, resume, refuse = (
        translated(Cluster(), "", FIRST_INGRESS, statements, SHARED_METER)
        for statements in (f"eth.src = {end.mac}; {sender} output;", "output;", SEND_ERROR)
    )
    enter = load(DATAPATH, datapath), load(OUTPORT, port), load(IN_ROUTER, 1)
    return (*enter, *probe), resume, refuse


def _allowed(view: View, switch: str, address: str) -> LogicalPort | None:
    """The port that may use an address besides its own, if just one may."""
    ports = [
        port
        for port in view.find(WITH_MORE_ADDRESSES(switch))
        if any(contains(cidr, address) for cidr in port.spec.allowed_addresses)
    ]
    return ports[0] if len(ports) == 1 else None
