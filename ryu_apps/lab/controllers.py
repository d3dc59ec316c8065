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
from ryu_apps.lab.registry import Order
from ryu_apps.loopback import LOOPBACK, reserve_port
from ryu_apps.state.store.local_etcd import LocalEtcd

Child = subprocess.Popen[bytes]

TOKEN_FOLDER = "controller"
"""In the lab's folder."""

_USUAL_OPENFLOW_PORT, _USUAL_API_PORT = 6653, 8080
_MORTAL = ("setpriv", "--pdeathsig", "KILL")
_FOR_OTHER_CONTROLLERS = ("RYUSHIFT_TOPOLOGY", "RYUSHIFT_STORE", "RYUSHIFT_ETCD", "RYUSHIFT_NAME")
"""Prefixes of the user's settings that would lead a lab's controller to a real cluster."""


def spawn(command: list[str], log: Path, **environment: str) -> Child:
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
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={**inherited, "PATH": search_path(), **environment},
        )


def start(order: Order, folder: Path, held: ExitStack) -> tuple[Order, dict[str, Child]]:
    """The order with the controllers' addresses filled in, and the processes by name."""
    variables = {
        "RYUSHIFT_TOKEN": ensure_token(folder / TOKEN_FOLDER),
        # People change a lab's flows by hand on purpose.
        "RYUSHIFT_REPAIR": settings.LAB_REPAIR.text,
    }
    names, processes, targets, urls = ["controller"], {}, [], []
    if order.controllers > 1:
        etcd = held.enter_context(LocalEtcd(folder / "etcd", launcher=_MORTAL))
        variables.update(etcd.protect())
        processes["etcd"], variables["RYUSHIFT_STORE"] = etcd.processes[0], etcd.url
        names = [f"controller-{number + 1}" for number in range(order.controllers)]
    for number, name in enumerate(names):
        openflow, api = (
            _own_port(usual + number if order.usual_ports else 0, held)
            for usual in (_USUAL_OPENFLOW_PORT, _USUAL_API_PORT)
        )
        processes[name] = controller = spawn(
            [*_command(), "--ofp-tcp-listen-port", str(openflow), "--wsapi-port", str(api)],
            folder / f"{name}.log",
            RYUSHIFT_HOME=str(folder / name),
            RYUSHIFT_NAME=name,
            **variables,
        )
        held.callback(controller.wait)
        held.callback(controller.kill)
        targets.append(f"tcp:{LOOPBACK}:{openflow}")
        urls.append(f"http://{LOOPBACK}:{api}")
    token = variables["RYUSHIFT_TOKEN"]
    return order._replace(openflow=",".join(targets), url=",".join(urls), token=token), processes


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


def _command() -> list[str]:
    script = Path(sysconfig.get_path("scripts"), "ryu-manager")
    if find_spec("ryu") and script.exists():
        return [sys.executable, str(script), "ryu_apps.controller"]
    return [sys.executable, "-m", "ryu_apps.controller"]
