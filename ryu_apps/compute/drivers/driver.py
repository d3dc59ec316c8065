"""What the two drivers have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path

from ryu_apps.compute.protocol import Guest

CONSOLE = "console.log"


class Driver(ABC):
    """Runs one guest. All that it makes, but for volumes and devices, lies in `folder`."""

    def __init__(self, folder: Path, volumes: Path) -> None:
        self.folder, self.volumes = folder, volumes

    @property
    @abstractmethod
    def alive(self) -> bool:
        """Whether a guest that was started still runs."""

    @property
    def pid(self) -> int | None:
        """A process whose namespaces are the guest's, if a program can be run in it."""
        return None

    @abstractmethod
    def prepare(self, guest: Guest) -> None:
        """Make the disks that are missing, and a device for each port."""

    @abstractmethod
    def start(self, guest: Guest) -> None: ...

    @abstractmethod
    def pin(self, guest: Guest) -> None:
        """Hold it to the CPUs that it now has."""

    @abstractmethod
    def halt(self) -> None:
        """End its processes, however far it came."""
