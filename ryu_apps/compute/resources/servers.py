"""Servers, with their claims, and the key pairs, groups and volumes that go with them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from ryu_apps.compute.resources.compute_nodes import ORDERS_FOR
from ryu_apps.compute.resources.flavors import WITH_ID, Compute, FlavorSpec, ImageSpec
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Index, Lookup, Resource, StrictValue, Value

BY_NOVA = "ryushift.io/made-by-nova"
"""The annotation of what was made through Nova's API. No file owns it, so it is never pruned."""

SERVERS_ON: Index[Server] = Index()
"""(node): those that have a claim there."""
USING: Index[Server] = Index()
"""(kind, name): the servers on a LogicalSwitch, in a ServerGroup or with a Volume."""
UNSETTLED: Index[Server] = Index()
"""(): those that are being built or deleted."""
VOLUMES_ON: Index[Volume] = Index()
"""(node): those that have a file there."""

Policy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]
Step = Literal[
    "scheduling", "networking", "preparing", "plugged", "starting",
    "active", "stopped", "error", "deleting",
]  # fmt: skip
BUILDING: tuple[Step, ...] = ("scheduling", "networking", "preparing", "plugged", "starting")


class Identity(StrictValue, frozen=True, kw_only=True):
    id: str = ""
    """A UUID, which is allocated."""
    display_name: str = ""
    """Its name for Nova's clients, if that is not the resource's. It need not be unique."""


class Identified(Compute, frozen=True):
    spec: Identity

    @property
    def id(self) -> str:
        return self.spec.id

    @property
    def display_name(self) -> str:
        return self.spec.display_name or self.name

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield WITH_ID(type(self), self.id)


class KeyPairSpec(StrictValue, frozen=True):
    public_key: str


class KeyPair(Compute, frozen=True):
    plural: ClassVar[str] = "keypairs"

    spec: KeyPairSpec


class ServerGroupSpec(Identity, frozen=True):
    policy: Policy


class ServerGroup(Identified, frozen=True):
    plural: ClassVar[str] = "servergroups"

    spec: ServerGroupSpec


class VolumeSpec(Identity, frozen=True):
    size: int
    """GiB"""
    image: str = ""
    """What it holds at first. With none it is blank."""


class VolumeStatus(Value, frozen=True):
    image: ImageSpec | None = None
    node: str = ""
    """Where its file is."""
    written: bool = False
    """A guest has run with it, so it stays on that node."""
    stale: tuple[str, ...] = ()
    """The nodes that are yet to discard a file of it."""
    deleting: bool = False


class Volume(Identified, frozen=True):
    plural: ClassVar[str] = "volumes"

    spec: VolumeSpec
    status: VolumeStatus = VolumeStatus()

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        for node in filter(None, (self.status.node, *self.status.stale)):
            yield VOLUMES_ON(node)
            yield ORDERS_FOR(node)


class NetworkRequest(StrictValue, frozen=True):
    switch: str
    ip: str = ""


class Attachment(StrictValue, frozen=True):
    volume: str
    delete_on_termination: bool = False


class ServerSpec(Identity, frozen=True):
    flavor: str = "m1.tiny"
    image: str = ""
    """With none, it boots from its first volume."""
    networks: tuple[NetworkRequest, ...] = ()
    volumes: tuple[Attachment, ...] = ()
    ephemeral: tuple[int, ...] | None = None
    """GiB of each such disk, within the flavor's. By default, one of the flavor's size."""
    swap: int | None = None
    """MiB, within the flavor's."""
    key_name: str = ""
    group: str = ""
    node: str = ""
    """The only node that it may be placed on."""
    properties: dict[str, str] = {}
    """Nova's `metadata`."""
    description: str = ""


class CellClaim(Value, frozen=True):
    """A guest's NUMA cell, on a host's."""

    host: int
    vcpus: tuple[int, ...]
    memory: int
    """MiB"""
    pins: tuple[tuple[int, int], ...] = ()
    """A vCPU and its CPU. The other vCPUs float over the cell's shared CPUs."""
    page_size: int = 0
    """KiB of each huge page, or 0 for small pages."""


class Claim(Value, frozen=True):
    cells: tuple[CellClaim, ...] = ()
    """With none, the guest floats over the whole node."""
    emulator: int | None = None
    """The CPU that the emulator's threads have to themselves."""
    idle: tuple[int, ...] = ()
    """Sibling threads that are kept unused."""
    devices: tuple[str, ...] = ()

    @property
    def cpus(self) -> list[int]:
        """All that it keeps from other guests."""
        own = [cpu for cell in self.cells for _, cpu in cell.pins]
        return [*own, *self.idle, *(() if self.emulator is None else (self.emulator,))]


class ServerStatus(Value, frozen=True):
    step: Step = "scheduling"
    created: str = ""
    updated: str = ""
    launched: str = ""
    flavor: FlavorSpec = FlavorSpec(0, 0)
    """This, the image and the key are copies, so that the originals may change or go."""
    image: ImageSpec = ImageSpec()
    public_key: str = ""
    node: str = ""
    claim: Claim = Claim()
    ports: tuple[str, ...] = ()
    """Its LogicalPorts, in the order of its networks."""
    tried: tuple[str, ...] = ()
    """The nodes on which its build has failed."""
    fault: str = ""


class Server(Identified, frozen=True):
    plural: ClassVar[str] = "servers"

    spec: ServerSpec
    status: ServerStatus = ServerStatus()

    @property
    def port_names(self) -> list[str]:
        """The first has the server's own name, so that name is an endpoint like any other."""
        numbers = range(len(self.spec.networks))
        return [f"{self.name}.eth{number}" if number else self.name for number in numbers]

    @property
    def local_disk(self) -> int:
        """The GiB that its flavor takes on its node."""
        flavor = self.status.flavor
        return (flavor.disk if self.spec.image else 0) + flavor.ephemeral + -(-flavor.swap // 1024)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from (USING("LogicalSwitch", network.switch) for network in self.spec.networks)
        yield from (USING("Volume", attached.volume) for attached in self.spec.volumes)
        if self.spec.group:
            yield USING("ServerGroup", self.spec.group)
        if self.status.node:
            yield SERVERS_ON(self.status.node)
            yield ORDERS_FOR(self.status.node)
        if self.status.step in (*BUILDING, "deleting"):
            yield UNSETTLED()


class ServerSecrets(Resource, frozen=True):
    """Stored beside the server of its name, as no kind of the users': reads need no token."""

    plural: ClassVar[str] = "server-secrets"

    user_data: bytes = b""
    console: str = ""
    asked: int = 0
    """The number of the last request for the console's log."""
    answered: int = 0
    asked_of: str = ""
    """The node that has yet to answer it."""

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if self.asked_of:
            yield ORDERS_FOR(self.asked_of)


def ports_of(view: View, server: Server) -> list[LogicalPort]:
    return [view.require(LogicalPort, name) for name in server.status.ports]


def volumes_of(view: View, server: Server) -> list[Volume]:
    return [view.require(Volume, attached.volume) for attached in server.spec.volumes]
