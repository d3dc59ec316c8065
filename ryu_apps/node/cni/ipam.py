"""Which container has which address, kept on disk."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import msgspec
from msgspec import Struct

from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.node.host.record import write_whole
from ryu_apps.resources.kubernetes.sandboxes import Sandbox, SandboxList
from ryu_apps.state.addresses import ip_text
from ryu_apps.state.pools import host_numbers


class _Stored(Struct, frozen=True):
    sandboxes: tuple[Sandbox, ...] = ()
    """Oldest first."""
    last: int = 0
    """The address that was given last."""
    epoch: int = 0
    """The high bits of a list's serial. It grows each time that an agent starts."""


class Ipam:
    """Gives addresses in turn, so that one comes round again as late as can be.

    Any thread may call. A change is on disk before its method returns.
    """

    def __init__(self, file: Path) -> None:
        self._file, self._lock, self._lists = file, threading.Lock(), 0
        try:
            old = msgspec.json.decode(file.read_bytes(), type=_Stored)
        except FileNotFoundError:
            old = _Stored()
        except msgspec.DecodeError as error:
            advice = "drain the node, and delete the file"
            raise InvalidError(f"{file} is damaged ({error}); {advice}") from None
        # The clock keeps serials growing even if the file was lost.
        self._store(_Stored(old.sandboxes, old.last, max(old.epoch + 1, int(time.time()))))

    @property
    def sandboxes(self) -> tuple[Sandbox, ...]:
        return self._stored.sandboxes

    def find(self, container: str) -> Sandbox | None:
        return next((one for one in self.sandboxes if one.container == container), None)

    def listed(self, awaited: str = "") -> SandboxList:
        with self._lock:
            self._lists += 1
            return SandboxList(self.sandboxes, (self._stored.epoch << 30) + self._lists, awaited)

    def allocate(
        self, container: str, pod: tuple[str, str, str], subnet: str, in_use: Callable[[str], bool]
    ) -> Sandbox:
        """`pod` is its namespace, name and UID. An address that is `in_use` is passed over."""
        numbers = host_numbers(subnet, skip=1)
        with self._lock:
            old = self._stored
            taken = {one.address for one in old.sandboxes}
            turn = numbers.index(old.last) + 1 if old.last in numbers else 0
            for number in chain(numbers[turn:], numbers[:turn]):
                if (address := ip_text(number)) not in taken and not in_use(address):
                    sandbox = Sandbox(container, *pod, address)
                    self._store(_Stored((*old.sandboxes, sandbox), number, old.epoch))
                    return sandbox
        raise UnavailableError(f"all {len(numbers)} addresses of the node's {subnet} are in use")

    def release(self, container: str) -> None:
        with self._lock:
            old = self._stored
            kept = tuple(one for one in old.sandboxes if one.container != container)
            self._store(_Stored(kept, old.last, old.epoch))

    def _store(self, stored: _Stored) -> None:
        write_whole(self._file, msgspec.json.encode(stored))
        self._stored = stored
