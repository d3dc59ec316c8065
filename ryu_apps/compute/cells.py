"""One host cell: what is free in it, and whether and how it can hold one guest cell."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ryu_apps.model.claims import huge_mib
from ryu_apps.model.compute_nodes import Cell, CellUsage, ComputeNode
from ryu_apps.model.cpusets import cpuset
from ryu_apps.model.guests import GuestCell, Shape
from ryu_apps.model.servers import CellClaim

Core = tuple[int, ...]

_UNUSED = CellUsage()


class Demand(NamedTuple):
    """All that decides whether a guest cell fits."""

    shared: int
    dedicated: int
    """With the emulator's own CPU, if it is to be in this cell."""
    memory: int


class HostCell:
    """A cell as one shape of guest sees it."""

    def __init__(self, node: ComputeNode, number: int, shape: Shape, pinned: set[int]) -> None:
        cell, usage = node.cells[number], node.status.used.cells
        used = usage[number] if number < len(usage) else _UNUSED
        self.number, self.socket = number, cell.socket
        self._shape, self._ratios, self._used = shape, node.spec.ratios, used
        self._kept_apart = bool(node.spec.dedicated_cpus)
        self._cores, pool = _layout(cell, node.spec.dedicated_cpus)
        self._pool = len(pool - pinned)
        self._slots = self._free_slots(pinned)
        self._small = cell.memory - huge_mib(cell.huge_pages)
        self._huge = {pages.size: pages.count for pages in cell.huge_pages}
        for pages in used.huge_pages:
            self._huge[pages.size] = self._huge.get(pages.size, 0) - pages.count

    @property
    def load(self) -> tuple[float, int]:
        """Lower for the cell whose CPUs are less used, and then for that with more memory."""
        pinning = self._shape.dedicated
        cpus = -len(self._slots) if pinning else self._used.vcpus / (self._pool or 1)
        return cpus, self._used.memory - self._small

    def holds(self, demand: Demand) -> bool:
        if demand.dedicated > len(self._slots):
            return False
        pool = self._pool
        if not self._kept_apart:  # a pinned CPU leaves the shared pool
            pool -= sum(map(len, self._slots[: demand.dedicated]))
        return (
            demand.shared <= pool
            and demand.shared + self._used.vcpus <= pool * self._ratios.cpu
            and self._page_size(demand) is not None
        )

    def take(self, guest: GuestCell, demand: Demand) -> tuple[CellClaim, list[Core]]:
        """The claim, and the slots for it: those of its vCPUs, and then any for the emulator."""
        slots = self._slots[: demand.dedicated]
        claim = CellClaim(
            host=self.number,
            vcpus=guest.vcpus,
            memory=guest.memory,
            pins=tuple(zip(guest.dedicated, (slot[0] for slot in slots), strict=False)),
            page_size=self._page_size(demand) or 0,
        )
        return claim, slots

    def _free_slots(self, pinned: set[int]) -> list[Core]:
        """Best first: each is a CPU to pin a vCPU to, followed by those that then stay idle."""
        policy = self._shape.threads
        if policy == "isolate":
            whole = (core for core, usable in self._cores if core == usable)
            return sorted((core for core in whole if pinned.isdisjoint(core)), key=len)
        free = [[cpu for cpu in usable if cpu not in pinned] for _, usable in self._cores]
        free.sort(key=len, reverse=True)
        least = 2 if policy == "require" else 1
        return [(cpu,) for core in free if len(core) >= least for cpu in core]

    def _page_size(self, demand: Demand) -> int | None:
        """The KiB of the huge pages that would back it, 0 for small ones, or None."""
        pages, kib = self._shape.pages, demand.memory << 10
        if pages not in ("", "small"):
            for size in sorted(self._huge, reverse=True):
                count, rest = divmod(kib, size)
                if pages in ("large", "any", size) and not rest and count <= self._huge[size]:
                    return size
            if pages != "any":
                return None
        ratio = self._ratios.ram
        if pages or demand.dedicated:
            ratio = min(ratio, 1)
        room = min(self._small, self._small * ratio - self._used.memory)
        return 0 if demand.memory <= room else None


@lru_cache(maxsize=1 << 10)
def _layout(cell: Cell, dedicated: str) -> tuple[list[tuple[Core, Core]], set[int]]:
    """Each core with those of its threads that may be pinned; and the CPUs that may be shared."""
    cpus, kept = cpuset(cell.cpus), set(cpuset(dedicated))
    cores = [core for core in map(cpuset, cell.siblings) if core]
    rest = sorted(set(cpus).difference(*cores))
    cores += (tuple(rest[n : n + cell.threads]) for n in range(0, len(rest), cell.threads))
    usable = [(core, tuple(cpu for cpu in core if not kept or cpu in kept)) for core in cores]
    return sorted(usable), set(cpus) - kept
