"""Admits logical routers: their ports get addresses and keys, and a gateway gets its zones."""

from __future__ import annotations

from ipaddress import ip_network
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from ryu_apps.resources.ovn.logical import MAX_PORT_KEY, MAX_ZONE, WITH_PORT_KEY, WITH_ZONE
from ryu_apps.resources.ovn.routers import (
    LogicalRouter,
    LogicalRouterStatus,
    PortKeys,
    RouterPort,
)
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission import nat
from ryu_apps.sources.admission.cluster_network import check_outside
from ryu_apps.sources.admission.ipam import Ipam, check_on, is_on, kept
from ryu_apps.sources.admission.write import Write
from ryu_apps.state.addresses import derived_mac, is_ipv6
from ryu_apps.state.resource import Index

_OWN_KEY: Index[LogicalRouter] = Index()
"""(router, tunnel key of its end of a patch). Only `Ipam` knows these."""


def wish(ipam: Ipam, router: LogicalRouter) -> None:
    for port in router.spec.ports:
        if keys := router.status.ports.get(port.switch):
            ipam.wish(router, keys.router, MAX_PORT_KEY, _OWN_KEY, router.name)
            ipam.wish(router, keys.switch, MAX_PORT_KEY, WITH_PORT_KEY, port.switch)
    for zone in router.status.zones[:2]:
        ipam.wish(router, zone, MAX_ZONE, WITH_ZONE, router.spec.node)


def make_way(write: Write, router: LogicalRouter, key: int) -> LogicalRouter:
    """The router with what it declares or keeps. Its old self leaves the draft."""
    old = write.old(LogicalRouter, router.name)
    if old:
        write.remove(old)
    switches = _switches(write, router)
    before = {port.switch: port for port in old.spec.ports} if old else {}
    ports = []
    for number, port in enumerate(
        _as_written(write, router) if router is old else router.spec.ports
    ):
        switch, was = switches[number], before.get(port.switch, port)
        check_on(write, router, f"spec.ports[{number}].ip", switch, port.ip)
        check_on(write, router, f"spec.ports[{number}].ip6", switch, port.ip6)
        ip = port.ip or kept(write, router, switch, was.ip)
        ip6 = port.ip6 or kept(write, router, switch, was.ip6)
        ports.append(replace(port, ip=ip, ip6=ip6, mac=port.mac or (ip and derived_mac(ip))))
    had, attached = old.status if old else LogicalRouterStatus(), {p.switch for p in ports}
    status = LogicalRouterStatus(
        key=key,
        ports={switch: keys for switch, keys in had.ports.items() if switch in attached},
        zones=had.zones if old and old.spec.node == router.spec.node else (),
        translating=nat.switches_of(write, router, switches),
    )
    return replace(router, spec=replace(router.spec, ports=tuple(ports)), status=status)


def _as_written(write: Write, router: LogicalRouter) -> list[RouterPort]:
    """The ports of a router that is admitted again, without what the input leaves out."""
    written = write.input.get(router.key)
    ports = written.spec.ports if isinstance(written, LogicalRouter) else ()
    by_switch = {port.switch: port for port in ports}
    return [by_switch.get(port.switch, port) for port in router.spec.ports]


def _switches(write: Write, router: LogicalRouter) -> list[LogicalSwitch]:
    """Those of its ports, in the same order."""
    switches = []
    for number, port in enumerate(router.spec.ports):
        field = f"spec.ports[{number}].switch"
        switches.append(switch := write.referent(router, field, LogicalSwitch, port.switch))
        if switch.spec.external and not router.spec.node:
            problem = f"{switch.key} is external, and only a router with spec.node attaches to it"
            raise write.conflict(router, f"{field}: {problem}")
    return switches


def hold(write: Write, ipam: Ipam, router: LogicalRouter) -> None:
    switches = _switches(write, router)
    _check_subnets(write, router, switches)
    for number, (port, switch) in enumerate(zip(router.spec.ports, switches, strict=True)):
        _hold_port(ipam, router, number, port, switch)
    for address, name in router.status.translating.items():
        ipam.hold_on(router, "spec.nat", write.draft.require(LogicalSwitch, name), address)
    for name, keys in router.status.ports.items():
        ipam.keep(router, WITH_PORT_KEY(name, keys.switch))
        ipam.keep(router, _OWN_KEY(router.name, keys.router))
    for zone in router.status.zones:
        ipam.keep(router, WITH_ZONE(router.spec.node, zone))


