"""The whole of br0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ryu_apps.model.cluster import Change, View
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.pods import PODS_IN, Pod
from ryu_apps.model.resource import every
from ryu_apps.openflow.match import IP_PROTOCOLS
from ryu_apps.openflow.messages import Message, forget_connections
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.openshift import policy, router
from ryu_apps.pipelines.openshift.conntrack import IP_ZONE, conntrack_flows
from ryu_apps.pipelines.openshift.layout import layout_of
from ryu_apps.pipelines.openshift.multicast import multicast_flows
from ryu_apps.pipelines.openshift.pods import pod_flows, tenancy_flows
from ryu_apps.pipelines.openshift.routing import node_flows, routing_flows
from ryu_apps.pipelines.openshift.services import service_flows
from ryu_apps.pipelines.openshift.tables import BRIDGE, REGISTERS, Table
from ryu_apps.pipelines.openshift.way_out import way_out_flows
from ryu_apps.pipelines.pipeline import Pipeline, Place

_TENANT_KINDS = {"Namespace", "NetNamespace"}
_EVERY_NODE_KINDS = {"ClusterNetwork", "HostSubnet", "Service", "EgressNetworkPolicy"}


def bridge_flows(site: Site) -> Output:
    if not (node := site.get(HostSubnet, site.node)):
        return
    layout, local_pods = layout_of(site, node), PODS_IN(site.node, "")
    yield from routing_flows(layout)
    yield from conntrack_flows(layout)
    yield from router.router_flows(layout)
    yield from service_flows(layout)
    yield from way_out_flows(layout)
    yield from multicast_flows(layout)
    yield Each(every(HostSubnet), node_flows, layout)
    yield Each(local_pods, pod_flows, layout)
    if layout.has_policy:
        yield from policy.default_flows(layout)
        yield Each(local_pods, policy.pod_policies)
    else:
        yield from tenancy_flows(layout)


def _nodes(view: View) -> list[str]:
    return [node.name for node in view.find(every(HostSubnet))]


def _concerns(view: View, changes: Sequence[Change]) -> Iterator[Place]:
    namespaces, everywhere = set(), False
    for key, old, new in changes:
        if isinstance(new, Pod) and new.status.port:
            yield Place(new.node, new.status.port)
        if isinstance(old, Pod) and old.status.port and view.get(HostSubnet, old.node):
            yield Place(old.node)
        if key.kind == "NetworkPolicy" or key.kind in _TENANT_KINDS:
            namespaces.add(key.namespace or key.name)
        everywhere |= key.kind in _EVERY_NODE_KINDS
    for node in _nodes(view) if everywhere or namespaces else ():
        if everywhere or any(view.count(PODS_IN(node, name)) for name in namespaces):
            yield Place(node)


def _flushes(change: Change) -> Iterator[tuple[str, Message]]:
    """The next pod to get an address must inherit no connection, on any node."""
    _, old, new = change
    if isinstance(old, Pod) and old.status.port and not (isinstance(new, Pod) and new.ip == old.ip):
        associations = forget_connections(old.ip, protocol=IP_PROTOCOLS["SCTP"])
        for message in (*forget_connections(old.ip, zone=IP_ZONE), *associations):
            yield "", message


BR0 = Pipeline(BRIDGE, Table, REGISTERS, bridge_flows, _nodes, _concerns, router.link, _flushes)
