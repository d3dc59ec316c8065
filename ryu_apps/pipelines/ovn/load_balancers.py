"""Load balancers: the caller's own switch chooses a backend and translates the connection."""

from __future__ import annotations

from ryu_apps.pipelines.ovn.acls import rejection, tracking_flows
from ryu_apps.pipelines.ovn.logical import Datapath, LogicalFlow, LogicalFlows
from ryu_apps.pipelines.ovn.switches import BACK_OUT, first_router_port, jump, responder_flow
from ryu_apps.pipelines.ovn.tables import Switch
from ryu_apps.resources.ovn.load_balancers import AT_VIP, LoadBalancer
from ryu_apps.resources.ovn.logical import HOLDING
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains, derived_mac
from ryu_apps.state.cluster import View

_BACK = f"ct_clear; eth.src <-> eth.dst; {BACK_OUT}"
"""It returns to the same zone as another connection, which Linux would take for tracked already."""
_REMEMBER = "reg1 = ip4.dst; flags.translated = 1;"


def common_flows() -> LogicalFlows:
    stage, tracked = Switch.IN_STATEFUL, "flags.tracked && ip4"
    yield LogicalFlow(
        stage, 140, f"{tracked} && ct.rpl && ct_mark.hairpin", f"ip4.dst = ip4.src; {_BACK}",
        "a backend answers its own call",
    )
    yield LogicalFlow(
        stage, 130, f"{tracked} && !ct.rpl && ct_mark.natted", f"{_REMEMBER} ct_lb;",
        "translate as the connection's first packet was",
    )


def balancer_flows(view: View, balancer: LoadBalancer, datapath: Datapath) -> LogicalFlows:
    spec, switch = balancer.spec, view.require(LogicalSwitch, datapath.name)
    yield from tracking_flows(datapath, Switch.IN_PRE_LB, Switch.OUT_PRE_LB)
    protocol, port = spec.protocol.lower(), f"{spec.protocol.lower()}.dst == {spec.port}"
    # A later fragment has no port, so it can be placed only if the address serves just one.
    if protocol == "udp" and view.count(AT_VIP(switch.name, spec.vip, spec.protocol)) == 1:
        port = f"({port} || ip.later_frag)"
    calls = f"ip4.dst == {spec.vip} && {protocol} && {port}"
    if spec.backends:
        choice = f"reg2 = select({len(spec.backends)}); next;"
        yield LogicalFlow(
            Switch.IN_LB, 120, f"ct.new && {calls}", choice, "{owner} chooses a backend"
        )
    else:
        yield LogicalFlow(
            Switch.IN_LB, 120, calls, rejection(Switch.IN_LB, "ip4"), "{owner} has no backend"
        )

    for number, backend in enumerate(spec.backends):
        target = f"{backend.ip}:{backend.port or spec.port}"
        yield LogicalFlow(
            Switch.IN_STATEFUL, 120, f"ct.new && {calls} && reg2 == {number}",
            f"{_REMEMBER} ct_lb({target});", f"{{owner}} sends it to {target}",
        )
        # The backend would take its own address for a forgery, so the call comes from the VIP.
        yield LogicalFlow(
            Switch.IN_L2_LKUP, 80,
            f"flags.translated && ip4.src == {backend.ip} && ip4.dst == {backend.ip}",
            f"ip4.src = reg1; flags.hairpin = 1; {_BACK}", "the caller is itself the backend",
        )
    if contains(switch.spec.subnet, spec.vip):
        yield from _on_link_flows(view, balancer, switch)


def _on_link_flows(view: View, balancer: LoadBalancer, switch: LogicalSwitch) -> LogicalFlows:
    """A VIP in the switch's own subnet needs a MAC, which must then give way to the backend's."""
    mac, router = derived_mac(balancer.spec.vip), first_router_port(view, switch.name)
    yield responder_flow(balancer.spec.vip, mac)
    for backend in balancer.spec.backends:
        holder = view.first(HOLDING(switch.name, backend.ip))
        local = holder.spec.mac if isinstance(holder, LogicalPort) and not holder.learns else None
        if next_mac := local or (router and router.mac):
            onward = f"eth.dst = {next_mac}; {jump(Switch.IN_L2_LKUP)};"
            yield LogicalFlow(
                Switch.IN_L2_LKUP, 70, f"eth.dst == {mac} && ip4.dst == {backend.ip}", onward
            )
