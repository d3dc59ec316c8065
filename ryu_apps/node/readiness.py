"""Waits until the controller has programmed what a node has just built."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection

from ryu_apps.api.client import Client
from ryu_apps.errors import UnavailableError
from ryu_apps.node.switch import OpenVswitch

PATIENCE_SECONDS = 30
_HOLD_SECONDS = 2
"""Longer than a port waits for a held address while every node is connected."""


def await_flows(
    api: Client,
    node: OpenVswitch,
    bridge: str,
    ports: Collection[str],
    revision: int,
    is_closed: Callable[[str], bool] = lambda port: False,
) -> None:
    """Until a bridge holds the flows of `revision`, with some for each of these ports.

    A port is given up if it stays without flows and the controller says that it `is_closed`.
    """
    name, began = node.fabric.node, time.monotonic()

    def lack() -> str:
        # This also raises if there is no controller to wait for.
        statuses = api.get("/v1/switches")["items"]
        own = (one for one in statuses if (one["node"], one["bridge"]) == (name, bridge))
        if not node.running or not (status := next(own, None)):
            return ""
        if (status["revision"] or 0) < revision:
            return f"{name}'s {bridge} lacks its flows ({status['error'] or 'no error'})"
        closed = set(ports) - node.admitted_ports(bridge)
        if time.monotonic() - began > _HOLD_SECONDS:
            closed = {port for port in closed if not is_closed(port)}
        return f"the controller has sent {name} no flows for {min(closed)}" if closed else ""

    await_until(lack, "see `ryushift get switches` and the controller's log")


def await_until(lack: Callable[[], str], advice: str) -> None:
    """`lack` says what is still missing, if anything."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.005
    while missing := lack():
        if time.monotonic() > deadline:
            raise UnavailableError(f"{missing}; {advice}")
        time.sleep(pause)
        pause = min(pause * 2, 0.2)
