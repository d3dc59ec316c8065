"""The `qemu` driver: a server is a virtual machine."""

from __future__ import annotations

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ryu_apps import settings
from ryu_apps.compute.drivers import config_drive, disks, libvirt, machine, ports, qemu
from ryu_apps.compute.drivers.domain import MAX_DEVICES, Domain, Drive, xml
from ryu_apps.compute.drivers.driver import CONSOLE, Driver
from ryu_apps.compute.drivers.image import INITRD, KERNEL
from ryu_apps.compute.protocol import Disk, Guest, Interface
from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.node import kernel, processes, programs
from ryu_apps.node.bridges import switched
from ryu_apps.node.processes import Process
from ryu_apps.pipelines.ovn.tables import MTU

log = logging.getLogger(__name__)

CLAIMED_XML, RUNNING_XML, CONFIG_DRIVE = "domain.xml", "running.xml", "disk.config"

_CMDLINE = "console=ttyS0 root=/dev/vda"
_TINY_CMDLINE = "console=ttyS0 quiet no_timer_check"
"""On a busy machine an emulated timer fails the kernel's check, which then panics."""
_VCPU_THREAD = re.compile(r"CPU (\d+)/\w+")


def _allowed(setting: settings.Setting) -> bool:
    return setting.text != "no"


class QemuDriver(Driver):
    def __init__(self, folder: Path, volumes: Path) -> None:
        super().__init__(folder, volumes)
        self._process = Process(folder / "qemu.pid", folder / "qemu.log")
        self._has_taps = kernel.has_taps()

    @property
    def alive(self) -> bool:
        return self._process.alive and not libvirt.has_ended(self.folder)

    def prepare(self, guest: Guest) -> None:
        programs.require(qemu.PROGRAM)
        if len(guest.disks) + len(guest.interfaces) >= MAX_DEVICES:
            raise InvalidError(f"a guest has at most {MAX_DEVICES - 1} disks and interfaces")
        disks.copy_boot_files(guest.image, self.folder)
        for disk, drive in self._drives(guest):
            disks.make(disk, drive.path, drive.serial, self.folder)
        config_drive.write(guest, self.folder / CONFIG_DRIVE)
        ports.ip(command for interface in guest.interfaces for command in self._device(interface))

    def start(self, guest: Guest) -> None:
        domain = self._describe(guest)
        if not self._start_by_libvirt():
            with ExitStack() as relays:
                sockets = {
                    interface.port: relays.enter_context(ports.relay(_peer(interface))).fileno()
                    for interface in (() if self._has_taps else guest.interfaces)
                }
                qemu.start_paused(self._process, domain, sockets)
            self.pin(guest)
            qemu.resume(self._process)

    def pin(self, guest: Guest) -> None:
        real = self._describe(guest).guest

        def cpus_for(thread: str) -> tuple[int, ...]:
            vcpu = _VCPU_THREAD.fullmatch(thread)
            return real.cpus[int(vcpu[1])] if vcpu else real.emulator_cpus

        processes.pin(self._process.family(), cpus_for)

    def halt(self) -> None:
        self._process.end()
        libvirt.forget(self.folder)

    def _start_by_libvirt(self) -> bool:
        if not (self._has_taps and _allowed(settings.LIBVIRT) and programs.find(libvirt.PROGRAM)):
            return False
        try:
            libvirt.start(self._process, self.folder / RUNNING_XML)
        except UnavailableError as error:
            log.warning("libvirt did not start %s, so QEMU will: %s", self.folder.name, error)
            self.halt()
            return False
        return True

    def _device(self, interface: Interface) -> Iterator[str]:
        if self._has_taps:
            yield f"tuntap add name {interface.port} mode tap user {os.geteuid()}"
            yield f"link set dev {interface.port} {switched(MTU)}"
        else:
            yield ports.veth(interface, _peer(interface))
            yield f"link set dev {_peer(interface)} {switched(MTU)}"

    def _drives(self, guest: Guest) -> Iterator[tuple[Disk, Drive]]:
        earlier: Counter[str] = Counter()
        for disk in guest.disks:
            name = f"{disk.role}{earlier[disk.role]}" if disk.role == "ephemeral" else disk.role
            earlier[disk.role] += 1
            path = self.volumes / disk.volume if disk.volume else self.folder / f"disk.{name}"
            yield disk, Drive(path, disk.volume or name)

    def _describe(self, guest: Guest) -> Domain:
        """Write it down as it is claimed and as it runs on this machine, and return the latter."""
        linux, initrd = self.folder / KERNEL, self.folder / INITRD
        config = Drive(self.folder / CONFIG_DRIVE, "config", read_only=True)
        claimed = Domain(
            guest,
            drives=(*(drive for _, drive in self._drives(guest)), config),
            console=self.folder / CONSOLE,
            kernel=linux if linux.exists() else None,
            initrd=initrd if initrd.exists() else None,
            cmdline=guest.image.cmdline or (_TINY_CMDLINE if guest.image.built_in else _CMDLINE),
            kvm=_allowed(settings.KVM) and machine.has_kvm(),
        )
        real = claimed._replace(
            guest=machine.on_this_machine(guest), binds_memory=machine.has_numa()
        )
        (self.folder / CLAIMED_XML).write_text(xml(claimed), encoding="utf-8")
        (self.folder / RUNNING_XML).write_text(xml(real), encoding="utf-8")
        return real


def _peer(interface: Interface) -> str:
    return f"q{interface.port[1:]}"
