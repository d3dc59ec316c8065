"""LoadBalancer: a virtual address over backends, on logical switches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.ovn.logical import RESERVING, Logical
from ryu_apps.state.addresses import derived_mac
from ryu_apps.state.resource import Index, Lookup, StrictValue

MAX_BACKENDS = 1024

BALANCING_ON: Index[LoadBalancer] = Index()
"""(switch)"""
AT_VIP: Index[LoadBalancer] = Index()
"""(switch, virtual address, protocol)"""
AT_VIP_PORT: Index[LoadBalancer] = Index()
"""(switch, *service)"""


class BalancedBackend(StrictValue, frozen=True):
    ip: str
    port: int = 0
    """0 for the same as the virtual address's."""


class LoadBalancerSpec(StrictValue, frozen=True):
    switches: tuple[str, ...]
    """Those whose ports may call it."""
    vip: str
    port: int
    protocol: Literal["TCP", "UDP"] = "TCP"
    backends: tuple[BalancedBackend, ...] = ()


class LoadBalancer(Logical, frozen=True):
    plural: ClassVar[str] = "loadbalancers"

    spec: LoadBalancerSpec

    @property
    def service(self) -> tuple[str, str, int]:
        return self.spec.vip, self.spec.protocol, self.spec.port

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        for switch in self.spec.switches:
            yield BALANCING_ON(switch)
            yield AT_VIP(switch, self.spec.vip, self.spec.protocol)
            yield AT_VIP_PORT(switch, *self.service)
            yield RESERVING(switch, self.spec.vip)
            yield RESERVING(switch, derived_mac(self.spec.vip))


MAX_SWITCHES = 4096


def check_load_balancer(balancer: LoadBalancer) -> None:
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
