"""OVN's logical networks: switches, their ports, and routers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec import field

from ryu_apps.model.addresses import network
from ryu_apps.model.nodes import RYUSHIFT_API
from ryu_apps.model.pods import LEARN, ON_PORT
from ryu_apps.model.resource import AT_ADDRESS, Index, Lookup, Resource, StrictValue, Value

MAX_DATAPATH_KEY = (1 << 24) - 1
MAX_PORT_KEY = 0x7FFE
MAX_ZONE = 60000
MAX_VLAN = 4094
BLOCK_LENGTH = 24
"""The prefix length of the subnets that are allocated."""
EXTERNAL_KEY = 0x7FFF
"""The port by which an external switch meets the physical network."""

ADDRESS_ANNOTATION = "ryushift.io/address"
"""`dhcp`: the lab's host asks for its address, and is not given it."""

IN_BLOCK: Index[LogicalSwitch] = Index()
"""(its subnet, or the /24 around a smaller one)"""
EXTERNAL_SWITCHES: Index[LogicalSwitch] = Index()
"""()"""
WITH_DATAPATH_KEY: Index[LogicalSwitch | LogicalRouter] = Index("datapath-key")
"""(tunnel key)"""
WITH_PORT_KEY: Index[LogicalPort | LogicalRouter] = Index("port-key")
"""(switch, tunnel key)"""
HOLDING: Index[LogicalPort | LogicalRouter] = Index("logical-address")
"""(switch, address or MAC). Addresses are unique only within a switch."""
RESERVING: Index[Logical] = Index()
"""(switch, address or MAC) that no port has, but a router's NAT or a load balancer does."""
WITH_ZONE: Index[LogicalPort | LogicalRouter] = Index("zone")
"""(node, conntrack zone)"""
PORTS_OF: Index[LogicalPort] = Index()
"""(switch)"""
PORTS_ON: Index[LogicalPort] = Index()
"""(node)"""
CHILDREN_OF: Index[LogicalPort] = Index()
"""(name of the parent port)"""
ON_VLAN: Index[LogicalPort] = Index()
"""(name of the parent port, VLAN)"""
WITH_MORE_ADDRESSES: Index[LogicalPort] = Index()
"""(switch): its ports that have `allowedAddresses`."""
ROUTERS_AT: Index[LogicalRouter] = Index()
"""(switch)"""
GATEWAYS_ON: Index[LogicalRouter] = Index()
"""(node)"""


class Logical(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = RYUSHIFT_API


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


class LogicalPortSpec(StrictValue, frozen=True):
    switch: str
    node: str = ""
    ip: str = ""
    ip6: str = ""
    mac: str = ""
    """A MAC, or `learn`: unknown to the controller, and found by ARP."""
    port: str = ""
    """The OVS port's name. A child has its parent's."""
    parent: str = ""
    vlan: int = 0
    """The tag of a child's frames on its parent's interface."""
    port_security: bool = True
    allowed_addresses: tuple[str, ...] = ()
    """CIDRs, of either family, that it may use besides its own addresses."""


class LogicalPortStatus(Value, frozen=True):
    key: int = 0
    """Unique within its switch, and carried in Geneve's option."""
    zone: int = 0
    """Its conntrack zone, unique on its node."""


class LogicalPort(Logical, frozen=True):
    plural: ClassVar[str] = "logicalports"

    spec: LogicalPortSpec
    status: LogicalPortStatus = LogicalPortStatus()

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.spec.ip, self.spec.ip6) if self.spec.ip6 else (self.spec.ip,)

    @property
    def learns(self) -> bool:
        return self.spec.mac == LEARN

    def identifiers(self) -> Iterator[Lookup[Any]]:
        spec = self.spec
        yield WITH_PORT_KEY(spec.switch, self.status.key)
        yield WITH_ZONE(spec.node, self.status.zone)
        yield from (HOLDING(spec.switch, address) for address in self.addresses)
        if not self.learns:
            yield HOLDING(spec.switch, spec.mac)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        spec = self.spec
        yield PORTS_OF(spec.switch)
        yield PORTS_ON(spec.node)
        yield from self.identifiers()
        if spec.parent:
            yield CHILDREN_OF(spec.parent)
            yield ON_VLAN(spec.parent, spec.vlan)
        else:
            yield ON_PORT(spec.node, spec.port)
        if spec.allowed_addresses:
            yield WITH_MORE_ADDRESSES(spec.switch)


class RouterPort(StrictValue, frozen=True):
    switch: str
    ip: str = ""
    ip6: str = ""
    mac: str = ""

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.ip, self.ip6) if self.ip6 else (self.ip,)


class Route(StrictValue, frozen=True):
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
    routes: tuple[Route, ...] = ()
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
