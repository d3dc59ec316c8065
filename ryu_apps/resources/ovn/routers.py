"""LogicalRouter: joins logical switches and, as a gateway, translates addresses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec import field
from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.ovn.logical import (
    HOLDING,
    RESERVING,
    WITH_DATAPATH_KEY,
    WITH_PORT_KEY,
    WITH_ZONE,
    Logical,
    host_address,
)
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import AT_ADDRESS, Index, Lookup, StrictValue, Value

ROUTERS_AT: Index[LogicalRouter] = Index()
"""(switch)"""
GATEWAYS_ON: Index[LogicalRouter] = Index()
"""(node)"""


class RouterPort(StrictValue, frozen=True):
    switch: str
    ip: str = ""
    ip6: str = ""
    mac: str = ""

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.ip, self.ip6) if self.ip6 else (self.ip,)


class StaticRoute(StrictValue, frozen=True):
    prefix: str
    next_hop: str
    """An address on one of the router's switches."""


class Nat(StrictValue, frozen=True):
    type: Literal["snat", "dnat", "floating"]
    """`floating` is both, as OVN's `dnat_and_snat`."""
    external_ip: str = field(name="externalIP")
    logical_ip: str = field(name="logicalIP")
    """An address; for `snat`, also a CIDR."""


class LogicalRouterSpec(StrictValue, frozen=True):
    ports: tuple[RouterPort, ...] = ()
    routes: tuple[StaticRoute, ...] = ()
    node: str = ""
    """Makes it a gateway router, which runs on this node alone. Otherwise it runs on every node."""
    nat: tuple[Nat, ...] = ()


class PortKeys(Value, frozen=True):
    router: int
    switch: int


class LogicalRouterStatus(Value, frozen=True):
    key: int = 0
    ports: dict[str, PortKeys] = {}
    """By switch: the tunnel keys of the two ends of the patch to it."""
    zones: tuple[int, ...] = ()
    """A gateway's conntrack zones, for SNAT and for DNAT."""
    translating: dict[str, str] = {}
    """By external address of its NAT rules: the switch that the address lies on."""
    physical: tuple[str, ...] = ()
    """The addresses and MACs that it has on the nodes' own network."""


class LogicalRouter(Logical, frozen=True):
    plural: ClassVar[str] = "logicalrouters"

    spec: LogicalRouterSpec = LogicalRouterSpec()
    status: LogicalRouterStatus = LogicalRouterStatus()

    def port_on(self, switch: str) -> RouterPort:
        return next(port for port in self.spec.ports if port.switch == switch)

    def addresses_on(self, switch: str) -> list[str]:
        """Those that it answers for there: its port's, and its NAT rules'."""
        translated = (one for one, name in self.status.translating.items() if name == switch)
        return list(dict.fromkeys((*self.port_on(switch).addresses, *translated)))

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield WITH_DATAPATH_KEY(self.status.key)
        for port in self.spec.ports:
            yield from (HOLDING(port.switch, held) for held in (*port.addresses, port.mac))
        for switch, keys in self.status.ports.items():
            yield WITH_PORT_KEY(switch, keys.switch)
        yield from (WITH_ZONE(self.spec.node, zone) for zone in self.status.zones)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from self.identifiers()
        yield from (ROUTERS_AT(port.switch) for port in self.spec.ports)
        yield from (RESERVING(switch, held) for held, switch in self.status.translating.items())
        yield from map(AT_ADDRESS, self.status.physical)
        if self.spec.node:
            yield GATEWAYS_ON(self.spec.node)


MAX_NAT_RULES = 4096


def check_nat(spec: LogicalRouterSpec) -> tuple[Nat, ...]:
    if spec.nat and not spec.node:
        raise FieldError("spec.nat", "only a gateway router translates; give it a spec.node")
    fields.at_most("spec.nat", spec.nat, MAX_NAT_RULES)
    rules = tuple(_check_nat_rule(f"spec.nat[{n}]", rule) for n, rule in enumerate(spec.nat))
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


def _check_nat_rule(field: str, rule: Nat) -> Nat:
    external = host_address(f"{field}.externalIP", rule.external_ip)
    logical = rule.logical_ip.removesuffix("/128" if is_ipv6(external) else "/32")
    field = f"{field}.logicalIP"
    if rule.type == "snat" and "/" in logical:
        version = 6 if is_ipv6(external) else 4
        wanted = f"an IPv{version} CIDR, since externalIP is IPv{version}"
        fields.expect(fields.ip_version(logical) == version, field, wanted, logical)
        logical = fields.prefix(field, logical)
    else:
        logical = host_address(field, logical, like=external)
    return replace(rule, external_ip=external, logical_ip=logical)


MAX_ROUTER_PORTS = 4096
MAX_ROUTES = 4096


def check_logical_router(router: LogicalRouter) -> LogicalRouter:
    spec = router.spec
    if spec.node:
        fields.dns_name("spec.node", spec.node)
    fields.at_most("spec.ports", spec.ports, MAX_ROUTER_PORTS)
    fields.at_most("spec.routes", spec.routes, MAX_ROUTES)
    ports = tuple(_check_port(f"spec.ports[{n}]", port) for n, port in enumerate(spec.ports))
    routes = tuple(_check_route(f"spec.routes[{n}]", route) for n, route in enumerate(spec.routes))
    fields.distinct("spec.ports", (port.switch for port in ports))
    fields.distinct("spec.routes", (route.prefix for route in routes))
    return replace(router, spec=replace(spec, ports=ports, routes=routes, nat=check_nat(spec)))


def _check_port(field: str, port: RouterPort) -> RouterPort:
    fields.dns_name(f"{field}.switch", port.switch)
    if port.ip:
        fields.address(f"{field}.ip", port.ip)
    if port.mac:
        fields.mac(f"{field}.mac", port.mac)
    ip6 = port.ip6 and fields.address6(f"{field}.ip6", port.ip6)
    return replace(port, ip6=ip6, mac=port.mac.lower())


def _check_route(field: str, route: StaticRoute) -> StaticRoute:
    prefix = fields.prefix(f"{field}.prefix", route.prefix)
    hop = host_address(f"{field}.nextHop", route.next_hop, like=prefix)
    return StaticRoute(prefix=prefix, next_hop=hop)
