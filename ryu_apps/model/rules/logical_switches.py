"""Admitting logical switches: each gets a subnet, and what is on it follows a change of that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.acls import GUARDING_SWITCH
from ryu_apps.model.addresses import ip_text, network
from ryu_apps.model.cluster import View
from ryu_apps.model.fields import FieldError
from ryu_apps.model.load_balancers import BALANCING_ON
from ryu_apps.model.logical import (
    BLOCK_LENGTH,
    EXTERNAL_SWITCHES,
    IN_BLOCK,
    PORTS_OF,
    ROUTERS_AT,
    DatapathStatus,
    LogicalSwitch,
)
from ryu_apps.model.pools import free_numbers
from ryu_apps.model.resource import Key, Resource
from ryu_apps.model.rules.write import Write

SUBNET_RANGES = ("10.0.0.0/9", "100.64.0.0/10")
"""A switch with no subnet gets a /24 of these that no other switch has."""
LONGEST_PREFIX = 30
MAX_DNS_SERVERS = 8
LEASE_SECONDS = (10, (1 << 32) - 1)


def check(switch: LogicalSwitch) -> LogicalSwitch:
    spec = switch.spec
    if spec.subnet:
        fields.subnet("spec.subnet", spec.subnet)
        roomy = network(spec.subnet).prefixlen <= LONGEST_PREFIX
        fields.expect(roomy, "spec.subnet", f"a /{LONGEST_PREFIX} or larger", spec.subnet)
    elif spec.external:
        raise FieldError("spec.subnet", "missing; an external switch needs the physical network's")
    fields.within("spec.dhcp.leaseSeconds", spec.dhcp.lease_seconds, *LEASE_SECONDS)
    fields.at_most("spec.dhcp.dnsServers", spec.dhcp.dns_servers, MAX_DNS_SERVERS)
    fields.addresses("spec.dhcp.dnsServers", spec.dhcp.dns_servers)
    subnet6 = spec.subnet6 and fields.subnet6("spec.subnet6", spec.subnet6)
    return replace(switch, spec=replace(spec, subnet6=subnet6))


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


def _free_subnets(view: View) -> Iterator[str]:
    host_bits = 32 - BLOCK_LENGTH

    def taken(block: int) -> bool:
        first = ip_text(block << host_bits)
        around = (network(f"{first}/{length}") for length in range(BLOCK_LENGTH, 0, -1))
        return any(view.count(IN_BLOCK(str(subnet))) for subnet in around)

    for whole in map(network, SUBNET_RANGES):
        if not any(view.count(IN_BLOCK(str(whole.supernet(n)))) for n in range(whole.prefixlen)):
            start = int(whole.network_address) >> host_bits
            for block in free_numbers(
                range(start, start + (whole.num_addresses >> host_bits)), taken
            ):
                yield f"{ip_text(block << host_bits)}/{BLOCK_LENGTH}"
