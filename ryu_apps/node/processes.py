"""A guest's processes. They outlive the agent, and a later one finds them by a file."""

from __future__ import annotations

import os
import select
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from ryu_apps.errors import UnavailableError
from ryu_apps.home import search_path
from ryu_apps.node.programs import require
from ryu_apps.processes import await_end

T = TypeVar("T")

_STARTING_SECONDS, _DYING_SECONDS = 120, 30
_LONGEST_COMPLAINT = 500
_PARENT, _START_TIME = 1, 19
"""Places in /proc/PID/stat, counted from the state."""


def _stat(pid: int) -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/stat").read_bytes()).rpartition(")")[2].split()


def _identity(pid: int) -> str:
    """What no later process with that id has. A zombie has none."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        if (stat := _stat(pid))[0] not in "ZX":
            return f"{pid} {stat[_START_TIME]} {boot}"
    return ""


def survey(read: Callable[[int], T]) -> Iterator[tuple[int, T]]:
    """Something of every other process."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (pid := int(process.name)) != os.getpid():
                yield pid, read(pid)


def kill(pids: Iterable[int]) -> None:
    """Returns once they have ended, and so hold no disk or device."""
    with ExitStack() as opened:
        dying = []
        for pid in pids:
            with suppress(ProcessLookupError):
                opened.callback(os.close, handle := os.pidfd_open(pid))
                signal.pidfd_send_signal(handle, signal.SIGKILL)
                dying.append((pid, handle))
        for pid, handle in dying:
            ended = select.poll()
            ended.register(handle)
            if not ended.poll(_DYING_SECONDS * 1000):
                raise UnavailableError(f"process {pid} does not end")


def pin(pids: Iterable[int], cpus_for: Callable[[str], Collection[int]]) -> None:
    """Set the affinity of each thread, by its name."""
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                with suppress(FileNotFoundError, ProcessLookupError):
                    name = os.fsdecode((thread / "comm").read_bytes()).strip()
                    os.sched_setaffinity(int(thread.name), cpus_for(name))


class Process:
    """The one process, if any, that the file `record` names. What it prints goes to `log`."""

    def __init__(self, record: Path, log: Path) -> None:
        self._record, self._log = record, log
        self._identity = record.read_text() if record.exists() else ""
        self._child: subprocess.Popen[bytes] | None = None
        self._printed_from = 0

    @property
    def pid(self) -> int:
        return int(self._identity.partition(" ")[0] or 0)

    @property
    def alive(self) -> bool:
        return bool(self._identity) and _identity(self.pid) == self._identity

    def start(self, command: Sequence[str], *, sockets: Collection[int] = (), **env: str) -> None:
        # It waits until it is on record, so an agent that is killed leaves none unaccounted for.
        gate = [require("sh"), "-c", 'read go && exec "$@"', "sh"]
        with self._log.open("ab") as output:
            self._printed_from = output.tell()
            self._child = subprocess.Popen(
                [*gate, require(command[0]), *command[1:]],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._record.parent,
                env={"PATH": search_path(), **env},
                pass_fds=sockets,
                start_new_session=True,
            )
        self._identity = _identity(self._child.pid)
        self._record.write_text(self._identity)
        self.tell("")

    def tell(self, line: str) -> None:
        if self._child and self._child.stdin:
            with suppress(BrokenPipeError):
                self._child.stdin.write(f"{line}\n".encode())

    def hang_up(self) -> None:
        if self._child and self._child.stdin:
            self._child.stdin.close()

    def expect(self, words: str) -> None:
        """Wait until it has printed this. If it ends first, its last words are the error."""
        deadline, pause = time.monotonic() + _STARTING_SECONDS, 0.001
        while True:
            hopeful = self.alive and time.monotonic() < deadline
            printed = self._log.read_bytes()[self._printed_from :].decode(errors="replace")
            if words in printed:
                return
            if not hopeful:
                said = [line for line in printed.splitlines() if not line.startswith("{")]
                raise UnavailableError(" ".join(said)[-_LONGEST_COMPLAINT:] or "it did not start")
            time.sleep(pause)
            pause = min(pause * 1.3, 0.05)

    def family(self) -> list[int]:
        """It and its descendants."""
        if not self.alive:
            return []
        children = defaultdict(list)
        for pid, stat in survey(_stat):
            children[int(stat[_PARENT])].append(pid)
        found = [self.pid]
        for pid in found:
            found.extend(children[pid])
        return found

    def end(self) -> None:
        kill(self.family())
        self.hang_up()
        if self._child:
            await_end(self._child)
        self._child, self._identity = None, ""
        self._record.unlink(missing_ok=True)
