"""A node's side of the compute protocol, played by the test, for failures at chosen moments."""

from __future__ import annotations

import msgspec

from ryu_apps.api.client import Client
from ryu_apps.compute import protocol
from ryu_apps.compute.protocol import Orders
from tests.compute.clouds import MACHINE


class ScriptedAgent:
    def __init__(self, api: Client, node: str) -> None:
        self._api, self._node = api, node
        self.join()

    def join(self) -> None:
        path = protocol.JOIN_PATH.format(node=self._node)
        self.session = self._api.post(path, msgspec.to_builtins(MACHINE))["session"]
        path = protocol.ORDERS_PATH.format(node=self._node)
        self._lines = self._api.stream(path, session=self.session)
        self.orders = msgspec.convert(next(self._lines), Orders)

    def until(self, condition):
        """Follow the orders until they meet a condition, and return its value."""
        while not (value := condition(self.orders)):
            self.orders = msgspec.convert(next(self._lines), Orders)
        return value

    def guest(self, server: str, wanted: str = "paused"):
        found = self.until(lambda o: [g for g in o.guests if (g.id, g.wanted) == (server, wanted)])
        return found[0]

    def report(self, subject: str, event: str, **fields) -> None:
        path = protocol.REPORT_PATH.format(node=self._node)
        self._api.post(path, {"id": subject, "event": event, **fields})

    def build(self, server: str) -> None:
        self.guest(server)
        self.report(server, "plugged")
        self.guest(server, "running")
        self.report(server, "running")

    def close(self) -> None:
        self._lines.close()
