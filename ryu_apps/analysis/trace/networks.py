"""Finds the holder of a logical address. Tenants may share one, so it depends on who asks."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import ip_address
from operator import attrgetter
from typing import NamedTuple

from ryu_apps.analysis.sandbox.ofproto import Values, value_of
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.pipelines.ovn.tables import NEXT_HOP, NEXT_HOP6, OUTPORT
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.logical import HOLDING
from ryu_apps.resources.ovn.mac_bindings import BINDINGS_OF
from ryu_apps.resources.ovn.ports import WITH_MORE_ADDRESSES, LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.resources.ovn.switches import EXTERNAL_SWITCHES, LogicalSwitch
from ryu_apps.state.addresses import contains, mac_text
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, every

Holder = LogicalPort | LogicalRouter

_ASSUMED_MACS = 0x0A58 << 32


class Gateway(NamedTuple):
    router: LogicalRouter
    switch: LogicalSwitch
    """The external one."""


class RoutedNetwork(NamedTuple):
    """Switches that routers join, short of the physical network. The nearest come first."""

    switches: list[str]
    gateways: list[Gateway]

    def public_address(self, address: str) -> str:
        """The address by which the outside calls one of this network's."""
        rules = (rule for gateway in self.gateways for rule in gateway.router.spec.nat)
        inward = (rule for rule in rules if rule.type != "snat" and rule.logical_ip == address)
        return next((rule.external_ip for rule in inward), address)


def network_of(view: View, first: str) -> RoutedNetwork:
    found, seen, routers = RoutedNetwork([first], []), {first}, set()
    for name in found.switches:
        for router in sorted(view.find(ROUTERS_AT(name)), key=lambda router: router.name):
            for port in () if router.name in routers else router.spec.ports:
                if (switch := view.require(LogicalSwitch, port.switch)).spec.external:
                    found.gateways.append(Gateway(router, switch))
                elif switch.name not in seen:
                    seen.add(switch.name)
                    found.switches.append(switch.name)
            routers.add(router.name)
    return found


def routes_from_outside(view: View) -> dict[str, str]:
    """The gateway's address for each subnet that no SNAT hides, as traces take the outside to have.

    Where tenants share a subnet, the first by name gets it. One that is in use outside gets none.
    """
    routes: dict[str, str] = {}
    hosts = [one.spec.ip for one in view.find(every(ExternalHost))]
    hosts += (one for node in view.find(every(HostSubnet)) for one in (node.host_ip, node.gateway))
    for external in sorted(view.find(EXTERNAL_SWITCHES()), key=attrgetter("name")):
        for router in sorted(view.find(ROUTERS_AT(external.name)), key=attrgetter("name")):
            hidden = [rule.logical_ip for rule in router.spec.nat if rule.type == "snat"]
            own = (view.require(LogicalSwitch, port.switch) for port in router.spec.ports)
            first = next((one.name for one in own if not one.spec.external), None)
            for name in network_of(view, first).switches if first else ():
                subnet = view.require(LogicalSwitch, name).spec.subnet
                is_hidden = any(contains(cidr, subnet) for cidr in hidden)
                if not is_hidden and not any(contains(subnet, host) for host in hosts):
                    routes.setdefault(subnet, router.port_on(external.name).ip)
    return routes


def holder_on(view: View, switch: str, address: str) -> Holder | None:
    """Whoever would answer an ARP request. A port is taken to use its allowed addresses."""
    routers, ports = view.find(ROUTERS_AT(switch)), view.find(WITH_MORE_ADDRESSES(switch))
    translating = (one for one in routers for rule in one.spec.nat if rule.external_ip == address)
    allowed = (
        p for p in ports if any(contains(cidr, address) for cidr in p.spec.allowed_addresses)
    )
    return (
        view.first(HOLDING(switch, address))
        or next(translating, None)
        or min(allowed, key=lambda port: port.name, default=None)
    )


def holders(view: View, switches: list[str], address: str) -> Iterator[Holder]:
    return (holder for switch in switches for holder in view.find(HOLDING(switch, address)))


def ports_at(view: View, address: str) -> list[LogicalPort]:
    """In any tenant."""
    found = holders(view, [switch.name for switch in view.find(every(LogicalSwitch))], address)
    return sorted((one for one in found if isinstance(one, LogicalPort)), key=lambda one: one.name)


def gateway_at(view: View, address: str) -> Gateway | None:
    """The one that answers for an address on the physical network."""
    if not isinstance(router := view.first(AT_ADDRESS(address)), LogicalRouter):
        return None
    switches = (view.require(LogicalSwitch, port.switch) for port in router.spec.ports)
    on = (one for one in switches if address in router.addresses_on(one.name))
    return next(Gateway(router, one) for one in on if one.spec.external)


def next_hop(router: LogicalRouter, values: Values, packet: Packet) -> tuple[str, str]:
    """The switch and the address that a router has chosen."""
    keys, register = router.status.ports.items(), NEXT_HOP6 if packet.is_ipv6 else NEXT_HOP
    switch = next((name for name, own in keys if own.router == values[OUTPORT.field]), "")
    return switch, str(ip_address(value_of(values, register.field)))


def mac_of(view: View, holder: Holder, switch: str) -> str:
    if isinstance(holder, LogicalRouter):
        return holder.port_on(switch).mac
    if not holder.learns:
        return holder.spec.mac
    learned = view.first(BINDINGS_OF(holder.key))
    return learned.mac if learned else assumed_mac(holder.spec.ip)


def assumed_mac(address: str) -> str:
    """For a host whose MAC only ARP could tell."""
    return mac_text(_ASSUMED_MACS | int(ip_address(address)) & 0xFFFFFFFF)
