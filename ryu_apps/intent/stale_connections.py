"""Which conntrack entries a change of the logical networks makes wrong.

ACLs need none of this, since every packet is judged again. A translation is decided only once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial

from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter, Nat
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import contains, is_ipv6
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.holds import Connections, Ends, Flush


def reused_zones(change: Change) -> Iterator[Flush]:
    """A zone's next holder must inherit no connection."""
    _, old, new = change
    if isinstance(old, LogicalPort):
        if not (isinstance(new, LogicalPort) and _identity(new) == _identity(old)):
            yield Flush(node=old.spec.node, zone=old.status.zone)
    elif isinstance(old, LogicalRouter) and not _stays(old, new):
        yield from (Flush(node=old.spec.node, zone=zone) for zone in old.status.zones)


def stale_translations(before: View, changes: Sequence[Change]) -> list[Flush]:
    """The connections whose translation no longer stands. All others carry on."""
    gateways = cache(partial(_gateways_of, before))
    found: list[Flush] = []
    for _, old, new in changes:
        if isinstance(old, LogicalRouter) and isinstance(new, LogicalRouter) and _stays(old, new):
            found += _of_rules(old, new)
        elif isinstance(old, LogicalPort):
            stays = isinstance(new, LogicalPort) and new.spec.switch == old.spec.switch
            kept = new.addresses if stays and isinstance(new, LogicalPort) else ()
            for address in sorted({*old.addresses}.difference(kept)):
                found += (f for one in gateways(old.spec.switch) for f in _of_host(one, address))
        else:
            found += _of_balancer(*(b if isinstance(b, LoadBalancer) else None for b in (old, new)))
    return list(dict.fromkeys(found))


def _identity(port: LogicalPort) -> tuple[object, ...]:
    return port.spec.node, port.status.zone, port.spec.switch, port.addresses


def _stays(old: LogicalRouter, new: object) -> bool:
    return isinstance(new, LogicalRouter) and new.spec.node == old.spec.node


def _of_balancer(old: LoadBalancer | None, new: LoadBalancer | None) -> Iterator[Flush]:
    """UDP leaves a backend that is taken out. TCP cannot move, so it is left to finish."""
    same = old and new and old.service == new.service
    if old and old.spec.protocol == "UDP":
        stays = new and same and {*old.spec.switches} <= {*new.spec.switches}
        for target in sorted({*old.targets}.difference(new.targets if new and stays else ())):
            yield _udp_calls(old, *target)
    if new and new.spec.protocol == "UDP":
        served = old and same and old.targets and {*new.spec.switches} <= {*old.spec.switches}
        if not served:  # what was sent before it served is tracked, and untranslated
            yield _udp_calls(new, new.spec.vip, new.spec.port)


def _udp_calls(balancer: LoadBalancer, answerer: str, port: int) -> Flush:
    call = Ends(destination=balancer.spec.vip, destination_port=balancer.spec.port)
    return Flush(only=Connections(call, Ends(source=answerer, source_port=port), "UDP"))


def _of_rules(old: LogicalRouter, new: LogicalRouter) -> Iterator[Flush]:
    """End what a removed rule translated, and move the UDP that an added rule takes over."""
    had, has = set(old.spec.nat), set(new.spec.nat)
    outward, inward = ({_pair(r) for r in has if r.type != kind} for kind in ("dnat", "snat"))
    for rule in (one for one in old.spec.nat if one not in has):
        ended = []
        if rule.type != "dnat" and _pair(rule) not in outward:
            ended.append(_in_snat(old, _leaving(rule.logical_ip, rule.external_ip)))
        if rule.type != "snat" and _pair(rule) not in inward:
            ended.append(_in_dnat(old, Connections(Ends(destination=rule.external_ip))))
        # An IPv6 ping can be flushed only with its whole zone.
        yield from (one._replace(only=None) if is_ipv6(rule.external_ip) else one for one in ended)
    for rule in (one for one in new.spec.nat if one not in had and one.type != "dnat"):
        for wider in (one for one in old.spec.nat if one.type == "snat"):
            if (
                contains(wider.logical_ip, rule.logical_ip)
                and wider.external_ip != rule.external_ip
            ):
                yield _in_snat(old, _leaving(rule.logical_ip, wider.external_ip, "UDP"))


def _pair(rule: Nat) -> tuple[str, str]:
    return rule.logical_ip, rule.external_ip


def _leaving(hidden: str, external: str, protocol: str = "") -> Connections:
    """OVS flushes by address and not by CIDR, so a CIDR stands for any source."""
    source = Ends() if "/" in hidden else Ends(source=hidden)
    return Connections(source, Ends(destination=external), protocol)


def _of_host(gateway: LogicalRouter, address: str) -> Iterator[Flush]:
    """The outside must not reach an address's next holder by the connections of its last."""
    kinds = {rule.type for rule in gateway.spec.nat if contains(rule.logical_ip, address)}
    if kinds - {"dnat"}:
        yield _in_snat(gateway, Connections(Ends(source=address)))
    if kinds - {"snat"}:
        yield _in_dnat(gateway, Connections(reply=Ends(source=address)))


def _in_snat(gateway: LogicalRouter, only: Connections) -> Flush:
    return Flush(node=gateway.spec.node, zone=gateway.status.zones[0], only=only)


def _in_dnat(gateway: LogicalRouter, only: Connections) -> Flush:
    return Flush(node=gateway.spec.node, zone=gateway.status.zones[1], only=only)


def _gateways_of(view: View, first: str) -> list[LogicalRouter]:
    """The translating routers of a switch's network, short of the physical one."""
    switches, seen, routers = [first], {first}, dict[str, LogicalRouter]()
    for name in switches:
        if not (switch := view.get(LogicalSwitch, name)) or switch.spec.external:
            continue
        for router in view.find(ROUTERS_AT(name)):
            if router.name not in routers:
                routers[router.name] = router
                switches += (one for one in router.status.ports if one not in seen)
                seen.update(router.status.ports)
    return [router for router in routers.values() if router.spec.nat]
