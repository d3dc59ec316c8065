"""The lab's one process in the host's namespaces: parent of the controllers and the init process.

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
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ryu_apps.errors import ConflictError, RyushiftError
from ryu_apps.home import hand_over, home, make_folder
from ryu_apps.lab import controllers, machine, registry
from ryu_apps.lab.controllers import Child
from ryu_apps.lab.registry import API_SOCKET, OPENFLOW_SOCKET, Order, Record
from ryu_apps.lab.relay import relay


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
    for leftover in folder.iterdir():
        if leftover.is_dir():
            shutil.rmtree(leftover)
        elif leftover.name != registry.LOCK:
            leftover.unlink()
    return folder


def _start_init(order: Order, folder: Path, held: ExitStack) -> Child:
    (folder / registry.LAYOUT).write_text(order.layout)
    # The shell is the namespace's first process, and so reaps its orphans.
    commands = "run" if order.allow_commands else "skip"
    reconciler = (sys.executable, "-m", "ryu_apps.lab.init", str(folder), order.directory, commands)
    command = machine.private("sh", "-c", '"$@"; exit', "ryushift-lab", *reconciler)
    process = controllers.spawn(command, folder / registry.LOG, RYUSHIFT_TOKEN=order.token)

    def stop() -> None:
        try:
            process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            process.kill()

    held.callback(stop)
    return process


async def _open_relays(order: Order, folder: Path) -> None:
    for number, target in enumerate(order.openflow.split(","), 1):
        switch, name = urlsplit(target.replace("tcp:", "//", 1)), OPENFLOW_SOCKET.format(number)
        # OVS redials after a second, so it is nearly always on the line when a controller returns.
        await relay(folder, name, str(switch.hostname), switch.port or 0, patience=0.9)
    for number, api in enumerate(map(urlsplit, order.url.split(",")), 1):
        tls = api.scheme == "https"
        port = api.port or (443 if tls else 80)
        await relay(folder, API_SOCKET.format(number), str(api.hostname), port, tls=tls)


async def _supervise(order: Order, held: ExitStack) -> None:
    loop, ended, detached = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, ended.set)

    folder = _claim(order.name, held)
    token_home = home()
    own: dict[str, Child] = {}
    if not order.openflow:
        started = controllers.Controllers(order, folder, held)
        order, own = started.order, started.processes
        token_home = folder / controllers.TOKEN_FOLDER
    await _open_relays(order, folder)
    reconciler = _start_init(order, folder, held)
    record = Record(order.name, order.url, order.openflow, token_home, os.getpid(), os.geteuid())

    def publish() -> None:
        pids = {name: child.pid for name, child in own.items()}
        hand_over(record._replace(processes=pids).write())

    def restart() -> None:
        started.restart()
        (folder / registry.FAILED).unlink(missing_ok=True)
        publish()

    if own:
        loop.add_signal_handler(registry.RESTART, restart)
    publish()
    print(flush=True)

    def hear_starter() -> None:
        loop.remove_reader(sys.stdin)
        (detached if sys.stdin.buffer.readline() else ended).set()

    loop.add_reader(sys.stdin, hear_starter)
    # While the starter is there, a lab that has failed waits for it to read the logs.
    while not ended.is_set() and not (detached.is_set() and reconciler.poll() is not None):
        if [child for child in (reconciler, *own.values()) if child.poll() is not None]:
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
