"""A datapath's logical flows, whichever nodes they are translated for."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from ryu_apps.openflow.flow import cookie_for
from ryu_apps.pipelines.ovn import acls, load_balancers, nat, routers, switches
from ryu_apps.pipelines.ovn.logical import LogicalFlow, LogicalFlows, datapath_of
from ryu_apps.pipelines.ovn.tables import Router
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.ovn.acls import GROUPS_WITH, GUARDING_GROUP, GUARDING_SWITCH
from ryu_apps.resources.ovn.load_balancers import BALANCING_ON
from ryu_apps.resources.ovn.ports import PORTS_OF
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key

COMMON = Key("Pipeline", "", "br-int")
"""The owner of the flows that all switches, or all routers, have."""


class Listed(Struct, frozen=True, gc=False):
    flow: LogicalFlow
    owner: Key
    text: str
    id: int
    """The cookie of the OpenFlow flows that are translated from it."""


def common_flows() -> LogicalFlows:
    return chain(
        switches.common_flows(),
        acls.common_flows(),
        load_balancers.common_flows(),
        routers.common_flows(),
    )


def logical_flows(view: View, datapath: LogicalSwitch | LogicalRouter) -> Iterator[Listed]:
    """By stage, and then from the highest priority down."""
    is_router = isinstance(datapath, LogicalRouter)
    owned = (
        _of_router(view, datapath)
        if isinstance(datapath, LogicalRouter)
        else _of_switch(view, datapath)
    )
    every = *common_flows(), routers.oversize_flow()
    common = (flow for flow in every if isinstance(flow.stage, Router) == is_router)
    owners: dict[LogicalFlow, Key] = dict.fromkeys(common, COMMON)
    for owner, own in owned:
        for flow in own:
            if (first := owners.setdefault(flow, owner)) is not owner:
                owners[flow] = min(owner, first)
    flows = sorted(owners, key=attrgetter("match"))  # stable sorts are quicker than one by triples
    flows.sort(key=attrgetter("priority"), reverse=True)
    flows.sort(key=attrgetter("stage"))
    return (
        Listed(flow, owner := owners[flow], text := str(flow), cookie_for(owner, flow.stage, text))
        for flow in flows
    )


def _of_switch(view: View, switch: LogicalSwitch) -> Iterator[tuple[Key, LogicalFlows]]:
    name, groups = switch.name, set[str]()
    if switch.spec.external:
        yield switch.key, switches.external_flows(cluster_network(view).tunnel_ports)
    yield switch.key, switches.dhcp_server_flows(view, switch)
    for router in view.find(ROUTERS_AT(name)):
        yield (
            router.key,
            chain(
                switches.attachment_flows(router, name), switches.router_lookup_flows(router, name)
            ),
        )
    for port in view.find(PORTS_OF(name)):
        yield port.key, chain(switches.lookup_flows(port), switches.responder_flows(port))
        yield port.key, chain(switches.port_flows(port), switches.dhcp_flows(view, port))
        groups.update(group.name for group in view.find(GROUPS_WITH(port.name)))
    for lookup in (GUARDING_SWITCH(name), *map(GUARDING_GROUP, groups)):
        for acl in view.find(lookup):
            yield acl.key, chain(acls.acl_flows(acl), acls.stateful_flows(acl, datapath_of(switch)))
    balancers = view.find(BALANCING_ON(name))
    for balancer in balancers:
        yield balancer.key, load_balancers.balancer_flows(view, balancer, datapath_of(switch))
    if any(load_balancers.is_on_link(balancer, switch) for balancer in balancers):
        yield switch.key, load_balancers.by_router_flows(view, name)
        for port in view.find(PORTS_OF(name)):
            yield port.key, load_balancers.backend_flows(port)


def _of_router(view: View, router: LogicalRouter) -> Iterator[tuple[Key, LogicalFlows]]:
    yield router.key, chain(routers.router_flows(view, router), nat.nat_flows(view, router))
    for attached in router.spec.ports:
        name = attached.switch
        link = view.require(LogicalSwitch, name).status.key
        for port in view.find(PORTS_OF(name)):
            yield port.key, routers.neighbour_flows(link, port, name)
        for other in view.find(ROUTERS_AT(name)):
            yield other.key, routers.neighbour_flows(link, other, name)
