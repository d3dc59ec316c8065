"""ACLs, and the connection tracking around them.

A reply is turned round and judged as the packet that opened its connection. So one set of flows
serves both directions, and withdrawing permission stops the replies too.
"""

from __future__ import annotations

from ryu_apps.pipelines.ovn.logical import Datapath, LogicalFlow, LogicalFlows, any_of, family
from ryu_apps.pipelines.ovn.switches import DHCP_REQUEST, jump
from ryu_apps.pipelines.ovn.tables import Switch
from ryu_apps.resources.ovn.acls import ACL, MAX_PRIORITY, AclMatch, Addresses, IcmpType, PortRange

FLOWS_PER_ACL = 4
"""At most: two for each family."""

_BASE_PRIORITY = 1000
_ABOVE_ACLS = _BASE_PRIORITY + MAX_PRIORITY + 1000
_QUERIES = {"icmp4": {8: 0, 13: 14, 15: 16}, "icmp6": {128: 129}}
"""The ICMP requests that conntrack follows, each with the type of its reply."""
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
        for priority, packets, turn in _turnings(back=True):
            yield LogicalFlow(
                after, 100 + priority, f"flags.turned && {packets}",
                f"{turn} flags.turned = 0; {jump(other_after)};",
            )
        opens = "" if commit.is_egress else "flags.opens = 1; "
        stateful = "flags.tracked && !flags.stateless && ip"
        yield LogicalFlow(
            commit, 110, f"{stateful} && ct.inv", "drop;", "conntrack finds the packet invalid"
        )
        yield LogicalFlow(
            commit, 100, f"{stateful} && ct.new", f"{opens}ct_commit;", "commit the connection"
        )
    yield LogicalFlow(Switch.IN_ACL, _ABOVE_ACLS + 3, DHCP_REQUEST, "next;")


def _turnings(*, back: bool = False) -> list[tuple[int, str, str]]:
    """Packets, and the statements that make each look like its opposite, or undo that."""
    turnings = []
    for version in ("ip4", "ip6"):
        turn = f"inport <-> outport; eth.src <-> eth.dst; {version}.src <-> {version}.dst;"
        turnings.append((0, version, turn))
        for protocol in ("tcp", "udp", "sctp"):
            turnings.append(
                (1, f"{version} && {protocol}", f"{turn} {protocol}.src <-> {protocol}.dst;")
            )
        icmp = f"icmp{version[-1]}"
        for request, reply in _QUERIES[icmp].items():
            now, then = (request, reply) if back else (reply, request)
            packets = f"{icmp}.type == {now} && !ip.later_frag"
            turnings.append((1, packets, f"{turn} {icmp}.type = {then};"))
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
            # A flood is owed no answer, and many copies for the controller would overflow it.
            says, refuse = "rejected by {owner}", rejection(stage, version)
            yield LogicalFlow(stage, priority, f"{packets} && !eth.mcast", refuse, says)
            yield LogicalFlow(stage, priority, f"{packets} && eth.mcast", "drop;", says)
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
    return conditions + _transport(wanted, version, fragments=fragments)


def _transport(wanted: AclMatch, version: str, *, fragments: bool) -> list[str]:
    """With `fragments`, later ones match too: they are of no use to a host without the first."""
    if not (protocol := (wanted.protocol or "").lower()):
        return []
    protocol += version[-1] * (protocol == "icmp")
    choices = [
        [_port_test(f"{protocol}.src", one) for one in wanted.source_ports],
        [_port_test(f"{protocol}.dst", one) for one in wanted.ports],
        [_type_test(protocol, one) for one in wanted.icmp_types],
    ]
    if not (fragments and protocol != "tcp"):
        return [protocol, *map(_either, filter(None, choices))]
    if version == "ip4":
        return [protocol, *(_either([*one, "ip.later_frag"]) for one in choices if one)]
    # OVS does not tell the protocol of a later IPv6 fragment.
    tests = list(filter(None, choices)) or [[protocol]]
    return [_either([*one, "ip.later_frag"]) for one in tests]


def _port_test(field: str, ports: PortRange) -> str:
    if ports.end_port:
        return f"{ports.port} <= {field} <= {ports.end_port}"
    return f"{field} == {ports.port}"


def _type_test(icmp: str, wanted: IcmpType) -> str:
    tests = [f"{icmp}.type == {wanted.type}"]
    if wanted.code is not None:
        tests.append(f"{icmp}.code == {wanted.code}")
    if wanted.type == 0:  # which is also what a later fragment shows
        tests.append("!ip.later_frag")
    return " & ".join(tests)


def _either(tests: list[str]) -> str:
    return f"({' || '.join(tests)})" if tests[1:] else tests[0]


def _addresses(end: Addresses, version: str) -> list[str]:
    cidrs = [cidr for cidr in end.cidrs if family(cidr) == version]
    return cidrs + [f"${group}_{version}" for group in end.port_groups]
