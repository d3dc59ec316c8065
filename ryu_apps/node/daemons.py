"""What a node runs beside Open vSwitch, as threads that live in its network namespace."""

from __future__ import annotations

import socket
from collections.abc import Callable
from pathlib import Path

from ryu_apps.api.client import Client
from ryu_apps.compute.drivers.agent import ServerAgent
from ryu_apps.errors import UnavailableError
from ryu_apps.node.agent import Agent
from ryu_apps.node.nameserver import NameServer
from ryu_apps.node.readiness import PATIENCE_SECONDS
from ryu_apps.node.switch import OpenVswitch
from ryu_apps.supervisor import start_thread

_SILENT_SECONDS = 60
"""After so long, a controller's machine is taken to be gone."""


class NodeDaemons:
    """The servers' files go in `folder`."""

    def __init__(
        self, node: OpenVswitch, api: Client, folder: Path, *, runs_commands: bool = True
    ) -> None:
        self.name = node.fabric.node
        # Each node prefers a controller of its own, and falls back on the others.
        urls = sorted(api.url.split(","), key=lambda url: hash((self.name, url)))
        self._api = Client(",".join(urls), api.token, timeout=_SILENT_SECONDS)
        self._node, self._folder = node, folder
        self._runs_commands = runs_commands
        self._gateway = ""
        self._stop_names: Callable[[], None] = lambda: None
        self.agent = Agent(self._api, self.name, node.hasten_reconnection)
        self.server_agent: ServerAgent | None = None
        self._run(self.agent.run)

    def serve_names(self, names: NameServer, gateway: str) -> None:
        if gateway == self._gateway:
            return
        with self._node.entered(), socket.socket(type=socket.SOCK_DGRAM) as udp:
            try:
                udp.bind((gateway, 53))
                tcp = socket.create_server((gateway, 53))
            except OSError as error:
                raise UnavailableError(
                    f"cannot serve the cluster's names at {gateway}:53: {error.strerror};"
                    " keep any other DNS server to addresses of its own"
                ) from error
            self._stop_names()
            self._gateway, self._stop_names = gateway, names.serve(udp.dup(), tcp)

    def take_servers(self) -> None:
        """Returns once the node has joined, and can be given servers."""
        if not self.server_agent:
            self.server_agent = ServerAgent(
                self._api,
                self.name,
                self._folder,
                self._node.br_int,
                runs_commands=self._runs_commands,
            )
            self._run(self.server_agent.run)
            if not self.server_agent.synced.wait(PATIENCE_SECONDS):
                raise UnavailableError(f"{self.name} could not offer to run servers; see the log")

    def stop(self) -> None:
        self.agent.stop()
        self._stop_names()
        if self.server_agent:
            self.server_agent.stop()
            with self._node.entered():
                self.server_agent.clear()

    def _run(self, daemon: Callable[[], None]) -> None:
        # A thread starts in the namespace of the one that made it.
        with self._node.entered():
            start_thread("agent", daemon, self.name)
