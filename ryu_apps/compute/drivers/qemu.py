"""Starts a domain with QEMU alone."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from ryu_apps.compute.drivers.domain import OFFLOADS, Domain
from ryu_apps.node.processes import Process
from ryu_apps.pipelines.ovn.tables import MTU

PROGRAM = "qemu-system-x86_64"

_SANDBOX = "on,obsolete=deny,elevateprivileges=deny,spawn=deny"


def start_paused(process: Process, domain: Domain, sockets: Mapping[str, int]) -> None:
    """`sockets` stand for the taps of those ports that are none."""
    options = [word for option in _options(domain, sockets) for word in option]
    process.start([PROGRAM, *options], sockets=list(sockets.values()))
    process.tell('{"execute": "qmp_capabilities"}')
    process.expect('"return"')


def resume(process: Process) -> None:
    process.tell('{"execute": "cont"}')
    process.expect('"RESUME"')
    process.hang_up()


def _options(domain: Domain, sockets: Mapping[str, int]) -> Iterator[tuple[str, ...]]:
    guest = domain.guest
    yield "-name", f"guest={domain.name},debug-threads=on", "-uuid", guest.id
    yield "-S", "-qmp", "stdio", "-sandbox", _SANDBOX
    yield "-nodefaults", "-no-user-config", "-display", "none", "-machine", "pc"
    yield ("-accel", "kvm", "-cpu", "host") if domain.kvm else ("-accel", "tcg", "-cpu", "max")
    yield "-m", str(guest.ram), "-smp", f"{len(guest.cpus)},sockets={len(guest.cpus)}"
    yield from _cells(domain)
    if domain.kernel:
        yield "-kernel", str(domain.kernel), "-append", domain.cmdline
        if domain.initrd:
            yield "-initrd", str(domain.initrd)
    yield from _drives(domain)
    for number, interface in enumerate(guest.interfaces):
        if interface.port in sockets:
            wire = f"socket,fd={sockets[interface.port]}"
        else:
            wire = f"tap,ifname={interface.port},script=no,downscript=no"
        card = f"netdev=net{number},mac={interface.mac},host_mtu={MTU},romfile="
        offloads = ",".join(f"{offload}=off" for offload in OFFLOADS)
        yield "-netdev", f"{wire},id=net{number}", "-device", f"virtio-net-pci,{card},{offloads}"
    console = str(domain.console).replace(",", ",,")
    yield "-chardev", f"file,id=console,append=on,path={console}", "-serial", "chardev:console"


def _cells(domain: Domain) -> Iterator[tuple[str, ...]]:
    for number, cell in enumerate(domain.guest.cells):
        memory = "memory-backend-ram"
        if cell.page_size:
            memory = f"memory-backend-memfd,hugetlb=on,hugetlbsize={cell.page_size}K,prealloc=on"
        if domain.binds_memory:
            memory += f",policy=bind,host-nodes={cell.host}"
        cpus = ",".join(f"cpus={vcpu}" for vcpu in cell.vcpus)
        yield "-object", f"{memory},id=cell{number},size={cell.memory}M"
        yield "-numa", f"node,nodeid={number},memdev=cell{number},{cpus}"


def _drives(domain: Domain) -> Iterator[tuple[str, ...]]:
    for number, drive in enumerate(domain.drives):
        name = f"disk{number}"
        file = {"driver": "file", "filename": str(drive.path)}
        block = {"driver": "raw", "node-name": name, "read-only": drive.read_only, "file": file}
        device = f"virtio-blk-pci,drive={name},serial={drive.serial}"
        yield "-blockdev", json.dumps(block), "-device", device
