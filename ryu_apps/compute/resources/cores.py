"""A cell's cores, and which of their threads are free to pin under each thread policy."""

from __future__ import annotations

from collections.abc import Set
from functools import lru_cache

from ryu_apps.compute.resources.compute_nodes import Cell
from ryu_apps.compute.resources.cpusets import cpuset

Core = tuple[int, ...]

THREAD_POLICIES = ("prefer", "require", "isolate")


def free_slots(cell: Cell, dedicated: str, pinned: Set[int], policy: str) -> list[Core]:
    """Best first: each is a CPU to pin a vCPU to, followed by those that then stay idle."""
    cores = _cores(cell, dedicated)
    if policy == "isolate":
        whole = (core for core, usable in cores if core == usable)
        return sorted((core for core in whole if pinned.isdisjoint(core)), key=len)
    free = [[cpu for cpu in usable if cpu not in pinned] for _, usable in cores]
    free.sort(key=len, reverse=True)
    least = 2 if policy == "require" else 1
    return [(cpu,) for core in free if len(core) >= least for cpu in core]


def shared_pool(cell: Cell, dedicated: str, pinned: Set[int]) -> tuple[int, ...]:
    """The CPUs over which shared vCPUs float."""
    return tuple(sorted(set(cpuset(cell.cpus)).difference(cpuset(dedicated), pinned)))


@lru_cache(maxsize=1 << 10)
def _cores(cell: Cell, dedicated: str) -> list[tuple[Core, Core]]:
    """Each core, with those of its threads that may be pinned."""
    kept = set(cpuset(dedicated))
    cores = [core for core in map(cpuset, cell.siblings) if core]
    rest = sorted(set(cpuset(cell.cpus)).difference(*cores))
    cores += (tuple(rest[n : n + cell.threads]) for n in range(0, len(rest), cell.threads))
    return sorted((core, tuple(cpu for cpu in core if not kept or cpu in kept)) for core in cores)
