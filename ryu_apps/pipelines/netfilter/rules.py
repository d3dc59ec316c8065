"""Compiles the cluster to the elements of one node's nftables table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

from ryu_apps.intent.egress import egress_exit
from ryu_apps.intent.services import Backend, backends
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.egress_ips import assigned_egress_elements
from ryu_apps.pipelines.netfilter.elements import ANY_NODE, Element, Set, joined
from ryu_apps.pipelines.netfilter.skeleton import MAX_BACKENDS, picker, recorder
from ryu_apps.resources.kubernetes.endpoints import Endpoints, EndpointSlice
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import CLAIMING, NetNamespace
from ryu_apps.state.addresses import contains, network
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.resource import every


def node_elements(site: Site) -> Output:
    """The root rule."""
    if (node := site.get(HostSubnet, site.node)) is None:
        return
    cluster = cluster_network(site)
    yield from (Element(Set.CLUSTER_NETWORK, str(network(cidr))) for cidr in cluster.cidrs)
    yield Element(Set.SERVICE_NETWORK, str(network(cluster.service_network)))
    yield Element(Set.LOCAL_SUBNET, str(network(node.subnet)))
    yield from (Element(Set.TUNNEL_PORTS, str(port)) for port in cluster.tunnel_ports)
    yield Element(Set.OWN_ADDRESS, node.host_ip)
    yield Element(Set.OCCUPANTS, node.gateway)
    yield Each(every(HostSubnet), _node)
    yield Each(PODS_IN(site.node, ""), _local_pod)
    yield Each(every(Service), _service, node.subnet)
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
        if any(isinstance(one, NetNamespace | HostSubnet) and one.egress_ips for one in (old, new)):
            return True
    return False


def _node(site: Site, node: HostSubnet) -> Output:
    yield Element(Set.NODES, node.host_ip)


def _local_pod(site: Site, pod: Pod) -> Output:
    yield Element(Set.OCCUPANTS, pod.ip, blake2b(pod.key.path.encode(), digest_size=8).hexdigest())


def _service(site: Site, service: Service, subnet: str) -> Output:
    """A port with no backend has no frontend, and so is refused like any unknown port."""
    for port in service.spec.ports if service.ip else ():
        if not (found := tuple(backends(site, service, port)[:MAX_BACKENDS])):
            continue
        numbered = _numbered(found)
        for address, number in (service.ip, port.port), (ANY_NODE, port.node_port):
            if number:
                frontend = joined(address, port.protocol.lower(), number)
                chain = picker(len(found), node_port=address == ANY_NODE)
                yield Element(Set.FRONTENDS, frontend, f"goto {chain}")
                for index, backend in enumerate(numbered):
                    yield Element(Set.BACKENDS, f"{frontend} . {index}", backend)
                yield from _affinity(service, frontend)
        for backend_ip, _ in found:
            if contains(subnet, backend_ip):
                yield Element(Set.HAIRPINS, joined(backend_ip, backend_ip))


def _affinity(service: Service, frontend: str) -> Output:
    if service.spec.session_affinity == "ClientIP":
        seconds = service.spec.session_affinity_config.client_ip.timeout_seconds
        yield Element(Set.TIMEOUTS, str(seconds))
        yield Element(Set.STICKY, frontend, f"goto {recorder(seconds)}")


@lru_cache(maxsize=64)
def _numbered(found: tuple[Backend, ...]) -> list[str]:
    """The backends in an order of which one more, or one fewer, disturbs only about log n.

    Sorting would renumber half of them. Instead they fill a hash table with no room to spare.
    """
    mask = (1 << len(found).bit_length()) - 1
    places = [""] * len(found)
    for backend in found:
        text, place, step = _probe(backend)
        while (place := (place + step) & mask) >= len(places) or places[place]:
            pass
        places[place] = text
    return places


@lru_cache(maxsize=1 << 16)
def _probe(backend: Backend) -> tuple[str, int, int]:
    """A backend's text, where its search starts, and an odd step, which visits every place."""
    text = joined(*backend)
    digest = int.from_bytes(blake2b(text.encode(), digest_size=4).digest(), "big")
    return text, digest >> 16, digest & 0xFFFF | 1


def _egress_ip(site: Site, tenant: NetNamespace, address: str) -> Output:
    """Of a namespace's addresses, only the one in use is held."""
    if (way_out := egress_exit(site, tenant)) and way_out.ip == address:
        yield Element(Set.EGRESS_IPS, address)
        yield Each(PODS_IN("", tenant.name), _egress_source, address, owner=tenant.key)


def _egress_source(site: Site, pod: Pod, address: str) -> Output:
    yield Element(Set.EGRESS_PODS, pod.ip)
    yield Element(Set.EGRESS_SOURCES, pod.ip, address)
