"""The whole of br-int. A node gets flows only for the datapaths that its own ports can reach."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ryu_apps.intent.acls import with_missing_groups_closed
from ryu_apps.intent.stale_connections import reused_zones
from ryu_apps.openflow.flow import Meter
from ryu_apps.openflow.match import IP_PROTOCOLS, match
from ryu_apps.openflow.messages import Message, forget_matching, forget_zone, map_geneve_option
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.ovn import (
    acls, bindings, listing, load_balancers, nat, physical, routers, switches,
)
from ryu_apps.pipelines.ovn.logical import Datapath, datapath_of, family, router_end
from ryu_apps.pipelines.ovn.tables import (
    BRIDGE, FLOOD_KEY, PORT_ZONE, REGISTERS, UNKNOWN_KEY, Table,
)
from ryu_apps.pipelines.ovn.translation import SHARED_METER, translate
from ryu_apps.pipelines.pipeline import IsUnused, Pipeline, Place
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.acls import ACL, GROUPS_WITH, GUARDING_GROUP, GUARDING_SWITCH, PortGroup
from ryu_apps.resources.ovn.load_balancers import BALANCING_ON, LoadBalancer
from ryu_apps.resources.ovn.logical import Logical
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.resources.ovn.ports import PORTS_AT, PORTS_OF, PORTS_ON, LogicalPort
from ryu_apps.resources.ovn.routers import GATEWAYS_ON, ROUTERS_AT, LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.holds import Flush
from ryu_apps.state.resource import Key, every

GENEVE_OPTION = map_geneve_option(option_class=0x0102, option_type=0x80, length=4)
_OVERSIZE_METER = Meter(0xFFFE, per_second=1000, burst=2000)


def _switch_key(name: str) -> Key:
    return Key(LogicalSwitch.__name__, "", name)


def bridge_flows(site: Site) -> Output:
    yield from (SHARED_METER, _OVERSIZE_METER)
    yield from physical.common_flows(site)
    yield from bindings.learning_flows(SHARED_METER, {"ip4", "ip6"})
    yield Part(_common, owner=listing.COMMON)
    yield Each(PORTS_ON(site.node), _local_port)
    yield Each(GATEWAYS_ON(site.node), _local_gateway)


def _common(site: Site) -> Output:
    yield from translate(site, None, listing.common_flows())
    yield from translate(site, None, [routers.oversize_flow()], meter=_OVERSIZE_METER)


def _local_port(site: Site, port: LogicalPort) -> Output:
    if not (found := site.get(LogicalSwitch, port.spec.switch)):
        return
    switch = datapath_of(found)
    yield Part(_reach_from, switch.name, owner=_switch_key(switch.name))
    yield Part(_edge, switch, owner=_switch_key(switch.name))
    yield Each(GROUPS_WITH(port.name), _membership, switch)
    yield from physical.port_flows(site, port, switch)
    yield from translate(site, switch, switches.port_flows(port))

    meter = Meter(port.status.zone, per_second=1000, burst=2000)
    versions = frozenset(map(family, port.addresses))
    yield meter
    yield from translate(site, switch, switches.dhcp_flows(site, port), meter=meter)
    yield Part(_own_account, meter, versions, physical.teaches(port), owner=listing.COMMON)


def _own_account(site: Site, meter: Meter, versions: frozenset[str], teaches: bool) -> Output:
    """Charge what a port has routers ask to its own meter, so that no flood starves another."""
    sent = match(PORT_ZONE.equals(meter.id))
    yield from translate(site, None, map(routers.asking_flow, versions), meter=meter, only=sent)
    if teaches:
        yield from bindings.learning_flows(meter, versions, sent)


def _local_gateway(site: Site, router: LogicalRouter) -> Output:
    yield from map(physical.zone_flow, router.status.zones)
    for port in router.spec.ports[:1] if _is_whole(site, router) else ():
        yield Part(_reach_from, port.switch, owner=_switch_key(port.switch))


def _runs_here(site: Site, router: LogicalRouter) -> bool:
    return router.spec.node in ("", site.node) and _is_whole(site, router)


def _is_whole(site: Site, router: LogicalRouter) -> bool:
    """A router that lacks one of its switches routes nothing, lest it take another way."""
    return all(site.get(LogicalSwitch, port.switch) for port in router.spec.ports)


def _reach_from(site: Site, switch: str) -> Output:
    """All that a switch's packets can reach on this node.

    A walk from anywhere finds the same, so switches share one: that from the busiest switch of
    their first router. A walk for each would cost the square of their number.
    """
    names = sorted(router.name for router in site.find(ROUTERS_AT(switch)))
    found = (site.require(LogicalRouter, name) for name in names)
    if router := next((one for one in found if _runs_here(site, one)), None):
        yield Part(_from_busiest, tuple(router.status.ports), owner=router.key)
    else:
        yield Part(_from_busiest, (switch,))


def _from_busiest(site: Site, switches: tuple[str, ...]) -> Output:
    busiest = max(switches, key=lambda name: (site.size(ROUTERS_AT(name)), name))
    yield Part(_walk, busiest, owner=_switch_key(busiest))


def _walk(site: Site, first: str) -> Output:
    """A switch, and all that lies behind the routers that run on this node."""
    found, seen, routed = [first], {first}, set()
    for name in found:
        yield Part(_switch, name, owner=_switch_key(name))
        for router in site.find(ROUTERS_AT(name)):
            if router.name not in routed and _runs_here(site, router):
                routed.add(router.name)
                yield Part(_router, router.name, owner=router.key)
                beyond = [port.switch for port in router.spec.ports if port.switch not in seen]
                found += beyond
                seen.update(beyond)


def _switch(site: Site, name: str) -> Output:
    switch = site.require(LogicalSwitch, name)
    datapath = datapath_of(switch)
    yield Each(ROUTERS_AT(name), _any_router, datapath, switch.spec.external)
    if switch.spec.external:
        yield from physical.uplink_flows(site, switch, datapath)
        yield from translate(
            site, datapath, switches.external_flows(cluster_network(site).tunnel_ports)
        )


@lru_cache(maxsize=1 << 10)
def _peer(node: str, switch: Datapath, group: int) -> Part:
    return Part(physical.peer_flows, node, switch, group, owner=_switch_key(switch.name))


def _floods_to(site: Site, port: LogicalPort, switch: Datapath) -> Output:
    if port.spec.node != site.node:
        yield _peer(port.spec.node, switch, FLOOD_KEY)
        if physical.takes_unknown(port):
            yield _peer(port.spec.node, switch, UNKNOWN_KEY)


def _lookups(_: Site, switch: Datapath) -> Output:
    """Find every port by its MAC, where a port or a gateway of this node may send to any."""
    yield Each(PORTS_OF(switch.name), _lookup, switch)


def _lookup(site: Site, port: LogicalPort, switch: Datapath) -> Output:
    if site.get(HostSubnet, port.spec.node):
        yield from translate(site, switch, switches.lookup_flows(port))
        yield from _floods_to(site, port, switch)


def _any_router(site: Site, router: LogicalRouter, switch: Datapath, external: bool) -> Output:
    if _runs_here(site, router):
        yield from physical.patch_flows(router, switch)
        yield from translate(site, switch, switches.attachment_flows(router, switch.name))
        if router.spec.node:
            yield Part(_lookups, switch, owner=_switch_key(switch.name))
    elif external or router.spec.node == site.node or not site.get(HostSubnet, router.spec.node):
        return  # the physical network leads to it, or nothing does
    else:
        yield _peer(router.spec.node, switch, FLOOD_KEY)
    yield from translate(site, switch, switches.router_lookup_flows(router, switch.name))


def _router(site: Site, name: str) -> Output:
    router = site.require(LogicalRouter, name)
    datapath = datapath_of(router)
    yield from translate(site, datapath, routers.router_flows(site, router))
    yield from translate(site, datapath, nat.nat_flows(site, router))
    for switch, keys in router.status.ports.items():
        end = router_end(name, switch)
        yield Part(_link, switch, owner=_switch_key(switch))
        yield Each(every(MacBinding, end), bindings.learned, datapath.key, keys.router)


def _link(site: Site, name: str) -> Output:
    switch = datapath_of(site.require(LogicalSwitch, name))
    yield Each(PORTS_OF(name), _routed_port, switch)
    yield Each(ROUTERS_AT(name), _routed_router, switch)


def _routed_port(site: Site, port: LogicalPort, switch: Datapath) -> Output:
    """Route to a port. The switch has to find it by MAC only after a learned binding."""
    if site.get(HostSubnet, port.spec.node):
        yield from translate(site, None, routers.neighbour_flows(switch.key, port, switch.name))
        yield from (_lookup if physical.teaches(port) else _floods_to)(site, port, switch)


def _routed_router(site: Site, router: LogicalRouter, switch: Datapath) -> Output:
    yield from translate(site, None, routers.neighbour_flows(switch.key, router, switch.name))


def _edge(_: Site, switch: Datapath) -> Output:
    """What a switch needs only where it has ports of its own."""
    yield Part(_lookups, switch)
    yield Part(_flood, switch)
    yield Part(_dhcp_server, switch)
    yield Each(PORTS_OF(switch.name), _responder, switch)
    yield Each(GUARDING_SWITCH(switch.name), _acl, switch)
    yield Each(BALANCING_ON(switch.name), _balancer, switch)


def _flood(site: Site, switch: Datapath) -> Output:
    here = PORTS_AT(switch.name, site.node)
    yield Each(here, physical.flood_flows, switch, site.count(here) > physical.CROWD)


def _dhcp_server(site: Site, switch: Datapath) -> Output:
    flows = switches.dhcp_server_flows(site, site.require(LogicalSwitch, switch.name))
    yield from translate(site, switch, flows)


def _responder(site: Site, port: LogicalPort, switch: Datapath) -> Output:
    yield from translate(site, switch, switches.responder_flows(port))


def _membership(_: Site, group: PortGroup, switch: Datapath) -> Output:
    yield Part(_group, group.name, switch)


def _group(_: Site, name: str, switch: Datapath) -> Output:
    yield Each(GUARDING_GROUP(name), _acl, switch)


def _acl(site: Site, acl: ACL, switch: Datapath) -> Output:
    acl = with_missing_groups_closed(site, acl)
    yield from translate(
        site, switch, acls.acl_flows(acl), conj_id=acl.status.id * acls.FLOWS_PER_ACL
    )
    yield from translate(site, switch, acls.stateful_flows(acl, switch))


def _balancer(site: Site, balancer: LoadBalancer, switch: Datapath) -> Output:
    yield from translate(site, switch, load_balancers.balancer_flows(site, balancer, switch))
    if load_balancers.is_on_link(balancer, site.require(LogicalSwitch, switch.name)):
        yield Part(_backends, switch, owner=_switch_key(switch.name))


def _backends(site: Site, switch: Datapath) -> Output:
    yield from translate(site, switch, load_balancers.by_router_flows(site, switch.name))
    yield Each(PORTS_OF(switch.name), _backend, switch)


def _backend(site: Site, port: LogicalPort, switch: Datapath) -> Output:
    yield from translate(site, switch, load_balancers.backend_flows(port))


def _is_on(view: View, node: str) -> bool:
    return bool(view.count(PORTS_ON(node)) or view.count(GATEWAYS_ON(node)))


def _isolate(view: View, node: str, owner: Key) -> Iterator[Key]:
    """A port with no flows can neither send nor receive."""
    match resource := view.at(owner):
        case ACL(spec=spec):
            switch, group = spec.switch, view.get(PortGroup, spec.port_group)
        case LogicalSwitch():
            switch, group = resource.name, None
        case _:
            return
    members = set(group.spec.ports if group else ())
    for port in view.find(PORTS_ON(node)):
        if port.spec.switch == switch or port.name in members:
            yield port.key


def _concerns(view: View, changes: Sequence[Change]) -> Iterator[Place]:
    everywhere = False
    for _, old, new in changes:
        if isinstance(new, LogicalPort):
            yield Place(new.spec.node, new.spec.port)
        everywhere |= isinstance(old or new, Logical) and not isinstance(old or new, LogicalPort)
    yield from map(Place, BR_INT.nodes(view) if everywhere else ())


def _flush_messages(flushes: Sequence[Flush], _: IsUnused) -> Iterator[Message]:
    for flush in flushes:
        if not (only := flush.only):
            yield forget_zone(flush.zone)
            continue
        # Userspace OVS 3.1 aborts if it is asked to flush an ICMPv6 connection by its addresses.
        is_six = any(is_ipv6(end) for ends in (only.original, only.reply) for end in ends[:2])
        every_protocol = ("TCP", "UDP", "SCTP") if is_six else ("",)
        for name in (only.protocol,) if only.protocol else every_protocol:
            yield forget_matching(
                only.original, only.reply,
                zone=flush.zone or None, protocol=IP_PROTOCOLS.get(name, 0),
            )


BR_INT: Pipeline = Pipeline(
    BRIDGE, Table, REGISTERS, bridge_flows, _is_on, _isolate, _concerns, bindings.link,
    reused_zones, _flush_messages, [GENEVE_OPTION],
)
