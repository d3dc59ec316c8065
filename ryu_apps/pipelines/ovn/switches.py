"""A logical switch's flows: port security, the ARP responder, DHCP, and forwarding by MAC."""

from __future__ import annotations

from ryu_apps.pipelines.neighbours import NO_MAC
from ryu_apps.pipelines.ovn.logical import (
    EXTERNAL, FLOOD, UNKNOWN, LogicalFlow, LogicalFlows, any_of, family, link_local, switch_end,
)
from ryu_apps.pipelines.ovn.tables import MTU, Switch
from ryu_apps.resources.ovn.logical import HOLDING, RESERVING
from ryu_apps.resources.ovn.ports import UNSECURED, WITH_MORE_ADDRESSES, LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter, RouterPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains, derived_mac, ip_text, network
from ryu_apps.state.cluster import View

DHCP_REQUEST = "ip4 && udp.src == 68 && udp.dst == 67"
BACK_OUT = "outport = inport; flags.loopback = 1; output;"
_CLOSED = (Switch.IN_PORT_SEC_L2, Switch.IN_L2_LKUP, Switch.OUT_PORT_SEC_L2)


def common_flows() -> LogicalFlows:
    """What every switch has."""
    for stage in Switch:
        if stage not in _CLOSED:
            yield LogicalFlow(stage, 0, "1", "next;")

    stage = Switch.IN_PORT_SEC_L2
    yield LogicalFlow(stage, 100, "vlan.present", "drop;", "no child port has this VLAN")
    yield LogicalFlow(stage, 100, "eth.src[40]", "drop;", "the source MAC is a group's")
    yield LogicalFlow(stage, 0, "1", "drop;", "port security: the source MAC is not the port's own")

    stage = Switch.IN_PORT_SEC_IP
    yield LogicalFlow(
        stage, 90, f"ip4.src == 0.0.0.0 && ip4.dst == 255.255.255.255 && {DHCP_REQUEST}", "next;"
    )
    yield LogicalFlow(stage, 90, "ip6.src == :: && ip6.dst == ff02::/16 && icmp6", "next;")
    yield LogicalFlow(
        stage, 80, "ip", "drop;", "port security: the source address is not the port's own"
    )

    stage = Switch.IN_PORT_SEC_ND
    yield LogicalFlow(
        stage, 80, "(arp || nd)", "drop;",
        "port security: it speaks for an address that is not the port's own",
    )
    yield LogicalFlow(
        stage, 80, "icmp6.type == {134, 137}", "drop;", "port security: the port is no router"
    )

    yield LogicalFlow(Switch.IN_L2_LKUP, 100, "eth.mcast", f'outport = "{FLOOD}"; output;', "flood")
    yield LogicalFlow(
        Switch.IN_L2_LKUP, 60, "flags.resolved", "outport = next_port; output;",
        "the MAC is that of the router's next hop",
    )
    yield LogicalFlow(
        Switch.IN_L2_LKUP, 0, "1", f'outport = "{UNKNOWN}"; output;',
        "no port is known to have this MAC",
    )
    # OVS follows 4,096 resubmits for a packet, so a flood takes the short way where it can.
    yield LogicalFlow(Switch.OUT_PRE_LB, 120, "eth.mcast && (arp || nd)", "output;")

    stage = Switch.OUT_PORT_SEC_IP
    yield LogicalFlow(stage, 100, "eth.mcast", "next;")
    yield LogicalFlow(stage, 100, "nd", "next;")
    yield LogicalFlow(
        stage, 80, "ip", "drop;", "port security: the destination address is not the port's own"
    )
    yield LogicalFlow(Switch.OUT_PORT_SEC_L2, 100, "eth.mcast", "output;")
    yield LogicalFlow(
        Switch.OUT_PORT_SEC_L2, 0, "1", "drop;",
        "port security: the destination MAC is not the port's own",
    )


