"""Admitting load balancers."""

from __future__ import annotations

from ryu_apps.model import fields
from ryu_apps.model.addresses import contains, derived_mac
from ryu_apps.model.fields import FieldError
from ryu_apps.model.load_balancers import AT_VIP_PORT, MAX_BACKENDS, LoadBalancer
from ryu_apps.model.logical import HOLDING, RESERVING, LogicalSwitch
from ryu_apps.model.rules.holdings import check_on
from ryu_apps.model.rules.write import Write

MAX_SWITCHES = 4096


def check(balancer: LoadBalancer) -> None:
    spec = balancer.spec
    if not spec.switches:
        raise FieldError("spec.switches", "it is empty, so nothing could call the balancer")
    fields.at_most("spec.switches", spec.switches, MAX_SWITCHES)
    fields.names("spec.switches", spec.switches)
    fields.address("spec.vip", spec.vip)
    fields.port("spec.port", spec.port)
    fields.at_most("spec.backends", spec.backends, MAX_BACKENDS)
    for number, backend in enumerate(spec.backends):
        field = f"spec.backends[{number}]"
        fields.address(f"{field}.ip", backend.ip)
        fields.port(f"{field}.port", backend.port or spec.port)
        if backend.ip == spec.vip:
            raise FieldError(f"{field}.ip", f"{backend.ip} is the virtual address itself")
    fields.distinct("spec.backends", (f"{b.ip}:{b.port or spec.port}" for b in spec.backends))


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
    if contains(switch.spec.subnet, spec.vip):
        check_on(write, balancer, "spec.vip", switch, spec.vip)
        mac = derived_mac(spec.vip)
        write.claim(balancer, "spec.vip", spec.vip, HOLDING(switch.name, spec.vip))
        write.claim(balancer, "spec.vip", f"its MAC, {mac},", HOLDING(switch.name, mac))
        holder = write.draft.first(RESERVING(switch.name, spec.vip))
        if holder and not isinstance(holder, LoadBalancer):
            raise write.conflict(balancer, f"spec.vip: {spec.vip} is already used by {holder.key}")
