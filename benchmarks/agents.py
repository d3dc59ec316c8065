"""Real node agents, each with its own process, network namespace and nftables table."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ryu_apps import settings
from ryu_apps.api.client import Client
from ryu_apps.home import search_path
from ryu_apps.lab.relay import relay
from ryu_apps.memory import tune_collector
from ryu_apps.node.agent import Agent
from tests.support.controller import Controller
from tests.support.waiting import eventually

_PROGRAM = (sys.executable, "-m", __spec__.name)
_ALONE = ("unshare", "--net", *(["--map-root-user"] if os.geteuid() else []))
_SOCKET = "api.sock"


@contextmanager
def agents(controller: Controller, nodes: Iterable[str]) -> Iterator[list[int]]:
    """Gives their process ids, once each has confirmed the cluster as it is."""
    env = controller.env | {"PATH": search_path(), "RYUSHIFT_TOKEN": controller.api.token}
    wanted = set(nodes)

    def start(*command: str) -> int:
        process = stack.enter_context(subprocess.Popen(command, env=env))
        stack.callback(process.kill)
        return process.pid

    def all_confirmed() -> bool:
        statuses = controller.api.get("/v1/agents")["items"]
        return wanted <= {one["node"] for one in statuses if one["revision"]}

    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        start(*_PROGRAM, "relay", home, str(controller.api_port))
        eventually(Path(home, _SOCKET).exists)
        pids = [start(*_ALONE, *_PROGRAM, "agent", home, node) for node in wanted]
        eventually(all_confirmed, 300)
        yield pids


async def _relay(home: Path, port: int) -> None:
    """As in a lab, a Unix socket leads out of the namespaces, to the controller."""
    await relay(home, _SOCKET, "127.0.0.1", port)
    await asyncio.Future()


if __name__ == "__main__":
    tune_collector()
    match sys.argv[1:]:
        case "relay", folder, port:
            asyncio.run(_relay(Path(folder), int(port)))
        case "agent", folder, node:
            Agent(Client(f"unix:{folder}/{_SOCKET}", settings.TOKEN.text), node).run()