def _unchecked(port: str) -> LogicalFlows:
    for stage in (Switch.IN_PORT_SEC_L2, Switch.IN_PORT_SEC_IP, Switch.IN_PORT_SEC_ND):
        yield LogicalFlow(stage, 90, f'inport == "{port}"', "next;")
    yield LogicalFlow(Switch.OUT_PORT_SEC_IP, 90, f'outport == "{port}"', "next;")
    yield LogicalFlow(Switch.OUT_PORT_SEC_L2, 90, f'outport == "{port}"', "output;")


def _unguarded(port: str) -> LogicalFlows:
    """A distributed router's port is on every node, and a connection's state on only one."""
    yield from _unchecked(port)
    yield LogicalFlow(Switch.IN_PRE_ACL, 110, f'inport == "{port}"', f"{jump(Switch.IN_ARP_RSP)};")
    yield LogicalFlow(Switch.OUT_PRE_LB, 110, f'outport == "{port}"', "output;")


def jump(stage: Switch) -> str:
    pipeline, first = (
        ("egress", Switch.OUT_PRE_LB) if stage.is_egress else ("ingress", Switch.IN_PORT_SEC_L2)
    )
    return f"next(pipeline={pipeline},table={stage - first})"


def external_flows(tunnel_udp_ports: set[int]) -> LogicalFlows:
    """Those of the port between an external switch and the physical network."""
    yield from _unguarded(EXTERNAL)
    forged = f'outport == "{EXTERNAL}" && ip4 && udp.dst == {any_of(sorted(tunnel_udp_ports))}'
    yield LogicalFlow(
        Switch.OUT_PRE_LB, 115, forged, "drop;",
        "nothing may send to a tunnel port on the nodes' network",
    )


def attachment_flows(router: LogicalRouter, switch: str) -> LogicalFlows:
    """Those of the port by which a router attaches, on the nodes where the router runs."""
    yield from _unguarded(switch_end(router.name, switch))


def router_lookup_flows(router: LogicalRouter, switch: str) -> LogicalFlows:
    onward = f'outport = "{switch_end(router.name, switch)}"; output;'
    yield LogicalFlow(
        Switch.IN_L2_LKUP, 50, f"eth.dst == {router.port_on(switch).mac}", onward,
        "the MAC is that of {owner}",
    )


def lookup_flows(port: LogicalPort) -> LogicalFlows:
    """How to find a port by its MAC or, if that is to be learned, by its addresses."""
    onward = f'outport = "{port.name}"; output;'
    if not port.learns:
        yield LogicalFlow(
            Switch.IN_L2_LKUP, 50, f"eth.dst == {port.spec.mac}", onward,
            "the MAC is that of {owner}",
        )
        return
    for field, address in (
        ("arp.tpa", port.spec.ip),
        *((f"{family(a)}.dst", a) for a in port.addresses),
    ):
        yield LogicalFlow(
            Switch.IN_L2_LKUP, 40, f"{field} == {address}", onward, "the address is that of {owner}"
        )


def neighbour_answer(address: str, mac: str) -> tuple[str, str]:
    """The match for a request for an address, and the statements that answer it."""
    if family(address) == "ip6":
        back = f"eth.src = {mac}; nd.tll = {mac}; {BACK_OUT}"
        return f"nd_ns && nd.target == {address}", f"nd_na_router {{ {back} }};"
    return f"arp.tpa == {address} && arp.op == 1", (
        f"eth.dst = eth.src; eth.src = {mac}; arp.op = 2; arp.tha = arp.sha; arp.sha = {mac};"
        f" arp.tpa = arp.spa; arp.spa = {address}; {BACK_OUT}"
    )


def responder_flow(address: str, mac: str) -> LogicalFlow:
    return LogicalFlow(
        Switch.IN_ARP_RSP, 50, *neighbour_answer(address, mac), "the switch answers for {owner}"
    )


def responder_flows(port: LogicalPort) -> LogicalFlows:
    """On the nodes where the switch has a port that could ask."""
    if not port.learns:
        yield responder_flow(port.spec.ip, port.spec.mac)


