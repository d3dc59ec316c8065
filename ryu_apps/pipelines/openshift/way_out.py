"""Leaving the cluster: table 100 chooses the node, and table 101 is the firewall."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.model.cluster import View
from ryu_apps.model.egress import EVERYWHERE, EgressNetworkPolicy, destinations, egress_exit
from ryu_apps.model.network import Mode
from ryu_apps.model.pods import PODS_IN, Pod
from ryu_apps.model.resource import every
from ryu_apps.model.tenants import GLOBAL_VNID, WITH_EGRESS_IPS, WITH_VNID, NetNamespace, vnid_of
from ryu_apps.openflow.actions import Action, goto
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import ip, match, tcp, udp
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.openshift.layout import Layout, to_tunnel
from ryu_apps.pipelines.openshift.routing import TO_TUNNEL_PORT
from ryu_apps.pipelines.openshift.tables import SRC_VNID, VIA_TUNNEL, Table

DNS_PORT = 53


class FirewallEntry(NamedTuple):
    priority: int
    cidr: str
    allows: bool
    says: str


def way_out_flows(layout: Layout) -> Output:
    table = Table.WAY_OUT
    yield from TO_TUNNEL_PORT.decision()
    for port in layout.tunnel_udp_ports:
        yield TO_TUNNEL_PORT.alternative("ports", udp(udp_dst=port))
    reply, back = ip(ct_state="+trk+rpl"), "a reply goes back the way its request came"
    yield Flow(table, 260, match(VIA_TUNNEL.equals(0), *reply), *layout.to_node, says=back)
    yield Flow(table, 250, reply, *to_tunnel(layout.vxlan0, VIA_TUNNEL), says=back)
    for query in (tcp(tcp_dst=DNS_PORT), udp(udp_dst=DNS_PORT)):
        yield Flow(
            table, 200, match(*query, nw_dst=layout.host_ip), *layout.to_node,
            says="DNS on this node",
        )
    yield Flow(table, 0, match(), goto(Table.FIREWALL), says="leave by this node")
    yield Flow(
        Table.FIREWALL, 0, match(), *layout.to_node, says="no EgressNetworkPolicy rule applies"
    )
    if layout.mode is not Mode.SUBNET:
        yield Each(every(EgressNetworkPolicy), _firewall_flows, layout)
        yield Each(WITH_EGRESS_IPS(), _egress_ip_flows, layout)


def firewall_entries(view: View, policy: EgressNetworkPolicy) -> Iterator[FirewallEntry]:
    """What a policy comes to, the first entry that matches first."""
    vnid = vnid_of(view, policy.namespace)
    if vnid == GLOBAL_VNID:
        return
    if view.count(WITH_VNID(vnid)) > 1:
        yield FirewallEntry(1, EVERYWHERE, False, "{owner} closes the way out: its VNID is shared")
    elif view.count(every(EgressNetworkPolicy, policy.namespace)) > 1:
        yield FirewallEntry(
            1, EVERYWHERE, False, "{owner} closes the way out: its namespace has another"
        )
    else:
        for index, rule in enumerate(policy.spec.egress):
            allows = rule.type == "Allow"
            says = f"{'allowed' if allows else 'denied'} by {{owner}}, egress[{index}]"
            for cidr in destinations(view, policy, rule):
                if ":" not in cidr:
                    yield FirewallEntry(len(policy.spec.egress) - index, cidr, allows, says)


def _firewall_flows(site: Site, policy: EgressNetworkPolicy, layout: Layout) -> Output:
    tenant = SRC_VNID.equals(vnid_of(site, policy.namespace))
    for priority, cidr, allows, says in firewall_entries(site, policy):
        actions = layout.to_node if allows else ()
        yield Flow(Table.FIREWALL, priority, ip(tenant, nw_dst=cidr), *actions, says=says)


def _egress_ip_flows(site: Site, tenant: NetNamespace, layout: Layout) -> Output:
    """Steer the namespace's local pods to the node whose netfilter gives them the egress IP."""
    actions: tuple[Action, ...]
    if not (way := egress_exit(site, tenant)):
        actions, says = (), "no egress IP of {owner} is its alone and on a live node"
    elif way.node.name == site.node:
        actions, says = (goto(Table.FIREWALL),), f"this node holds the egress IP {way.ip}"
    else:
        actions, says = (
            to_tunnel(layout.vxlan0, way.node.host_ip),
            f"tunnel to {way.node.name}, which holds the egress IP {way.ip}",
        )
    yield Each(
        PODS_IN(site.node, tenant.name), _steer, tenant.vnid, actions, says, owner=tenant.key
    )


def _steer(_: Site, pod: Pod, vnid: int, actions: tuple[Action, ...], says: str) -> Output:
    # By address as well: namespaces that share the VNID do not share the egress IP.
    yield Flow(Table.WAY_OUT, 100, ip(SRC_VNID.equals(vnid), nw_src=pod.ip), *actions, says=says)
