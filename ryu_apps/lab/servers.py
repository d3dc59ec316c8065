"""The test servers in the lab's hosts. One thread serves all, by sockets made inside each host."""

from __future__ import annotations

import asyncio
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from ryu_apps.lab import sctp
from ryu_apps.lab.protocol import Endpoint
from ryu_apps.node import kernel

_LARGEST_DATAGRAM = 65507
_IDLE_SECONDS = 300
_IP_PKTINFO = 8


class Listener(NamedTuple):
    endpoint: Endpoint
    protocol: str
    port: int
    ipv6: bool = False


def _greeting(name: str, caller: str) -> bytes:
    return f"{name} answers {caller}\n".encode()


class Servers:
    """A port stays open for as long as anyone holds it. Any thread may call."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._holders: Counter[Listener] = Counter()
        self._closers: dict[Listener, Callable[[], None]] = {}
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def hold(self, listeners: Iterable[Listener]) -> None:
        asyncio.run_coroutine_threadsafe(self._hold(listeners), self._loop).result()

    def release(self, listeners: Iterable[Listener]) -> None:
        asyncio.run_coroutine_threadsafe(self._release(listeners), self._loop).result()

    async def _hold(self, listeners: Iterable[Listener]) -> None:
        for listener in listeners:
            self._holders[listener] += 1
            if listener not in self._closers:
                # Where the user's own program has the port, that answers.
                with suppress(OSError):
                    self._closers[listener] = await self._open(listener)

    async def _release(self, listeners: Iterable[Listener]) -> None:
        for listener in listeners:
            self._holders[listener] -= 1
            if not self._holders[listener]:
                del self._holders[listener]
                if close := self._closers.pop(listener, None):
                    close()

    async def _open(self, listener: Listener) -> Callable[[], None]:
        with kernel.network_of(listener.endpoint.pid):
            try:
                server = _bound(listener, "")
            except OSError:  # a node's name server has port 53 of the gateway's address
                server = _bound(listener, listener.endpoint.ip)
        server.setblocking(False)
        if listener.protocol == "tcp":
            return (await asyncio.start_server(partial(_answer_http, listener), sock=server)).close
        answer = _answer_udp if listener.protocol == "udp" else _answer_sctp
        self._loop.add_reader(server, answer, server, listener)

        def close() -> None:
            self._loop.remove_reader(server)
            server.close()

        return close


def _bound(listener: Listener, address: str) -> socket.socket:
    family = socket.AF_INET6 if listener.ipv6 else socket.AF_INET
    if listener.protocol == "tcp":
        return socket.create_server((address, listener.port), family=family)
    if listener.protocol == "sctp":
        return socket.socket(family, socket.SOCK_RAW, socket.IPPROTO_SCTP)
    with socket.socket(family, socket.SOCK_DGRAM) as server:
        if listener.ipv6:
            server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
        else:
            server.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, 1)
        server.bind((address, listener.port))
        return server.dup()


async def _answer_http(
    listener: Listener, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def converse() -> None:
        request = line = await reader.readline()
        while line.strip():
            line = await reader.readline()
        body = _greeting(listener.endpoint.name, writer.get_extra_info("peername")[0])
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close\r\n"
            b"Content-Length: %d\r\n\r\n%s" % (len(body), body * (not request.startswith(b"HEAD ")))
        )
        writer.write_eof()
        # Closing on a body that was not read would reset the connection, reply and all.
        while await reader.read(1 << 16):
            pass

    with closing(writer), suppress(OSError, ValueError, TypeError, asyncio.TimeoutError):
        await asyncio.wait_for(converse(), _IDLE_SECONDS)


def _answer_udp(server: socket.socket, listener: Listener) -> None:
    """The greeting, then the datagram: a large one is thus tested both ways."""
    with suppress(OSError):
        data, arrival, _, caller = server.recvmsg(_LARGEST_DATAGRAM, 64)
        reply = (_greeting(listener.endpoint.name, caller[0]) + data)[:_LARGEST_DATAGRAM]
        # From the address that was called, since a node has several, but by any interface.
        if not listener.ipv6:
            arrival = [(level, kind, bytes(4) + info[4:]) for level, kind, info in arrival]
        server.sendmsg([reply], arrival, 0, caller)


def _answer_sctp(server: socket.socket, listener: Listener) -> None:
    with suppress(OSError):
        packet, caller = server.recvfrom(_LARGEST_DATAGRAM)
        header = sctp.header(sctp.above_ip(server, packet))
        if header and header.chunk == sctp.INIT and header.destination == listener.port:
            server.sendto(sctp.packet(listener.port, header.source, sctp.INIT_ACK), caller)
