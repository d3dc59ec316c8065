"""A cluster's logical networks as rows of OVN's northbound database.

Nothing here comes from our pipeline, so that OVN can stand as an independent judge of it.
"""

from __future__ import annotations

from ryu_apps.resources.ovn.acls import ACL, AclSpec, Addresses, PortGroup
from ryu_apps.resources.ovn.load_balancers import BALANCING_ON, LoadBalancer
from ryu_apps.resources.ovn.ports import PORTS_OF, LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

CHASSIS = "chassis"
"""The one node on which OVN is to run every gateway."""


class _Rows(list):
    def add(self, table: str, **row: object) -> list[str]:
        """Returns a reference to the row."""
        columns = {name: ["set", v] if isinstance(v, list) else v for name, v in row.items()}
        columns |= {name: ["map", [*v.items()]] for name, v in row.items() if isinstance(v, dict)}
        self.append({"op": "insert", "table": table, "row": columns, "uuid-name": f"r{len(self)}"})
        return ["named-uuid", self[-1]["uuid-name"]]


def northbound_rows(cluster: View, *, always_track: bool = False) -> list[dict]:
    """OVN tracks connections only where an ACL allows. `always_track` adds one to each deny."""
    rows = _Rows()
    ports = {port.name: _port(rows, port) for port in cluster.find(every(LogicalPort))}
    groups = {group.name: group.spec.ports for group in cluster.find(every(PortGroup))}
    for switch in cluster.find(every(LogicalSwitch)):
        own = [port.name for port in cluster.find(PORTS_OF(switch.name))]
        patches = [
            rows.add(
                "Logical_Switch_Port", name=f"{switch.name}-to-{router.name}", type="router",
                addresses="router", options={"router-port": f"{router.name}-on-{switch.name}"},
            )
            for router in cluster.find(ROUTERS_AT(switch.name))
        ]  # fmt: skip
        if switch.spec.external:
            name = physical_port(switch.name)
            patches.append(rows.add("Logical_Switch_Port", name=name, addresses="unknown"))
        rows.add(
            "Logical_Switch", name=switch.name, ports=[*map(ports.get, own), *patches],
            load_balancer=[_balancer(rows, one) for one in cluster.find(BALANCING_ON(switch.name))],
        )  # fmt: skip
    for router in cluster.find(every(LogicalRouter)):
        _router(rows, cluster, router)

    # A switch's ACL guards its LogicalPorts and not its routers' ports, so it becomes a group's.
    acls: dict[str, list] = {}
    for acl in cluster.find(every(ACL)):
        spec = acl.spec
        if spec.switch:
            groups[_guarded(spec)] = [port.name for port in cluster.find(PORTS_OF(spec.switch))]
        rule = {"direction": spec.direction, "priority": spec.priority, "action": acl_action(spec)}
        acls.setdefault(_guarded(spec), []).append(rows.add("ACL", match=acl_match(spec), **rule))
        if always_track and spec.stateful and spec.action != "allow":
            rule |= {"action": "allow-related", "match": "ip4.src == 0.0.0.1"}
            acls[_guarded(spec)].append(rows.add("ACL", **rule))
    for name, members in groups.items():
        rows.add("Port_Group", name=name, ports=[*map(ports.get, members)], acls=acls.get(name, []))
    return rows


def physical_port(switch: str) -> str:
    """The port that stands for an external switch's physical network."""
    return f"{switch}-physical"


def _balancer(rows: _Rows, balancer: LoadBalancer) -> list[str]:
    def end(address, port):
        return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"

    spec = balancer.spec
    vips = {end(spec.vip, spec.port): ",".join(end(*target) for target in balancer.targets)}
    return rows.add("Load_Balancer", vips=vips, protocol=spec.protocol.lower())


def _port(rows: _Rows, port: LogicalPort) -> list[str]:
    addresses = " ".join([port.spec.mac, *port.addresses])
    secured = [" ".join([addresses, *port.spec.allowed_addresses])] * port.spec.port_security
    known = [addresses] if port.spec.port_security else [addresses, "unknown"]
    return rows.add("Logical_Switch_Port", name=port.name, addresses=known, port_security=secured)


def _router(rows: _Rows, cluster: View, router: LogicalRouter) -> None:
    ports = []
    for port in router.spec.ports:
        switch = cluster.require(LogicalSwitch, port.switch).spec
        subnets = zip(port.addresses, (switch.subnet, switch.subnet6), strict=False)
        networks = [f"{address}/{subnet.partition('/')[2]}" for address, subnet in subnets]
        name = f"{router.name}-on-{port.switch}"
        ports.append(rows.add("Logical_Router_Port", name=name, mac=port.mac, networks=networks))
    routes = [
        rows.add("Logical_Router_Static_Route", ip_prefix=route.prefix, nexthop=route.next_hop)
        for route in router.spec.routes
    ]
    rules = [
        rows.add(
            "NAT", type=rule.type.replace("floating", "dnat_and_snat"),
            external_ip=rule.external_ip, logical_ip=rule.logical_ip,
        )
        for rule in router.spec.nat
    ]  # fmt: skip
    rows.add(
        "Logical_Router", name=router.name, ports=ports, static_routes=routes, nat=rules,
        options={"chassis": CHASSIS} if router.spec.node else {},
    )  # fmt: skip


def _guarded(spec: AclSpec) -> str:
    return spec.port_group or f"all_of_{spec.switch}"


def acl_action(spec: AclSpec) -> str:
    if spec.action != "allow":
        return spec.action
    return "allow-related" if spec.stateful else "allow-stateless"


def acl_match(spec: AclSpec) -> str:
    wanted, port = spec.match, "inport" if spec.direction == "from-lport" else "outport"
    clauses = [f"{port} == @{_guarded(spec)}", f"ip{wanted.ip_version or ''}"]
    versions = [wanted.ip_version] if wanted.ip_version else [4, 6]
    for field, end in (("src", wanted.source), ("dst", wanted.destination)):
        if end:
            tests = (f"ip{v}.{field} == {one}" for v in versions for one in _addresses(end, v))
            clauses.append(f"({' || '.join(tests) or 0})")
    if protocol := (wanted.protocol or "").lower():
        clauses.append(protocol)
    for field, ranges in (("src", wanted.source_ports), ("dst", wanted.ports)):
        tests = [
            f"{one.port} <= {protocol}.{field} <= {one.end_port}"
            if one.end_port
            else f"{protocol}.{field} == {one.port}"
            for one in ranges
        ]
        clauses += [f"({' || '.join(tests)})"] * bool(tests)
    icmp = f"icmp{wanted.ip_version}"
    tests = [
        f"({icmp}.type == {one.type}"
        + (")" if one.code is None else f" && {icmp}.code == {one.code})")
        for one in wanted.icmp_types
    ]
    clauses += [f"({' || '.join(tests)})"] * bool(tests)
    return " && ".join(clauses)


def _addresses(end: Addresses, version: int) -> list[str]:
    cidrs = [cidr for cidr in end.cidrs if (":" in cidr) == (version == 6)]
    return cidrs + [f"${group}_ip{version}" for group in end.port_groups]
