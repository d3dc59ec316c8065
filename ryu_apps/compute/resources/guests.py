"""The shape of a guest: what a flavor's extra specs ask for, as Nova reads them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ryu_apps.compute.resources.compute_nodes import MAX_CELLS
from ryu_apps.compute.resources.cores import THREAD_POLICIES
from ryu_apps.compute.resources.cpusets import cpuset
from ryu_apps.compute.resources.flavors import FlavorSpec
from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError, expect, suggestion

MAX_DEVICES = 16

_CHOICES = {
    "hw:cpu_policy": ("shared", "dedicated", "mixed"),
    "hw:cpu_thread_policy": THREAD_POLICIES,
    "hw:emulator_threads_policy": ("share", "isolate"),
    "hw:pci_numa_affinity_policy": ("legacy", "required", "socket", "preferred"),
}
_NODES, _PAGES, _MASK = "hw:numa_nodes", "hw:mem_page_size", "hw:cpu_dedicated_mask"
_ALIAS, _CAPABILITY = "pci_passthrough:alias", "capabilities:"
_KNOWN = (*_CHOICES, _NODES, _PAGES, _MASK, _ALIAS)
_PER_CELL = ("hw:numa_cpus.", "hw:numa_mem.")
_UNSUPPORTED = re.compile(r"(resources|trait)\w*:|aggregate_instance_extra_specs:|hw:cpu_realtime")
_SIZE = re.compile(r"([1-9][0-9]{0,8})(?:([KMG])i?B)?")
_KIB = {None: 1, "K": 1, "M": 1 << 10, "G": 1 << 20}


class GuestCell(NamedTuple):
    vcpus: tuple[int, ...]
    memory: int
    """MiB"""
    dedicated: tuple[int, ...] = ()
    """Those of its vCPUs that are pinned."""


class Shape(NamedTuple):
    cells: tuple[GuestCell, ...] = ()
    """With none, the guest has no NUMA topology."""
    threads: str = "prefer"
    emulator: str = ""
    pages: str | int = ""
    """`small`, `large`, `any`, or the KiB of a huge page."""
    devices: tuple[tuple[str, int], ...] = ()
    """An alias, and how many."""
    affinity: str = "legacy"
    capabilities: tuple[tuple[str, str], ...] = ()
    """The labels that its ComputeNode must have."""

    @property
    def dedicated(self) -> int:
        return sum(len(cell.dedicated) for cell in self.cells)


def shape_of(flavor: FlavorSpec) -> Shape:
    """Raises a FieldError that names the extra spec at fault."""
    specs = flavor.extra_specs
    _check_keys(specs)
    policy = specs.get("hw:cpu_policy", "shared")
    if policy == "shared" and "hw:cpu_thread_policy" in specs:
        raise FieldError("hw:cpu_thread_policy", "needs hw:cpu_policy dedicated or mixed")
    emulator = specs.get("hw:emulator_threads_policy", "")
    if policy == "shared" and emulator == "isolate":
        raise FieldError("hw:emulator_threads_policy", "isolate needs dedicated CPUs")
    pinned = _pinned(flavor, policy)
    cells = tuple(
        GuestCell(vcpus, memory, tuple(vcpu for vcpu in vcpus if vcpu in pinned))
        for vcpus, memory in _cells(flavor, implied=bool(pinned) or _PAGES in specs)
    )
    return Shape(
        cells,
        specs.get("hw:cpu_thread_policy", "prefer"),
        emulator,
        _pages(specs.get(_PAGES, ""), cells),
        _devices(specs.get(_ALIAS, "")),
        specs.get("hw:pci_numa_affinity_policy", "legacy"),
        tuple(
            (key.removeprefix(_CAPABILITY), value)
            for key, value in specs.items()
            if key.startswith(_CAPABILITY)
        ),
    )


def _check_keys(specs: Mapping[str, str]) -> None:
    for key, value in specs.items():
        if choices := _CHOICES.get(key):
            expect(value in choices, key, " or ".join(choices), value)
        elif _UNSUPPORTED.match(key):
            raise FieldError(key, "not supported, and the server would not get what it asks for")
        elif key not in _KNOWN and (hint := suggestion(key, _KNOWN, 0.9)):
            raise FieldError(key, f"unknown extra spec{hint}")


def _number(key: str, text: str) -> int:
    expect(re.fullmatch("[1-9][0-9]{0,8}", text), key, "a whole number, from 1", text)
    return int(text)


def _pinned(flavor: FlavorSpec, policy: str) -> set[int]:
    mask, vcpus = flavor.extra_specs.get(_MASK), set(range(flavor.vcpus))
    if (policy == "mixed") != (mask is not None):
        raise FieldError(_MASK, "goes with hw:cpu_policy mixed, and each needs the other")
    if mask is None:
        return vcpus if policy == "dedicated" else set()
    # A mask that starts by leaving some out leaves them out of all.
    pinned = set(cpuset(f"0-{flavor.vcpus - 1},{mask}" if mask.startswith("^") else mask, _MASK))
    expect(pinned and pinned < vcpus, _MASK, f"some but not all of {flavor.vcpus} vCPUs", mask)
    return pinned


def _cells(flavor: FlavorSpec, *, implied: bool) -> list[tuple[tuple[int, ...], int]]:
    specs = flavor.extra_specs
    count = _number(_NODES, specs[_NODES]) if _NODES in specs else int(implied)
    if count > MAX_CELLS:
        raise FieldError(_NODES, f"{count} cells, but the limit is {MAX_CELLS}")
    if any(key.startswith(_PER_CELL) for key in specs):
        return _explicit_cells(flavor, count)
    if not count:
        return []
    if flavor.vcpus % count or flavor.ram % count:
        raise FieldError(
            _NODES,
            f"{flavor.vcpus} vCPUs and {flavor.ram} MiB do not split evenly into {count} cells;"
            " give hw:numa_cpus.N and hw:numa_mem.N for each",
        )
    size = flavor.vcpus // count
    return [(tuple(range(n * size, (n + 1) * size)), flavor.ram // count) for n in range(count)]


def _explicit_cells(flavor: FlavorSpec, count: int) -> list[tuple[tuple[int, ...], int]]:
    specs = flavor.extra_specs
    keys = [(f"hw:numa_cpus.{n}", f"hw:numa_mem.{n}") for n in range(count)]
    needed = {key for pair in keys for key in pair}
    for key in sorted(needed ^ {key for key in specs if key.startswith(_PER_CELL)}):
        raise FieldError(key, "missing" if key in needed else f"{_NODES} gives no such cell")
    cells = [(cpuset(specs[cpus], cpus), _number(mem, specs[mem])) for cpus, mem in keys]
    placed = sorted(vcpu for vcpus, _ in cells for vcpu in vcpus)
    if placed != list(range(flavor.vcpus)) or not all(vcpus for vcpus, _ in cells):
        problem = f"each cell needs a vCPU, and each of the {flavor.vcpus} vCPUs exactly one cell"
        raise FieldError("hw:numa_cpus", problem)
    if (total := sum(memory for _, memory in cells)) != flavor.ram:
        raise FieldError("hw:numa_mem", f"adds up to {total} MiB, not the flavor's {flavor.ram}")
    return cells


def _pages(text: str, cells: tuple[GuestCell, ...]) -> str | int:
    if text in ("", "small", "large", "any"):
        return text
    if not (found := _SIZE.fullmatch(text)):
        raise FieldError(_PAGES, f"expected small, large, any or a size, not {fields.shown(text)}")
    size = int(found[1]) * _KIB[found[2]]
    for cell in cells:
        if (cell.memory << 10) % size:
            raise FieldError(_PAGES, f"{cell.memory} MiB is no whole number of {size} KiB pages")
    return "small" if size == 4 else size


def _devices(text: str) -> tuple[tuple[str, int], ...]:
    wanted = tuple(_requests(text))
    fields.distinct(_ALIAS, (alias for alias, _ in wanted))
    if (total := sum(count for _, count in wanted)) > MAX_DEVICES:
        raise FieldError(_ALIAS, f"{total} devices, but the limit is {MAX_DEVICES}")
    return wanted


def _requests(text: str) -> Iterator[tuple[str, int]]:
    for request in text.split(",") if text else ():
        alias, _, count = request.strip().partition(":")
        fields.loose_name(_ALIAS, alias)
        yield alias, _number(_ALIAS, count)
