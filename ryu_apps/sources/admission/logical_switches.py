"""Admits logical switches: each gets a subnet, and what is on it follows a change of that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ryu_apps.resources.ovn.acls import GUARDING_SWITCH
from ryu_apps.resources.ovn.load_balancers import BALANCING_ON
from ryu_apps.resources.ovn.ports import PORTS_OF
from ryu_apps.resources.ovn.routers import ROUTERS_AT
from ryu_apps.resources.ovn.switches import (
    BLOCK_LENGTH,
    EXTERNAL_SWITCHES,
    IN_BLOCK,
    DatapathStatus,
    LogicalSwitch,
)
from ryu_apps.sources.admission.write import Write
from ryu_apps.state.addresses import ip_text, network
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.pools import allocate
from ryu_apps.state.resource import Key, Lookup, Resource

SUBNET_RANGES = ("10.0.0.0/9", "100.64.0.0/10")
"""A switch with no subnet gets a /24 of these that no other switch has."""


def users(view: View, switch: str) -> Iterator[Resource]:
    for index in (PORTS_OF, ROUTERS_AT, BALANCING_ON, GUARDING_SWITCH):
        yield from view.find(index(switch))


def admit(write: Write, keys: Mapping[Key, int]) -> None:
    draft, free = write.draft, _free_subnets(write.draft)
    if write.network_changed:
        for external in draft.find(EXTERNAL_SWITCHES()):
            write.give_again(users(draft, external.name))
    for switch in sorted(write.given(LogicalSwitch), key=lambda switch: not switch.spec.subnet):
        old = write.old(LogicalSwitch, switch.name)
        if not (subnet := switch.spec.subnet or (old.spec.subnet if old else next(free, ""))):
            ranges = " and ".join(SUBNET_RANGES)
            raise write.conflict(switch, f"spec.subnet: none is left in {ranges}; give one")
        spec = replace(switch.spec, subnet=subnet)
        draft.put(replace(switch, spec=spec, status=DatapathStatus(key=keys[switch.key])))
        if old and replace(old.spec, dhcp=spec.dhcp) != spec:
            write.give_again(users(draft, switch.name))


def _free_subnets(draft: Draft) -> Iterator[str]:
    host_bits = 32 - BLOCK_LENGTH

    def holders(block: int) -> Lookup[LogicalSwitch]:
        return IN_BLOCK(f"{ip_text(block << host_bits)}/{BLOCK_LENGTH}")

    def taken(block: int) -> bool:
        first = ip_text(block << host_bits)
        around = (network(f"{first}/{length}") for length in range(BLOCK_LENGTH, 0, -1))
        return any(draft.count(IN_BLOCK(str(subnet))) for subnet in around)

    for whole in map(network, SUBNET_RANGES):
        if not any(draft.count(IN_BLOCK(str(whole.supernet(n)))) for n in range(whole.prefixlen)):
            start = int(whole.network_address) >> host_bits
            blocks = range(start, start + (whole.num_addresses >> host_bits))
            for block in allocate(draft, blocks, holders, taken):
                yield f"{ip_text(block << host_bits)}/{BLOCK_LENGTH}"
