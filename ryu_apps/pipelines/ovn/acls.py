"""ACLs, and the connection tracking around them.

A reply is turned round and judged as the packet that opened its connection. So one set of flows
serves both directions, and withdrawing permission stops the replies too.
"""

from __future__ import annotations

from ryu_apps.pipelines.ovn.logical import Datapath, LogicalFlow, LogicalFlows, any_of, family
from ryu_apps.pipelines.ovn.switches import DHCP_REQUEST, jump
from ryu_apps.pipelines.ovn.tables import Switch
from ryu_apps.resources.ovn.acls import ACL, MAX_PRIORITY, AclMatch, Addresses

FLOWS_PER_ACL = 2
"""At most: one for each family."""

_BASE_PRIORITY = 1000
_ABOVE_ACLS = _BASE_PRIORITY + MAX_PRIORITY + 1000
_SIDES = (
    (Switch.IN_ACL, Switch.IN_QOS_MARK, Switch.IN_PRE_STATEFUL, Switch.IN_STATEFUL),
    (Switch.OUT_ACL, Switch.OUT_QOS_MARK, Switch.OUT_PRE_STATEFUL, Switch.OUT_STATEFUL),
)


def common_flows() -> LogicalFlows:
    for (judge, after, look_up, commit), (other_judge, other_after, *_) in zip(
        _SIDES, _SIDES[::-1], strict=True
    ):
        yield LogicalFlow(look_up, 110, "eth.mcast", "flags.tracked = 0; next;")
        yield LogicalFlow(look_up, 110, "nd", "flags.tracked = 0; next;")
        yield LogicalFlow(look_up, 100, "flags.tracked && ip", "ct_next;", "look up the connection")
        yield LogicalFlow(judge, _ABOVE_ACLS + 3, "nd", "next;")
        yield LogicalFlow(
            judge, _ABOVE_ACLS + 3, "flags.tracked && ct.rel", "next;",
            "ICMP about a known connection",
        )
        for priority, packets, turn in _turnings():
            yield LogicalFlow(
                judge, _ABOVE_ACLS + priority,
                f"flags.tracked && ct.rpl && !flags.turned && {packets}",
                f"{turn} flags.turned = 1; {jump(other_judge)};",
                "a reply: is its connection still allowed?",
            )
            yield LogicalFlow(
                after, 100 + priority, f"flags.turned && {packets}",
                f"{turn} flags.turned = 0; {jump(other_after)};",
            )
        stateful = "flags.tracked && !flags.stateless && ip"
        yield LogicalFlow(
            commit, 110, f"{stateful} && ct.inv", "drop;", "conntrack finds the packet invalid"
        )
        yield LogicalFlow(
            commit, 100, f"{stateful} && ct.new", "ct_commit;", "commit the connection"
        )
    yield LogicalFlow(Switch.IN_ACL, _ABOVE_ACLS + 3, DHCP_REQUEST, "next;")


def _turnings() -> list[tuple[int, str, str]]:
    """Packets, and the statements that make each look like its opposite, or undo that."""
    turnings = []
    for version in ("ip4", "ip6"):
        turn = f"inport <-> outport; eth.src <-> eth.dst; {version}.src <-> {version}.dst;"
        turnings.append((0, version, turn))
        for protocol in ("tcp", "udp", "sctp"):
            turnings.append(
                (1, f"{version} && {protocol}", f"{turn} {protocol}.src <-> {protocol}.dst;")
            )
    return turnings


def tracking_flows(datapath: Datapath, *stages: Switch) -> LogicalFlows:
    """Have a switch's packets pass through conntrack."""
    for stage in stages:
        yield LogicalFlow(stage, 100, "ip", "flags.tracked = 1; next;")
    for _, _, look_up, _ in _SIDES:
        by_ports = f"ct_next({datapath.key & 0xFFFF});"
        yield LogicalFlow(
            look_up, 105, "flags.tracked && ip && sctp", by_ports, "look up the association"
        )


def stateful_flows(acl: ACL, switch: Datapath) -> LogicalFlows:
    if acl.spec.stateful:
        yield from tracking_flows(switch, Switch.IN_PRE_ACL, Switch.OUT_PRE_ACL)


def rejection(stage: Switch, version: str) -> str:
    """The statement that answers TCP with a reset, and anything else with port unreachable."""
    back = f"eth.src <-> eth.dst; {version}.src <-> {version}.dst; inport <-> outport; flags = 0;"
    return f"reject {{ {back} {jump(Switch.IN_L2_LKUP) if stage.is_egress else 'deliver'}; }};"


def acl_flows(acl: ACL) -> LogicalFlows:
    spec = acl.spec
    stage, port = (
        (Switch.IN_ACL, "inport") if spec.direction == "from-lport" else (Switch.OUT_ACL, "outport")
    )
    priority = _BASE_PRIORITY + spec.priority
    for version in ("ip4", "ip6"):
        if not (conditions := _conditions(spec.match, version, fragments=spec.action == "allow")):
            continue
        packets = " && ".join(
            [f"{port} == @{spec.port_group}"] * bool(spec.port_group) + conditions
        )
        if spec.action == "reject":
            yield LogicalFlow(
                stage, priority, packets, rejection(stage, version), "rejected by {owner}"
            )
        elif spec.action == "drop":
            yield LogicalFlow(stage, priority, packets, "drop;", "dropped by {owner}")
        else:
            onward = "next;" if spec.stateful else "flags.stateless = 1; next;"
            yield LogicalFlow(stage, priority, packets, onward, "allowed by {owner}")


def _conditions(wanted: AclMatch, version: str, *, fragments: bool) -> list[str]:
    """The clauses of a match for one family; none if it cannot hold there."""
    if wanted.ip_version not in (None, int(version[-1])):
        return []
    conditions = [version]
    for field, end in (("src", wanted.source), ("dst", wanted.destination)):
        if end and not (values := _addresses(end, version)):
            return []
        if end and not any(value.endswith("/0") for value in values):
            conditions.append(f"{version}.{field} == {any_of(values)}")
    if protocol := (wanted.protocol or "").lower():
        conditions.append(f"icmp{version[-1]}" if protocol == "icmp" else protocol)
    ranges = [
        f"{one.port} <= {protocol}.dst <= {one.end_port}"
        if one.end_port
        else f"{protocol}.dst == {one.port}"
        for one in wanted.ports
    ]
    # Later fragments have no port, and are of no use to their receiver without the first.
    if ranges and fragments and protocol != "tcp":
        ranges.append("ip.later_frag")
    if ranges:
        conditions.append(f"({' || '.join(ranges)})" if ranges[1:] else ranges[0])
    return conditions


def _addresses(end: Addresses, version: str) -> list[str]:
    cidrs = [cidr for cidr in end.cidrs if family(cidr) == version]
    return cidrs + [f"${group}_{version}" for group in end.port_groups]
