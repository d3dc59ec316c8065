"""A logical router's flows: its own addresses, its routes, and its neighbours."""

from __future__ import annotations

from ipaddress import ip_network
from typing import NamedTuple

from ryu_apps.pipelines.neighbours import BROADCAST_MAC, NO_MAC
from ryu_apps.pipelines.ovn.logical import LogicalFlow, LogicalFlows, family, router_end
from ryu_apps.pipelines.ovn.switches import neighbour_answer
from ryu_apps.pipelines.ovn.tables import MTU, Router
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter, RouterPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import View


class _Family(NamedTuple):
    icmp: str
    next_hop: str
    own_address: str
    echo_request: int
    echo_reply: int
    time_exceeded: int


FAMILIES = {
    "ip4": _Family("icmp4", "reg0", "reg1", 8, 0, 11),
    "ip6": _Family("icmp6", "xxreg0", "xxreg1", 128, 129, 3),
}

ASKING = {
    "ip4": f"arp {{ eth.dst = {BROADCAST_MAC}; arp.spa = reg1; arp.tpa = reg0; output; }};",
    "ip6": "nd_ns { ip6.src = xxreg1; output; };",
}
SEND_ERROR = "flags.error = 1; next(pipeline=ingress,table=1);"
"""Has the router address an ICMP error to the source of its cause, and route it."""

_DECIDING = (
    Router.IN_ADMISSION,
    Router.IN_IP_ROUTING,
    Router.IN_ARP_RESOLVE,
    Router.IN_ARP_REQUEST,
    Router.OUT_DELIVERY,
)
_ETHERNET_HEADER = 14
_NOBODY = "{0.0.0.0/8, 127.0.0.0/8, 224.0.0.0/3}"


class Attachment(NamedTuple):
    """One family of one of a router's ports."""

    name: str
    switch: str
    address: str
    subnet: str
    mac: str
    link: int
    """The switch's key."""
    external: bool

    def holds(self, address: str) -> bool:
        return contains(self.subnet, address)


def attachments(view: View, router: LogicalRouter, switch: str | None = None) -> list[Attachment]:
    """All of them, or those on one switch."""
    ports = router.spec.ports if switch is None else [router.port_on(switch)]
    return [one for port in ports for one in _attached(view, router.name, port)]


def _attached(view: View, router: str, port: RouterPort) -> list[Attachment]:
    switch = view.require(LogicalSwitch, port.switch)
    name, spec = router_end(router, port.switch), switch.spec
    subnets = zip(port.addresses, (spec.subnet, spec.subnet6), strict=False)
    return [
        Attachment(name, port.switch, *pair, port.mac, switch.status.key, spec.external)
        for pair in subnets
    ]


def asking_flow(version: str) -> LogicalFlow:
    says = "the next hop's MAC is not known: the controller holds the packet, and asks"
    return LogicalFlow(
        Router.IN_ARP_REQUEST, 100, f"eth.dst == {NO_MAC} && {version}", ASKING[version], says
    )


def common_flows() -> LogicalFlows:
    """What every router has."""
    yield from (LogicalFlow(stage, 0, "1", "next;") for stage in Router if stage not in _DECIDING)
    yield LogicalFlow(Router.IN_ADMISSION, 0, "1", "drop;", "the frame is not for the router's MAC")
    yield LogicalFlow(Router.IN_ARP_REQUEST, 0, "1", "output;")
    yield LogicalFlow(Router.OUT_DELIVERY, 0, "1", "output;")

    stage, martian = Router.IN_IP_INPUT, "no router forwards such an address"
    yield LogicalFlow(stage, 85, "(arp || nd)", "drop;", "it asks nothing of this router")
    yield LogicalFlow(
        stage, 50, "eth.mcast", "drop;", "a router forwards no broadcast or multicast"
    )
    for field in ("src", "dst"):
        yield LogicalFlow(stage, 50, f"ip4.{field} == {_NOBODY}", "drop;", martian)
        yield LogicalFlow(
            stage, 50, f"ip6.{field} == {{::/127, fe80::/10, ff00::/8}}", "drop;", martian
        )
    for version, (icmp, next_hop, *_, time_exceeded) in FAMILIES.items():
        expired = f"{icmp} {{ {icmp}.type = {time_exceeded}; {icmp}.code = 0; {SEND_ERROR} }};"
        yield LogicalFlow(
            stage, 40, f"{version} && ip.ttl == {{0, 1}}", expired, "its time to live has run out"
        )
        no_route = f"{icmp} {{ {icmp}.code = 0; {SEND_ERROR} }};"
        yield LogicalFlow(
            Router.IN_IP_ROUTING, 0, version, no_route, "the router has no route to {destination}"
        )
        look_up = f"link = 0; get_{'arp' if version == 'ip4' else 'nd'}(outport, {next_hop}); next;"
        yield LogicalFlow(
            Router.IN_ARP_RESOLVE, 0, version, look_up, "look among the learned bindings"
        )
        yield asking_flow(version)


def router_flows(view: View, router: LogicalRouter) -> LogicalFlows:
    attached = attachments(view, router)
    for port in attached:
        yield from _admission(port)
        yield from _own_address(
            port, translates=any(nat.external_ip == port.address for nat in router.spec.nat)
        )
        yield _route(
            port.subnet, f"{family(port.address)}.dst", port, f"{port.subnet} is on {port.switch}"
        )
        if port.external:
            yield from _measuring(port)
    for route in router.spec.routes:
        port = next(port for port in attached if port.holds(route.next_hop))
        yield _route(
            route.prefix, route.next_hop, port, f"{route.prefix} lies beyond {route.next_hop}"
        )


