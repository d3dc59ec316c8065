"""LoadBalancer: a virtual address over backends, on logical switches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.ovn.logical import RESERVING, Logical, host_address
from ryu_apps.state.addresses import derived_mac, is_ipv6, mac_text, prefix_of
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

    @property
    def mac(self) -> str:
        """What answers for the virtual address, on a switch whose subnet holds it."""
        vip = self.spec.vip
        if is_ipv6(vip):
            return mac_text(0x0A59 << 32 | prefix_of(vip).first & 0xFFFFFFFF)
        return derived_mac(vip)

    @property
    def targets(self) -> list[tuple[str, int]]:
        """Each backend's address and port."""
        return [(one.ip, one.port or self.spec.port) for one in self.spec.backends]

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        for switch in self.spec.switches:
            yield BALANCING_ON(switch)
            yield AT_VIP(switch, self.spec.vip, self.spec.protocol)
            yield AT_VIP_PORT(switch, *self.service)
            yield RESERVING(switch, self.spec.vip)
            yield RESERVING(switch, self.mac)


MAX_SWITCHES = 4096


def check_load_balancer(balancer: LoadBalancer) -> LoadBalancer:
    spec = balancer.spec
    if not spec.switches:
        raise FieldError("spec.switches", "it is empty, so nothing could call the balancer")
    fields.at_most("spec.switches", spec.switches, MAX_SWITCHES)
    fields.names("spec.switches", spec.switches)
    vip = host_address("spec.vip", spec.vip)
    fields.port("spec.port", spec.port)
    fields.at_most("spec.backends", spec.backends, MAX_BACKENDS)
    backends = []
    for number, backend in enumerate(spec.backends):
        field = f"spec.backends[{number}]"
        address = host_address(f"{field}.ip", backend.ip, like=vip)
        fields.port(f"{field}.port", backend.port or spec.port)
        if address == vip:
            raise FieldError(f"{field}.ip", f"{address} is the virtual address itself")
        backends.append(replace(backend, ip=address))
    fields.distinct("spec.backends", (f"{b.ip}:{b.port or spec.port}" for b in backends))
    return replace(balancer, spec=replace(spec, vip=vip, backends=tuple(backends)))
