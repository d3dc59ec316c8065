"""Chooses a server's node: filter, weigh, and fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter

from ryu_apps.compute.numa import fit, might_fit
from ryu_apps.compute.resources.compute_nodes import ComputeNode
from ryu_apps.compute.resources.guests import Shape, shape_of
from ryu_apps.compute.resources.servers import USING, Claim, Server, ServerGroup, volumes_of
from ryu_apps.errors import ConflictError
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

Filter = Callable[[ComputeNode], object]
Weigher = Callable[[ComputeNode], float]

FAILURE_WEIGHT = -1_000_000
_NUMA = "NUMATopologyFilter"


class NoValidHostError(ConflictError):
    def __init__(self, nodes: int, removed: dict[str, int]) -> None:
        tally = ", ".join(f"{name} removed {count}" for name, count in removed.items() if count)
        among = f"Of {nodes} node{'s' * (nodes != 1)}, {tally}."
        super().__init__(f"No valid host was found. {among if nodes else 'No node has joined.'}")


def schedule(view: View, server: Server) -> tuple[str, Claim]:
    """The best node that has room for a server, and the claim to make there."""
    shape, nodes = shape_of(server.status.flavor), list(view.find(every(ComputeNode)))
    group = view.get(ServerGroup, server.spec.group)
    policy = group.spec.policy if group else ""
    peers = view.find(USING("ServerGroup", server.spec.group))
    members = Counter(peer.status.node for peer in peers if peer.status.node)
    total, removed = len(nodes), {}
    for name, passes in (
        *_state_filters(view, server, shape),
        *_capacity_filters(server, shape),
        *_group_filters(policy, members),
        *([(_NUMA, might_fit(shape))] if shape.cells else ()),
    ):
        before, nodes = len(nodes), list(filter(passes, nodes))
        removed[name] = before - len(nodes)
    # The fit costs most, so it is tried last, and only until it succeeds.
    for node in _best_first(nodes, _weighers(shape, policy, members)):
        if (claim := fit(node, shape)) and _within_totals(node, server, claim):
            return node.name, claim
    raise NoValidHostError(total, removed | {_NUMA: removed.get(_NUMA, 0) + len(nodes)})


def _state_filters(view: View, server: Server, shape: Shape) -> Iterator[tuple[str, Filter]]:
    image, tried = server.status.image, server.status.tried
    yield "ComputeFilter", lambda node: node.status.session and not node.spec.disabled
    if tried:
        yield "RetryFilter", lambda node: node.name not in tried
    if server.spec.node:
        yield "AvailabilityZoneFilter", lambda node: node.name == server.spec.node
    if homes := {volume.status.node for volume in volumes_of(view, server)} - {""}:
        yield "VolumeFilter", lambda node: homes == {node.name}
    yield (
        "ImagePropertiesFilter",
        lambda node: (
            image.driver in node.status.machine.drivers
            and (not image.built_in or image.built_in in node.status.machine.images)
        ),
    )
    if labels := set(shape.capabilities):
        yield "ComputeCapabilitiesFilter", lambda node: labels <= node.metadata.labels.items()


def _capacity_filters(server: Server, shape: Shape) -> Iterator[tuple[str, Filter]]:
    flavor, disk = server.status.flavor, server.local_disk
    shared, pinned = flavor.vcpus - shape.dedicated, shape.dedicated + (shape.emulator == "isolate")
    small = not isinstance(shape.pages, int) and shape.pages != "large"
    huge = shape.pages not in ("", "small")

    def has_cpus(node: ComputeNode) -> bool:
        free = node.status.free
        return shared <= free.vcpus and shared <= free.shared_cpus and pinned <= free.dedicated_cpus

    def has_ram(node: ComputeNode) -> bool:
        return flavor.ram <= node.status.free.ram * small + node.status.free.huge_ram * huge

    def has_devices(node: ComputeNode) -> bool:
        taken = node.status.used.devices
        free = [device.alias for device in node.spec.devices if device.address not in taken]
        return all(free.count(alias) >= count for alias, count in shape.devices)

    yield "CoreFilter", has_cpus
    yield "RamFilter", has_ram
    yield "DiskFilter", lambda node: disk <= node.status.free.disk
    if shape.devices:
        yield "PciPassthroughFilter", has_devices


def _group_filters(policy: str, members: Counter[str]) -> Iterator[tuple[str, Filter]]:
    if policy == "anti-affinity":
        yield "ServerGroupAntiAffinityFilter", lambda node: node.name not in members
    elif policy == "affinity" and members:
        yield "ServerGroupAffinityFilter", lambda node: node.name in members


def _weighers(shape: Shape, policy: str, members: Counter[str]) -> Iterator[tuple[int, Weigher]]:
    """Each with its multiplier."""
    yield 1, attrgetter("status.free.ram")
    yield 1, attrgetter("status.free.disk")
    yield 1, attrgetter(f"status.free.{'dedicated_cpus' if shape.dedicated else 'vcpus'}")
    yield -1, attrgetter("status.used.building")
    yield -1, lambda node: max(0, len(node.spec.devices) - len(node.status.used.devices))
    yield FAILURE_WEIGHT, attrgetter("status.failures")
    if policy.startswith("soft-"):
        yield 1 if policy == "soft-affinity" else -1, lambda node: members.get(node.name, 0)


def _best_first(
    nodes: Sequence[ComputeNode], weighers: Iterator[tuple[int, Weigher]]
) -> Iterator[ComputeNode]:
    """By the sum of their weights, each scaled to 0-1 among these nodes; then by name."""
    costs = [0.0] * len(nodes)
    for multiplier, weigh in weighers:
        weights = list(map(weigh, nodes))
        if most := max(weights, default=0):
            scale = multiplier / most
            costs = [cost - weight * scale for cost, weight in zip(costs, weights, strict=True)]
    ranked = sorted(zip(costs, (node.metadata.name for node in nodes), nodes, strict=True))
    return (node for _, _, node in ranked)


def _within_totals(node: ComputeNode, server: Server, claim: Claim) -> bool:
    """Guests that are bound to no cell need their share too, which no one cell knows of."""
    flavor, free = server.status.flavor, node.status.free
    pool = free.shared_cpus - (0 if node.spec.dedicated_cpus else len(claim.cpus))
    shared = flavor.vcpus - sum(len(cell.pins) for cell in claim.cells)
    small = flavor.ram - sum(cell.memory for cell in claim.cells if cell.page_size)
    return small <= free.ram and node.status.used.vcpus + shared <= pool * node.spec.ratios.cpu
