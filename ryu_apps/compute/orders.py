"""Works out the servers that one node is to run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal

from ryu_apps.compute.claims import shared_cpus
from ryu_apps.compute.protocol import Disk, Guest, Interface, Orders
from ryu_apps.compute.resources.compute_nodes import ComputeNode
from ryu_apps.compute.resources.servers import (
    SERVERS_ON,
    VOLUMES_ON,
    Server,
    Step,
    ports_of,
    volumes_of,
)
from ryu_apps.compute.steps import port_id, secrets_of
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, RouterPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.cluster import View

Cpus = tuple[int, ...]

_WANTED: dict[Step, Literal["paused", "running", "stopped"]] = {
    "preparing": "paused",
    "plugged": "paused",
    "starting": "running",
    "active": "running",
    "stopped": "stopped",
}


def orders(view: View, node: ComputeNode) -> Orders:
    servers = sorted(view.find(SERVERS_ON(node.name)), key=lambda server: server.name)
    pools, volumes = shared_cpus(node), view.find(VOLUMES_ON(node.name))
    return Orders(
        guests=tuple(_guest(view, node, pools, s) for s in servers if s.status.step in _WANTED),
        destroy=tuple(server.id for server in servers if server.status.step == "deleting"),
        discard=tuple(sorted(volume.id for volume in volumes if node.name in volume.status.stale)),
    )


def _guest(view: View, node: ComputeNode, pools: Sequence[Cpus], server: Server) -> Guest:
    status, secrets = server.status, secrets_of(view, server)
    cpus, emulator_cpus = _cpus(server, pools)
    return Guest(
        id=server.id,
        name=server.name,
        wanted=_WANTED[status.step],
        image=status.image,
        ram=status.flavor.ram,
        cpus=cpus,
        emulator_cpus=emulator_cpus,
        cells=status.claim.cells,
        devices=status.claim.devices,
        declared=bool(node.spec.cells),
        interfaces=tuple(_interface(view, server, port) for port in ports_of(view, server)),
        disks=tuple(_disks(view, server)),
        key_name=server.spec.key_name,
        public_key=status.public_key,
        properties=server.spec.properties,
        user_data=secrets.user_data,
        console=secrets.asked if secrets.asked_of else 0,
    )


def _cpus(server: Server, pools: Sequence[Cpus]) -> tuple[tuple[Cpus, ...], Cpus]:
    """Where each vCPU may run, and where the emulator's own threads may."""
    flavor, claim = server.status.flavor, server.status.claim
    anywhere, by_cell = tuple(sorted(cpu for pool in pools for cpu in pool)), dict(enumerate(pools))
    bound = {vcpu: by_cell.get(cell.host) for cell in claim.cells for vcpu in cell.vcpus}
    bound |= {vcpu: (cpu,) for cell in claim.cells for vcpu, cpu in cell.pins}
    cpus = tuple(bound.get(vcpu) or anywhere for vcpu in range(flavor.vcpus))
    if claim.emulator is not None:
        return cpus, (claim.emulator,)
    if anywhere and flavor.extra_specs.get("hw:emulator_threads_policy") == "share":
        return cpus, anywhere
    return cpus, tuple(sorted(set().union(*cpus)))


def _interface(view: View, server: Server, port: LogicalPort) -> Interface:
    switch = view.require(LogicalSwitch, port.spec.switch)
    router = min(view.find(ROUTERS_AT(switch.name)), key=lambda one: one.name, default=None)
    gateway = router.port_on(switch.name) if router else RouterPort(switch.name)
    return Interface(
        port=port.spec.port,
        id=port_id(server, port.name),
        logical_port=port.name,
        mac=port.spec.mac,
        address=_with_prefix(port.spec.ip, switch.spec.subnet),
        address6=_with_prefix(port.spec.ip6, switch.spec.subnet6),
        gateway=gateway.ip,
        gateway6=gateway.ip6,
        dns_servers=switch.spec.dhcp.dns_servers,
    )


def _with_prefix(address: str, subnet: str) -> str:
    return address and f"{address}/{subnet.partition('/')[2]}"


def _disks(view: View, server: Server) -> Iterator[Disk]:
    spec, flavor = server.spec, server.status.flavor
    if spec.image:
        yield Disk("root", flavor.disk << 10, server.status.image)
    for volume in volumes_of(view, server):
        yield Disk("volume", volume.spec.size << 10, volume.status.image, volume.id)
    for size in (flavor.ephemeral,) if spec.ephemeral is None else spec.ephemeral:
        if size:
            yield Disk("ephemeral", size << 10)
    if swap := flavor.swap if spec.swap is None else spec.swap:
        yield Disk("swap", swap)
