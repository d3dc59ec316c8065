"""One host cell: what is free in it, and whether and how it can hold one guest cell."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.compute.claims import huge_mib
from ryu_apps.compute.resources.compute_nodes import ComputeNode
from ryu_apps.compute.resources.cores import Core, free_slots, shared_pool
from ryu_apps.compute.resources.guests import GuestCell, Shape
from ryu_apps.compute.resources.servers import CellClaim


class Demand(NamedTuple):
    """All that decides whether a guest cell fits."""

    shared: int
    dedicated: int
    """With the emulator's own CPU, if it is to be in this cell."""
    memory: int


class HostCell:
    """A cell as one shape of guest sees it."""

    def __init__(self, node: ComputeNode, number: int, shape: Shape, pinned: set[int]) -> None:
        cell, used = node.cells[number], node.status.used.in_cell(number)
        self.number, self.socket = number, cell.socket
        self._shape, self._ratios, self._used = shape, node.spec.ratios, used
        self._kept_apart = bool(node.spec.dedicated_cpus)
        self._pool = len(shared_pool(cell, node.spec.dedicated_cpus, pinned))
        self._slots = free_slots(cell, node.spec.dedicated_cpus, pinned, shape.threads)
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
