"""A node's br-int, which comes and goes with the logical networks that use it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping, Sequence

from ryu_apps.node import bridges
from ryu_apps.node.bridges import BR_INT


class IntegrationBridge:
    """It exists while the cluster calls for it or anything is plugged in. Any thread may call.

    `creation` is the `ovs-vsctl` arguments that make it, and `configure` runs such arguments.
    """

    def __init__(self, creation: Sequence[str], configure: Callable[[Sequence[str]], None]) -> None:
        self._creation, self._configure = creation, configure
        self._required = False
        self.ports: set[str] = set()
        self._lock = threading.Lock()

    def require(self, required: bool) -> None:
        with self._lock:
            self._change(required, self.ports, [])

    def plug(self, device: str, *settings: str) -> None:
        self.plug_all({device: settings})

    def unplug(self, device: str) -> None:
        self.unplug_all([device])

    def plug_all(self, settings: Mapping[str, Sequence[str]]) -> None:
        added = [word for port in settings for word in bridges.port(BR_INT, port, *settings[port])]
        with self._lock:
            self._change(self._required, self.ports.union(settings), added)

    def unplug_all(self, devices: Collection[str]) -> None:
        with self._lock:
            removed = bridges.without_ports(devices)
            self._change(self._required, self.ports.difference(devices), removed)

    def _change(self, required: bool, ports: set[str], arguments: list[str]) -> None:
        existed, exists = bool(self._required or self.ports), bool(required or ports)
        if exists and not existed:
            arguments = [*self._creation, *arguments]
        elif existed and not exists:
            arguments = ["--", "--if-exists", "del-br", BR_INT]
        if arguments:
            self._configure(arguments)
        self._required, self.ports = required, ports