def _measuring(port: Attachment) -> LogicalFlows:
    """The physical network carries larger packets than fit in a tunnel."""
    version = family(port.address)
    entered = f'inport == "{port.name}" && {version}'
    measure = f"flags.oversize = check_pkt_larger({MTU + _ETHERNET_HEADER}); next;"
    yield LogicalFlow(Router.IN_DEFRAG, 60, f"{version}.src == {port.address}", "next;")
    yield LogicalFlow(Router.IN_DEFRAG, 50, entered, measure)


def oversize_flow() -> LogicalFlow:
    again = "flags.oversize = 0; next(pipeline=ingress,table=1);"
    return LogicalFlow(
        Router.IN_UNSNAT, 200, "flags.oversize", f"too_big {{ {again} }};",
        "it is too large: the controller fragments it, or tells its sender",
    )


def _admission(port: Attachment) -> LogicalFlows:
    stage, entered = Router.IN_ADMISSION, f'inport == "{port.name}"'
    yield LogicalFlow(stage, 50, f"{entered} && eth.dst == {port.mac}", "next;")
    yield LogicalFlow(stage, 50, f"{entered} && eth.mcast", "next;")
    if family(port.address) == "ip4":
        sender, learn = f"arp.spa == {port.subnet}", "put_arp(inport, arp.spa, arp.sha); next;"
        yield LogicalFlow(stage, 60, f"{entered} && arp.op == 2 && {sender}", learn)
        yield LogicalFlow(
            stage, 60, f"{entered} && flags.teaches && arp.op == 1 && {sender}", learn
        )
    else:
        for message, field in (("nd_na", "nd.target"), ("nd_ns", "ip6.src")):
            heard = f"{entered} && flags.teaches && {message} && {field} == {port.subnet}"
            yield LogicalFlow(stage, 60, heard, f"put_nd(inport, {field}, eth.src); next;")


def answering_flow(port: Attachment, address: str) -> LogicalFlow:
    """Answer a neighbour that asks, on a port, for one of the router's addresses."""
    asked, answer = neighbour_answer(address, port.mac)
    return LogicalFlow(
        Router.IN_IP_INPUT, 90, f'inport == "{port.name}" && {asked}', answer,
        "{owner} gives its MAC",
    )


def _own_address(port: Attachment, *, translates: bool) -> LogicalFlows:
    stage, version = Router.IN_IP_INPUT, family(port.address)
    source, destination, ours = f"{version}.src", f"{version}.dst", FAMILIES[version]
    for_us, turn = f"{destination} == {port.address}", f"{source} <-> {destination}; ip.ttl = 255;"
    yield answering_flow(port, port.address)
    yield LogicalFlow(
        stage, 120, f'flags.error && inport == "{port.name}" && {version}',
        f"{destination} = {source}; {source} = {port.address}; ip.ttl = 255; next;",
    )
    yield LogicalFlow(
        stage, 100, f"{source} == {port.address}", "drop;", "the source address is that of {owner}"
    )
    yield LogicalFlow(
        stage, 90, f"{for_us} && {ours.icmp}.type == {ours.echo_request}",
        f"{turn} {ours.icmp}.type = {ours.echo_reply}; next;", "{owner} answers the ping",
    )
    if not translates:  # otherwise it may be a reply to something that left by SNAT
        yield LogicalFlow(
            stage, 80, f"{for_us} && (tcp || udp || sctp)", f"reject {{ {turn} next; }};",
            "{owner} serves no port",
        )
        yield LogicalFlow(stage, 70, for_us, "drop;", "{owner} answers only pings")
    if version == "ip4":
        everyone = f"ip4.dst == {ip_network(port.subnet).broadcast_address}"
        yield LogicalFlow(stage, 50, everyone, "drop;", "a router forwards no broadcast")


def _route(prefix: str, next_hop: str, port: Attachment, says: str) -> LogicalFlow:
    version = family(prefix)
    ours = FAMILIES[version]
    return LogicalFlow(
        Router.IN_IP_ROUTING, 2 * ip_network(prefix).prefixlen + 1, f"{version}.dst == {prefix}",
        f"ip.ttl--; {ours.next_hop} = {next_hop}; {ours.own_address} = {port.address};"
        f' eth.src = {port.mac}; outport = "{port.name}"; link = {port.link}; flags.loopback = 1;'
        " next;", says,
    )


def neighbour_flows(link: int, holder: LogicalPort | LogicalRouter, switch: str) -> LogicalFlows:
    """A port's or a router's static bindings. One set serves all the routers of the switch.

    A port's also name it as `next_port`, so that the switch needs no flow for its MAC.
    """
    if isinstance(holder, LogicalRouter):
        addresses, found = holder.addresses_on(switch), f"eth.dst = {holder.port_on(switch).mac};"
    else:
        addresses = [] if holder.learns else [*holder.addresses]
        found = f'eth.dst = {holder.spec.mac}; next_port = "{holder.name}";'
    for address in addresses:
        version = family(address)
        toward = f"link == {link} && {version} && {FAMILIES[version].next_hop} == {address}"
        done = "link = 0;" if version == "ip4" else "link = 0; xxreg1 = ::;"  # it overlies reg7
        yield LogicalFlow(
            Router.IN_ARP_RESOLVE, 100, toward, f"{done} {found} next;",
            "the next hop is {owner}",
        )
