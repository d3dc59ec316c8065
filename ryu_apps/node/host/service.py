"""Runs the node's reconciler: as a systemd service where systemd runs, or in the background."""

from __future__ import annotations

import fcntl
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path

from ryu_apps import settings
from ryu_apps.errors import ConflictError
from ryu_apps.home import home, search_path
from ryu_apps.node import processes
from ryu_apps.node.host.record import OWN_NETWORK, folder, write
from ryu_apps.node.programs import run

_UNIT = Path("/etc/systemd/system/ryushift-node.service")
_PID, _TROUBLE, _LOG = "agent.pid", "trouble", "agent.log"
_COMMAND = (sys.executable, "-m", "ryu_apps.cli")


def unit(name: str, environment: dict[str, str] | None = None) -> str:
    """The unit of the `node` or the `controller`, made to run this installation."""
    text = (files(__package__) / f"ryushift-{name}.service").read_text()
    settings = "".join(
        f"Environment={_quoted(f'{k}={v}')}\n" for k, v in (environment or {}).items()
    )
    command = " ".join((_quoted(_COMMAND[0]), *_COMMAND[1:]))
    return text.replace("ExecStart=ryushift", f"{settings}ExecStart={command}")


def _quoted(word: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f]', lambda odd: f"\\x{ord(odd[0]):02x}", word)
    return f'"{escaped.replace("%", "%%")}"'


def has_systemd() -> bool:
    """Under `ip netns exec` there may be one, which would run the node in another network."""
    with suppress(OSError):
        return Path("/run/systemd/system").is_dir() and OWN_NETWORK.samefile("/proc/1/ns/net")
    return False


def log_place() -> str:
    return f"`journalctl -u {_UNIT.stem}`" if has_systemd() else str(folder() / _LOG)


def last_words() -> str:
    """Of a reconciler that ran in the background."""
    return " ".join((folder() / _LOG).read_text(errors="replace").splitlines()[-2:])


def start() -> subprocess.Popen[bytes] | None:
    """In place of any that runs. It is given no token. Returns the process, if that is a child."""
    _end()
    environment = {"RYUSHIFT_HOME": str(home())} if settings.HOME.text else {}
    if path := os.environ.get("PYTHONPATH"):
        environment["PYTHONPATH"] = path
    if has_systemd():
        _UNIT.write_text(unit("node", environment))
        run("systemctl", "daemon-reload")
        run("systemctl", "enable", "--now", _UNIT.name)
        return None
    with (folder() / _LOG).open("ab") as log:
        return subprocess.Popen(
            [*_COMMAND, "node", "run"], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            cwd="/", env={**environment, "PATH": search_path()}, start_new_session=True,
        )  # fmt: skip


def remove() -> None:
    _end()
    if has_systemd() and _UNIT.exists():
        run("systemctl", "disable", _UNIT.name)
        _UNIT.unlink()
        run("systemctl", "daemon-reload")


def _end() -> None:
    """Its servers run on. A program that it has started, which shares its group, does not."""
    if has_systemd() and _UNIT.exists():
        run("systemctl", "stop", _UNIT.name)
    if reconciler := pid():
        groups = dict(processes.survey(os.getpgid))
        processes.kill([reconciler, *(one for one, group in groups.items() if group == reconciler)])
    (folder() / _TROUBLE).unlink(missing_ok=True)


@contextmanager
def sole_keeper() -> Iterator[None]:
    """For the reconciler to hold while it runs, however it was started."""
    with (folder() / _PID).open("a") as file:
        if other := pid():
            raise ConflictError(f"the node's agent already runs, as process {other}")
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        (folder() / _TROUBLE).unlink(missing_ok=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def pid() -> int | None:
    """The reconciler's. The lock tells it from a process that has its number after a reboot."""
    with suppress(FileNotFoundError), (folder() / _PID).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(file.read())
    return None


def report(trouble: str) -> None:
    write(_TROUBLE, trouble.encode())


def trouble() -> str | None:
    """What the reconciler finds wrong, if anything; None until it has first tried."""
    with suppress(FileNotFoundError):
        return (folder() / _TROUBLE).read_text()
    return None