def port_flows(port: LogicalPort) -> LogicalFlows:
    """What only a port's own node needs."""
    spec, sent, received = port.spec, f'inport == "{port.name}"', f'outport == "{port.name}"'
    if not port.learns:  # a host that checks for a duplicate of its address must find none
        yield LogicalFlow(Switch.IN_ARP_RSP, 100, f"{sent} && arp.tpa == {spec.ip}", "next;")
    if not spec.port_security:
        yield from _unchecked(port.name)
        return

    def own(field: str, macs: str = spec.mac) -> str:
        return "" if port.learns else f" && {field} == {macs}"

    yield LogicalFlow(Switch.IN_PORT_SEC_L2, 50, sent + own("eth.src"), "next;")
    yield LogicalFlow(Switch.OUT_PORT_SEC_L2, 50, received + own("eth.dst"), "output;")
    addresses = [*port.addresses, *spec.allowed_addresses]
    if spec.ip6:
        addresses.append("fe80::/10" if port.learns else link_local(spec.mac))
    for version in dict.fromkeys(map(family, addresses)):
        these = any_of(address for address in addresses if family(address) == version)
        yield LogicalFlow(Switch.IN_PORT_SEC_IP, 90, f"{sent} && {version}.src == {these}", "next;")
        yield LogicalFlow(
            Switch.OUT_PORT_SEC_IP, 90, f"{received} && {version}.dst == {these}", "next;"
        )
        claims = (
            [f"arp.spa == {these}{own('arp.sha')}"]
            if version == "ip4"
            else [
                f"nd_ns{own('nd.sll', any_of([spec.mac, NO_MAC]))}",
                f"nd_na && nd.target == {these}{own('nd.tll', any_of([spec.mac, NO_MAC]))}",
            ]
        )
        yield from (
            LogicalFlow(Switch.IN_PORT_SEC_ND, 90, f"{sent} && {claim}", "next;")
            for claim in claims
        )


def first_router_port(view: View, switch: str) -> RouterPort | None:
    """The default gateway of a switch's hosts."""
    routers = sorted(view.find(ROUTERS_AT(switch)), key=lambda router: router.name)
    return routers[0].port_on(switch) if routers else None


def _own_dhcp_server(view: View, switch: LogicalSwitch) -> str:
    """With no router: the subnet's first address, unless a port may use it; then the subnet's."""
    name, subnet = switch.name, network(switch.spec.subnet).network_address
    first = ip_text(int(subnet) + 1)
    ports = view.find(WITH_MORE_ADDRESSES(name))
    is_taken = any(map(view.count, (HOLDING(name, first), RESERVING(name, first), UNSECURED(name))))
    is_allowed = any(contains(cidr, first) for one in ports for cidr in one.spec.allowed_addresses)
    return str(subnet) if is_taken or is_allowed else first


def dhcp_server_flows(view: View, switch: LogicalSwitch) -> LogicalFlows:
    """A client renews its lease by unicast, so it must find the server's MAC."""
    if switch.spec.dhcp.enabled and not view.count(ROUTERS_AT(switch.name)):
        server = _own_dhcp_server(view, switch)
        yield responder_flow(server, derived_mac(server))


def dhcp_flows(view: View, port: LogicalPort) -> LogicalFlows:
    switch = view.require(LogicalSwitch, port.spec.switch)
    if not (dhcp := switch.spec.dhcp).enabled:
        return
    subnet, router = network(switch.spec.subnet), first_router_port(view, switch.name)
    server = router.ip if router else _own_dhcp_server(view, switch)
    options = {
        "offerip": port.spec.ip,
        "netmask": subnet.netmask,
        "router": router and router.ip,
        "dns_server": dhcp.dns_servers and any_of(dhcp.dns_servers),
        "mtu": MTU,
        "lease_time": dhcp.lease_seconds,
        "server_id": server,
    }
    arguments = ", ".join(f"{name} = {value}" for name, value in options.items() if value)
    answer = (
        f"eth.src = {router.mac if router else derived_mac(server)}; outport = inport; deliver;"
    )
    yield LogicalFlow(
        Switch.IN_DHCP_OPTIONS, 100, f'inport == "{port.name}" && {DHCP_REQUEST}',
        f"put_dhcp_opts({arguments}) {{ {answer} }};", "the controller offers {owner} its address",
    )
