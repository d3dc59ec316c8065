"""The controllers that a lab starts for itself: one on SQLite, or several on an etcd."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from ryu_apps import settings
from ryu_apps.home import ensure_token, hand_over, search_path
from ryu_apps.lab.registry import APP_ERRORS, Order
from ryu_apps.loopback import LOOPBACK, reserve_port
from ryu_apps.state.store.local_etcd import LocalEtcd

Child = subprocess.Popen[bytes]

TOKEN_FOLDER = "controller"
"""In the lab's folder."""

_USUAL_OPENFLOW_PORT, _USUAL_API_PORT = 6653, 8080
_APP_GUARD = "ryu_apps.lab.app_guard"
_MORTAL = ("setpriv", "--pdeathsig", "KILL")
_FOR_OTHER_CONTROLLERS = ("RYUSHIFT_TOPOLOGY", "RYUSHIFT_STORE", "RYUSHIFT_ETCD", "RYUSHIFT_NAME")
"""Prefixes of the user's settings that would lead a lab's controller to a real cluster."""


def spawn(command: list[str], log: Path, directory: str | None = None, **environment: str) -> Child:
    """Start a process that cannot outlive this one."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_FOR_OTHER_CONTROLLERS)
    }
    with log.open("ab") as output:
        hand_over(log)
        return subprocess.Popen(
            [*_MORTAL, *command],
            cwd=directory,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={**inherited, "PATH": search_path(), **environment},
        )


class Controllers:
    """Starts them. `order` gains their addresses, and `processes` has them and any etcd by name."""

    def __init__(self, order: Order, folder: Path, held: ExitStack) -> None:
        self._folder = folder
        self._variables = {
            "RYUSHIFT_TOKEN": (token := ensure_token(folder / TOKEN_FOLDER)),
            # People change a lab's flows by hand on purpose.
            "RYUSHIFT_REPAIR": settings.LAB_REPAIR.text,
            "PYTHONUNBUFFERED": "1",  # for what apps print
        }
        self.processes: dict[str, Child] = {}
        names = ["controller"]
        if order.controllers > 1:
            etcd = held.enter_context(LocalEtcd(folder / "etcd", launcher=_MORTAL))
            self._variables.update(etcd.protect())
            self.processes["etcd"], self._variables["RYUSHIFT_STORE"] = etcd.processes[0], etcd.url
            names = [f"controller-{number + 1}" for number in range(order.controllers)]
        self._ports = {
            name: [
                _own_port(usual + number if order.usual_ports else 0, held)
                for usual in (_USUAL_OPENFLOW_PORT, _USUAL_API_PORT)
            ]
            for number, name in enumerate(names)
        }
        self.order = order._replace(
            openflow=",".join(f"tcp:{LOOPBACK}:{port}" for port, _ in self._ports.values()),
            url=",".join(f"http://{LOOPBACK}:{port}" for _, port in self._ports.values()),
            token=token,
        )
        held.callback(self._kill)
        self.restart()

    def restart(self) -> None:
        """Kill those that run, and start all on their stores. They read the apps' files anew."""
        self._kill()
        (self._folder / APP_ERRORS).unlink(missing_ok=True)
        apps = [_APP_GUARD, *self.order.apps] if self.order.apps else []
        # An app's relative paths are the user's.
        directory = self.order.directory if apps and Path(self.order.directory).is_dir() else None
        for name, (openflow, api) in self._ports.items():
            ports = ["--ofp-tcp-listen-port", str(openflow), "--wsapi-port", str(api)]
            self.processes[name] = spawn(
                _command(ports, apps),
                self._folder / f"{name}.log",
                directory,
                RYUSHIFT_HOME=str(self._folder / name),
                RYUSHIFT_NAME=name,
                **self._variables,
            )

    def _kill(self) -> None:
        for name in self._ports.keys() & self.processes.keys():
            self.processes[name].kill()
            self.processes[name].wait()


def _own_port(wanted: int, held: ExitStack) -> int:
    """`wanted` if it is free, or else any free port."""
    try:
        port = reserve_port(held, wanted)
        # Two labs that start at once may both be granted the port that they want.
        held.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0ryushift-port-{port}")
    except OSError:
        if not wanted:
            raise
        return _own_port(0, held)
    return port


def _command(options: list[str], apps: list[str]) -> list[str]:
    script = Path(sysconfig.get_path("scripts"), "ryu-manager")
    if find_spec("ryu") and script.exists():
        return [sys.executable, str(script), *options, "ryu_apps.controller", *apps]
    return [sys.executable, "-m", "ryu_apps.controller", *options, *apps]
