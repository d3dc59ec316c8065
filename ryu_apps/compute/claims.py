"""Servers' claims on their nodes. Every change to a server passes here, to keep the sums right."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timezone
from typing import Any

from msgspec.structs import replace

from ryu_apps.compute.resources.compute_nodes import (
    CellsFree,
    CellUsage,
    ComputeNode,
    Free,
    HugePages,
    Usage,
)
from ryu_apps.compute.resources.cores import THREAD_POLICIES, free_slots, shared_pool
from ryu_apps.compute.resources.cpusets import cpuset
from ryu_apps.compute.resources.servers import (
    BUILDING,
    SERVERS_ON,
    CellClaim,
    Claim,
    Server,
    ServerSecrets,
    Volume,
    volumes_of,
)
from ryu_apps.resources.implied import implied
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import Key


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def compute_node(view: View, name: str) -> ComputeNode:
    return view.get(ComputeNode, name) or ComputeNode(metadata=implied(name))


def update(draft: Draft, server: Server, **status: Any) -> Server:
    """Change a server's status."""
    changed = replace(server, status=replace(server.status, updated=now(), **status))
    draft.put(changed)
    for name in {server.status.node, changed.status.node} - {""}:
        update_node(draft, compute_node(draft, name))
    return changed


def release(draft: Draft, server: Server, **status: Any) -> Server:
    """Give up a server's claim. Its ports are the caller's to delete."""
    for volume in volumes_of(draft, server):
        if not volume.status.written:
            draft.put(_off_its_node(volume))
    return update(draft, server, node="", claim=Claim(), ports=(), **status)


def remove(draft: Draft, server: Server) -> None:
    """Forget a server, and the volumes that end with it. Its ports are the caller's to delete."""
    release(draft, server)
    draft.delete(server.key)
    draft.delete(Key(ServerSecrets.__name__, "", server.name))
    for attached, volume in zip(server.spec.volumes, volumes_of(draft, server), strict=True):
        if attached.delete_on_termination:
            delete_volume(draft, volume)


def delete_volume(draft: Draft, volume: Volume) -> None:
    """It stays on record until its file is known to be gone."""
    update_volume(draft, _off_its_node(volume), deleting=True)


def discarded(draft: Draft, volume: Volume, node: str) -> None:
    update_volume(draft, volume, stale=tuple(n for n in volume.status.stale if n != node))


def update_volume(draft: Draft, volume: Volume, **status: Any) -> None:
    volume = replace(volume, status=replace(volume.status, **status))
    if volume.status.deleting and not volume.status.stale:
        draft.delete(volume.key)
    else:
        draft.put(volume)


def _off_its_node(volume: Volume) -> Volume:
    status = volume.status
    stale = (*status.stale, status.node) if status.node else status.stale
    return replace(volume, status=replace(status, node="", stale=stale))


def update_node(draft: Draft, node: ComputeNode, **status: Any) -> None:
    """Put a compute node, with what is used and what is free there counted afresh."""
    used = _usage(list(draft.find(SERVERS_ON(node.name))))
    node = replace(node, status=replace(node.status, used=used, **status))
    draft.put(replace(node, status=replace(node.status, free=free_on(node))))


def shared_cpus(node: ComputeNode) -> list[tuple[int, ...]]:
    """For each cell, the CPUs over which shared vCPUs float."""
    pinned = set(node.status.used.pinned)
    return [shared_pool(cell, node.spec.dedicated_cpus, pinned) for cell in node.cells]


def huge_mib(pages: Collection[HugePages]) -> int:
    return sum(pool.size * pool.count for pool in pages) >> 10


def _usage(servers: list[Server]) -> Usage:
    claims = [server.status.claim for server in servers]
    cells = [cell for claim in claims for cell in claim.cells]
    on_host: defaultdict[int, list[CellClaim]] = defaultdict(list)
    for cell in cells:
        on_host[cell.host].append(cell)
    return Usage(
        servers=len(servers),
        building=sum(server.status.step in BUILDING for server in servers),
        vcpus=sum(server.status.flavor.vcpus for server in servers)
        - sum(len(cell.pins) for cell in cells),
        ram=sum(server.status.flavor.ram for server in servers)
        - sum(cell.memory for cell in cells if cell.page_size),
        disk=sum(server.local_disk for server in servers),
        pinned=tuple(sorted(cpu for claim in claims for cpu in claim.cpus)),
        cells=tuple(_cell_usage(on_host[n]) for n in range(max(on_host, default=-1) + 1)),
        devices=tuple(sorted(device for claim in claims for device in claim.devices)),
    )


def _cell_usage(cells: list[CellClaim]) -> CellUsage:
    memory: Counter[int] = Counter()
    for cell in cells:
        memory[cell.page_size] += cell.memory
    return CellUsage(
        vcpus=sum(len(cell.vcpus) - len(cell.pins) for cell in cells),
        memory=memory.pop(0, 0),
        huge_pages=tuple(HugePages(size, (memory[size] << 10) // size) for size in sorted(memory)),
    )


def free_on(node: ComputeNode) -> Free:
    spec, used, ratios = node.spec, node.status.used, node.spec.ratios
    shared = sum(map(len, shared_cpus(node)))
    if spec.dedicated_cpus:
        dedicated = len(set(cpuset(spec.dedicated_cpus)).difference(used.pinned))
    else:
        dedicated = shared - math.ceil(used.vcpus / ratios.cpu)
    huge = sum(huge_mib(cell.huge_pages) for cell in node.cells)
    small = sum(cell.memory for cell in node.cells) - huge - spec.reserved_ram
    return Free(
        shared_cpus=shared,
        vcpus=max(0, int(shared * ratios.cpu) - used.vcpus),
        dedicated_cpus=max(0, dedicated),
        ram=max(0, int(small * ratios.ram) - used.ram),
        huge_ram=max(0, huge - sum(huge_mib(cell.huge_pages) for cell in used.cells)),
        disk=max(0, int((spec.disk or node.status.machine.disk) * ratios.disk) - used.disk),
        cells=_cells_free(node),
    )


def _cells_free(node: ComputeNode) -> CellsFree:
    def ranked(amounts: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(amounts, reverse=True))

    kept, pinned = node.spec.dedicated_cpus, set(node.status.used.pinned)
    cells = [(cell, node.status.used.in_cell(number)) for number, cell in enumerate(node.cells)]
    return CellsFree(
        pins={
            policy: ranked(len(free_slots(cell, kept, pinned, policy)) for cell in node.cells)
            for policy in THREAD_POLICIES
        },
        shared_cpus=ranked(map(len, shared_cpus(node))),
        ram=ranked(
            int((cell.memory - huge_mib(cell.huge_pages)) * node.spec.ratios.ram) - used.memory
            for cell, used in cells
        ),
        huge_ram=ranked(
            huge_mib(cell.huge_pages) - huge_mib(used.huge_pages) for cell, used in cells
        ),
    )
