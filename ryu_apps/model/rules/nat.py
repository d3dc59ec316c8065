"""Checking a gateway router's NAT rules."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.fields import FieldError
from ryu_apps.model.logical import LogicalRouter, LogicalRouterSpec, LogicalSwitch, Nat
from ryu_apps.model.rules.holdings import is_on
from ryu_apps.model.rules.write import Write

MAX_RULES = 4096


def check(spec: LogicalRouterSpec) -> tuple[Nat, ...]:
    if spec.nat and not spec.node:
        raise FieldError("spec.nat", "only a gateway router translates; give it a spec.node")
    fields.at_most("spec.nat", spec.nat, MAX_RULES)
    rules = tuple(_check_rule(f"spec.nat[{n}]", rule) for n, rule in enumerate(spec.nat))
    outside: dict[str, int] = {}
    inside: dict[tuple[str, str], int] = {}
    for number, rule in enumerate(rules):
        first = outside.setdefault(rule.external_ip, number)
        if first != number and not rule.type == rules[first].type == "snat":
            problem = f"spec.nat[{first}] has {rule.external_ip}, and only snat rules share one"
            raise FieldError(f"spec.nat[{number}].externalIP", problem)
        first = inside.setdefault((rule.type, rule.logical_ip), number)
        if first != number and rule.type != "dnat":
            problem = f"spec.nat[{first}] already says what {rule.logical_ip} leaves as"
            raise FieldError(f"spec.nat[{number}].logicalIP", problem)
    return rules


def _check_rule(field: str, rule: Nat) -> Nat:
    fields.address(f"{field}.externalIP", rule.external_ip)
    logical, field = rule.logical_ip.removesuffix("/32"), f"{field}.logicalIP"
    if rule.type == "snat" and "/" in logical:
        fields.cidr(field, logical)
        logical = fields.prefix(field, logical)
    else:
        fields.address(field, logical)
    return replace(rule, logical_ip=logical)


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
