import random
from collections import Counter
from itertools import permutations

import pytest
from msgspec.structs import replace

from ryu_apps.compute.claims import free_on
from ryu_apps.compute.numa import fit, might_fit
from ryu_apps.compute.resources.compute_nodes import (
    Cell,
    CellUsage,
    ComputeNode,
    ComputeNodeSpec,
    ComputeNodeStatus,
    Device,
    HugePages,
    Usage,
)
from ryu_apps.compute.resources.cpusets import cpuset
from ryu_apps.compute.resources.flavors import FlavorSpec
from ryu_apps.compute.resources.guests import GuestCell, Shape, shape_of
from ryu_apps.state.resource import Metadata


def host(*cells, used=None, **spec):
    return ComputeNode(
        metadata=Metadata(name="node"),
        spec=ComputeNodeSpec(cells=cells, **spec),
        status=ComputeNodeStatus(used=used or Usage()),
    )


def cells_of(*sizes):
    return [Cell(f"{10 * n}-{10 * n + size - 1}", 4096) for n, size in enumerate(sizes)]


def pinned_cells(*sizes):
    starts = [sum(sizes[:n]) for n in range(len(sizes))]
    vcpus = [tuple(range(start, start + size)) for start, size in zip(starts, sizes, strict=True)]
    return Shape(tuple(GuestCell(cell, 512, cell) for cell in vcpus))


def shape(vcpus, ram=1024, **hw):
    specs = {f"hw:{key}": value for key, value in hw.items()}
    return shape_of(FlavorSpec(vcpus, ram, extra_specs=specs))


def pins(claim):
    return [cpu for cell in claim.cells for _, cpu in cell.pins]


def test_unequal_cells_that_nova_gets_wrong():
    assert fit(host(*cells_of(2, 7, 2)), pinned_cells(2, 5)).cells[1].host == 1
    assert fit(host(*cells_of(4, 3, 2)), pinned_cells(2, 2, 6)) is None


@pytest.mark.parametrize(
    ("policy", "cpus", "idle"),
    [("prefer", [2, 3], ()), ("require", [2, 3], ()), ("isolate", [2, 4], (3, 5))],
)
def test_thread_policies(policy, cpus, idle):
    node = host(Cell("0-5", 4096, threads=2), used=Usage(pinned=(0,)))
    claim = fit(node, shape(2, cpu_policy="dedicated", cpu_thread_policy=policy))
    assert (pins(claim), claim.idle) == (cpus, idle)


def test_require_needs_sibling_threads():
    wanted = shape(2, cpu_policy="dedicated", cpu_thread_policy="require")
    assert fit(host(Cell("0-3", 4096)), wanted) is None
    assert pins(fit(host(Cell("0-3", 4096, siblings=("0,2", "1,3"))), wanted)) == [0, 2]


def test_an_isolated_emulator_takes_one_more_cpu():
    wanted = shape(2, cpu_policy="dedicated", emulator_threads_policy="isolate")
    assert fit(host(Cell("0-1", 4096)), wanted) is None
    assert fit(host(Cell("0-2", 4096)), wanted).emulator == 2


@pytest.mark.parametrize(
    ("pages", "ram", "size"),
    [("any", 1024, 1 << 20), ("any", 512, 2048), ("any", 3000, 0), ("2MB", 1024, 2048),
     ("small", 1024, 0), ("large", 3000, None), ("1GB", 2048, None), ("small", 4096, None)],
)  # fmt: skip
def test_page_sizes(pages, ram, size):
    node = host(Cell("0", 6000, huge_pages=(HugePages(2048, 512), HugePages(1 << 20, 1))))
    claim = fit(node, shape(1, ram, mem_page_size=pages))
    assert (claim and claim.cells[0].page_size) == size


def test_a_guest_without_devices_leaves_their_cell_to_others():
    node = host(*cells_of(2, 2), devices=(Device("0000:01:00.0", "gpu", 0),))
    assert fit(node, pinned_cells(1)).cells[0].host == 1
    assert fit(node, pinned_cells(1)._replace(devices=(("gpu", 1),))).cells[0].host == 0


