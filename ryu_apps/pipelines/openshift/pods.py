"""A local pod's flows, and the tenancy that table 80 enforces where policy does not."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.address_sets import Tenant
from ryu_apps.intent.rules import Decision, Rule
from ryu_apps.intent.tenancy import (
    GLOBAL_CLIENT, GLOBAL_SERVER, OTHER_TENANT, SAME_TENANT, shared_tenancy_rules, tenant_rules,
    vnid_of,
)
from ryu_apps.openflow.actions import goto, load, output
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import arp, ip, match
from ryu_apps.pipelines.compiler import Output, Part, Site
from ryu_apps.pipelines.openshift.conntrack import track
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.router import binding_flows
from ryu_apps.pipelines.openshift.tables import DNATED, DST_VNID, OUT_PORT, SRC_VNID, Table
from ryu_apps.resources.kubernetes.pods import LEARN, Pod
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import ip_number, network

DELIVER = goto(Table.OUTPUT)
_SAYS = {
    GLOBAL_CLIENT: "the source has VNID 0, which is global",
    GLOBAL_SERVER: "the destination has VNID 0, which is global",
    SAME_TENANT: "both ends have {src_vnid}",
    OTHER_TENANT: "{src_vnid} may not reach {dst_vnid}: they are different tenants",
}


def assumed_port(pod: Pod, node: HostSubnet | Layout) -> int:
    """The pod's port number where no switch can be asked: 3 for a subnet's first pod."""
    return ip_number(pod.ip) - int(network(node.subnet).network_address) + 1


def local_port(site: Site, pod: Pod, layout: Layout) -> int | None:
    port = site.port(pod.status.port, assumed_port(pod, layout))
    return port.number if port else None


def service_return(pod: Pod, vnid: int, priority: int, then: Table) -> Flow:
    return Flow(
        Table.SERVICE_RETURN, priority, ip(nw_src=pod.ip),
        load(SRC_VNID, vnid), load(DNATED, 1), *track(then),
        says="the client is {source}, so it has {src_vnid} again",
    )


def pod_flows(site: Site, pod: Pod, layout: Layout) -> Output:
    """Admit a pod's own packets, and find the pod by its address."""
    port, vnid, mac = local_port(site, pod, layout), vnid_of(site, pod.namespace), pod.status.mac
    if port is None or vnid is None:
        return
    own_ip, own_arp = ip(in_port=port, nw_src=pod.ip), arp(in_port=port, arp_spa=pod.ip)
    if mac != LEARN:
        own_ip, own_arp = match(*own_ip, dl_src=mac), match(*own_arp, dl_src=mac, arp_sha=mac)
    for packet in (own_ip, own_arp):
        yield Flow(
            Table.POD_SOURCE, 100, packet, load(SRC_VNID, vnid), goto(Table.CONNTRACK),
            says="the source is {owner}, with {src_vnid}",
        )
    yield service_return(pod, vnid, 100, Table.ROUTE)
    yield Flow(Table.LOCAL_ARP, 100, arp(arp_tpa=pod.ip), output(port), says="deliver to {owner}")
    yield Flow(
        Table.POD_DESTINATION, 100, ip(nw_dst=pod.ip),
        load(DST_VNID, vnid), load(OUT_PORT, port), goto(Table.POLICY),
        says="the destination is {owner}, with {dst_vnid}",
    )
    yield from binding_flows(site, pod, port, layout)
    for rule in tenant_rules(layout.mode, pod.namespace, vnid):
        yield Part(_tenant_flows, rule, owner=rule.source)


def _tenant_flows(_: Site, rule: Rule) -> Output:
    yield _tenancy_flow(rule)


def tenancy_flows(layout: Layout) -> Iterator[Flow]:
    table = Table.POLICY
    yield Flow(table, 300, ip(nw_src=layout.gateway), DELIVER, says="a node may reach its own pods")
    yield from map(_tenancy_flow, shared_tenancy_rules(layout.mode))
    if layout.mode is Mode.SUBNET:
        yield Flow(table, 200, match(), DELIVER, says="subnet mode isolates nobody")
        yield Flow(table, 0, match(), says=_SAYS[OTHER_TENANT])


def _tenancy_flow(rule: Rule) -> Flow:
    """No tier follows tenancy in its mode, so to pass a connection on is to deliver it."""
    ends = (DST_VNID, rule.subjects), *((SRC_VNID, peers) for peers in rule.peers)
    vnids = (register.equals(end.vnid) for register, end in ends if isinstance(end, Tenant))
    actions = () if rule.action is Decision.DENY else (DELIVER,)
    return Flow(Table.POLICY, 100 * rule.priority, match(*vnids), *actions, says=_SAYS[rule.name])
