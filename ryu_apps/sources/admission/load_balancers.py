"""Admits load balancers."""

from __future__ import annotations

from ryu_apps.resources.ovn.load_balancers import (
    AT_VIP_PORT,
    LoadBalancer,
)
from ryu_apps.resources.ovn.logical import HOLDING, RESERVING
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.ipam import check_on, subnet_for
from ryu_apps.sources.admission.write import Write
from ryu_apps.state.addresses import contains


def admit(write: Write) -> None:
    """Runs once the ports and routers that change have left the draft, and before they return."""
    write.make_way(write.given(LoadBalancer))
    for balancer in write.given(LoadBalancer):
        for name in balancer.spec.switches:
            _check_on(
                write, balancer, write.referent(balancer, "spec.switches", LogicalSwitch, name)
            )
        write.draft.put(balancer)


def _check_on(write: Write, balancer: LoadBalancer, switch: LogicalSwitch) -> None:
    spec = balancer.spec
    if switch.spec.external:
        raise write.conflict(
            balancer, f"spec.switches: {switch.key} is external, so it has no ports"
        )
    served = f"{spec.vip}:{spec.port}/{spec.protocol} on {switch.key}"
    write.claim(balancer, "spec.vip", served, AT_VIP_PORT(switch.name, *balancer.service))
    if contains(subnet_for(switch, spec.vip), spec.vip):
        check_on(write, balancer, "spec.vip", switch, spec.vip)
        mac = balancer.mac
        write.claim(balancer, "spec.vip", spec.vip, HOLDING(switch.name, spec.vip))
        write.claim(balancer, "spec.vip", f"its MAC, {mac},", HOLDING(switch.name, mac))
        holder = write.draft.first(RESERVING(switch.name, spec.vip))
        if holder and not isinstance(holder, LoadBalancer):
            raise write.conflict(balancer, f"spec.vip: {spec.vip} is already used by {holder.key}")
