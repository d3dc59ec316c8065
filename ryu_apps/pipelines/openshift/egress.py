"""Leaving the cluster: table 100 chooses the node, and table 101 is the firewall."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.egress import (
    Exit, assigned_exit, egress_exit, egress_ip_subjects, exit_of, may_be_exit,
)
from ryu_apps.intent.tenancy import own_vnid, vnid_of
from ryu_apps.pipelines.openshift.address_sets import each_local_member
from ryu_apps.resources.openshift.egress_firewalls import FIREWALL_KINDS, Firewall
from ryu_apps.resources.openshift.egress_ips import EgressIP
from ryu_apps.intent.firewalls import firewall_rules
from ryu_apps.intent.rules import Decision, Rule
from ryu_apps.openflow.actions import Action, goto, set_field
from ryu_apps.openflow.fields import ETH_SRC
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, Match, ip, match, tcp, to_port, udp
from ryu_apps.pipelines.compiler import Each, Output, Site
from ryu_apps.pipelines.netfilter.elements import NEEDS_EGRESS_IP
from ryu_apps.pipelines.openshift.layout import Layout, to_tunnel
from ryu_apps.pipelines.openshift.routing import TO_TUNNEL_PORT
from ryu_apps.pipelines.openshift.tables import SRC_VNID, VIA_TUNNEL, Table
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.egress_network_policies import EgressNetworkPolicy
from ryu_apps.resources.openshift.net_namespaces import WITH_EGRESS_IPS, NetNamespace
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
        for kind in FIREWALL_KINDS:
            yield Each(every(kind), _firewall_flows, layout)
        yield Each(WITH_EGRESS_IPS(), _egress_ip_flows, layout)
        yield Each(every(EgressIP), _selected_flows, layout)


def _firewall_flows(site: Site, policy: Firewall, layout: Layout) -> Output:
    """A pod is judged on the node that it leaves by: by its VNID, or else by its address."""
    if (vnid := vnid_of(site, policy.namespace)) is None:
        return
    rules = tuple(firewall_rules(site, policy))
    # An EgressNetworkPolicy governs every namespace that shares its VNID, unless that is 0.
    if vnid and (isinstance(policy, EgressNetworkPolicy) or own_vnid(site, policy.namespace)):
        yield from _judging(rules, match(SRC_VNID.equals(vnid)), layout)
        return
    leaving_here = PODS_IN("" if may_be_exit(site, site.node) else site.node, policy.namespace)
    yield Each(leaving_here, _judging_pod, rules, layout, owner=policy.key)


def _judging_pod(_: Site, pod: Pod, rules: tuple[Rule, ...], layout: Layout) -> Output:
    yield from _judging(rules, match(nw_src=pod.ip), layout)


def _judging(rules: tuple[Rule, ...], clients: Match, layout: Layout) -> Iterator[Flow]:
    for rule in rules:
        denies = rule.action is Decision.DENY
        actions = () if denies else layout.to_node
        says = f"{'denied' if denies else 'allowed'} by {{owner}}, {rule.name}"
        cidrs = (cidr for peers in rule.peers if isinstance(peers, Blocks) for cidr in peers.cidrs)
        for cidr, ports in product(cidrs, _port_matches(rule)):
            packets = ip(*clients, *ports, nw_dst=cidr)
            yield Flow(Table.FIREWALL, rule.priority, packets, *actions, says=says)


def _port_matches(rule: Rule) -> Iterator[Match]:
    """A firewall's entry is one port, or a whole protocol."""
    if not rule.ports:
        yield match()
    for ports in rule.ports:
        protocol = ip(nw_proto=IP_PROTOCOLS[ports.protocol])
        yield to_port(ports.protocol, ports.first) if ports.first else protocol
        # Later fragments have no port, and are of no use to their receiver without the first.
        if rule.action is Decision.ALLOW:
            yield match(*protocol, nw_frag="later")


def _egress_ip_flows(site: Site, tenant: NetNamespace, layout: Layout) -> Output:
    steering = _steering(site, egress_exit(site, tenant), layout)
    yield Each(PODS_IN(site.node, tenant.name), _steer, tenant.vnid, *steering, owner=tenant.key)


def _selected_flows(site: Site, egress: EgressIP, layout: Layout) -> Output:
    """As in OVN-Kubernetes, pods leave by their own nodes while no address is assigned."""
    if way := assigned_exit(site, egress):
        subjects = egress_ip_subjects(egress)
        yield from each_local_member(site, subjects, egress.key, _steer_selected, way.ip, layout)


def _steer_selected(site: Site, pod: Pod, address: str, layout: Layout) -> Output:
    way, vnid = exit_of(site, pod), vnid_of(site, pod.namespace)
    if way and way.ip == address and vnid is not None:
        yield from _steer(site, pod, vnid, *_steering(site, way, layout))


def _steering(site: Site, way: Exit | None, layout: Layout) -> tuple[tuple[Action, ...], str]:
    """The actions that lead to the node whose netfilter gives an egress IP, and their words."""
    actions: tuple[Action, ...]
    if not way:
        actions, says = (), "no egress IP of {owner} is its alone and on a live node"
    elif way.node.name == site.node:
        actions = set_field(ETH_SRC, NEEDS_EGRESS_IP), goto(Table.FIREWALL)
        says = f"this node holds the egress IP {way.ip}"
    else:
        actions = to_tunnel(layout.vxlan0, way.node.host_ip)
        says = f"tunnel to {way.node.name}, which holds the egress IP {way.ip}"
    return actions, says


def _steer(_: Site, pod: Pod, vnid: int, actions: tuple[Action, ...], says: str) -> Output:
    # By address as well: namespaces that share the VNID do not share the egress IP.
    yield Flow(Table.WAY_OUT, 100, ip(SRC_VNID.equals(vnid), nw_src=pod.ip), *actions, says=says)
