"""Compiles the cluster to the elements of one node's nftables table."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b

from ryu_apps.intent.egress import egress_exit
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.egress_ips import assigned_egress_elements
from ryu_apps.pipelines.netfilter.elements import Element, Set
from ryu_apps.pipelines.netfilter.services import (
    host_port_elements,
    local_service_elements,
    service_elements,
)
from ryu_apps.resources.kubernetes.endpoints import Endpoints, EndpointSlice
from ryu_apps.resources.kubernetes.pods import PODS_IN, WITH_HOST_PORTS, Pod
from ryu_apps.resources.kubernetes.services import WITH_LOCAL_POLICY, Service
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import CLAIMING, NetNamespace
from ryu_apps.state.addresses import network
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.resource import every


def shared_elements(site: Site) -> Output:
    """The root emitter of what does not depend on the node that holds it."""
    yield Each(every(HostSubnet), _node)
    yield Each(every(Service), service_elements)
    yield Each(WITH_HOST_PORTS(""), host_port_elements)


def node_elements(site: Site) -> Output:
    """The root emitter of the rest."""
    if (node := site.get(HostSubnet, site.node)) is None:
        return
    cluster = cluster_network(site)
    yield from (Element(Set.CLUSTER_NETWORK, str(network(cidr))) for cidr in cluster.cidrs)
    yield Element(Set.SERVICE_NETWORK, str(network(cluster.service_network)))
    yield Element(Set.LOCAL_SUBNET, str(network(node.subnet)))
    yield from (Element(Set.TUNNEL_PORTS, str(port)) for port in cluster.tunnel_ports)
    yield Element(Set.OWN_ADDRESS, node.host_ip)
    yield Element(Set.OCCUPANTS, node.gateway)
    yield Each(PODS_IN(site.node, ""), _local_pod)
    yield Each(WITH_LOCAL_POLICY(), local_service_elements, node.host_ip)
    for address in () if cluster.mode is Mode.SUBNET else node.egress_ips:
        yield Each(CLAIMING(address), _egress_ip, address)
    yield from assigned_egress_elements(site)


def concerns(view: View, changes: Sequence[Change]) -> bool:
    """Whether changes need a node's agent, where that node has never had one."""
    for key, old, new in changes:
        if key.kind in (Service.__name__, Endpoints.__name__, EndpointSlice.__name__):
            return True
        for service in view.find(every(Service, key.namespace)) if key.kind == "Pod" else ():
            wanted = service.spec.selector.items()
            if wanted and any(pod and wanted <= pod.metadata.labels.items() for pod in (old, new)):
                return True
        if key.kind == "EgressIP":
            return True
        if any(port.host_port for one in (old, new) if isinstance(one, Pod) for port in one.ports):
            return True
        if any(isinstance(one, NetNamespace | HostSubnet) and one.egress_ips for one in (old, new)):
            return True
    return False


def _node(site: Site, node: HostSubnet) -> Output:
    yield Element(Set.NODES, node.host_ip)


def _local_pod(site: Site, pod: Pod) -> Output:
    yield Element(Set.OCCUPANTS, pod.ip, blake2b(pod.key.path.encode(), digest_size=8).hexdigest())


def _egress_ip(site: Site, tenant: NetNamespace, address: str) -> Output:
    """Of a namespace's addresses, only the one in use is held."""
    if (way_out := egress_exit(site, tenant)) and way_out.ip == address:
        yield Element(Set.EGRESS_IPS, address)
        yield Each(PODS_IN("", tenant.name), _egress_source, address, owner=tenant.key)


def _egress_source(site: Site, pod: Pod, address: str) -> Output:
    yield Element(Set.EGRESS_PODS, pod.ip)
    yield Element(Set.EGRESS_SOURCES, pod.ip, address)
