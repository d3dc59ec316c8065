"""Compiles address sets to the fewest br0 matches that hold exactly their members."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ryu_apps.intent.address_sets import EVERYTHING, AddressSet, Blocks, Pods, Tenant
from ryu_apps.intent.tenancy import own_vnid, vnid_of
from ryu_apps.openflow.actions import load
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.fields import IP_SRC, Bits, Term
from ryu_apps.openflow.match import match, term
from ryu_apps.pipelines.compiler import Each, Emitter, Output, Part, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift.tables import (
    BRIDGE, CLIENT, CLIENT_VNID, SERVER, SERVER_VNID, Table,
)
from ryu_apps.pipelines.shared_clauses import Member
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.resource import Key

SHARED = Key("Pipeline", "", BRIDGE)
"""The owner of a set's members. Their flows belong to the policies that name the set."""


class _Peers(NamedTuple):
    """An address set, as the register of one end of a connection is tested for it."""

    addresses: AddressSet
    end: Bits
    vnid: Bits | None
    """The register that holds that end's VNID, if one does."""


def within(register: Bits, cidr: str) -> Term:
    """The register holds this address, or one of this block."""
    block = term(IP_SRC, cidr)
    return register.equals(block.value, block.mask)


def clause_flows(addresses: AddressSet, end: Bits, conjunction: Conjunction, clause: str) -> Output:
    """Satisfy a clause whenever the register `end` holds a member of a set."""
    server_vnid = SERVER_VNID if conjunction.table is Table.RULES else None
    peers = _Peers(addresses, end, CLIENT_VNID if end == CLIENT else server_vnid)
    yield conjunction.vote(clause, peers)
    yield Part(_members, peers, owner=SHARED)


def _members(site: Site, peers: _Peers) -> Output:
    match addresses := peers.addresses:
        case Blocks():
            yield from (Member(peers, match(within(peers.end, one))) for one in addresses.cidrs)
        case Tenant():
            yield Member(peers, match(CLIENT_VNID.equals(addresses.vnid)))
        case Pods() if not addresses.pods.selects_all:
            yield from each_member(site, addresses, SHARED, _pod_address, peers)
        case Pods() if addresses.namespace:
            yield from _whole_namespace(site, addresses.namespace, peers)
        case Pods() if addresses.namespaces.selects_all:
            yield from (Member(peers, match(one)) for one in _every_pod(site, peers.end))
        case Pods():
            for lookup in addresses.namespaces.namespace_lookups():
                yield Each(lookup, _if_covered, addresses, peers, owner=SHARED)


def _pod_address(_: Site, pod: Pod, peers: _Peers) -> Output:
    yield Member(peers, match(peers.end.equals(ip_number(pod.ip))))


def _if_covered(site: Site, namespace: Namespace, pods: Pods, peers: _Peers) -> Output:
    if pods.namespaces.matches(namespace.metadata.labels):
        yield from _whole_namespace(site, namespace.name, peers)


def _whole_namespace(site: Site, namespace: str, peers: _Peers) -> Output:
    """All of a namespace's pods: by VNID where that tells, and otherwise by address."""
    if vnid_of(site, namespace) is None:
        return
    if peers.vnid and (vnid := own_vnid(site, namespace)):
        yield Member(peers, match(peers.vnid.equals(vnid)))
        if peers.vnid == SERVER_VNID:
            yield Part(_server_tenant, namespace, vnid, owner=SHARED)
    else:
        yield Each(PODS_IN("", namespace), _pod_address, peers, owner=SHARED)


def _server_tenant(_: Site, namespace: str, vnid: int) -> Output:
    """No packet carries its server's VNID, so that is looked up: one flow for each pod."""
    yield Each(PODS_IN("", namespace), _server_vnid, vnid, owner=SHARED)


def _server_vnid(_: Site, pod: Pod, vnid: int) -> Output:
    yield Flow(
        Table.SERVER_TENANT, 100, match(SERVER.equals(ip_number(pod.ip))), load(SERVER_VNID, vnid),
        says="{server} has {server_vnid}",
    )


def _every_pod(site: Site, end: Bits) -> Iterator[Term]:
    """The pod network but for the nodes' gateways: any host number that has a bit above 1."""
    for pods in cluster_network(site).cluster_networks:
        block = term(IP_SRC, pods.cidr)
        for bit in range(1, pods.host_subnet_length):
            yield end.equals(block.value | 1 << bit, block.mask | 1 << bit)


class _Search(NamedTuple):
    pods: Pods
    owner: Key
    emitter: Emitter
    args: tuple[Hashable, ...]


def each_member(site: Site, pods: Pods, owner: Key, emitter: Emitter, *args: Hashable) -> Output:
    """Run `emitter(site, pod, *args)` for each pod of a set."""
    search = _Search(pods, owner, emitter, args)
    if pods.namespace or not pods.searches_by_namespace:
        yield from _search_pods(site, search)
    else:
        for lookup in pods.namespaces.namespace_lookups():
            yield Each(lookup, _search_namespace, search, owner=owner)


def each_local_member(
    site: Site, pods: Pods, owner: Key, emitter: Emitter, *args: Hashable
) -> Output:
    """As `each_member`, for this node's pods alone."""
    search = _Search(pods, owner, emitter, args)
    if pods.namespace or pods.namespaces.selects_all:
        yield Each(PODS_IN(site.node, pods.namespace), _if_member, search, owner=owner)
    else:
        for lookup in pods.namespaces.namespace_lookups():
            yield Each(lookup, _search_local_pods, search, owner=owner)


def _search_local_pods(site: Site, namespace: Namespace, search: _Search) -> Output:
    if search.pods.namespaces.matches(namespace.metadata.labels):
        narrowed = search._replace(pods=Pods(namespace.name, search.pods.pods, EVERYTHING))
        yield Each(PODS_IN(site.node, namespace.name), _if_member, narrowed, owner=search.owner)


def _search_namespace(site: Site, namespace: Namespace, search: _Search) -> Output:
    if search.pods.namespaces.matches(namespace.metadata.labels):
        narrowed = Pods(namespace.name, search.pods.pods, EVERYTHING)
        yield from _search_pods(site, search._replace(pods=narrowed))


def _search_pods(site: Site, search: _Search) -> Output:
    for lookup in search.pods.pods.pod_lookups(search.pods.namespace, site):
        yield Each(lookup, _if_member, search, owner=search.owner)


def _if_member(site: Site, pod: Pod, search: _Search) -> Output:
    if search.pods.holds(site, pod):
        yield from search.emitter(site, pod, *search.args)
