"""A gateway router's address translation."""

from __future__ import annotations

from ipaddress import ip_network

from ryu_apps.pipelines.ovn.logical import LogicalFlow, LogicalFlows, family
from ryu_apps.pipelines.ovn.routers import FAMILIES, Attachment, answering_flow, attachments
from ryu_apps.pipelines.ovn.tables import Router
from ryu_apps.resources.ovn.routers import LogicalRouter, Nat
from ryu_apps.state.cluster import View

# SNAT's priorities. The first two are bases, to which a rule adds up to 258 for its prefix.
_CALLS_INSIDE, _LEAVES = 0, 400
_CALLS_FROM_OUTSIDE, _IS_PUBLIC = 300, 700


def nat_flows(view: View, router: LogicalRouter) -> LogicalFlows:
    attached = attachments(view, router)
    for rule in router.spec.nat:
        external, ip = rule.external_ip, family(rule.external_ip)
        outside = next(port for port in attached if port.holds(external))
        yield answering_flow(outside, external)
        yield LogicalFlow(
            Router.IN_ARP_RESOLVE, 150, f"{ip} && {FAMILIES[ip].next_hop} == {external}", "drop;",
            f"{external} is an address of {{owner}}, and this is no reply",
        )
        yield LogicalFlow(Router.IN_UNSNAT, 85, f"{ip}.dst == {external}", "next;")
        if rule.type != "dnat":
            yield from _source_flows(rule, outside)
        if rule.type != "snat":
            yield from _destination_flows(rule)


def _destination_flows(rule: Nat) -> LogicalFlows:
    external, ip = rule.external_ip, family(rule.external_ip)
    yield LogicalFlow(
        Router.IN_DNAT, 100, f"{ip}.dst == {external}",
        f"flags.translated = 1; ct_dnat({rule.logical_ip});",
        f"{external} stands for {rule.logical_ip}",
    )
    yield LogicalFlow(Router.IN_DNAT, 50, ip, "ct_dnat;", "undo DNAT, if this is a reply")
    yield _public_flow(external)
    if rule.type == "floating":
        # Userspace OVS allows a packet six passes through conntrack. A call between two tracked
        # ports of the gateway's own node would take seven, if this one were not spared.
        yield LogicalFlow(Router.IN_UNSNAT, 95, f"flags.opens && {ip}.dst == {external}", "next;")


def _public_flow(address: str) -> LogicalFlow:
    """A rule as wide as 0.0.0.0/0 must not hide what the router answers as."""
    return LogicalFlow(Router.OUT_SNAT, _IS_PUBLIC, f"{family(address)}.src == {address}", "next;")


def _source_flows(rule: Nat, outside: Attachment) -> LogicalFlows:
    hidden, external, ip = rule.logical_ip, rule.external_ip, family(rule.external_ip)
    from_outside = f'inport == "{outside.name}"'
    yield LogicalFlow(
        Router.IN_UNSNAT, 90, f"{ip}.dst == {external}", "ct_snat;", "undo SNAT, if this is a reply"
    )
    yield LogicalFlow(
        Router.IN_UNSNAT, 80, f"{from_outside} && {ip}.dst == {hidden}",
        "drop;", f"{hidden} is hidden behind {external}",
    )
    yield LogicalFlow(Router.IN_UNSNAT, 85, f"{ip}.src == {outside.address}", "next;")
    yield _public_flow(outside.address)
    yield LogicalFlow(
        Router.OUT_SNAT, _CALLS_FROM_OUTSIDE, f"{from_outside} && flags.translated", "next;"
    )
    # A caller from inside is translated too, or the answer would not come back this way.
    rank = 2 * ip_network(hidden).prefixlen + 1 + (rule.type == "floating")
    ways = {_LEAVES: f'outport == "{outside.name}"', _CALLS_INSIDE: "flags.translated"}
    for base, way in ways.items():
        yield LogicalFlow(
            Router.OUT_SNAT, base + rank, f"{way} && {ip}.src == {hidden}", f"ct_snat({external});",
            f"it leaves as {external}",
        )
    yield LogicalFlow(
        Router.OUT_EGR_LOOP, 100, "flags.tracked && ct.inv", "drop;",
        "conntrack finds it invalid, so its source would show",
    )
