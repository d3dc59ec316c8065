"""LogicalSwitch: a subnet that spans nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.ovn.logical import WITH_DATAPATH_KEY, Logical
from ryu_apps.state.addresses import network
from ryu_apps.state.resource import Index, Lookup, StrictValue, Value

BLOCK_LENGTH = 24
"""The prefix length of the subnets that are allocated."""
EXTERNAL_KEY = 0x7FFF
"""The port by which an external switch meets the physical network."""
IN_BLOCK: Index[LogicalSwitch] = Index()
"""(its subnet, or the /24 around a smaller one)"""
EXTERNAL_SWITCHES: Index[LogicalSwitch] = Index()
"""()"""


class Dhcp(StrictValue, frozen=True):
    enabled: bool = True
    lease_seconds: int = 3600
    dns_servers: tuple[str, ...] = ()


class LogicalSwitchSpec(StrictValue, frozen=True):
    subnet: str = ""
    subnet6: str = ""
    """A /64, for IPv6 beside IPv4."""
    external: bool = False
    """It is the physical network that the nodes are on. Only gateway routers attach to it."""
    dhcp: Dhcp = Dhcp()


class DatapathStatus(Value, frozen=True):
    key: int = 0
    """The Geneve VNI."""


class LogicalSwitch(Logical, frozen=True):
    plural: ClassVar[str] = "logicalswitches"

    spec: LogicalSwitchSpec = LogicalSwitchSpec()
    status: DatapathStatus = DatapathStatus()

    @property
    def uplink(self) -> str:
        """For an external switch, the name of the OVS port to it on a gateway's node."""
        return f"ext-{self.status.key}"

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield WITH_DATAPATH_KEY(self.status.key)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield WITH_DATAPATH_KEY(self.status.key)
        subnet = network(self.spec.subnet)
        yield IN_BLOCK(str(subnet.supernet(max(0, subnet.prefixlen - BLOCK_LENGTH))))
        if self.spec.external:
            yield EXTERNAL_SWITCHES()


LONGEST_PREFIX = 30
MAX_DNS_SERVERS = 8
LEASE_SECONDS = (10, (1 << 32) - 1)


def check_logical_switch(switch: LogicalSwitch) -> LogicalSwitch:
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
