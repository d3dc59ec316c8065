"""One guest on a node, from its first file to its last. One thread at a time may drive it."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal
from uuid import UUID

import msgspec
from msgspec.structs import replace

from ryu_apps.compute.drivers import ports
from ryu_apps.compute.drivers.driver import CONSOLE, Driver
from ryu_apps.compute.drivers.namespace import NamespaceDriver
from ryu_apps.compute.drivers.virtual import QemuDriver
from ryu_apps.compute.protocol import MAX_CONSOLE_BYTES, Guest, Report
from ryu_apps.errors import InvalidError, RyushiftError

SERVERS, VOLUMES = "servers", "volumes"
"""In a node's folder."""

_RECORD, _RUNS, _HAS_RUN = "guest.json", "runs", "has-run"
_LONGEST_CONSOLE = 10 * MAX_CONSOLE_BYTES
_DRIVERS = {"namespace": NamespaceDriver, "qemu": QemuDriver}


def file_name(identifier: str) -> str:
    """The id of a guest or a volume, which becomes part of a path."""
    with suppress(ValueError):
        if str(UUID(identifier)) == identifier:
            return identifier
    raise InvalidError(f"{identifier!r} is not a UUID")


class Instance:
    def __init__(self, guest: Guest, node_folder: Path, switch: ports.Switch) -> None:
        self.guest = guest
        self._folder = node_folder / SERVERS / file_name(guest.id)
        self._switch = switch
        self.driver: Driver = _DRIVERS[guest.image.driver](self._folder, node_folder / VOLUMES)
        runs = (self._folder / _RUNS).exists() and self.driver.alive
        self.state: Literal["plugged", "running", "stopped"] | None = "running" if runs else None
        self._failure: Report | None = None
        self._pinned: object = None

    @classmethod
    def recover(cls, folder: Path, switch: ports.Switch) -> Instance | None:
        """What an earlier agent left in this folder."""
        if not (folder / _RECORD).exists():
            shutil.rmtree(folder, ignore_errors=True)
            return None
        guest = msgspec.json.decode((folder / _RECORD).read_bytes(), type=Guest)
        return cls(guest, folder.parents[1], switch)

    @property
    def has_exited(self) -> bool:
        return self.state == "running" and not self.driver.alive

    def follow(self, guest: Guest) -> Report:
        """Bring it as far as is wanted, and say where it stands."""
        self.guest = guest
        try:
            if not self._failure:
                self._advance(guest)
        except (RyushiftError, OSError) as error:
            if (self._folder / _HAS_RUN).exists():
                raise  # its disks hold data by now, so it is tried again here and not given up
            unusable = isinstance(error, InvalidError)
            self._failure = Report(guest.id, "failed", str(error), retry=not unusable)
        if self._failure:
            self.destroy()
        return self._failure or Report(guest.id, self.state or "stopped")

    def destroy(self) -> None:
        """Leave nothing but its volumes."""
        self.state = None
        if self._folder.exists():
            self._halt()
            shutil.rmtree(self._folder)

    def console(self) -> str:
        return self._console_tail().decode(errors="replace").replace("\r\n", "\n")

    def trim_console(self) -> None:
        """Any thread may call. The guest appends, so it carries on at the new end."""
        with suppress(OSError), (self._folder / CONSOLE).open("r+b") as console:
            if os.fstat(console.fileno()).st_size > _LONGEST_CONSOLE:
                console.write(self._console_tail())
                console.truncate()

    def _console_tail(self) -> bytes:
        with suppress(FileNotFoundError), (self._folder / CONSOLE).open("rb") as console:
            console.seek(max(0, os.fstat(console.fileno()).st_size - MAX_CONSOLE_BYTES))
            return console.read(MAX_CONSOLE_BYTES)
        return b""

    def _advance(self, guest: Guest) -> None:
        if self.has_exited or guest.wanted == "stopped" or self.state == "stopped":
            self.state = "stopped"
            self._halt()
        if self.state is None:
            self._prepare(guest)
            self.state = "plugged"
        cpus = guest.cpus, guest.emulator_cpus
        if self.state == "plugged" and guest.wanted == "running":
            self.state = None  # a start that fails is followed by a fresh preparation
            self.driver.start(guest)
            for mark in (_RUNS, _HAS_RUN):
                (self._folder / mark).touch()
            self.state = "running"
        if self.state == "running" and self._pinned != cpus:
            self.driver.pin(guest)
            self._pinned = cpus

    def _prepare(self, guest: Guest) -> None:
        for disk in guest.disks:
            if disk.volume:
                file_name(disk.volume)
        if self._folder.exists():
            self._halt()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # The record comes first, so that whatever follows can be found and undone.
        draft = self._folder / f"{_RECORD}.draft"
        draft.write_bytes(msgspec.json.encode(replace(guest, user_data=b"")))
        draft.rename(self._folder / _RECORD)
        self._pinned = guest.cpus, guest.emulator_cpus
        self.driver.prepare(guest)
        ports.plug(self._switch, guest)

    def _halt(self) -> None:
        self.driver.halt()
        (self._folder / _RUNS).unlink(missing_ok=True)
        ports.unplug(self._switch, self.guest)
