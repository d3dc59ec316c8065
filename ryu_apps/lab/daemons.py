"""What a node runs beside Open vSwitch, as threads that live in its network namespace."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable, Iterator

from ryu_apps.api.client import Client
from ryu_apps.errors import UnavailableError
from ryu_apps.lab.hosts import NODE_FOLDERS
from ryu_apps.lab.protocol import Endpoint
from ryu_apps.lab.readiness import PATIENCE_SECONDS
from ryu_apps.lab.switches import NodeSwitch
from ryu_apps.node import kernel
from ryu_apps.node.agent import Agent
from ryu_apps.node.nameserver import NameServer
from ryu_apps.node.servers.agent import ServerAgent


class NodeDaemons:
    def __init__(self, node: NodeSwitch, api: Client, names: NameServer) -> None:
        # Each node prefers a controller of its own, and falls back on the others.
        urls = sorted(api.url.split(","), key=lambda url: hash((node.name, url)))
        self._node, self._api = node, Client(",".join(urls), api.token)
        self.agent = Agent(self._api, node.name)
        self.server_agent: ServerAgent | None = None
        with kernel.network_of(node.pid):
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind((node.subnet.gateway, 53))
            self._stop_names = names.serve(udp, socket.create_server((node.subnet.gateway, 53)))
        self._run(self.agent.run)

    def take_servers(self) -> None:
        """Returns once the node has joined, and can be given servers."""
        name = self._node.name
        if not self.server_agent:
            self.server_agent = ServerAgent(self._api, name, NODE_FOLDERS / name, self._node.br_int)
            self._run(self.server_agent.run)
            if not self.server_agent.synced.wait(PATIENCE_SECONDS):
                raise UnavailableError(f"{name} could not offer to run servers; see the lab's log")

    def servers(self) -> Iterator[Endpoint]:
        for guest in self.server_agent.guests if self.server_agent else ():
            ip, node = next(iter(guest.addresses), ""), self._node.name
            yield Endpoint(guest.name, "server", ip, guest.pid or 0, node, id=guest.id)

    def stop(self) -> None:
        self.agent.stop()
        self._stop_names()
        if self.server_agent:
            self.server_agent.stop()
            with kernel.network_of(self._node.pid):
                self.server_agent.clear()

    def _run(self, daemon: Callable[[], None]) -> None:
        # A thread starts in the namespace of the one that made it.
        with kernel.network_of(self._node.pid):
            threading.Thread(target=daemon, daemon=True).start()
