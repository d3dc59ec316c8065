"""Fits a guest's NUMA cells, pinned CPUs and PCI devices onto one node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from operator import ge

from ryu_apps.compute.cells import Demand, HostCell
from ryu_apps.compute.matching import Options, families, match
from ryu_apps.compute.resources.compute_nodes import ComputeNode, Device
from ryu_apps.compute.resources.guests import Shape
from ryu_apps.compute.resources.servers import Claim


def fit(node: ComputeNode, shape: Shape) -> Claim | None:
    """A claim that the node has room for. There is none only if no choice of cells would do."""
    devices = _Devices(node, shape)
    if len(shape.cells) > len(node.cells) or not devices.enough:
        return None
    if not shape.cells:
        return Claim(devices=devices.nearest(()))
    pinned = set(node.status.used.pinned)
    cells = [HostCell(node, number, shape, pinned) for number in range(len(node.cells))]
    demands = _demands(shape)
    options = [_guests_held(cell, demands) for cell in cells]
    cells_first = sorted(cells, key=lambda cell: (devices.rank(cell.number), cell.load))
    order = [cell.number for cell in cells_first]
    hosts = match(options, order, len(demands))
    if hosts and not devices.near(hosts):
        nearer = match(options, devices.cells_near(options, order), len(demands))
        hosts = nearer or (hosts if shape.affinity == "preferred" else None)
    if not hosts:
        return None
    taken = [
        cells[host].take(guest, demand)
        for host, guest, demand in zip(hosts, shape.cells, demands, strict=True)
    ]
    return Claim(
        cells=tuple(claim for claim, _ in taken),
        emulator=taken[0][1][-1][0] if shape.emulator == "isolate" else None,
        idle=tuple(cpu for _, slots in taken for slot in slots for cpu in slot[1:]),
        devices=devices.nearest(hosts),
    )


def might_fit(shape: Shape) -> Callable[[ComputeNode], bool]:
    """A test that is far cheaper than `fit`, and passes every node that it would."""
    shared, pins, memory = (
        sorted(sizes, reverse=True) for sizes in zip(*_demands(shape), strict=True)
    )
    floats, small = any(shared), shape.pages in ("", "small")

    def passes(node: ComputeNode) -> bool:
        free = node.status.free.cells
        return (
            len(free.ram) >= len(memory)
            and all(map(ge, free.pins[shape.threads], pins))
            and (not floats or all(map(ge, free.shared_cpus, shared)))
            and (shape.pages == "any" or all(map(ge, free.ram if small else free.huge_ram, memory)))
        )

    return passes


def _demands(shape: Shape) -> list[Demand]:
    return [
        Demand(
            len(guest.vcpus) - len(guest.dedicated),
            len(guest.dedicated) + (shape.emulator == "isolate" and not number),
            guest.memory,
        )
        for number, guest in enumerate(shape.cells)
    ]


def _guests_held(cell: HostCell, demands: Sequence[Demand]) -> list[int]:
    held = {demand for demand in set(demands) if cell.holds(demand)}
    return [guest for guest, demand in enumerate(demands) if demand in held]


class _Devices:
    """A node's free PCI devices, and the cells that each is near enough to."""

    def __init__(self, node: ComputeNode, shape: Shape) -> None:
        self._shape, self._sockets = shape, [cell.socket for cell in node.cells]
        taken = set(node.status.used.devices)
        free = [device for device in node.spec.devices if device.address not in taken]
        self._free: dict[str, list[Device]] = {alias: [] for alias, _ in shape.devices}
        self._ranks: Counter[int | None] = Counter()
        for device in free:
            if device.alias in self._free:
                self._free[device.alias].append(device)
                self._ranks[device.cell] -= 1
            elif not shape.devices:
                self._ranks[device.cell] += 1
        self.enough = all(len(self._free[alias]) >= count for alias, count in shape.devices)

    def rank(self, cell: int) -> int:
        """Lower for a cell with more of the devices wanted or, if none is, with fewer of any."""
        return self._ranks[cell]

    def near(self, hosts: Collection[int]) -> bool:
        reached = {cell for cell in self._ranks if not self._reach(cell).isdisjoint(hosts)}
        return all(
            sum(device.cell in reached for device in self._free[alias]) >= count
            for alias, count in self._shape.devices
        )

    def cells_near(self, options: Options, order: Sequence[int]) -> list[int]:
        """Cells that hold the guest and have its devices near enough, if there are such."""
        sets = families(len(options))
        family = sets.all
        reach = {cell: self._reach(cell) for cell in self._ranks}
        for alias, count in self._shape.devices:
            weights = Counter(reach[device.cell] for device in self._free[alias])
            family &= sets.weighing(list(weights.items()), count)
        if family:
            family &= sets.matchable(options, len(self._shape.cells))
        return sets.earliest(family, order)

    def nearest(self, hosts: Collection[int]) -> tuple[str, ...]:
        distance = {
            cell: (cell not in hosts, self._reach(cell).isdisjoint(hosts)) for cell in self._ranks
        }
        return tuple(
            device.address
            for alias, count in self._shape.devices
            for device in sorted(self._free[alias], key=lambda one: distance[one.cell])[:count]
        )

    def _reach(self, cell: int | None) -> frozenset[int]:
        """The host cells from which a device in `cell` may be used."""
        every, policy = range(len(self._sockets)), self._shape.affinity
        if cell is None or cell not in every:
            return frozenset(every if policy == "legacy" else ())
        if policy == "socket":
            return frozenset(n for n in every if self._sockets[n] == self._sockets[cell])
        return frozenset([cell])
