"""Finds free loopback ports for the servers that we start."""

from __future__ import annotations

import socket
from contextlib import ExitStack

LOOPBACK = "127.0.0.1"


def reserve_port(held: ExitStack, wanted: int = 0) -> int:
    """A port that a server can listen on, and that Linux hands to nobody else while it is `held`.

    Raises OSError if something listens on the one `wanted`.
    """
    placeholder = held.enter_context(socket.socket())
    placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    placeholder.bind((LOOPBACK, wanted))
    return int(placeholder.getsockname()[1])
