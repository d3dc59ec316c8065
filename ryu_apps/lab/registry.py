"""Which labs are running. Each has a folder, which its supervisor keeps locked while it lives."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ryu_apps import settings
from ryu_apps.errors import InvalidError
from ryu_apps.home import home

DEFAULT_NAME = "default"
MAX_CONTROLLERS = 9
RECORD, LOCK, LOG, LAYOUT = "lab.json", "lock", "lab.log", "underlay.json"
FAILED = "failed"
"""Appears when the init process or one of the lab's own controllers has ended."""
RESTART = signal.SIGUSR1
"""Has a supervisor restart its controllers."""
APP_ERRORS = "app-errors.log"
"""The tracebacks of users' apps, since the controllers last started."""
CONTROL_SOCKET, API_SOCKET, OPENFLOW_SOCKET = "control.sock", "api-{}.sock", "openflow-{}.sock"
"""The last two take the number of a controller."""


class Order(NamedTuple):
    """What a supervisor is to start."""

    name: str
    directory: str
    """Where pods' commands start."""
    openflow: str = ""
    """With `url` and `token`, controllers that are already running, separated by commas."""
    url: str = ""
    token: str = ""
    usual_ports: bool = False
    controllers: int = 1
    """How many to start otherwise."""
    allow_commands: bool = False
    apps: Sequence[str] = ()
    """Ryu apps for those controllers to run beside ours."""
    layout: str = "{}"
    """The underlay's `Layout`, as JSON."""


class Record(NamedTuple):
    name: str
    url: str
    openflow: str
    """The controller's address, as `tcp:HOST:PORT`. Here and in `url`, commas separate several."""
    home: Path
    """Where the controller's token is."""
    pid: int
    """The supervisor's."""
    uid: int
    """Whoever started the lab: for anyone but root, it lives in a user namespace."""
    processes: Mapping[str, int] = {}
    """The ids of the controllers that it started, and of their etcd, by name."""

    @property
    def folder(self) -> Path:
        return lab_folder(self.name)

    @property
    def controller_logs(self) -> list[Path]:
        return sorted(self.folder.glob("controller*.log"))

    def write(self) -> Path:
        draft = self.folder / f"{RECORD}.new"
        draft.write_text(json.dumps(self._asdict(), default=str))
        return draft.replace(self.folder / RECORD)


def lab_folder(name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name, re.ASCII):
        raise InvalidError(
            f"{name!r} cannot name a lab: use up to 63 letters, digits, '-', '_' and '.'"
        )
    return home() / "labs" / name


def _is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _read(folder: Path) -> Record | None:
    try:
        fields = json.loads((folder / RECORD).read_text())
    except OSError:
        return None
    return Record(**{**fields, "home": Path(fields["home"])}) if _is_locked(folder) else None


def all_running() -> list[Record]:
    return list(filter(None, map(_read, sorted(home().glob("labs/*")))))


def running(name: str | None = None) -> Record | None:
    """The lab of that name, or of `RYUSHIFT_LAB`; else the default lab, or the only one."""
    if name := name or settings.LAB.text:
        return _read(lab_folder(name))
    labs = {record.name: record for record in all_running()}
    if len(labs) > 1 and DEFAULT_NAME not in labs:
        raise InvalidError(
            f"several labs are running ({', '.join(labs)}); choose with --name or RYUSHIFT_LAB"
        )
    return labs.get(DEFAULT_NAME) or next(iter(labs.values()), None)


def sweep(name: str) -> None:
    """Remove the folder of a lab that was killed."""
    if not _is_locked(folder := lab_folder(name)):
        shutil.rmtree(folder, ignore_errors=True)


def relays(folder: Path, name: str) -> list[Path]:
    """The sockets of one kind, one for each controller."""
    return sorted(folder.glob(name.format("*")))


@contextmanager
def socket_path(folder: Path, name: str) -> Iterator[str]:
    """A way to a socket that fits in the 107 bytes allowed, however deep its folder lies."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}/{name}"
    finally:
        os.close(descriptor)
