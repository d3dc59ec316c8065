"""Compiles Services and host ports to a node's frontends, and to the pools that serve them.

A pool is the backends of one port, or those of them on one node. It is sent unordered and the
agent numbers it, so one backend's change is a few elements, found without reading the others.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from msgspec import Struct

from ryu_apps.intent.frontends import (
    Frontend,
    Via,
    frontend_at,
    host_frontends,
    service_frontends,
)
from ryu_apps.intent.services import Backend, Selection, Source, candidates
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.listings import Piece, pieces
from ryu_apps.pipelines.netfilter.elements import DRAINING, READY, Element, OnNode, Set, joined
from ryu_apps.pipelines.netfilter.skeleton import recorder
from ryu_apps.resources.kubernetes.endpoints import EndpointGroup
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service, ServicePort
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import WITH_SUBNET, HostSubnet
from ryu_apps.state.resource import Key

_FEW = 8
"""So many backends are compiled together, since a run for each would cost more than it saves."""
_NO_NODE = "-"
"""Names the pool of a `Local` NodePort on every node that has no backend."""


class _Plan(Struct, frozen=True, cache_hash=True):
    """What a Service's backends need to know of it."""

    key: Key
    selection: Selection
    affinity_seconds: int
    local: tuple[Frontend, ...] = ()
    """Its frontends whose traffic policy is `Local`, when it is their pools that are compiled."""


def service_elements(site: Site, service: Service) -> Output:
    """What all nodes share: the pools of all backends, and the frontends that use only those."""
    if not (frontends := list(service_frontends(site, service))):
        return
    plan = _plan(service)
    if plan.affinity_seconds:
        yield Element(Set.TIMEOUTS, str(plan.affinity_seconds))
    yield from _frontends(site, (one for one in frontends if not one.local), plan)
    yield from _backends(site, plan)


def local_service_elements(site: Site, service: Service, host_ip: str) -> Output:
    """The frontends whose traffic policy is `Local`, and the pools of single nodes for them."""
    if not (local := tuple(one for one in service_frontends(site, service) if one.local)):
        return
    plan = _plan(service, local)
    yield from _frontends(site, local, plan)
    for frontend in (one for one in local if one.via is Via.NODE_PORT):
        yield from _frontend(site, frontend, plan.affinity_seconds, host_ip, site.node)
    yield from _backends(site, plan)


def host_port_elements(site: Site, pod: Pod) -> Output:
    """Every node translates every host port, so that a pod which calls one keeps its identity."""
    for frontend in host_frontends(site, pod):
        yield from _frontend(site, frontend, 0)
        backend = Backend(pod.ip, frontend.target.port)
        yield Element(Set.ENDPOINTS, joined(_pool(pod.key, frontend.target), READY, *backend))
        yield _hairpin(pod.node, pod.ip)


def _plan(service: Service, local: tuple[Frontend, ...] = ()) -> _Plan:
    spec, seconds = service.spec, 0
    if spec.session_affinity == "ClientIP":
        seconds = spec.session_affinity_config.client_ip.timeout_seconds
    return _Plan(service.key, Selection.of(service), seconds, local)


def _hairpin(node: str, address: str) -> OnNode:
    return OnNode(node, Element(Set.HAIRPINS, joined(address, address)))


def _frontends(site: Site, frontends: Iterable[Frontend], plan: _Plan) -> Output:
    for frontend in frontends:
        if frontend.via is Via.NODE_PORT:
            yield from _elements(site, frontend, frontend.address, plan.affinity_seconds, _NO_NODE)
        else:
            yield from _frontend(site, frontend, plan.affinity_seconds)


def _backends(site: Site, plan: _Plan) -> Output:
    for lookup in plan.selection.lookups(site):
        if site.size(lookup) > _FEW:
            yield Each(lookup, _source, plan, owner=plan.key)
        else:
            for source in site.find(lookup):
                yield from _source(site, source, plan)


def _frontend(
    site: Site, frontend: Frontend, seconds: int, address: str = "", called_node: str = ""
) -> Output:
    """A frontend's elements, unless another has its address and port."""
    address = address or frontend.address
    is_its_own = frontend.via is Via.CLUSTER_IP
    if is_its_own or frontend_at(site, address, frontend.protocol, frontend.port) == frontend:
        yield from _elements(site, frontend, address, seconds, called_node)


def _elements(
    site: Site, frontend: Frontend, address: str, seconds: int, called_node: str
) -> Output:
    key = joined(address, frontend.protocol.lower(), frontend.port)

    def pools(*, outside: bool) -> str:
        node = frontend.confined_to(site.node, called_node, outside=outside)
        return joined(*(_pool(frontend.owner, frontend.target, one) for one in (node, "")))

    yield Element(Set.POOLS, key, inside := pools(outside=False))
    if frontend.local and (outside := pools(outside=True)) != inside:
        yield Element(Set.OUTSIDE_POOLS, key, outside)
    if seconds:
        yield Element(Set.STICKY, key, f"goto {recorder(seconds)}")
    if frontend.via not in (Via.CLUSTER_IP, Via.NODE_PORT):
        yield Element(Set.CLAIMED, key)
    if frontend.via is not Via.CLUSTER_IP and not frontend.masquerades:
        yield Element(Set.UNMASQUERADED, key)
    if frontend.source_ranges is not None:
        yield Element(Set.RESTRICTED, key)
        yield from (Element(Set.SOURCE_RANGES, joined(key, one)) for one in frontend.source_ranges)


@lru_cache(maxsize=1 << 16)
def _pool(owner: Key, port: ServicePort, node: str = "") -> str:
    """A pool's name. It is a hash, so that no user's text reaches an agent."""
    return blake2b(
        f"{owner} {port.protocol} {port.port} {node}".encode(), digest_size=10
    ).hexdigest()


def _source(site: Site, source: Source, plan: _Plan) -> Output:
    if isinstance(source, Pod):
        for group in plan.selection.groups(site, source):
            yield from _group(site, group, plan)
    elif plan.selection.heeds(site, source):
        yield from (Part(_piece, piece, plan) for piece in pieces(source))


def _group(site: Site, group: EndpointGroup, plan: _Plan) -> Output:
    for port in plan.selection.ports:
        for endpoint, backend in candidates(site, group, port):
            state = READY if endpoint.ready else DRAINING
            if not plan.local:
                yield Element(Set.ENDPOINTS, joined(_pool(plan.key, port), state, *backend))
                if host := site.first(WITH_SUBNET(cluster_network(site).subnet_around(backend.ip))):
                    yield _hairpin(host.name, backend.ip)
            elif endpoint.node:
                yield from _on_its_node(site, endpoint.node, port, joined(state, *backend), plan)


def _on_its_node(site: Site, node: str, port: ServicePort, member: str, plan: _Plan) -> Output:
    """Put a backend in its node's pool: for this node's `Local` frontends, or its own NodePort."""
    element = Element(Set.ENDPOINTS, joined(_pool(plan.key, port, node), member))
    if node == site.node:
        yield element
    elif host := site.get(HostSubnet, node):
        for frontend in plan.local:
            if frontend.via is Via.NODE_PORT and frontend.target == port:
                yield element
                yield Part(_frontend, frontend, plan.affinity_seconds, host.host_ip, node)


def _piece(site: Site, piece: Piece, plan: _Plan) -> Output:
    return _group(site, piece.group, plan)
