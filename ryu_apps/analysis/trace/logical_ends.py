"""Resolves the two ends of a packet where either may be in a logical network."""

from __future__ import annotations

from ryu_apps.analysis.trace.endpoints import Endpoint, endpoint, is_address
from ryu_apps.analysis.trace.networks import holders, network_of, ports_at
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import View


def ends(view: View, source: str, to: str, *, ipv6: bool = False) -> tuple[Endpoint, Endpoint]:
    """An IPv6 address at either end makes the packet IPv6."""
    sender, target = endpoint(view, source), endpoint(view, to)
    ipv6 = ipv6 or is_ipv6(sender.ip) or is_ipv6(target.ip)
    if not sender.holder:
        sender = _only_port(sender, ports_at(view, sender.ip))
    elif ipv6 and not is_address(source):
        sender = _in_ipv6(sender)
    if is_address(to):
        target = _meant_by(view, sender, target)
    else:
        target = as_seen_by(view, sender, _in_ipv6(target) if ipv6 else target)
    for end in (sender, target):
        if ipv6 and not is_ipv6(end.ip):
            raise InvalidError(f"the packet is IPv6, and {end.ip} is an IPv4 address")
    if ipv6 and not sender.holder and not isinstance(target.holder, LogicalPort | LogicalRouter):
        raise NotFoundError(f"no logical port has the address {sender.ip}")
    return sender, target


def _in_ipv6(end: Endpoint) -> Endpoint:
    holder = end.holder
    if is_ipv6(end.ip):
        return end
    if isinstance(holder, LogicalRouter):
        address = next((port.ip6 for port in holder.spec.ports if port.ip6), "")
    else:
        address = holder.spec.ip6 if isinstance(holder, LogicalPort) else ""
    if not address:
        raise InvalidError(f"{end.name} has no IPv6 address")
    return end._replace(ip=address)


def as_seen_by(view: View, sender: Endpoint, target: Endpoint) -> Endpoint:
    """A router has its address nearest to the sender; another network's port, its floating one."""
    holder, port = target.holder, sender.holder
    if not isinstance(holder, LogicalPort | LogicalRouter):
        return target
    home = port.spec.switch if isinstance(port, LogicalPort) else ""
    if isinstance(holder, LogicalPort) and _adjoin(view, home, holder.spec.switch):
        return target
    near = network_of(view, home).switches if home else []
    if isinstance(holder, LogicalPort):
        if holder.spec.switch in near:
            return target
        return target._replace(ip=network_of(view, holder.spec.switch).public_address(target.ip))
    own = {one.switch: one.ip6 if is_ipv6(target.ip) else one.ip for one in holder.spec.ports}
    outer = (one.switch.name for one in network_of(view, next(iter(own))).gateways)
    return target._replace(ip=next(filter(None, map(own.get, (*near, *outer))), target.ip))


def _adjoin(view: View, one: str, other: str) -> bool:
    """Whether two switches are the same or share a router. It spares a walk of the network."""
    return one == other or any(
        other in router.status.ports for router in view.find(ROUTERS_AT(one))
    )


def _meant_by(view: View, sender: Endpoint, address: Endpoint) -> Endpoint:
    """An address is that of the sender's own network first. Others see those behind a gateway."""
    if isinstance(port := sender.holder, LogicalPort):
        found = holders(view, network_of(view, port.spec.switch).switches, address.ip)
        return next((Endpoint(one.name, address.ip, one) for one in found), address)
    if address.holder:
        return address
    ports = ports_at(view, address.ip)
    return _only_port(address, [p for p in ports if network_of(view, p.spec.switch).gateways])


def _only_port(address: Endpoint, ports: list[LogicalPort]) -> Endpoint:
    if len(ports) > 1:
        names = listed([port.name for port in ports])
        raise InvalidError(f"{names} have the address {address.ip}; give one of their names")
    return Endpoint(ports[0].name, address.ip, ports[0]) if ports else address
