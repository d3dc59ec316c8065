"""Table 60, and the Service calls that must be judged before the node's DNAT."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.evaluate import obstacle_to
from ryu_apps.intent.firewalls import FIRST_PRIORITY
from ryu_apps.intent.frontends import Frontend, Via, external_frontends, service_frontends
from ryu_apps.intent.policy import restricts_egress, rules_governing
from ryu_apps.intent.rules import Side
from ryu_apps.intent.services import Backend, Selection, candidates
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.openflow.actions import goto, load, set_field
from ryu_apps.openflow.fields import ETH_SRC
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, Match, ip, match, to_port
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.listings import Piece, pieces
from ryu_apps.pipelines.netfilter.elements import NEEDS_DNAT
from ryu_apps.pipelines.openshift.egress import DNS_PORT
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.policy import EXEMPT_PRIORITY
from ryu_apps.pipelines.openshift.tables import (
    DST_VNID, OUT_PORT, PROTOCOL, SERVER, SERVER_PORT, SRC_VNID, TO_NODE, Table,
)
from ryu_apps.resources.kubernetes.endpoints import EndpointGroup, Endpoints, EndpointSlice, Listing
from ryu_apps.resources.kubernetes.pods import HOST_PODS, PODS_IN, Pod
from ryu_apps.resources.kubernetes.services import AT_EXTERNAL_ADDRESS, Service
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, Key, every

_TO_NETFILTER = "the node's netfilter chooses a backend"
_ABOVE_FIREWALL_RULES = FIRST_PRIORITY + 1
_ABOVE_LOCAL_DNS = 210


def service_flows(layout: Layout) -> Output:
    callers = match(SRC_VNID.equals(GLOBAL_VNID)) if layout.mode is Mode.MULTITENANT else match()
    yield Flow(Table.SERVICE, 200, callers, *layout.to_node, says=_TO_NETFILTER)
    yield Each(AT_EXTERNAL_ADDRESS(), _external_addresses, layout)
    yield Flow(Table.SERVICE, 0, match(), says="no Service has the address {destination}")
    if layout.mode is Mode.MULTITENANT:
        yield Each(every(Service), _tenant_service, layout)
    if layout.mode is not Mode.SUBNET:
        yield Part(_outside_backends, layout)


def _tenant_service(site: Site, service: Service, layout: Layout) -> Output:
    """By address alone, so that every fragment takes the same path."""
    if service.ip and (vnid := vnid_of(site, service.namespace)) is not None:
        yield Flow(
            Table.SERVICE, 100, ip(nw_dst=service.ip),
            load(DST_VNID, vnid), load(OUT_PORT, layout.tun0),
            goto(Table.POLICY), says="the destination is {owner}, with {dst_vnid}",
        )


def _external_addresses(site: Site, service: Service, layout: Layout) -> Output:
    """Hand calls to the node as for a ClusterIP, so that they too are judged by their backend.

    Other ports of the address stay ordinary outside traffic. A node's address needs none of this.
    """
    says = "{destination} is an external address of {owner}"
    for frontend in external_frontends(site, service):
        if isinstance(site.first(AT_ADDRESS(frontend.address)), HostSubnet):
            continue
        protocol = IP_PROTOCOLS[frontend.protocol]
        later = ip(nw_proto=protocol, nw_frag="later")  # such a fragment shows no port
        for packets in (_calling(frontend), match(*later, nw_dst=frontend.address)):
            request = match(*packets, ct_state="+trk-rpl")
            yield Flow(Table.ROUTE, 100, request, goto(Table.SERVICE), says=says)
            yield Flow(
                Table.SERVICE, 250, packets, set_field(ETH_SRC, NEEDS_DNAT), *layout.to_node,
                says=_TO_NETFILTER,
            )
        server = SERVER.equals(ip_number(frontend.address)), PROTOCOL.equals(protocol)
        for ports in ((SERVER_PORT.equals(frontend.port),), later) if layout.has_policy else ():
            yield Flow(
                Table.EGRESS_POLICY, EXEMPT_PRIORITY, match(*server, *ports), goto(Table.ROUTE),
                says="a Service is judged by its backend, after DNAT",
            )


def _calling(frontend: Frontend) -> Match:
    return match(*to_port(frontend.protocol, frontend.port), nw_dst=frontend.address)


def service_calls(view: View, service: Service) -> Iterator[Match]:
    """Matches for all calls to a Service, by which it can be closed."""
    for frontend in service_frontends(view, service):
        if frontend.via is Via.CLUSTER_IP:
            yield ip(nw_dst=frontend.address)
        elif frontend.via is Via.NODE_PORT:
            nodes = view.find(every(HostSubnet))
            yield from (_calling(frontend._replace(address=node.host_ip)) for node in nodes)
        else:
            yield _calling(frontend)


def _outside_backends(site: Site, layout: Layout) -> Output:
    """A call that is DNATed to outside the pod network never returns to br0 to be judged.

    So a pod may call such a Service's port only if it may reach all those backends directly.
    """
    if restricts_egress(site):
        yield Each(every(Endpoints), _guard_listing, layout)
        yield Each(every(EndpointSlice), _guard_listing, layout)
        for namespace in {pod.namespace for pod in site.find(HOST_PODS(""))}:
            yield Each(every(Service, namespace), _guard_host_pods, layout)


def _guard_listing(site: Site, listing: Listing, layout: Layout) -> Output:
    service = site.get(Service, listing.service, listing.namespace)
    if service and Selection.of(service).heeds(site, listing):
        yield from (Part(_guard_piece, piece, service.key, layout) for piece in pieces(listing))


def _guard_piece(site: Site, piece: Piece, key: Key, layout: Layout) -> Output:
    yield from _guard(site, site.require(Service, key.name, key.namespace), [piece.group], layout)


def _guard_host_pods(site: Site, service: Service, layout: Layout) -> Output:
    selection, pods = Selection.of(service), site.find(HOST_PODS(service.namespace))
    groups = [group for pod in pods for group in selection.groups(site, pod)]
    yield from _guard(site, service, groups, layout)


def _guard(site: Site, service: Service, groups: list[EndpointGroup], layout: Layout) -> Output:
    network = cluster_network(site)
    for port in service.spec.ports:
        found = {backend for group in groups for _, backend in candidates(site, group, port)}
        outside = sorted(b for b in found if not network.holds(b.ip) or b.ip == layout.gateway)
        if outside:
            frontends = tuple(one for one in service_frontends(site, service) if one.target == port)
            yield Each(
                PODS_IN(site.node, ""), _caller, frontends, tuple(outside), layout,
                owner=service.key,
            )


def _caller(
    site: Site, pod: Pod, frontends: tuple[Frontend, ...], outside: tuple[Backend, ...],
    layout: Layout,
) -> Output:
    rules = rules_governing(site, pod)
    for backend in outside if frontends else ():
        asked = rules
        if backend.ip == layout.gateway:  # which lies short of the firewall
            asked = [rule for rule in asked if rule.side is not Side.FIREWALL]
        if rule := obstacle_to(asked, backend.ip, frontends[0].protocol, backend.port):
            says = f"{{owner}} has the backend {backend.ip}:{backend.port}"
            says += f", which {rule.source} forbids"
            for frontend in frontends:
                for table, priority, calls in _forbid(site, frontend, layout):
                    yield Flow(table, priority, match(*calls, nw_src=pod.ip), says=says)
            return


def _forbid(site: Site, frontend: Frontend, layout: Layout) -> Iterator[tuple[Table, int, Match]]:
    """Where to drop calls to a frontend, so that they never reach the node."""
    if frontend.via is Via.NODE_PORT:
        to_any_node = match(TO_NODE.equals(1), *to_port(frontend.protocol, frontend.port))
        yield Table.FIREWALL, _ABOVE_FIREWALL_RULES, to_any_node
        if frontend.port == DNS_PORT:  # which table 100 lets past the firewall
            own_node = _calling(frontend._replace(address=layout.host_ip))
            yield Table.WAY_OUT, _ABOVE_LOCAL_DNS, own_node
    elif isinstance(site.first(AT_ADDRESS(frontend.address)), HostSubnet):
        yield Table.WAY_OUT, _ABOVE_LOCAL_DNS, _calling(frontend)
    else:
        yield Table.SERVICE, 300, _calling(frontend)
