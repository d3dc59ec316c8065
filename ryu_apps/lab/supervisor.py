"""The lab's one process in the host's namespaces: parent of the controller and of the keeper.

It answers its `Order` with one line: empty, or why it refuses. When its standard input ends it
takes the lab down, unless a line came first. So a starter that is killed leaves nothing behind.
"""

from __future__ import annotations

import asyncio
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from ryu_apps.errors import ConflictError, RyushiftError
from ryu_apps.home import ensure_token, hand_over, home, make_folder
from ryu_apps.lab import machine, registry
from ryu_apps.lab.registry import API_SOCKET, OPENFLOW_SOCKET, Order, Record
from ryu_apps.lab.relay import relay

Child = subprocess.Popen[bytes]

_LOOPBACK = "127.0.0.1"
_USUAL_OPENFLOW_PORT, _USUAL_API_PORT = 6653, 8080


def _claim(name: str, held: ExitStack) -> Path:
    """Lock the lab's folder, and clear it of what a killed lab left."""
    folder = registry.lab_folder(name)
    # Whoever asks whether the lab runs holds the lock for a moment.
    for _ in range(50):
        with suppress(BlockingIOError), ExitStack() as attempt:
            lock = attempt.enter_context((make_folder(folder) / registry.LOCK).open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            hand_over(folder / registry.LOCK)
            held.enter_context(attempt.pop_all())
            break
        time.sleep(0.01)
    else:
        raise ConflictError(
            f"lab {name!r} is already running; end it with `ryushift lab down --name {name}`, "
            "or give this one another --name"
        )
    held.callback(shutil.rmtree, folder, ignore_errors=True)
    shutil.rmtree(folder / "controller", ignore_errors=True)
    for leftover in folder.iterdir():
        if leftover.name != registry.LOCK:
            leftover.unlink()
    return folder


def _reserve_port(wanted: int, held: ExitStack) -> int:
    """`wanted` if it is free, or else any free port."""
    try:
        with socket.create_server((_LOOPBACK, wanted)) as trial:
            port: int = trial.getsockname()[1]
        # Ryu listens with SO_REUSEPORT, so two labs starting at once would share a port unawares.
        held.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0ryushift-port-{port}")
    except OSError:
        if not wanted:
            raise
        return _reserve_port(0, held)
    return port


def _controller_command() -> list[str]:
    script = Path(sysconfig.get_path("scripts"), "ryu-manager")
    if find_spec("ryu") and script.exists():
        return [sys.executable, str(script), "ryu_apps.controller"]
    return [sys.executable, "-m", "ryu_apps.controller"]


def _spawn(command: list[str], log: Path, **environment: str) -> Child:
    """Start a process that cannot outlive this one."""
    inherited = {key: value for key, value in os.environ.items() if key != "RYUSHIFT_TOPOLOGY"}
    with log.open("ab") as output:
        hand_over(log)
        return subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env={**inherited, "PATH": machine.search_path(), **environment},
        )


def _start_controller(order: Order, folder: Path, held: ExitStack) -> tuple[Order, Child]:
    openflow = _reserve_port(_USUAL_OPENFLOW_PORT if order.usual_ports else 0, held)
    api = _reserve_port(_USUAL_API_PORT if order.usual_ports else 0, held)
    token = ensure_token(folder / "controller")
    ports = ["--ofp-tcp-listen-port", str(openflow), "--wsapi-port", str(api)]
    controller = _spawn(
        [*_controller_command(), *ports],
        folder / registry.CONTROLLER_LOG,
        RYUSHIFT_HOME=str(folder / "controller"),
        RYUSHIFT_REPAIR="manual",
    )
    held.callback(controller.wait)
    held.callback(controller.kill)
    target, url = f"tcp:{_LOOPBACK}:{openflow}", f"http://{_LOOPBACK}:{api}"
    return order._replace(openflow=target, url=url, token=token), controller


def _start_keeper(order: Order, folder: Path, held: ExitStack) -> Child:
    # The shell is the namespace's first process, and so reaps its orphans.
    keeper = (sys.executable, "-m", "ryu_apps.lab.inside", str(folder), order.directory)
    command = machine.private("sh", "-c", '"$@"; exit', "ryushift-lab", *keeper)
    process = _spawn(command, folder / registry.LOG, RYUSHIFT_TOKEN=order.token)

    def stop() -> None:
        try:
            process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            process.kill()

    held.callback(stop)
    return process


async def _open_relays(order: Order, folder: Path) -> None:
    switch, api = urlsplit(order.openflow.replace("tcp:", "//", 1)), urlsplit(order.url)
    # OVS redials after a second, so it is nearly always on the line when the controller returns.
    await relay(
        folder, OPENFLOW_SOCKET.format(1), str(switch.hostname), switch.port or 0, patience=0.9
    )
    tls = api.scheme == "https"
    await relay(folder, API_SOCKET, str(api.hostname), api.port or (443 if tls else 80), tls=tls)


async def _supervise(order: Order, held: ExitStack) -> None:
    loop, ended, detached = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, ended.set)

    folder = _claim(order.name, held)
    token_home, controller = home(), None
    if not order.openflow:
        order, controller = _start_controller(order, folder, held)
        token_home = folder / "controller"
    await _open_relays(order, folder)
    keeper = _start_keeper(order, folder, held)
    record = Record(order.name, order.url, order.openflow, token_home, os.getpid(), os.geteuid())
    hand_over(record.write())
    print(flush=True)

    def hear_starter() -> None:
        loop.remove_reader(sys.stdin)
        (detached if sys.stdin.buffer.readline() else ended).set()

    loop.add_reader(sys.stdin, hear_starter)
    # While the starter is there, a lab that has failed waits for it to read the logs.
    while not ended.is_set() and not (detached.is_set() and keeper.poll() is not None):
        if any(child and child.poll() is not None for child in (keeper, controller)):
            (folder / registry.FAILED).touch()
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(ended.wait(), 0.5)


def main() -> None:
    order = Order(*json.loads(sys.stdin.buffer.readline()))
    try:
        with ExitStack() as held:
            asyncio.run(_supervise(order, held))
    except (RyushiftError, OSError) as error:
        print(error, flush=True)


if __name__ == "__main__":
    main()
