"""Waiting until the controller has programmed what a node has just built."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection

from ryu_apps.api.client import Client
from ryu_apps.errors import UnavailableError
from ryu_apps.node.switch import OpenVswitch

PATIENCE_SECONDS = 30


def await_flows(
    api: Client, node: OpenVswitch, bridge: str, ports: Collection[str], revision: int
) -> None:
    """Until a bridge holds the flows of `revision`, with some for each of these ports."""
    name = node.fabric.node

    def lack() -> str:
        # This also raises if there is no controller to wait for.
        statuses = api.get("/v1/switches")["items"]
        own = (one for one in statuses if (one["node"], one["bridge"]) == (name, bridge))
        if not node.running or not (status := next(own, None)):
            return ""
        if (status["revision"] or 0) < revision:
            return f"{name}'s {bridge} lacks its flows ({status['error'] or 'no error'})"
        closed = set(ports) - node.admitted_ports(bridge)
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
