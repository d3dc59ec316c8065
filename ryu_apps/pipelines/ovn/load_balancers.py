"""Load balancers: the caller's own switch chooses a backend and translates the connection."""

from __future__ import annotations

from ryu_apps.openflow.actions import with_port
from ryu_apps.pipelines.neighbours import NO_MAC
from ryu_apps.pipelines.ovn.acls import rejection, tracking_flows
from ryu_apps.pipelines.ovn.logical import Datapath, LogicalFlow, LogicalFlows, family
from ryu_apps.pipelines.ovn.routers import FAMILIES
from ryu_apps.pipelines.ovn.switches import BACK_OUT, first_router_port, jump, responder_flow
from ryu_apps.pipelines.ovn.tables import Switch
from ryu_apps.resources.ovn.load_balancers import AT_VIP, LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import View

_BACK = f"ct_clear; eth.src <-> eth.dst; {BACK_OUT}"
"""It returns to the same zone as another connection, which Linux would take for tracked already."""
_LATER_UDP = {"ip4": "udp & ip.later_frag", "ip6": "ip.later_frag"}
"""OVS does not tell the protocol of a later IPv6 fragment."""
_UNADDRESSED = f"flags.translated && eth.dst == {NO_MAC}"


def _remember(ip: str) -> str:
    return f"{FAMILIES[ip].own_address} = {ip}.dst; flags.translated = 1;"


def common_flows() -> LogicalFlows:
    """These name no backend, so a connection carries on after its backend is taken out."""
    stage = Switch.IN_STATEFUL
    for ip, (_, _, vip, *_) in FAMILIES.items():
        yield LogicalFlow(
            stage, 140, f"flags.tracked && {ip} && ct.rpl && ct_mark.hairpin",
            f"{ip}.dst = {ip}.src; {_BACK}", "a backend answers its own call",
        )
        yield LogicalFlow(
            stage, 130, f"flags.tracked && {ip} && !ct.rpl && ct_mark.natted",
            f"{_remember(ip)} flags.hairpin = ct_mark.looped; ct_lb;",
            "translate as the connection's first packet was",
        )
        # The backend would take its own address for a forgery, so the call comes from the VIP.
        yield LogicalFlow(
            Switch.IN_L2_LKUP, 80, f"flags.translated && flags.hairpin && {ip}",
            f"{ip}.src = {vip}; {_BACK}", "the caller is itself the backend",
        )


def balancer_flows(view: View, balancer: LoadBalancer, datapath: Datapath) -> LogicalFlows:
    spec, ip = balancer.spec, family(balancer.spec.vip)
    yield from tracking_flows(datapath, Switch.IN_PRE_LB, Switch.OUT_PRE_LB)
    port = f"{spec.protocol.lower()}.dst == {spec.port}"
    choice = f"{_remember(ip)} flags.opens = 1; reg2 = select({len(spec.backends)});"
    if not spec.backends:
        yield LogicalFlow(
            Switch.IN_LB, 120, f"!ct_mark.natted && {ip}.dst == {spec.vip} && {port}",
            rejection(Switch.IN_LB, ip), "{owner} has no backend",
        )
    elif spec.protocol == "UDP" and view.count(AT_VIP(datapath.name, spec.vip, "UDP")) > 1:
        yield from _fragment_flows(spec.vip, port, choice)
    elif spec.protocol == "UDP":  # a later fragment has no port, and the address serves just one
        port = f"({port} || {_LATER_UDP[ip]})"
    calls = f"{ip}.dst == {spec.vip} && {port}"
    if spec.backends:
        says = "{owner} chooses a backend"
        yield LogicalFlow(Switch.IN_LB, 120, f"ct.new && {calls}", f"{choice} next;", says)
    for number, (address, backend_port) in enumerate(balancer.targets):
        target = with_port(address, backend_port)
        chosen = f"flags.translated && {calls} && reg2 == {number}"
        translate, says = f"ct_lb({target});", f"{{owner}} sends it to {target}"
        yield LogicalFlow(Switch.IN_STATEFUL, 120, chosen, translate, says)
        yield LogicalFlow(
            Switch.IN_STATEFUL, 125, f"{chosen} && {ip}.src == {address}",
            f"flags.hairpin = 1; {translate}", says,
        )
    if is_on_link(balancer, view.require(LogicalSwitch, datapath.name)):
        yield responder_flow(spec.vip, balancer.mac)
        yield LogicalFlow(
            Switch.IN_L2_LKUP, 70, f"flags.translated && eth.dst == {balancer.mac}", _to(NO_MAC)
        )


def _fragment_flows(vip: str, port: str, choice: str) -> LogicalFlows:
    """Translate a fragmented first datagram, where only its port tells which balancer it calls.

    Userspace conntrack treats a datagram as the flow of its last fragment to arrive says, and
    joins only fragments that came the same way. So all go by way of the controller, and the
    first, which has the port, goes twice.
    """
    ip, stage = family(vip), Switch.IN_LB
    calls = f"ct.new && !ct_mark.natted && {ip}.dst == {vip}"
    again = f"{choice} requeue {{ {jump(stage)}; }};"
    yield LogicalFlow(stage, 125, f"{calls} && ip.is_frag && {port}", again)
    yield LogicalFlow(stage, 130, "flags.translated", "requeue { next; };")
    yield LogicalFlow(
        Switch.IN_STATEFUL, 115, f"{calls} && {_LATER_UDP[ip]}", "requeue { ct_lb; };"
    )


def is_on_link(balancer: LoadBalancer, switch: LogicalSwitch) -> bool:
    """A VIP in the switch's own subnet needs a MAC, which must then give way to the backend's."""
    subnets = switch.spec.subnet, switch.spec.subnet6
    return any(contains(subnet, balancer.spec.vip) for subnet in subnets)


def backend_flows(port: LogicalPort) -> LogicalFlows:
    """Any port may be the backend of an open connection, whatever the balancers list now."""
    for address in () if port.learns else port.addresses:
        wanted = f"{_UNADDRESSED} && {family(address)}.dst == {address}"
        yield LogicalFlow(Switch.IN_L2_LKUP, 65, wanted, _to(port.spec.mac))


def by_router_flows(view: View, switch: str) -> LogicalFlows:
    """The way to every other backend."""
    if router := first_router_port(view, switch):
        yield LogicalFlow(Switch.IN_L2_LKUP, 60, _UNADDRESSED, _to(router.mac))
    else:
        says = "the backend's MAC is not known, and the switch has no router"
        yield LogicalFlow(Switch.IN_L2_LKUP, 60, _UNADDRESSED, "drop;", says)


def _to(mac: str) -> str:
    return f"eth.dst = {mac}; {jump(Switch.IN_L2_LKUP)};"
