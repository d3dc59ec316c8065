"""Checks a gateway router's NAT rules."""

from __future__ import annotations

from collections.abc import Collection

from ryu_apps.resources.ovn.routers import (
    LogicalRouter,
)
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.ipam import is_on
from ryu_apps.sources.admission.write import Write


def switches_of(
    write: Write, router: LogicalRouter, switches: list[LogicalSwitch]
) -> dict[str, str]:
    """For each external address, the switch that it lies on."""
    found = {}
    for number, rule in enumerate(router.spec.nat):
        if not (switch := next((s for s in switches if is_on(s, rule.external_ip)), None)):
            problem = f"{rule.external_ip} is on none of the router's switches"
            raise write.conflict(router, f"spec.nat[{number}].externalIP: {problem}")
        found[rule.external_ip] = switch.name
    return found


def check_own_addresses(write: Write, router: LogicalRouter, own: Collection[str]) -> None:
    for number, rule in enumerate(router.spec.nat):
        if rule.type != "snat" and rule.external_ip in own:
            problem = f"{rule.external_ip} is the router's own address, which only snat may use"
            raise write.conflict(router, f"spec.nat[{number}].externalIP: {problem}")
        if rule.logical_ip in own or rule.logical_ip in router.status.translating:
            problem = f"{rule.logical_ip} is the router's own address"
            raise write.conflict(router, f"spec.nat[{number}].logicalIP: {problem}")
