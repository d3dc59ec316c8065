"""A virtual machine's description, and its form as libvirt's domain XML."""

from __future__ import annotations

import re
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ryu_apps.compute.drivers.machine import listed
from ryu_apps.compute.protocol import Guest, Interface
from ryu_apps.pipelines.ovn.tables import MTU

MAX_DEVICES = len(ascii_lowercase)
"""Disks and interfaces together: each takes a slot of the one PCI bus."""
OFFLOADS = ("csum", "gso")
"""They are off, since a userspace switch would pass on what they leave unfinished."""

_PCI_PARTS = ("domain", "bus", "slot", "function")


class Drive(NamedTuple):
    path: Path
    serial: str
    read_only: bool = False


class Domain(NamedTuple):
    guest: Guest
    drives: tuple[Drive, ...]
    console: Path
    kernel: Path | None = None
    """With none, it boots from its first drive."""
    initrd: Path | None = None
    cmdline: str = ""
    kvm: bool = False
    binds_memory: bool = True

    @property
    def name(self) -> str:
        return f"instance-{self.guest.id}"


def _add(parent: Element, tag: str, text: object = None, /, **attributes: object) -> Element:
    element = SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})
    if text is not None:
        # XML has no way to write most control characters.
        element.text = "".join(one if one.isprintable() else " " for one in str(text))
    return element


def xml(domain: Domain) -> str:
    guest = domain.guest
    root = Element("domain", type="kvm" if domain.kvm else "qemu")
    _add(root, "name", domain.name)
    _add(root, "uuid", guest.id)
    _add(root, "title", guest.name)
    _add(root, "memory", guest.ram, unit="MiB")
    _add(root, "vcpu", len(guest.cpus))
    _add_pins(_add(root, "cputune"), guest)
    if guest.cells and domain.binds_memory:
        _add_bindings(_add(root, "numatune"), guest)
    if any(cell.page_size for cell in guest.cells):
        _add_huge_pages(_add(root, "memoryBacking"), guest)
    _add_boot(_add(root, "os"), domain)
    _add(_add(root, "features"), "acpi")
    cpu = _add(root, "cpu", mode="host-passthrough" if domain.kvm else "maximum")
    if guest.cells:
        _add_cells(_add(cpu, "numa"), guest)
    _add_devices(_add(root, "devices"), domain)
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _add_pins(cputune: Element, guest: Guest) -> None:
    for vcpu, cpus in enumerate(guest.cpus):
        if cpus:
            _add(cputune, "vcpupin", vcpu=vcpu, cpuset=listed(cpus))
    if guest.emulator_cpus:
        _add(cputune, "emulatorpin", cpuset=listed(guest.emulator_cpus))


def _add_bindings(numatune: Element, guest: Guest) -> None:
    hosts = sorted({cell.host for cell in guest.cells})
    _add(numatune, "memory", mode="strict", nodeset=listed(hosts))
    for number, cell in enumerate(guest.cells):
        _add(numatune, "memnode", cellid=number, mode="strict", nodeset=cell.host)


def _add_huge_pages(backing: Element, guest: Guest) -> None:
    pages = _add(backing, "hugepages")
    for number, cell in enumerate(guest.cells):
        if cell.page_size:
            _add(pages, "page", size=cell.page_size, unit="KiB", nodeset=number)
    _add(backing, "source", type="memfd")  # which needs no mounted hugetlbfs


def _add_cells(numa: Element, guest: Guest) -> None:
    for number, cell in enumerate(guest.cells):
        _add(numa, "cell", id=number, cpus=listed(cell.vcpus), memory=cell.memory, unit="MiB")


def _add_boot(boot: Element, domain: Domain) -> None:
    _add(boot, "type", "hvm", arch="x86_64", machine="pc")
    if domain.kernel:
        _add(boot, "kernel", domain.kernel)
        if domain.initrd:
            _add(boot, "initrd", domain.initrd)
        _add(boot, "cmdline", domain.cmdline)
    _add(boot, "boot", dev="hd")


def _add_devices(devices: Element, domain: Domain) -> None:
    for letter, drive in zip(ascii_lowercase, domain.drives, strict=False):
        disk = _add(devices, "disk", type="file", device="disk")
        _add(disk, "driver", name="qemu", type="raw")
        _add(disk, "source", file=drive.path)
        _add(disk, "target", dev=f"vd{letter}", bus="virtio")
        _add(disk, "serial", drive.serial)
        if drive.read_only:
            _add(disk, "readonly")
    for interface in domain.guest.interfaces:
        _add_interface(devices, interface)
    for address in domain.guest.devices:
        numbers = [f"0x{part}" for part in reversed(re.split("[:.]", address))]
        source = _add(_add(devices, "hostdev", mode="subsystem", type="pci"), "source")
        _add(source, "address", **dict(zip(reversed(_PCI_PARTS), numbers, strict=False)))
    _add(_add(devices, "serial", type="file"), "source", path=domain.console, append="on")
    _add(devices, "controller", type="usb", model="none")
    _add(devices, "memballoon", model="none")


def _add_interface(devices: Element, interface: Interface) -> None:
    """As Nova writes one whose tap is on br-int already."""
    card = _add(devices, "interface", type="ethernet")
    _add(card, "mac", address=interface.mac)
    _add(card, "target", dev=interface.port, managed="no")
    _add(card, "model", type="virtio")
    _add(_add(card, "driver", name="qemu"), "host", **dict.fromkeys(OFFLOADS, "off"))
    _add(card, "mtu", size=MTU)
    _add(card, "rom", enabled="no")
