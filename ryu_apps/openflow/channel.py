"""A conversation with one switch: requests go out together, and their replies come back."""

from __future__ import annotations

import socket
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from ryu_apps.errors import UnavailableError
from ryu_apps.openflow.messages import BARRIER, HEADER, Message, Type, bundled

FIRST_XID = 0xF000_0000
"""Our xids lie above this, apart from those of other Ryu apps on the same connection."""
_LAST_XID = 0xFFFF_FFFF
_CHUNK = 100
"""The requests sent at once. The switch works on them while the next are encoded."""


class DisconnectedError(UnavailableError):
    """The connection ended before the switch answered."""


class Reply(NamedTuple):
    request: int
    """The position of the request that it answers."""
    message: bytes

    @property
    def is_error(self) -> bool:
        return self.message[1] == Type.ERROR


class Channel(ABC):
    """Serves one caller at a time."""

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    def flush(self) -> None:  # noqa: B027
        """Have what was sent leave now, where `send` only queues it."""

    @abstractmethod
    def receive(self) -> bytes:
        """The next message, waiting for it if need be."""

    def ask(self, requests: Iterable[Message], *, in_bundle: bool = False) -> list[Reply]:
        """Send requests and return, once the switch has dealt with them all, what it said.

        With `in_bundle`, the changes to flows among them are added to the bundle.
        """
        chunk = []
        for xid, request in enumerate(requests, FIRST_XID):
            is_bundled = in_bundle and request.type == Type.FLOW_MOD
            chunk.append(bundled(request, xid) if is_bundled else request.wire(xid))
            if len(chunk) == _CHUNK:
                self.send(b"".join(chunk))
                chunk.clear()
                self.flush()
        self.send(b"".join(chunk) + BARRIER.wire(_LAST_XID))
        replies: list[Reply] = []
        while (xid := HEADER.unpack_from(message := self.receive())[3]) != _LAST_XID:
            if xid >= FIRST_XID:
                replies.append(Reply(xid - FIRST_XID, message))
        return replies

    def fetch(self, request: Message) -> list[bytes]:
        """The parts of the answer to one request."""
        return [reply.message for reply in self.ask([request]) if not reply.is_error]


class SocketChannel(Channel):
    """A direct connection to a bridge's management socket, as `ovs-ofctl` makes."""

    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._reader = self._socket.makefile("rb")
        self.send(Message(Type.HELLO).wire())

    def send(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except ConnectionError as error:
            raise DisconnectedError("the switch closed its connection") from error

    def receive(self) -> bytes:
        if len(header := self._reader.read(HEADER.size)) < HEADER.size:
            raise DisconnectedError("the switch closed its connection")
        _, kind, length, xid = HEADER.unpack(header)
        body = self._reader.read(length - HEADER.size)
        if kind == Type.ECHO_REQUEST:
            self.send(Message(Type.ECHO_REPLY, body).wire(xid))
        return header + body

    @property
    def is_quiet(self) -> bool:
        """Whether the switch has said nothing unasked. It probes an idle peer, then hangs up."""
        self._socket.setblocking(False)
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        finally:
            self._socket.setblocking(True)
        return False

    def close(self) -> None:
        self._reader.close()
        self._socket.close()
