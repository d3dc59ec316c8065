"""Nodes as places for servers: what each has, what its servers use, and what is left."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from ryu_apps.compute.resources.flavors import WITH_IMAGE, Compute, Driver
from ryu_apps.state.resource import Index, Lookup, Resource, StrictValue, Value

MAX_CELLS = 16

ORDERS_FOR: Index[Resource] = Index()
"""(node): all that its orders are made from."""


class HugePages(StrictValue, frozen=True):
    size: int
    """KiB"""
    count: int


class Cell(StrictValue, frozen=True):
    """A NUMA node. Its number is its place in the list."""

    cpus: str
    memory: int
    """MiB, huge pages included."""
    threads: int = 1
    """So many consecutive CPUs are the threads of one core."""
    siblings: tuple[str, ...] = ()
    """In place of `threads`: the CPUs of each core that has several."""
    socket: int = 0
    huge_pages: tuple[HugePages, ...] = ()


class Device(StrictValue, frozen=True):
    """A PCI device that a flavor can ask for."""

    address: str
    alias: str
    cell: int | None = None


class Ratios(StrictValue, frozen=True):
    cpu: float = 4.0
    ram: float = 1.0
    disk: float = 1.0


class ComputeNodeSpec(StrictValue, frozen=True):
    cells: tuple[Cell, ...] = ()
    """With none, the machine's own."""
    disk: int = 0
    """GiB. With none, the machine's own."""
    dedicated_cpus: str = ""
    """The CPUs kept for pinning. With none, any can be pinned, and the rest are shared."""
    devices: tuple[Device, ...] = ()
    ratios: Ratios = Ratios()
    reserved_ram: int = 512
    disabled: bool = False


class Machine(Value, frozen=True):
    """What a node's agent finds."""

    cells: tuple[Cell, ...] = ()
    disk: int = 0
    drivers: tuple[Driver, ...] = ()
    images: tuple[str, ...] = ()
    """The built-in images that have been built there."""


class CellUsage(Value, frozen=True):
    vcpus: int = 0
    """Shared ones that are bound to the cell."""
    memory: int = 0
    """MiB of small pages."""
    huge_pages: tuple[HugePages, ...] = ()


class Usage(Value, frozen=True):
    servers: int = 0
    building: int = 0
    vcpus: int = 0
    """Shared ones."""
    ram: int = 0
    """MiB of small pages."""
    disk: int = 0
    pinned: tuple[int, ...] = ()
    cells: tuple[CellUsage, ...] = ()
    devices: tuple[str, ...] = ()

    def in_cell(self, number: int) -> CellUsage:
        return self.cells[number] if number < len(self.cells) else CellUsage()


class CellsFree(Value, frozen=True):
    """The most that each cell could give, largest first. It spares most hopeless NUMA fits."""

    pins: dict[str, tuple[int, ...]] = {}
    """By thread policy."""
    shared_cpus: tuple[int, ...] = ()
    ram: tuple[int, ...] = ()
    huge_ram: tuple[int, ...] = ()


class Free(Value, frozen=True):
    """What can still be claimed, with the allocation ratios applied."""

    shared_cpus: int = 0
    """The size of the pool over which shared vCPUs float."""
    vcpus: int = 0
    dedicated_cpus: int = 0
    ram: int = 0
    huge_ram: int = 0
    disk: int = 0
    cells: CellsFree = CellsFree()


class ComputeNodeStatus(Value, frozen=True):
    session: str = ""
    """Names the connection of the node's agent. With none, the node is down."""
    machine: Machine = Machine()
    failures: int = 0
    """Builds that have failed there since one succeeded."""
    used: Usage = Usage()
    free: Free = Free()


class ComputeNode(Compute, frozen=True):
    plural: ClassVar[str] = "computenodes"

    spec: ComputeNodeSpec = ComputeNodeSpec()
    status: ComputeNodeStatus = ComputeNodeStatus()

    @property
    def cells(self) -> tuple[Cell, ...]:
        return self.spec.cells or self.status.machine.cells

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield ORDERS_FOR(self.name)
        yield from map(WITH_IMAGE, self.status.machine.images)
