"""A gateway router's address translation."""

from __future__ import annotations

from ryu_apps.pipelines.ovn.logical import LogicalFlow, LogicalFlows
from ryu_apps.pipelines.ovn.routers import Attachment, answering_flow, attachments
from ryu_apps.pipelines.ovn.tables import Router
from ryu_apps.resources.ovn.routers import LogicalRouter, Nat
from ryu_apps.state.addresses import network
from ryu_apps.state.cluster import View


def nat_flows(view: View, router: LogicalRouter) -> LogicalFlows:
    attached = attachments(view, router)
    for rule in router.spec.nat:
        outside, external = (
            next(port for port in attached if port.holds(rule.external_ip)),
            rule.external_ip,
        )
        yield answering_flow(outside, external)
        yield LogicalFlow(
            Router.IN_ARP_RESOLVE, 150, f"ip4 && reg0 == {external}", "drop;",
            f"{external} is an address of {{owner}}, and this is no reply",
        )
        yield LogicalFlow(Router.IN_UNSNAT, 85, f"ip4.dst == {external}", "next;")
        if rule.type != "dnat":
            yield from _source_flows(rule, outside)
        if rule.type != "snat":
            yield LogicalFlow(
                Router.IN_DNAT, 100, f"ip4.dst == {external}",
                f"flags.translated = 1; ct_dnat({rule.logical_ip});",
                f"{external} stands for {rule.logical_ip}",
            )
            yield LogicalFlow(
                Router.IN_DNAT, 50, "ip4", "ct_dnat;", "undo DNAT, if this is a reply"
            )


def _source_flows(rule: Nat, outside: Attachment) -> LogicalFlows:
    hidden, external = rule.logical_ip, rule.external_ip
    yield LogicalFlow(
        Router.IN_UNSNAT, 90, f"ip4.dst == {external}", "ct_snat;", "undo SNAT, if this is a reply"
    )
    yield LogicalFlow(
        Router.IN_UNSNAT, 80, f'inport == "{outside.name}" && ip4.dst == {hidden}',
        "drop;", f"{hidden} is hidden behind {external}",
    )
    yield LogicalFlow(Router.IN_UNSNAT, 85, f"ip4.src == {outside.address}", "next;")
    # A caller from inside is translated too, or the answer would not come back this way.
    priority = 2 * network(hidden).prefixlen + 1 + (rule.type == "floating")
    for leaving in (f'outport == "{outside.name}"', "flags.translated"):
        yield LogicalFlow(
            Router.OUT_SNAT, priority, f"{leaving} && ip4.src == {hidden}", f"ct_snat({external});",
            f"it leaves as {external}",
        )
    yield LogicalFlow(
        Router.OUT_EGR_LOOP, 100, "flags.tracked && ct.inv", "drop;",
        "conntrack finds it invalid, so its source would show",
    )