def _hold_port(
    ipam: Ipam, router: LogicalRouter, number: int, port: RouterPort, switch: LogicalSwitch
) -> None:
    for field, value in (("ip", port.ip), ("ip6", port.ip6), ("mac", port.mac)):
        if value:
            ipam.hold_on(router, f"spec.ports[{number}].{field}", switch, value)


def _check_subnets(write: Write, router: LogicalRouter, switches: list[LogicalSwitch]) -> None:
    """Every destination must have one way out, and every next hop a port that leads to it."""
    four = sorted((ip_network(s.spec.subnet), s.key) for s in switches)
    six = sorted((ip_network(s.spec.subnet6), s.key) for s in switches if s.spec.subnet6)
    for (one, first), (other, second) in (*pairwise(four), *pairwise(six)):
        if one.overlaps(other):
            raise write.conflict(
                router, f"spec.ports: {one} of {first} overlaps {other} of {second}"
            )
    attached = {str(subnet): key for subnet, key in four + six}
    for number, route in enumerate(router.spec.routes):
        if route.prefix in attached:
            problem = (
                f"{route.prefix} is the subnet of {attached[route.prefix]}, and needs no route"
            )
            raise write.conflict(router, f"spec.routes[{number}].prefix: {problem}")
        if not any(is_on(switch, route.next_hop) for switch in switches):
            problem = f"{route.next_hop} is on none of the router's switches"
            raise write.conflict(router, f"spec.routes[{number}].nextHop: {problem}")


def put(write: Write, ipam: Ipam, router: LogicalRouter) -> None:
    spec, status = router.spec, router.status
    hops = frozenset(route.next_hop for route in spec.routes)
    ports, physical = [], []
    for number, switch in enumerate(_switches(write, router)):
        port, subnet, subnet6 = spec.ports[number], switch.spec.subnet, switch.spec.subnet6
        ip = port.ip or ipam.address(router, switch, subnet, avoid=hops)
        ip6 = port.ip6 or (subnet6 and ipam.address(router, switch, subnet6, avoid=hops))
        ports.append(port := replace(port, ip=ip, ip6=ip6, mac=port.mac or derived_mac(ip)))
        _hold_port(ipam, router, number, port, switch)
        if switch.spec.external:
            translated = (a for a, name in status.translating.items() if name == switch.name)
            for address in dict.fromkeys((ip, *translated)):
                if not is_ipv6(address):
                    check_outside(write, router, f"spec.ports[{number}]", address)
                physical.append(address)
            physical += (*port.addresses[1:], port.mac)
    _check_own_addresses(write, router, ports)
    zones = status.zones or tuple(
        ipam.number(router, "conntrack zones", MAX_ZONE, WITH_ZONE, spec.node)
        for _ in (("snat", "dnat") if spec.node else ())
    )
    status = replace(
        status, ports=_keys(ipam, router), zones=zones, physical=tuple(dict.fromkeys(physical))
    )
    write.draft.put(replace(router, spec=replace(spec, ports=tuple(ports)), status=status))


def _check_own_addresses(write: Write, router: LogicalRouter, ports: list[RouterPort]) -> None:
    own = {address for port in ports for address in port.addresses}
    nat.check_own_addresses(write, router, own)
    for number, route in enumerate(router.spec.routes):
        if route.next_hop in own or route.next_hop in router.status.translating:
            problem = f"{route.next_hop} is the router's own address"
            raise write.conflict(router, f"spec.routes[{number}].nextHop: {problem}")


def _keys(ipam: Ipam, router: LogicalRouter) -> dict[str, PortKeys]:
    def key(index: Index[Any], datapath: str) -> int:
        return ipam.number(router, "port keys", MAX_PORT_KEY, index, datapath)

    return {
        port.switch: router.status.ports.get(port.switch)
        or PortKeys(router=key(_OWN_KEY, router.name), switch=key(WITH_PORT_KEY, port.switch))
        for port in router.spec.ports
    }
