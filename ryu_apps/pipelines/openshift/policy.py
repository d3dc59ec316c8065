"""NetworkPolicy: egress in table 27, ingress in table 80, and one conjunction for each rule.

The work starts from a node's own pods, so a policy costs nothing where it has no target.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.model.addresses import MULTICAST, ip_number
from ryu_apps.model.pods import PODS_SERVING, Pod
from ryu_apps.model.policies import (
    MAX_RULES, Direction, EgressRule, IngressRule, NetworkPolicy, PolicyPort, policy_lookups,
)
from ryu_apps.model.resource import Key
from ryu_apps.model.tenants import vnid_of
from ryu_apps.openflow.actions import Action, goto
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import IP_PROTOCOLS, Match, ip, masked_range, match
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift.conntrack import track
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.peers import PEERS, each_selected, peer_flows, within
from ryu_apps.pipelines.openshift.pods import DELIVER, service_return
from ryu_apps.pipelines.openshift.tables import CLIENT, PROTOCOL, SERVER, SERVER_PORT, Table

TARGETS, PORTS = "targets", "ports"


class _Side(NamedTuple):
    table: Table
    target: Bits
    peer: Bits
    allow: Action


_SIDES: dict[Direction, _Side] = {
    "Ingress": _Side(Table.POLICY, SERVER, CLIENT, DELIVER),
    "Egress": _Side(Table.EGRESS_POLICY, CLIENT, SERVER, goto(Table.ROUTE)),
}


def default_flows(layout: Layout) -> Iterator[Flow]:
    """What no policy can forbid, and what holds where none applies."""
    for side in _SIDES.values():
        for address in (layout.gateway, layout.host_ip):
            own_node = match(within(side.peer, address))
            yield Flow(
                side.table, 300, own_node, side.allow, says="a pod's own node is exempt from policy"
            )
    table, _, _, allow = _SIDES["Egress"]
    service = match(within(SERVER, layout.service_network))
    yield Flow(table, 300, service, allow, says="a Service is judged by its backend, after DNAT")
    yield Flow(
        table, 300, match(within(SERVER, MULTICAST)), allow, says="multicast is exempt from policy"
    )
    yield Flow(table, 0, match(), allow, says="no policy of this node restricts {client}")
    yield Flow(Table.POLICY, 50, ip(), DELIVER, says="no NetworkPolicy isolates {server}")
    yield Flow(Table.POLICY, 0, match(), says="policy passes only IP")


def pod_policies(_: Site, pod: Pod) -> Output:
    for lookup in policy_lookups(pod):
        yield Each(lookup, _target_flows, pod.key)


def _conjunctions(
    policy: NetworkPolicy, direction: Direction
) -> Iterator[tuple[IngressRule | EgressRule, Conjunction]]:
    side = _SIDES[direction]
    first_id = (2 * policy.status.id + (direction == "Egress")) * MAX_RULES
    for index, rule in enumerate(policy.rules(direction)):
        clauses = (TARGETS,) + (PEERS,) * bool(rule.peers) + (PORTS,) * bool(rule.ports)
        says = f"allowed by {{owner}}, {direction.lower()}[{index}]"
        yield rule, Conjunction(side.table, 150, first_id + index, clauses, (side.allow,), says)


def _target_flows(site: Site, policy: NetworkPolicy, pod_key: Key) -> Output:
    """Isolate a local pod that a policy selects, and make it a target of each rule."""
    pod = site.require(Pod, pod_key.name, pod_key.namespace)
    if not policy.spec.pod_selector.matches(pod.metadata.labels):
        return
    yield Part(_rule_flows, policy.key)
    for direction in policy.directions:
        side = _SIDES[direction]
        target = match(within(side.target, pod.ip))
        isolated = f"{{{side.target.name}}} is isolated for {direction.lower()} by {{owner}}"
        yield Flow(side.table, 100, target, says=isolated + ", and no rule allows this")
        for rule, conjunction in _conjunctions(policy, direction):
            yield conjunction.alternative(TARGETS, target)
            if direction == "Ingress":
                yield from _named_port_flows(site, pod, rule.ports, conjunction)
    if "Egress" in policy.directions and (vnid := vnid_of(site, pod.namespace)) is not None:
        says = "look up the connection; {source} has egress rules"
        yield Flow(Table.CONNTRACK, 250, ip(nw_src=pod.ip), *track(Table.CONNECTION), says=says)
        yield service_return(pod, vnid, 110, Table.CONNECTION)


def _rule_flows(site: Site, key: Key) -> Output:
    """The peers and ports of a policy's rules, which all its local targets share."""
    policy = site.require(NetworkPolicy, key.name, key.namespace)
    for direction in policy.directions:
        for rule, conjunction in _conjunctions(policy, direction):
            yield from conjunction.decision()
            for peer in rule.peers:
                yield Part(peer_flows, peer, key, _SIDES[direction].peer, conjunction)
            for port in rule.ports:
                yield from (conjunction.alternative(PORTS, one) for one in _numbered(port))
            if direction == "Egress":
                yield from _servers_of_named_ports(site, rule, key, conjunction)


def port_range(port: PolicyPort) -> range:
    """The numbers that an entry of `ports` allows whoever the server is."""
    if port.port is None:
        return range(1 << 16)
    return (
        range(0)
        if isinstance(port.port, str)
        else range(port.port, (port.end_port or port.port) + 1)
    )


def _numbered(port: PolicyPort) -> Iterator[Match]:
    protocol, numbers = PROTOCOL.equals(IP_PROTOCOLS[port.protocol]), port_range(port)
    for value, mask in masked_range(numbers.start, numbers.stop - 1):
        yield match(protocol, SERVER_PORT.equals(value, mask))
    # Later fragments have no port, and are of no use to their receiver without the first.
    yield ip(protocol, nw_frag="later")


def _servers_of_named_ports(
    site: Site, rule: IngressRule | EgressRule, policy: Key, conjunction: Conjunction
) -> Output:
    """A name means a number only on a given server, which for egress is the peer."""
    names = [port.port for port in rule.ports if isinstance(port.port, str)]
    if not names:
        return
    if rule.peers and not any(peer.ip_block for peer in rule.peers):
        for peer in rule.peers:
            yield from each_selected(site, peer, policy, _named_port_flows, rule.ports, conjunction)
    else:
        for name in names:
            yield Each(PODS_SERVING(name), _named_port_flows, rule.ports, conjunction, owner=policy)


def _named_port_flows(
    _: Site, server: Pod, ports: tuple[PolicyPort, ...], conjunction: Conjunction
) -> Output:
    for port in ports:
        if isinstance(port.port, str) and (number := server.port_named(port.port, port.protocol)):
            there = SERVER.equals(ip_number(server.ip)), SERVER_PORT.equals(number)
            yield conjunction.alternative(
                PORTS, match(PROTOCOL.equals(IP_PROTOCOLS[port.protocol]), *there)
            )
