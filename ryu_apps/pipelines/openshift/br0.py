"""The root emitter of br0, which calls those of every table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ryu_apps.intent.address_sets import Blocks, Pods
from ryu_apps.intent.egress import exit_of
from ryu_apps.intent.policy import subjects_of
from ryu_apps.intent.transitions import guard_rules
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, Match, ip
from ryu_apps.openflow.messages import Message, forget_connections
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.openshift import policy, router
from ryu_apps.pipelines.openshift.chains import chain_flows
from ryu_apps.pipelines.openshift.conntrack import COMMIT_SCTP_PRIORITY, IP_ZONE, conntrack_flows
from ryu_apps.pipelines.openshift.egress import egress_flows
from ryu_apps.pipelines.openshift.hooks import hook_flows
from ryu_apps.pipelines.openshift.layout import layout_of
from ryu_apps.pipelines.openshift.multicast import multicast_flows
from ryu_apps.pipelines.openshift.pods import pod_flows, tenancy_flows
from ryu_apps.pipelines.openshift.routing import node_flows, routing_flows
from ryu_apps.pipelines.openshift.services import service_calls, service_flows
from ryu_apps.pipelines.openshift.tables import BRIDGE, REGISTERS, Table
from ryu_apps.pipelines.openshift.transitions import guard_flows
from ryu_apps.pipelines.pipeline import IsUnused, Pipeline, Place
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK
from ryu_apps.resources.openshift.egress_firewalls import EgressFirewall
from ryu_apps.resources.openshift.egress_network_policies import EgressNetworkPolicy
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.holds import GUARDING, Flush, Hold
from ryu_apps.state.resource import Key, every

_MANY_FLUSHES = 8
_TENANT_KINDS = {"Namespace", "NetNamespace"}
_EVERY_NODE_KINDS = {
    "ClusterNetwork", "HostSubnet", "Service", "Endpoints", "EgressNetworkPolicy", "ExternalHost",
    "EndpointSlice", "AdminNetworkPolicy", "BaselineAdminNetworkPolicy", "ClusterNetworkPolicy",
    "UserDefinedNetwork", "ClusterUserDefinedNetwork", "EgressFirewall", "EgressIP",
}


def bridge_flows(site: Site) -> Output:
    node = site.get(HostSubnet, site.node)
    if not node or not site.at(DEFAULT_NETWORK.key):  # without it, even the mode is unknown
        return
    layout, local_pods = layout_of(site, node), PODS_IN(site.node, "")
    yield from routing_flows(layout)
    yield from conntrack_flows(layout)
    yield from router.router_flows(layout)
    yield from service_flows(layout)
    yield from egress_flows(layout)
    yield from multicast_flows(layout)
    yield from hook_flows(site)
    yield Each(every(HostSubnet), node_flows, layout)
    yield Each(local_pods, pod_flows, layout)
    yield Each(GUARDING(), guard_flows)
    if layout.has_policy:
        yield from policy.default_flows(layout)
        yield Each(local_pods, policy.pod_policies)
        yield from chain_flows()
    else:
        yield from tenancy_flows(layout)


def _is_on(view: View, node: str) -> bool:
    return view.get(HostSubnet, node) is not None


def _isolate(view: View, node: str, owner: Key) -> Iterator[Key | Flow]:
    """A pod with no flows can neither send nor receive. Drops go in table 30, which is small."""

    def drop(conditions: Match) -> Flow:
        says = f"{owner} is closed, since this node could not take its flows"
        return Flow(Table.ROUTE, 500, conditions, says=says)

    resource, namespace = view.at(owner), owner.namespace or owner.name
    if pods := Pods(namespace) if isinstance(resource, NetNamespace) else subjects_of(resource):
        local = view.find(PODS_IN(node, pods.namespace))
        yield from (pod.key for pod in local if pods.holds(view, pod))
    match resource:
        case Hold():
            for rule in guard_rules(resource):
                ends = [one for one in (rule.subjects, *rule.peers) if isinstance(one, Blocks)]
                local = view.find(PODS_IN(node, ""))
                yield from (pod.key for pod in local if any(end.holds(pod.ip) for end in ends))
        case EgressNetworkPolicy() | EgressFirewall() | NetNamespace():
            for pod in view.find(PODS_IN("", namespace)):
                if (way := exit_of(view, pod)) and way.node.name == node:
                    yield drop(ip(nw_src=pod.ip))
        case Service():
            yield from map(drop, service_calls(view, resource))
        case HostSubnet():
            yield drop(ip(nw_dst=resource.host_ip))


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
    yield from map(Place, BR0.nodes(view) if everywhere else _nodes_of(view, namespaces))


def _nodes_of(view: View, namespaces: set[str]) -> set[str]:
    """The nodes with pods of these namespaces, found by pod or by node, whichever are fewer."""
    found: set[str] = set()
    for name in namespaces:
        if view.count(pods := PODS_IN("", name)) < view.count(every(HostSubnet)):
            found.update(pod.node for pod in view.find(pods) if _is_on(view, pod.node))
        else:
            found.update(node for node in BR0.nodes(view) if view.count(PODS_IN(node, name)))
    return found


def _flushes(change: Change) -> Iterator[Flush]:
    """The next pod to get an address must inherit no connection, on any node."""
    _, old, new = change
    if isinstance(old, Pod) and old.status.port and not (isinstance(new, Pod) and new.ip == old.ip):
        yield Flush(address=old.ip)


def _flush_messages(flushes: Sequence[Flush], is_unused: IsUnused) -> Iterator[Message]:
    """SCTP associations may be in any zone, and newer OVS takes a millisecond to search them all.

    So before many such searches, ask whether the switch has ever committed an association.
    """
    has_sctp = len(flushes) < _MANY_FLUSHES or not is_unused(Table.OUTPUT, COMMIT_SCTP_PRIORITY)
    for flush in flushes:
        yield from _forgetting(flush.address, has_sctp)


@lru_cache(maxsize=1 << 10)  # every bridge is sent the same
def _forgetting(address: str, has_sctp: bool) -> tuple[Message, ...]:
    sctp = forget_connections(address, protocol=IP_PROTOCOLS["SCTP"]) if has_sctp else ()
    return *forget_connections(address, zone=IP_ZONE), *sctp


BR0: Pipeline = Pipeline(
    BRIDGE, Table, REGISTERS, bridge_flows, _is_on, _isolate, _concerns, router.link, _flushes,
    _flush_messages,
)
