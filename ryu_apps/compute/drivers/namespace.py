"""The `namespace` driver: a server is the node's own programs, in a network of their own."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ryu_apps.compute.drivers import disks, ports
from ryu_apps.compute.drivers.config_drive import hostname
from ryu_apps.compute.drivers.driver import CONSOLE, Driver
from ryu_apps.compute.drivers.machine import listed, on_this_machine
from ryu_apps.compute.protocol import Guest
from ryu_apps.node import kernel, processes
from ryu_apps.node.processes import Process
from ryu_apps.node.programs import as_calling_user
from ryu_apps.pipelines.ovn.tables import MTU

_NAMESPACES = ("--net", "--uts", "--mount")
_HOLDER = """set -e
hostname "$1"
mount --no-mtab -t sysfs sysfs /sys
[ ! -e /etc/resolv.conf ] || mount --no-mtab --bind resolv.conf /etc/resolv.conf
echo ready
exec sleep infinity"""


class NamespaceDriver(Driver):
    def __init__(self, folder: Path, volumes: Path) -> None:
        super().__init__(folder, volumes)
        self._holder = Process(folder / "holder.pid", folder / "holder.log")
        self._command = Process(folder / "command.pid", folder / CONSOLE)
        # While this is open, no other namespace can be taken for the guest's.
        self._network = self._open_network() if self._holder.alive else None

    @property
    def alive(self) -> bool:
        return self._holder.alive and (self._command.alive or not self._command.pid)

    @property
    def pid(self) -> int | None:
        return self._holder.pid or None

    def prepare(self, guest: Guest) -> None:
        for disk in guest.disks:
            if disk.volume:
                disks.make(disk, self.volumes / disk.volume, "", self.folder)
                self._say(f"volume {disk.volume} is the file {self.volumes / disk.volume}")
        servers = dict.fromkeys(server for one in guest.interfaces for server in one.dns_servers)
        (self.folder / "resolv.conf").write_text("".join(f"nameserver {x}\n" for x in servers))
        (self.folder / "resolv.conf").chmod(0o644)
        holder = ("unshare", *_NAMESPACES, "sh", "-c", _HOLDER, "sh", hostname(guest))
        self._holder.start([*_pinned(guest), *holder])
        self._holder.hang_up()
        self._holder.expect("ready\n")
        self._network = self._open_network()
        with kernel.network_of(self._holder.pid):
            kernel.set_sysctls(_sysctls())
        place = f"mtu {MTU} netns {self._holder.pid}"
        ports.ip(
            ports.veth(interface, f"eth{number} address {interface.mac} {place}")
            for number, interface in enumerate(guest.interfaces)
        )

    def start(self, guest: Guest) -> None:
        with kernel.network_of(self._holder.pid):
            for number, interface in enumerate(guest.interfaces):
                kernel.stop_checksum_offload(f"eth{number}")
                if interface.address6:
                    kernel.set_sysctls({f"ipv6/conf/eth{number}/disable_ipv6": 0})
                self._say(f"eth{number} has {interface.address} {interface.address6}".strip())
            ports.ip(_addressing(guest))
        self._say(f"{hostname(guest)} is up, on CPUs {listed(_cpus(guest))}")
        if guest.image.command:
            inside = ("nsenter", f"--target={self._holder.pid}", *_NAMESPACES)
            shell = (*as_calling_user(), "sh", "-c", guest.image.command)
            self._command.start([*_pinned(guest), *inside, *shell])
            self._command.hang_up()

    def pin(self, guest: Guest) -> None:
        cpus = _cpus(guest)
        processes.pin(self._residents(), lambda _: cpus)

    def halt(self) -> None:
        self._command.end()
        while residents := self._residents():
            processes.kill(residents)
        self._holder.end()
        if self._network is not None:
            os.close(self._network)
        self._network = None

    def _open_network(self) -> int:
        return os.open(f"/proc/{self._holder.pid}/ns/net", os.O_RDONLY)

    def _residents(self) -> list[int]:
        """Every process in its network, whoever started it."""
        if self._network is None:
            return []
        own = Path(f"/proc/self/fd/{self._network}").readlink()
        everyone = processes.survey(lambda pid: Path(f"/proc/{pid}/ns/net").readlink())
        return [pid for pid, network in everyone if network == own]

    def _say(self, line: str) -> None:
        with (self.folder / CONSOLE).open("a") as console:
            print(line, file=console)


def _cpus(guest: Guest) -> list[int]:
    return sorted({cpu for cpus in on_this_machine(guest).cpus for cpu in cpus})


def _pinned(guest: Guest) -> list[str]:
    return ["taskset", "--cpu-list", listed(_cpus(guest))]


def _sysctls() -> dict[str, int | str]:
    return {
        "ipv6/conf/default/disable_ipv6": 1,
        "ipv6/conf/default/accept_dad": 0,
        "ipv4/ip_forward": 0,
        "ipv4/ping_group_range": f"0 {kernel.last_group()}",
    }


def _addressing(guest: Guest) -> Iterator[str]:
    """The first interface that has a gateway takes the default route."""
    yield "link set lo up"
    for number, interface in enumerate(guest.interfaces):
        yield f"link set eth{number} up"
        for address in filter(None, (interface.address, interface.address6)):
            yield f"address add {address} dev eth{number}"
        for gateway in filter(None, (interface.gateway, interface.gateway6)):
            yield f"route add default via {gateway} dev eth{number} metric {number + 1}"
