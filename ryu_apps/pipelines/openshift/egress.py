"""Leaving the cluster: table 100 chooses the node, and table 101 is the firewall."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.egress import egress_exit
from ryu_apps.intent.firewalls import firewall_rules
from ryu_apps.intent.rules import Decision, Rule
from ryu_apps.openflow.actions import Action, goto, set_field
from ryu_apps.openflow.fields import ETH_SRC
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import Match, ip, match, tcp, udp
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.netfilter.elements import NEEDS_EGRESS_IP
from ryu_apps.pipelines.openshift.layout import Layout, to_tunnel
from ryu_apps.pipelines.openshift.routing import TO_TUNNEL_PORT
from ryu_apps.pipelines.openshift.tables import SRC_VNID, VIA_TUNNEL, Table
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.egress_network_policies import EgressNetworkPolicy
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_EGRESS_IPS, NetNamespace
from ryu_apps.state.resource import every

DNS_PORT = 53


def egress_flows(layout: Layout) -> Output:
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


def _firewall_flows(site: Site, policy: EgressNetworkPolicy, layout: Layout) -> Output:
    if not (tenant := site.get(NetNamespace, policy.namespace)):
        return
    rules = tuple(firewall_rules(site, policy))
    if tenant.vnid != GLOBAL_VNID:
        yield from _judging(rules, match(SRC_VNID.equals(tenant.vnid)), layout)
        return
    # Nodes and other namespaces have VNID 0 too, so these pods go by their addresses.
    way = egress_exit(site, tenant)
    leaving_here = PODS_IN("" if way and way.node.name == site.node else site.node, tenant.name)
    yield Each(leaving_here, _global_pod_flows, rules, layout, owner=policy.key)


def _global_pod_flows(
    _: Site, pod: Pod, rules: tuple[Rule, ...], layout: Layout
) -> Output:
    yield from _judging(rules, match(nw_src=pod.ip), layout)


def _judging(rules: tuple[Rule, ...], clients: Match, layout: Layout) -> Iterator[Flow]:
    for rule in rules:
        denies = rule.action is Decision.DENY
        actions = () if denies else layout.to_node
        says = f"{'denied' if denies else 'allowed'} by {{owner}}, {rule.name}"
        for peers in (peers for peers in rule.peers if isinstance(peers, Blocks)):
            for packets in (ip(*clients, nw_dst=cidr) for cidr in peers.cidrs):
                yield Flow(Table.FIREWALL, rule.priority, packets, *actions, says=says)


def _egress_ip_flows(site: Site, tenant: NetNamespace, layout: Layout) -> Output:
    """Steer the namespace's local pods to the node whose netfilter gives them the egress IP."""
    actions: tuple[Action, ...]
    if not (way := egress_exit(site, tenant)):
        actions, says = (), "no egress IP of {owner} is its alone and on a live node"
    elif way.node.name == site.node:
        actions = set_field(ETH_SRC, NEEDS_EGRESS_IP), goto(Table.FIREWALL)
        says = f"this node holds the egress IP {way.ip}"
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
