"""Table 60, and the Service calls that must be judged before the node's DNAT."""

from __future__ import annotations

from ryu_apps.model.addresses import contains
from ryu_apps.model.egress import EgressNetworkPolicy
from ryu_apps.model.network import Mode, cluster_network
from ryu_apps.model.pods import HOST_PODS, PODS_IN, Pod
from ryu_apps.model.policies import RESTRICTING_EGRESS, EgressRule, policies_selecting
from ryu_apps.model.resource import every
from ryu_apps.model.services import WITHOUT_SELECTOR, Backend, Service, ServicePort, backends
from ryu_apps.model.tenants import GLOBAL_VNID, vnid_of
from ryu_apps.openflow.actions import goto, load
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import Match, ip, match
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.peers import block_cidrs
from ryu_apps.pipelines.openshift.policy import port_range
from ryu_apps.pipelines.openshift.tables import DST_VNID, OUT_PORT, SRC_VNID, TO_NODE, Table
from ryu_apps.pipelines.openshift.way_out import firewall_entries
from ryu_apps.openflow.match import to_port

_ABOVE_FIREWALL_RULES = 2000


def service_flows(layout: Layout) -> Output:
    callers = match(SRC_VNID.equals(GLOBAL_VNID)) if layout.mode is Mode.MULTITENANT else match()
    yield Flow(
        Table.SERVICE, 200, callers, *layout.to_node, says="the node's netfilter chooses a backend"
    )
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


def _outside_backends(site: Site, layout: Layout) -> Output:
    """A call that is DNATed to outside the pod network never returns to br0 to be judged.

    So a pod may call such a Service's port only if it may reach all those backends directly.
    """
    if site.count(RESTRICTING_EGRESS()) or site.count(every(EgressNetworkPolicy)):
        yield Each(WITHOUT_SELECTOR(), _guard, layout)
        for namespace in {pod.namespace for pod in site.find(HOST_PODS(""))}:
            yield Each(every(Service, namespace), _guard, layout)


def _guard(site: Site, service: Service, layout: Layout) -> Output:
    network = cluster_network(site)
    for port in service.spec.ports if service.ip else ():
        if outside := tuple(
            one for one in backends(site, service, port) if not network.holds(one.ip)
        ):
            yield Each(
                PODS_IN(site.node, ""), _caller, service.ip, port, outside, layout,
                owner=service.key,
            )


def _caller(
    site: Site, pod: Pod, address: str, port: ServicePort, outside: tuple[Backend, ...],
    layout: Layout,
) -> Output:
    def calling(number: int) -> Match:
        return match(*to_port(port.protocol, number), nw_src=pod.ip)

    for backend in outside:
        if obstacle := _policy_against(site, pod, backend, port, layout) or _firewall_against(
            site, pod, backend
        ):
            says = (
                f"{{owner}} has the backend {backend.ip}:{backend.port}, which {obstacle} forbids"
            )
            yield Flow(Table.SERVICE, 300, match(*calling(port.port), nw_dst=address), says=says)
            if port.node_port:
                by_node = match(TO_NODE.equals(1), *calling(port.node_port))
                yield Flow(Table.FIREWALL, _ABOVE_FIREWALL_RULES, by_node, says=says)
            return


def _policy_against(
    site: Site, pod: Pod, backend: Backend, port: ServicePort, layout: Layout
) -> str:
    if not layout.has_policy or backend.ip == layout.host_ip:
        return ""

    def allows(rule: EgressRule) -> bool:
        cidrs = (
            cidr for peer in rule.peers if peer.ip_block for cidr in block_cidrs(peer.ip_block)
        )
        ports = (port_range(entry) for entry in rule.ports if entry.protocol == port.protocol)
        return (not rule.peers or any(contains(cidr, backend.ip) for cidr in cidrs)) and (
            not rule.ports or any(backend.port in numbers for numbers in ports)
        )

    policies = policies_selecting(site, pod, "Egress")
    if any(allows(rule) for policy in policies for rule in policy.spec.egress):
        return ""
    return min((str(policy.key) for policy in policies), default="")


def _firewall_against(site: Site, pod: Pod, backend: Backend) -> str:
    policies = site.find(every(EgressNetworkPolicy, pod.namespace))
    for policy in sorted(policies, key=lambda policy: policy.name):
        for entry in firewall_entries(site, policy):
            if contains(entry.cidr, backend.ip):
                return "" if entry.allows else str(policy.key)
    return ""
