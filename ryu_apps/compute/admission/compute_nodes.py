"""Admits ComputeNodes. The spec is the user's, and the status is kept through any change."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ryu_apps.compute import claims
from ryu_apps.compute.resources.compute_nodes import MAX_CELLS, Cell, ComputeNode, Device
from ryu_apps.compute.resources.cpusets import cpuset
from ryu_apps.compute.resources.servers import SERVERS_ON, VOLUMES_ON, Claim
from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.implied import IMPLIED_ANNOTATION, adopt, implied
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission.write import Group, Handler, Write, in_use

MAX_MIB = MAX_GIB = 1 << 30
MAX_RATIO = 1000
MAX_NODE_DEVICES = 1024
MAX_PAGE_SIZES = 8

_PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]")


def tidy(document: dict[str, Any], notices: list[str]) -> None:
    adopt(document, "spec")


def check(node: ComputeNode) -> None:
    spec = node.spec
    cpus = check_cells("spec.cells", spec.cells)
    kept = cpuset(spec.dedicated_cpus, "spec.dedicatedCpus")
    among = not spec.cells or cpus.issuperset(kept)
    fields.expect(among, "spec.dedicatedCpus", "CPUs of its cells", spec.dedicated_cpus)
    fields.within("spec.disk", spec.disk, 0, MAX_GIB)
    fields.within("spec.reservedRam", spec.reserved_ram, 0, MAX_MIB)
    for name in spec.ratios.__struct_fields__:
        ratio = getattr(spec.ratios, name)
        wanted = f"a ratio from 0.01 to {MAX_RATIO}"
        fields.expect(0.01 <= ratio <= MAX_RATIO, f"spec.ratios.{name}", wanted, ratio)
    fields.at_most("spec.devices", spec.devices, MAX_NODE_DEVICES)
    fields.distinct("spec.devices", (device.address for device in spec.devices))
    for index, device in enumerate(spec.devices):
        _check_device(f"spec.devices[{index}]", device, len(spec.cells) or MAX_CELLS)


def check_cells(field: str, cells: Sequence[Cell]) -> set[int]:
    """Returns all their CPUs."""
    fields.at_most(field, cells, MAX_CELLS)
    cpus = [cpu for index, cell in enumerate(cells) for cpu in _cell(f"{field}[{index}]", cell)]
    fields.distinct(f"{field}.cpus", cpus)
    return set(cpus)


def _cell(field: str, cell: Cell) -> Sequence[int]:
    cpus = cpuset(cell.cpus, f"{field}.cpus")
    fields.within(f"{field}.memory", cell.memory, 0, MAX_MIB)
    fields.within(f"{field}.socket", cell.socket, 0, MAX_CELLS * MAX_CELLS)
    whole = cell.threads > 0 and not len(cpus) % cell.threads
    fields.expect(whole, f"{field}.threads", f"a divisor of its {len(cpus)} CPUs", cell.threads)
    if cell.siblings and cell.threads > 1:
        raise FieldError(f"{field}.siblings", "give either this or threads")
    fields.at_most(f"{field}.siblings", cell.siblings, len(cpus))
    paired = [cpu for core in cell.siblings for cpu in cpuset(core, f"{field}.siblings")]
    fields.distinct(f"{field}.siblings", paired)
    fields.expect(set(paired) <= set(cpus), f"{field}.siblings", "CPUs of the cell", cell.siblings)
    fields.at_most(f"{field}.hugePages", cell.huge_pages, MAX_PAGE_SIZES)
    fields.distinct(f"{field}.hugePages", (pool.size for pool in cell.huge_pages))
    for pool in cell.huge_pages:
        power = pool.size > 4 and pool.size.bit_count() == 1
        fields.expect(power, f"{field}.hugePages.size", "KiB, such as 2048", pool.size)
        fields.within(f"{field}.hugePages.count", pool.count, 0, MAX_MIB)
    if (huge := claims.huge_mib(cell.huge_pages)) > cell.memory:
        raise FieldError(f"{field}.hugePages", f"{huge} MiB, but the cell has {cell.memory}")
    return cpus


def check_address(field: str, address: str) -> None:
    fields.expect(_PCI_ADDRESS.fullmatch(address), field, "an address like 0000:3b:00.1", address)


def _check_device(field: str, device: Device, cells: int) -> None:
    check_address(f"{field}.address", device.address)
    fields.loose_name(f"{field}.alias", device.alias)
    if device.cell is not None:
        fields.within(f"{field}.cell", device.cell, 0, cells - 1)


def undeclare(write: Write, node: ComputeNode) -> None:
    """It goes back to what its machine has, if an agent has told of that."""
    if node.status.machine.cells or node.status.used.servers:
        write.give_again([ComputeNode(metadata=implied(node.name))])
    else:
        write.remove(node)


def admit(write: Write) -> None:
    draft = write.draft
    gone = {
        key.name: host
        for key, host in write.removed.items()
        if isinstance(host, HostSubnet) and not draft.at(key)
    }
    for node in write.given(ComputeNode):
        if draft.get(HostSubnet, node.name):
            _put(write, node)
        elif node.key in write.input:
            raise write.invalid(node, "metadata.name: there is no such node; declare it as a Node")
    for name, host in gone.items():
        volumes = list(draft.find(VOLUMES_ON(name)))
        held = [volume for volume in volumes if volume.status.node == name]
        if users := [*draft.find(SERVERS_ON(name)), *held]:
            raise in_use(host, users)
        for volume in volumes:
            claims.discarded(draft, volume, name)
        draft.delete(claims.compute_node(draft, name).key)


def _put(write: Write, node: ComputeNode) -> None:
    old = claims.compute_node(write.draft, node.name)
    if _hardware(old) != _hardware(node):
        servers = write.draft.find(SERVERS_ON(node.name))
        if bound := [server for server in servers if server.status.claim != Claim()]:
            problem = f"its cells, dedicated CPUs and devices cannot change: {in_use(old, bound)}"
            raise write.conflict(node, f"spec: {problem}")
    claims.update_node(write.draft, replace(node, status=old.status))


def _hardware(node: ComputeNode) -> object:
    return node.spec.cells, node.spec.dedicated_cpus, node.spec.devices


GROUP = Group(
    admit,
    (
        Handler(
            ComputeNode,
            ("hypervisors",),
            tidy=tidy,
            check=check,
            annotations=(IMPLIED_ANNOTATION,),
            delete=undeclare,
            retire=undeclare,
        ),
    ),
)
