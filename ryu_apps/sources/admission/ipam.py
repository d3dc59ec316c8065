"""The addresses, keys and zones of logical networks: who holds each, and which are free."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache, partial
from ipaddress import IPv6Address, IPv6Network
from typing import Any

from ryu_apps.resources.openshift.host_subnets import HOSTING
from ryu_apps.resources.openshift.net_namespaces import CLAIMING
from ryu_apps.resources.ovn.logical import HOLDING, RESERVING
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.write import Write
from ryu_apps.state.addresses import derived_mac, ip_number, ip_text, is_ipv6
from ryu_apps.state.holds import is_held
from ryu_apps.state.pools import allocate, host_numbers
from ryu_apps.state.resource import AT_ADDRESS, Index, Lookup, Resource


def subnet_for(switch: LogicalSwitch, address: str) -> str:
    """The switch's subnet of the address's family, if it has one."""
    return switch.spec.subnet6 if is_ipv6(address) else switch.spec.subnet


def is_on(switch: LogicalSwitch, address: str) -> bool:
    """Whether a host on the switch can have this address."""
    if not address or not (subnet := subnet_for(switch, address)):
        return False
    return (int(IPv6Address(address)) if is_ipv6(address) else ip_number(address)) in _hosts(subnet)


def check_on(
    write: Write, resource: Resource, field: str, switch: LogicalSwitch, address: str
) -> None:
    if address and not is_on(switch, address):
        subnet = subnet_for(switch, address)
        where = f"in {subnet} of {switch.key}" if subnet else f"on {switch.key}: it has no subnet6"
        raise write.conflict(resource, f"{field}: {address} is not a host's address {where}")


def kept(write: Write, resource: Resource, switch: LogicalSwitch, address: str) -> str:
    """An address from before, if the switch's subnet still has it."""
    if not address or is_on(switch, address):
        return address
    if subnet_for(switch, address):
        write.notice("given fresh addresses, as their switch's subnet has changed", resource.key)
    return ""


@lru_cache(maxsize=1 << 13)
def _hosts(subnet: str) -> range:
    if not is_ipv6(subnet):
        return host_numbers(subnet)
    first = int(IPv6Network(subnet).network_address)
    return range(first + 1, first + (1 << 64))


def _holders(switch: LogicalSwitch, value: str) -> list[Lookup[Any]]:
    """Wherever an address or a MAC would be found, if it were in use on a switch."""
    name = switch.name
    lookups: list[Lookup[Any]] = [HOLDING(name, value), RESERVING(name, value)]
    if switch.spec.external:
        lookups += (AT_ADDRESS(value), CLAIMING(value), HOSTING(value))
    return lookups


class Ipam:
    """A write first holds all that is declared or kept, so that nothing allocated can take it."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self._held: dict[Lookup[Any], Resource] = {}
        self._granted: dict[Hashable, list[int]] = {}
        self._pools: dict[Hashable, Iterator[int]] = {}

    def taken(self, lookup: Lookup[Any]) -> bool:
        return lookup in self._held or self._write.draft.count(lookup) > 0

    def keep(self, resource: Resource, lookup: Lookup[Any]) -> None:
        """Hold what a resource had before, which nothing else can have."""
        self._held[lookup] = resource

    def hold(self, resource: Resource, field: str, value: object, lookup: Lookup[Any]) -> None:
        """Hold a value, or refuse it if another resource does."""
        self._refuse(resource, field, value, lookup)
        self._held[lookup] = resource

    def hold_on(self, resource: Resource, field: str, switch: LogicalSwitch, value: str) -> None:
        """Hold an address or a MAC on a switch."""
        for lookup in _holders(switch, value):
            self._refuse(resource, field, value, lookup)
        self._held[HOLDING(switch.name, value)] = resource
        if switch.spec.external:
            self._held[AT_ADDRESS(value)] = resource

    def _refuse(self, resource: Resource, field: str, value: object, lookup: Lookup[Any]) -> None:
        if not self.taken(lookup):
            return
        if (holder := self._held.get(lookup)) and holder.key != resource.key:
            raise self._write.conflict(
                resource, f"{field}: {value} is already used by {holder.key}"
            )
        self._write.claim(resource, field, value, lookup)

    def wish(
        self, resource: Resource, number: int, limit: int, index: Index[Any], *scope: str
    ) -> None:
        """Set a number aside for when the resource asks for one, if it is valid and free."""
        lookup = index(*scope, number)
        if (
            1 <= number <= limit
            and not self.taken(lookup)
            and not is_held(self._write.draft, lookup)
        ):
            self._held[lookup] = resource
            self._granted.setdefault((resource.key, index, *scope), []).append(number)

    def number(
        self, resource: Resource, what: str, limit: int, index: Index[Any], *scope: str
    ) -> int:
        """A number from 1 to `limit`, which `index` is to find after `scope`."""
        if granted := self._granted.get((resource.key, index, *scope)):
            return granted.pop(0)
        numbers = range(1, limit + 1)
        found = self._next(
            (index, *scope),
            numbers,
            partial(index, *scope),
            lambda n: index(*scope, n) in self._held,
        )
        if found is None:
            where = "".join(f" on {name}" for name in scope)
            raise self._write.conflict(resource, f"all {limit} {what}{where} are in use")
        self._held[index(*scope, found)] = resource
        return found

    def address(
        self,
        resource: Resource,
        switch: LogicalSwitch,
        subnet: str,
        skip: int = 0,
        avoid: frozenset[str] = frozenset(),
    ) -> str:
        """A free address in one of a switch's subnets, after the first `skip`."""
        six = is_ipv6(subnet)

        def text(number: int) -> str:
            return str(IPv6Address(number)) if six else ip_text(number)

        def taken(number: int) -> bool:
            address = text(number)
            if address in avoid or any(map(self.taken, _holders(switch, address))):
                return True
            return not six and self.taken(HOLDING(switch.name, derived_mac(address)))

        pool, numbers = (switch.name, subnet, skip, avoid), _hosts(subnet)[skip:]
        found = self._next(pool, numbers, lambda n: HOLDING(switch.name, text(n)), taken)
        if found is None:
            raise self._write.conflict(resource, f"no address is left in {subnet} of {switch.key}")
        return text(found)

    def _next(
        self,
        pool: Hashable,
        numbers: range,
        holders: Callable[[int], Lookup[Any]],
        reserved: Callable[[int], bool],
    ) -> int | None:
        if pool not in self._pools:
            self._pools[pool] = allocate(self._write.draft, numbers, holders, reserved)
        return next(self._pools[pool], None)
