"""The guards of a write that not every node has yet. They are in table 30, which both ends pass."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.rules import Ports
from ryu_apps.intent.transitions import OTHER_PROTOCOLS, guard_rules
from ryu_apps.openflow.fields import FIELDS
from ryu_apps.openflow.match import IP_PROTOCOLS, Match, ip, masked_range
from ryu_apps.pipelines.compiler import Output, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift.tables import Table
from ryu_apps.state.holds import Hold

_CLAUSES = ("clients", "servers", "ports")
_PORTED = {IP_PROTOCOLS[name] for name in ("TCP", "UDP", "SCTP")}


def guard_flows(_: Site, hold: Hold) -> Output:
    """These match the packet's own headers, so they work in every mode, and spare replies."""
    for rule in guard_rules(hold):
        says = f"denied both before and after {rule.name}, which some nodes may not have yet"
        guard = Conjunction(Table.ROUTE, 850, rule.id, _CLAUSES, (), says)
        yield from guard.decision()
        for cidr in rule.subjects.cidrs if isinstance(rule.subjects, Blocks) else ():
            yield guard.alternative("clients", ip(nw_src=cidr, ct_state="-rpl-rel"))
        for peers in (peers for peers in rule.peers if isinstance(peers, Blocks)):
            yield from (guard.alternative("servers", ip(nw_dst=cidr)) for cidr in peers.cidrs)
        for ports in rule.ports:
            yield from (guard.alternative("ports", one) for one in _matches(ports))


def _matches(ports: Ports) -> Iterator[Match]:
    if ports.protocol == OTHER_PROTOCOLS:  # OVS cannot mask a protocol's number
        yield from (ip(nw_proto=number) for number in range(256) if number not in _PORTED)
        return
    field = FIELDS[f"{ports.protocol.lower()}_dst"].whole
    for value, mask in masked_range(ports.first, ports.last):
        yield ip(field.equals(value, mask), nw_proto=IP_PROTOCOLS[ports.protocol])