def random_case(rng):
    cells, usage, pinned = [], [], []
    for number in range(rng.randint(1, 6)):
        threads = rng.choice((1, 2))
        cpus = range(20 * number, 20 * number + threads * rng.randint(1, 4))
        pages = rng.choice((0, 256, 512))
        cells.append(
            Cell(f"{cpus[0]}-{cpus[-1]}", rng.choice((1024, 2048, 4096)), threads,
                 socket=number // 2, huge_pages=(HugePages(2048, pages),))
        )  # fmt: skip
        pinned += [cpu for cpu in cpus if rng.random() < 0.15]
        taken = (HugePages(2048, rng.choice((0, pages // 2))),)
        usage.append(CellUsage(rng.choice((0, 0, 3)), rng.choice((0, 256)), taken))
    places = [None, *range(len(cells))]
    devices = [Device(str(n), rng.choice("abc"), rng.choice(places)) for n in range(12)]
    used = Usage(pinned=tuple(pinned), cells=tuple(usage), devices=("0", "1"))
    guests, first, share = [], 0, rng.choice((0, 0.6, 1, 1))
    for _ in range(rng.randint(1, min(4, len(cells)))):
        vcpus = tuple(range(first, first := first + rng.randint(1, 3)))
        dedicated = tuple(vcpu for vcpu in vcpus if rng.random() < share)
        guests.append(GuestCell(vcpus, rng.choice((128, 256, 512, 1024)), dedicated))
    wanted = Shape(
        tuple(guests),
        threads=rng.choice(("prefer", "prefer", "require", "isolate")),
        emulator=rng.choice(("", "", "isolate")) if share else "",
        pages=rng.choice(("", "", "any", "large", "small", 2048)),
        devices=tuple((alias, rng.randint(1, 2)) for alias in "abc" if rng.random() < 0.5),
        affinity=rng.choice(("legacy", "required", "socket", "preferred")),
    )
    return host(*cells, devices=tuple(devices), used=used), wanted


def cell_holds(node, wanted, guest_number, host_number):
    """The rules, stated afresh."""
    cell, used = node.cells[host_number], node.status.used.cells[host_number]
    guest, cpus = wanted.cells[guest_number], cpuset(cell.cpus)
    cores = Counter(cpu // cell.threads for cpu in cpus if cpu not in node.status.used.pinned)
    pinning = len(guest.dedicated) + (wanted.emulator == "isolate" and guest_number == 0)
    room = {
        "prefer": cores.total(),
        "require": sum(free for free in cores.values() if free > 1),
        "isolate": sum(free == cell.threads for free in cores.values()),
    }
    left = cores.total() - pinning * (cell.threads if wanted.threads == "isolate" else 1)
    shared = len(guest.vcpus) - len(guest.dedicated)
    huge = guest.memory <= 2 * (cell.huge_pages[0].count - used.huge_pages[0].count)
    small = guest.memory <= cell.memory - 2 * cell.huge_pages[0].count - used.memory
    memory = {"": small, "small": small, "any": small or huge}.get(wanted.pages, huge)
    floats = shared <= left and shared + used.vcpus <= 4 * left
    return pinning <= room[wanted.threads] and floats and memory


def has_devices(node, wanted, hosts, policy, among=None):
    def usable(device):
        if policy == "preferred" or device.cell is None:
            return policy in ("legacy", "preferred")
        if policy == "socket":
            return node.cells[device.cell].socket in {node.cells[n].socket for n in hosts}
        return device.cell in hosts

    free = [d for d in node.spec.devices if d.address not in node.status.used.devices]
    found = Counter(d.alias for d in free if usable(d) and (among is None or d.address in among))
    return all(found[alias] >= count for alias, count in wanted.devices)


@pytest.mark.parametrize("seed", range(4))
def test_the_fit_equals_exhaustive_search(seed):
    rng, outcomes = random.Random(seed), Counter()
    for _ in range(1500):
        node, wanted = random_case(rng)
        guests, numbers = range(len(wanted.cells)), range(len(node.cells))
        holds = {(g, h) for g in guests for h in numbers if cell_holds(node, wanted, g, h)}
        placings = [p for p in permutations(numbers, len(guests)) if holds.issuperset(enumerate(p))]
        right = [hosts for hosts in placings if has_devices(node, wanted, hosts, wanted.affinity)]
        claim = fit(node, wanted)
        outcomes[bool(placings), bool(right)] += 1
        assert bool(claim) == bool(right)
        if claim:
            hosts = tuple(cell.host for cell in claim.cells)
            assert hosts in right
            assert might_fit(wanted)(counted(node))
            check_claim(node, wanted, claim, hosts)
            if any(has_devices(node, wanted, one, "required") for one in right):
                nearest = "required" if wanted.affinity == "preferred" else wanted.affinity
                assert has_devices(node, wanted, hosts, nearest, claim.devices)
    assert len(outcomes) == 3
    assert min(outcomes.values()) > 100


def counted(node):
    return replace(node, status=replace(node.status, free=free_on(node)))


def check_claim(node, wanted, claim, hosts):
    assert len({*claim.cpus, *node.status.used.pinned}) == len(claim.cpus) + len(
        node.status.used.pinned
    )
    for guest, cell in zip(wanted.cells, claim.cells, strict=True):
        assert tuple(vcpu for vcpu, _ in cell.pins) == guest.dedicated
        assert {cpu for _, cpu in cell.pins} <= set(cpuset(node.cells[cell.host].cpus))
    assert (claim.emulator in cpuset(node.cells[hosts[0]].cpus)) == (wanted.emulator == "isolate")
    assert len(set(claim.devices)) == sum(count for _, count in wanted.devices)
    assert has_devices(node, wanted, hosts, wanted.affinity, claim.devices)
