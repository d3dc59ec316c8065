"""A local pod's flows, and the tenancy that table 80 enforces where policy does not."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.model.addresses import ip_number, network
from ryu_apps.model.network import Mode
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.pods import LEARN, Pod
from ryu_apps.model.resource import Key
from ryu_apps.model.tenants import GLOBAL_VNID, vnid_of
from ryu_apps.openflow.actions import goto, load, output
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import arp, ip, match
from ryu_apps.pipelines.compiler import Output, Part, Site
from ryu_apps.pipelines.openshift.conntrack import track
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.router import binding_flows
from ryu_apps.pipelines.openshift.tables import DNATED, DST_VNID, OUT_PORT, SRC_VNID, Table

DELIVER = goto(Table.OUTPUT)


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
    if layout.mode is Mode.MULTITENANT and vnid != GLOBAL_VNID:
        yield Part(_tenant_flows, vnid, owner=Key("NetNamespace", "", pod.namespace))


def _tenant_flows(_: Site, vnid: int) -> Output:
    within = match(SRC_VNID.equals(vnid), DST_VNID.equals(vnid))
    yield Flow(Table.POLICY, 100, within, DELIVER, says="both ends have {src_vnid}")


def tenancy_flows(layout: Layout) -> Iterator[Flow]:
    table = Table.POLICY
    yield Flow(table, 300, ip(nw_src=layout.gateway), DELIVER, says="a node may reach its own pods")
    if layout.mode is Mode.SUBNET:
        yield Flow(table, 200, match(), DELIVER, says="subnet mode isolates nobody")
    else:
        for end, register in (("source", SRC_VNID), ("destination", DST_VNID)):
            is_global = match(register.equals(GLOBAL_VNID))
            yield Flow(
                table, 200, is_global, DELIVER, says=f"the {end} has VNID 0, which is global"
            )
    yield Flow(
        table, 0, match(), says="{src_vnid} may not reach {dst_vnid}: they are different tenants"
    )
