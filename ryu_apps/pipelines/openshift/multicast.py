"""Multicast, which reaches every pod of the sender's VNID and no other."""

from __future__ import annotations

from ryu_apps.openflow.actions import goto, load, output, resubmit, set_field
from ryu_apps.openflow.fields import TUN_DST
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import Match, match
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.openshift.layout import VNID_TO_TUNNEL, Layout
from ryu_apps.pipelines.openshift.pods import local_port
from ryu_apps.pipelines.openshift.tables import CARRIED_VNID, SRC_VNID, Table
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import WITH_MULTICAST, WITH_VNID, NetNamespace


def multicast_flows(layout: Layout) -> Output:
    yield Flow(Table.MULTICAST, 0, match(), says="multicast is not enabled for {src_vnid}")
    yield Flow(Table.MULTICAST_REMOTE, 0, match(), says="no other node has a pod of {src_vnid}")
    yield Flow(Table.MULTICAST_LOCAL, 0, match(), says="no pod here takes multicast of {src_vnid}")
    if layout.mode is not Mode.SUBNET:
        yield Each(WITH_MULTICAST(), _tenant_flows, layout)


def _tenant_flows(site: Site, tenant: NetNamespace, layout: Layout) -> Output:
    if all(sharer.wants_multicast for sharer in site.find(WITH_VNID(tenant.vnid))):
        senders = match(SRC_VNID.equals(tenant.vnid))
        yield Flow(
            Table.MULTICAST, 32768, senders,
            load(CARRIED_VNID, 0), VNID_TO_TUNNEL,
            resubmit(Table.MULTICAST_REMOTE), goto(Table.MULTICAST_LOCAL),
            says="multicast is enabled for {src_vnid}",
        )
        yield Each(PODS_IN("", tenant.name), _member_flows, senders, layout, owner=tenant.key)


def _member_flows(site: Site, pod: Pod, senders: Match, layout: Layout) -> Output:
    if pod.node != site.node:
        yield Part(_member_node_flows, pod.node, senders, layout.vxlan0)
    elif port := local_port(site, pod, layout):
        yield Flow(
            Table.MULTICAST_LOCAL, 100, senders, output(port),
            says="copy to each local pod of {src_vnid}", shared=True,
        )


def _member_node_flows(site: Site, node: str, senders: Match, vxlan0: int) -> Output:
    if peer := site.get(HostSubnet, node):
        yield Flow(
            Table.MULTICAST_REMOTE, 100, senders, set_field(TUN_DST, peer.host_ip), output(vxlan0),
            says="copy to each other node that has a pod of {src_vnid}", shared=True,
        )
