"""The rules of NetworkPolicy: egress in table 27, ingress in table 80, each as one conjunction.

The work starts from a node's own pods, so a policy costs nothing where it has no subject.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.intent.address_sets import Pods
from ryu_apps.intent.network_policies import (
    network_policy_rules, network_policy_subjects, policy_lookups,
)
from ryu_apps.intent.rules import Decision, Ports, Rule, Side
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.openflow.actions import Action, goto
from ryu_apps.openflow.fields import Bits, Term
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, ip, masked_range, match
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift.address_sets import clause_flows, each_member, within
from ryu_apps.pipelines.openshift.conntrack import track
from ryu_apps.pipelines.openshift.dns import dns_flows
from ryu_apps.pipelines.openshift.host_network import node_clients
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.pods import DELIVER, service_return
from ryu_apps.pipelines.openshift.tables import CLIENT, PROTOCOL, SERVER, SERVER_PORT, Table
from ryu_apps.resources.kubernetes.network_policies import NetworkPolicy
from ryu_apps.resources.kubernetes.pods import PODS_SERVING, Pod
from ryu_apps.state.addresses import MULTICAST, ip_number
from ryu_apps.state.resource import Key

TARGETS, PEERS, PORTS = "targets", "peers", "ports"
EXEMPT_PRIORITY, OWN_NODE_PRIORITY, UNISOLATED_PRIORITY = 400, 300, 50


class _Stage(NamedTuple):
    """Where one side is judged, and the registers that hold its two ends."""

    table: Table
    subject: Bits
    peer: Bits
    allow: Action


STAGES = {
    Side.INGRESS: _Stage(Table.POLICY, SERVER, CLIENT, DELIVER),
    Side.EGRESS: _Stage(Table.EGRESS_POLICY, CLIENT, SERVER, goto(Table.ROUTE)),
}


def default_flows(layout: Layout) -> Iterator[Flow]:
    """What no policy can forbid, and what holds where none applies."""
    for address in (layout.gateway, layout.host_ip):
        yield Flow(
            Table.POLICY, OWN_NODE_PRIORITY, match(within(CLIENT, address)), DELIVER,
            says="a pod's own node may always connect to it",
        )
    table, _, _, allow = STAGES[Side.EGRESS]
    for cidr, says in (
        (layout.service_network, "a Service is judged by its backend, after DNAT"),
        (MULTICAST, "multicast is exempt from policy"),
    ):
        yield Flow(table, EXEMPT_PRIORITY, match(within(SERVER, cidr)), allow, says=says)
    yield Flow(table, 0, match(), allow, says="no policy of this node restricts {client}")
    yield Flow(
        Table.POLICY, UNISOLATED_PRIORITY, ip(), DELIVER, says="no NetworkPolicy isolates {server}"
    )
    yield Flow(Table.POLICY, 0, match(), says="policy passes only IP")


def pod_policies(_: Site, pod: Pod) -> Output:
    for lookup in policy_lookups(pod):
        yield Each(lookup, _subject_flows, pod.key)


def _conjunction(rule: Rule) -> Conjunction:
    stage, denies = STAGES[rule.side], rule.action is Decision.DENY
    clauses = (TARGETS,) + (PEERS,) * bool(rule.peers) + (PORTS,) * bool(rule.ports)
    if rule.name:
        says = f"{'denied' if denies else 'allowed'} by {{owner}}, {rule.name}"
    else:
        says = f"{{{stage.subject.name}}} is isolated for {rule.side.value} by {{owner}}"
        says += ", and no rule allows this"
    actions = () if denies else (stage.allow,)
    return Conjunction(stage.table, 50 + 50 * rule.priority, rule.id, clauses, actions, says)


def _subject_flows(site: Site, policy: NetworkPolicy, pod_key: Key) -> Output:
    """Make a local pod that a policy selects a target of each of its rules."""
    pod = site.get(Pod, pod_key.name, pod_key.namespace)
    if not pod or not network_policy_subjects(policy).holds(site, pod):
        return
    yield Part(_rule_flows, policy.key)
    for rule in (rules := network_policy_rules(policy)):
        conjunction = _conjunction(rule)
        yield conjunction.alternative(TARGETS, match(within(STAGES[rule.side].subject, pod.ip)))
        if rule.side is Side.INGRESS:
            yield from named_port_flows(site, pod, rule.ports, conjunction)
    if any(rule.side is Side.EGRESS for rule in rules):
        yield from describe_first(site, pod)
        yield Part(dns_flows, pod.key, owner=pod.key)


def describe_first(site: Site, pod: Pod) -> Output:
    """Send the packets of a pod that has egress rules by way of tables 26 and 27."""
    if (vnid := vnid_of(site, pod.namespace)) is not None:
        says = "look up the connection; {source} has egress rules"
        yield Flow(Table.CONNTRACK, 250, ip(nw_src=pod.ip), *track(Table.CONNECTION), says=says)
        yield service_return(pod, vnid, 110, Table.CONNECTION)


def _rule_flows(site: Site, key: Key) -> Output:
    """The peers and ports of a policy's rules, which all its local subjects share."""
    for rule in network_policy_rules(site.require(NetworkPolicy, key.name, key.namespace)):
        conjunction = _conjunction(rule)
        yield from conjunction.decision()
        for peers in rule.peers:
            yield from clause_flows(peers, STAGES[rule.side].peer, conjunction, PEERS)
        yield from (conjunction.alternative(PEERS, one) for one in node_clients(site, rule))
        yield from numbered_port_flows(rule, conjunction)
        if rule.side is Side.EGRESS:
            yield from servers_of_named_ports(site, rule, conjunction)


def numbered_port_flows(rule: Rule, conjunction: Conjunction, *also: Term) -> Iterator[Flow]:
    """The ports clause of a rule, but for its named ports. Each flow `also` has more conditions."""
    for ports in rule.ports:
        protocol = PROTOCOL.equals(IP_PROTOCOLS[ports.protocol])
        for value, mask in () if ports.name else masked_range(ports.first, ports.last):
            port = SERVER_PORT.equals(value, mask)
            yield conjunction.alternative(PORTS, match(protocol, port, *also))
        # Later fragments have no port, and are of no use to their receiver without the first.
        if rule.action is not Decision.DENY:
            yield conjunction.alternative(PORTS, ip(protocol, *also, nw_frag="later"))


def servers_of_named_ports(site: Site, rule: Rule, conjunction: Conjunction, *also: Term) -> Output:
    """A name means a number only on a given server, which for egress is the peer."""
    if not (names := {ports.name for ports in rule.ports if ports.name}):
        return
    servers = [peers for peers in rule.peers if isinstance(peers, Pods)]
    if servers and len(servers) == len(rule.peers):
        for pods in servers:
            yield from each_member(
                site, pods, rule.source, named_port_flows, rule.ports, conjunction, *also
            )
    else:
        for lookup in map(PODS_SERVING, names):
            yield Each(lookup, named_port_flows, rule.ports, conjunction, *also, owner=rule.source)


def named_port_flows(
    _: Site, server: Pod, entries: tuple[Ports, ...], conjunction: Conjunction, *also: Term
) -> Output:
    for ports in entries:
        if ports.name and (span := ports.on(server)):
            there = SERVER.equals(ip_number(server.ip)), SERVER_PORT.equals(span[0])
            yield conjunction.alternative(
                PORTS, match(PROTOCOL.equals(IP_PROTOCOLS[ports.protocol]), *there, *also)
            )
