"""What a node runs beside Open vSwitch, as threads that live in its network namespace."""

from __future__ import annotations

import socket
import threading

from ryu_apps.api.client import Client
from ryu_apps.lab.switches import NodeSwitch
from ryu_apps.node import kernel
from ryu_apps.node.agent import Agent
from ryu_apps.node.nameserver import NameServer


class NodeDaemons:
    def __init__(self, node: NodeSwitch, api: Client, names: NameServer) -> None:
        self.agent = Agent(Client(api.url, api.token), node.name)
        with kernel.network_of(node.pid):
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind((node.subnet.gateway, 53))
            self._stop_names = names.serve(udp, socket.create_server((node.subnet.gateway, 53)))
            # A thread starts in the namespace of the one that made it.
            threading.Thread(target=self.agent.run, daemon=True).start()

    def stop(self) -> None:
        self.agent.stop()
        self._stop_names()
