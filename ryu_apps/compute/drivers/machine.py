"""The real machine: its topology, and how a claim on a declared one is folded onto it."""

from __future__ import annotations

import os
import platform
import re
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from ryu_apps.compute.images import TINY_VM, image_folder
from ryu_apps.compute.protocol import Guest
from ryu_apps.compute.resources.compute_nodes import MAX_CELLS, Cell, HugePages, Machine
from ryu_apps.compute.resources.cpusets import cpuset
from ryu_apps.compute.resources.flavors import Driver

SYSTEM = Path("/sys/devices/system")


def listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


def this_machine(folder: Path) -> Machine:
    """`folder` is where its disks will be."""
    # QEMU itself may be missing: a build then fails with the name of its package.
    drivers: tuple[Driver, ...] = ("namespace", "qemu")
    return Machine(
        cells=tuple(cells(os.sched_getaffinity(0)).values()) or (_only_cell(),),
        disk=shutil.disk_usage(folder).total >> 30,
        drivers=drivers if platform.machine() == "x86_64" else drivers[:1],
        images=built_images(),
    )


def built_images() -> tuple[str, ...]:
    return (TINY_VM,) if os.access(image_folder(TINY_VM), os.R_OK) else ()


def cells(usable: Collection[int], system: Path = SYSTEM) -> dict[int, Cell]:
    """The NUMA nodes that have memory and some of these CPUs, by the kernel's numbers."""
    found: dict[int, Cell] = {}
    for number in sorted(int(node.name[4:]) for node in system.glob("node/node[0-9]*")):
        node = system / f"node/node{number}"
        cpus = [cpu for cpu in _cpus_in(node / "cpulist") if cpu in usable]
        memory = int(re.findall(r"MemTotal:\s*(\d+)", (node / "meminfo").read_text())[0]) >> 10
        if cpus and memory and len(found) < MAX_CELLS:
            found[number] = replace(_cell(cpus, memory, system), huge_pages=_huge_pages(node))
    return found


def _only_cell() -> Cell:
    """For a kernel that knows no NUMA."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return _cell(sorted(os.sched_getaffinity(0)), memory, SYSTEM)


def _cell(cpus: list[int], memory: int, system: Path) -> Cell:
    places = [system / f"cpu/cpu{cpu}/topology" for cpu in cpus]
    cores = {
        tuple(cpu for cpu in _cpus_in(place / "thread_siblings_list") if cpu in cpus)
        for place in places
    }
    return Cell(
        cpus=listed(cpus),
        memory=memory,
        siblings=tuple(listed(core) for core in sorted(cores) if len(core) > 1),
        socket=max(0, int((places[0] / "physical_package_id").read_text())),
    )


def _cpus_in(file: Path) -> tuple[int, ...]:
    return cpuset(file.read_text().strip())


def _huge_pages(node: Path) -> tuple[HugePages, ...]:
    counts = {
        int(pool.name.removeprefix("hugepages-")[:-2]): int((pool / "nr_hugepages").read_text())
        for pool in node.glob("hugepages/hugepages-*kB")
    }
    return tuple(HugePages(size, count) for size, count in sorted(counts.items()) if count)


def folded(guest: Guest, cpus: Collection[int], nodes: Collection[int]) -> Guest:
    """The guest as it can run on these CPUs and NUMA nodes, by the kernel's numbers for them."""
    real_cpus, real_nodes = sorted(cpus), sorted(nodes) or [0]

    def fold(claimed: Iterable[int]) -> tuple[int, ...]:
        real = {cpu if cpu in cpus else real_cpus[cpu % len(real_cpus)] for cpu in claimed}
        return tuple(sorted(real or cpus))

    return replace(
        guest,
        cpus=tuple(map(fold, guest.cpus)),
        emulator_cpus=fold(guest.emulator_cpus),
        cells=tuple(
            replace(
                cell,
                host=real_nodes[cell.host % len(real_nodes)],
                page_size=0 if guest.declared else cell.page_size,
            )
            for cell in guest.cells
        ),
        devices=(),
    )


def on_this_machine(guest: Guest) -> Guest:
    cpus = os.sched_getaffinity(0)
    return folded(guest, cpus, cells(cpus))


def has_numa() -> bool:
    return (SYSTEM / "node").is_dir()


def has_kvm() -> bool:
    """/dev/kvm can exist without the CPU's support, and a guest then hangs."""
    supported = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return bool(supported) and os.access("/dev/kvm", os.R_OK | os.W_OK)
