"""`migrate`: an OpenShift SDN cluster in OVN-Kubernetes' kinds, with the proof and the caveats."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ryu_apps.intent.egress import egress_exit
from ryu_apps.intent.equivalence import Difference, differences
from ryu_apps.intent.migration import MOST_GATEWAYS, equivalents, listed_gateways
from ryu_apps.intent.platform import HOST_NETWORK
from ryu_apps.intent.services import backends
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.kinds import manifest
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.cluster_policies import CLUSTER_POLICIES
from ryu_apps.resources.kubernetes.network_policies import NetworkPolicy
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod, PodStatus
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_firewalls import EgressFirewall
from ryu_apps.resources.openshift.egress_ips import ASSIGNABLE_LABEL
from ryu_apps.resources.openshift.egress_network_policies import EgressNetworkPolicy
from ryu_apps.resources.openshift.host_subnets import EGRESS_NODES, HostSubnet
from ryu_apps.resources.openshift.net_namespaces import (
    WITH_EGRESS_IPS,
    WITH_MULTICAST,
    WITH_VNID,
    NetNamespace,
)
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.addresses import ip_text
from ryu_apps.state.cluster import Cluster, Draft, View
from ryu_apps.state.resource import AT_ADDRESS, Metadata, Resource, every
from ryu_apps.state.spans import address_span


class Migration(NamedTuple):
    resources: list[Resource]
    """The equivalents."""
    cluster: View
    """The whole cluster, with those in place of what they stand for."""
    differences: list[Difference]
    steps: list[str]
    """What must be done besides applying the equivalents."""
    without_equivalent: list[str]


def migrate(cluster: Cluster) -> Migration:
    resources = list(equivalents(cluster))
    after = _migrated(cluster, resources)
    found = differences(cluster, after, list(_pods(cluster)), listed_gateways(cluster))
    return Migration(resources, after, found, list(_steps(cluster)), list(_caveats(cluster)))


def _dormant(view: View) -> list[Resource]:
    """The policies that the mode does not enforce, and that would wake after the migration."""
    if cluster_network(view).mode is Mode.NETWORKPOLICY:
        return []
    return [*view.find(every(NetworkPolicy)), *view.find(CLUSTER_POLICIES())]


def _migrated(cluster: Cluster, resources: list[Resource]) -> Draft:
    draft, network = Draft(cluster), cluster_network(cluster)
    for gone in (*_dormant(cluster), *cluster.find(every(EgressNetworkPolicy))):
        draft.delete(gone.key)
    changed: list[Resource] = [replace(network, plugin_name=Mode.NETWORKPOLICY), *resources]
    for tenant in cluster.find(WITH_EGRESS_IPS()):
        changed.append(replace(tenant, netid=None, egress_ips=()))
    for host in cluster.find(EGRESS_NODES()):
        node = cluster.require(Node, host.name)
        metadata = replace(node.metadata, labels=node.metadata.labels | {ASSIGNABLE_LABEL: ""})
        changed += replace(host, egress_ips=(), egress_cidrs=()), replace(node, metadata=metadata)
    text = json.dumps(list(map(manifest, changed))).encode()
    admit.apply(draft, read([Source("the migrated cluster", text)]))
    for firewall in (one for one in resources if isinstance(one, EgressFirewall)):
        draft.put(firewall)  # with the addresses that its DNS names had
    return draft


def _pods(view: View) -> Iterator[Pod]:
    """The cluster's pods, and a new one in each namespace, so that empty ones are proved too."""
    yield from (pod for pod in view.find(every(Pod)) if pod.status.port)
    first, _ = address_span(cluster_network(view).cidrs[0])
    status = PodStatus(pod_ip=ip_text(first + 2), port="new")
    for tenant in (one for one in view.find(every(NetNamespace)) if one.name != HOST_NETWORK):
        yield Pod(metadata=Metadata(name="(new)", namespace=tenant.name), status=status)


def _steps(view: View) -> Iterator[str]:
    network = cluster_network(view)
    if is_implied(network):
        yield "add the ClusterNetwork to the input; without it the mode is taken as networkpolicy"
    for key in sorted(one.key for one in _dormant(view)):
        yield f"delete {key}, which {network.mode.short} mode ignores and OVN-Kubernetes enforces"
    if names := sorted(host.name for host in view.find(EGRESS_NODES())):
        yield f'label the egress nodes: oc label node {" ".join(names)} {ASSIGNABLE_LABEL}=""'


def _caveats(view: View) -> Iterator[str]:
    mode = cluster_network(view).mode
    if mode is Mode.SUBNET:
        unused = (*view.find(every(EgressNetworkPolicy)), *view.find(WITH_EGRESS_IPS()))
        for key in sorted(one.key for one in unused):
            yield f"{key}: left out, as subnet mode has no egress firewalls or egress IPs"
        return
    for tenant in sorted(view.find(WITH_EGRESS_IPS()), key=lambda one: one.name):
        way = egress_exit(view, tenant)
        stays = f"{way.ip} may move from {way.node.name} to any egress node, and " if way else ""
        yield (
            f"{tenant.key}: {stays}while none of its egress IPs is on a node, its pods will leave"
            " from their nodes' addresses, where today they are dropped"
        )
    for tenant in sorted(view.find(WITH_MULTICAST()), key=lambda one: one.name):
        how = "annotate its Namespace with k8s.ovn.org/multicast-enabled=true"
        is_joined = view.count(WITH_VNID(tenant.vnid)) > 1
        limit = "multicast will stay within the namespace" if is_joined else "multicast"
        yield f"{tenant.key}: {limit}; {how}"
    if mode is Mode.MULTITENANT:
        yield from _tenancy_caveats(view)


def _tenancy_caveats(view: View) -> Iterator[str]:
    for service in sorted(view.find(every(Service)), key=lambda one: one.key):
        if (vnid := vnid_of(view, service.namespace)) and _has_global_backend(view, service):
            yield (
                f"{service.key}: today only VNIDs {vnid} and 0 may call it; it has backends that"
                " no NetworkPolicy isolates, so every pod will be able to"
            )
    if view.count(every(HostSubnet)) > MOST_GATEWAYS:
        yield (
            f"with over {MOST_GATEWAYS} nodes, they are admitted only by OpenShift's host-network"
            " label, which the proof leaves out"
        )
    yield "a new namespace will be open, not isolated; put a NetworkPolicy in the project template"


def _has_global_backend(view: View, service: Service) -> bool:
    found = (one for port in service.spec.ports for one in backends(view, service, port))
    holders = (view.first(AT_ADDRESS(one.ip)) for one in found)
    return not all(isinstance(one, Pod) and vnid_of(view, one.namespace) for one in holders)
