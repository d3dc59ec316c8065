"""The peers of a NetworkPolicy rule, in as few flows as say exactly who they are."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from netaddr import IPSet

from ryu_apps.model.addresses import ip_number, network
from ryu_apps.model.network import cluster_network
from ryu_apps.model.pods import Pod
from ryu_apps.model.policies import IPBlock, Peer
from ryu_apps.model.resource import Key
from ryu_apps.model.selectors import Selector
from ryu_apps.model.tenants import GLOBAL_VNID, Namespace, vnid_of
from ryu_apps.openflow.fields import IP_SRC, Bits, Term
from ryu_apps.openflow.match import match, term
from ryu_apps.pipelines.compiler import Each, Output, Rule, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift.tables import CLIENT, CLIENT_VNID

PEERS = "peers"
_ALL = Selector()


def within(register: Bits, cidr: str) -> Term:
    """The register holds this address, or one of this block."""
    block = term(IP_SRC, cidr)
    return register.equals(block.value, block.mask)


def block_cidrs(block: IPBlock) -> list[str]:
    """What is left of an `ipBlock` after its exceptions. br0 carries no IPv6."""
    if not block.is_ipv4:
        return []
    left = IPSet([str(network(block.cidr))]) - IPSet([str(network(cidr)) for cidr in block.except_])
    return [str(cidr) for cidr in left.iter_cidrs()]


def peer_flows(site: Site, peer: Peer, policy: Key, end: Bits, conjunction: Conjunction) -> Output:
    """Satisfy a rule's peer clause when the register `end` holds one of `peer`."""
    namespaces, whole = peer.namespace_selector, (peer.pod_selector or _ALL).selects_all
    if peer.ip_block:
        for cidr in block_cidrs(peer.ip_block):
            yield conjunction.alternative(PEERS, match(within(end, cidr)))
    elif not whole:
        yield from each_selected(site, peer, policy, _pod_address, end, conjunction)
    elif namespaces is None:
        yield from _namespace(
            site, site.require(Namespace, policy.namespace), _ALL, policy, end, conjunction
        )
    elif namespaces.selects_all:
        yield from (conjunction.alternative(PEERS, match(one)) for one in _every_pod(site, end))
    else:
        for lookup in namespaces.namespace_lookups():
            yield Each(lookup, _namespace, namespaces, policy, end, conjunction, owner=policy)


def _pod_address(_: Site, pod: Pod, end: Bits, conjunction: Conjunction) -> Output:
    yield conjunction.alternative(PEERS, match(end.equals(ip_number(pod.ip))))


def _namespace(
    site: Site, namespace: Namespace, selector: Selector, policy: Key, end: Bits,
    conjunction: Conjunction,
) -> Output:
    """All of a namespace's pods: by VNID where that tells, and otherwise by address.

    Only a client's VNID is known, and nodes and outside hosts have VNID 0 too.
    """
    if not selector.matches(namespace.metadata.labels):
        return
    vnid = vnid_of(site, namespace.name)
    if vnid is None:
        return
    if end == CLIENT and vnid != GLOBAL_VNID:
        yield conjunction.alternative(PEERS, match(CLIENT_VNID.equals(vnid)))
    else:
        for lookup in _ALL.pod_lookups(namespace.name):
            yield Each(lookup, _pod_address, end, conjunction, owner=policy)


def _every_pod(site: Site, end: Bits) -> Iterator[Term]:
    """The pod network but for the nodes' gateways: any host number that has a bit above 1."""
    for pods in cluster_network(site).cluster_networks:
        block = term(IP_SRC, pods.cidr)
        for bit in range(1, pods.host_subnet_length):
            yield end.equals(block.value | 1 << bit, block.mask | 1 << bit)


class _Search(NamedTuple):
    pods: Selector
    namespaces: Selector
    policy: Key
    rule: Rule
    args: tuple[Hashable, ...]


def each_selected(site: Site, peer: Peer, policy: Key, rule: Rule, *args: Hashable) -> Output:
    """Run `rule(site, pod, *args)` for each pod that a peer's selectors choose."""
    search = _Search(peer.pod_selector or _ALL, peer.namespace_selector or _ALL, policy, rule, args)
    if peer.namespace_selector is None:
        yield from _pods_in(site, policy.namespace, search)
    elif search.pods.needed_labels() and not search.namespaces.needed_labels():
        yield from _pods_in(site, "", search)
    else:
        for lookup in search.namespaces.namespace_lookups():
            yield Each(lookup, _in_namespace, search, owner=policy)


def _in_namespace(site: Site, namespace: Namespace, search: _Search) -> Output:
    if search.namespaces.matches(namespace.metadata.labels):
        yield from _pods_in(site, namespace.name, search._replace(namespaces=_ALL))


def _pods_in(site: Site, namespace: str, search: _Search) -> Output:
    for lookup in search.pods.pod_lookups(namespace, site):
        yield Each(lookup, _if_selected, search, owner=search.policy)


def _if_selected(site: Site, pod: Pod, search: _Search) -> Output:
    if search.pods.matches(pod.metadata.labels) and (
        search.namespaces.selects_all
        or search.namespaces.matches(site.require(Namespace, pod.namespace).metadata.labels)
    ):
        yield from search.rule(site, pod, *search.args)
