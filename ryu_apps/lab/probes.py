"""Real packets from inside any endpoint. A probe is a socket, so thousands can wait at once."""

from __future__ import annotations

import asyncio
import random
import re
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ryu_apps.lab import kernel, sctp
from ryu_apps.lab.hosts import DEVICE
from ryu_apps.lab.protocol import Answer, Endpoint, Probe

_SOCKETS = 2000
_PAIRS = 200
"""Pairs of ends probed at once. Each takes two of the 1,024 ARP entries that the kernel allows
to all namespaces together, the host's included."""
_CLOSING_SECONDS = 0.1
"""For a connection's last packets, which would bring the entries back."""
_PACE = 0.0005
"""Seconds between probes. Bursts overflow the packet sockets by which OVS reads its ports."""
_SENDS = 4
"""A datagram is sent this often before it counts as dropped."""
_GREETING = re.compile(rb"^(\S+) answers ([\d.]+)\n", re.MULTILINE)


class Aimed(NamedTuple):
    probe: Probe
    source: Endpoint
    address: str
    target: Endpoint | None
    """What has that address, if it is in the lab."""


def send(probes: Sequence[Aimed], timeout: float) -> list[Answer]:
    return asyncio.run(_send_all(probes, timeout))


async def _send_all(probes: Sequence[Aimed], timeout: float) -> list[Answer]:
    between = defaultdict(list)
    for index, aimed in enumerate(probes):
        between[frozenset((aimed.source.ip, aimed.address))].append(index)
    pairs, sockets, turn = asyncio.Semaphore(_PAIRS), asyncio.Semaphore(_SOCKETS), asyncio.Lock()
    answers: dict[int, Answer] = {}

    async def send_one(index: int) -> None:
        async with sockets:
            async with turn:
                await asyncio.sleep(_PACE)
            answers[index] = await _send(probes[index], timeout)

    async def send_pair(indexes: list[int]) -> None:
        async with pairs:
            await asyncio.gather(*map(send_one, indexes))
            if len(between) > _PAIRS:
                await asyncio.sleep(_CLOSING_SECONDS)
                _forget_each_other(probes[indexes[0]])

    await asyncio.gather(*map(send_pair, between.values()))
    return [answers[index] for index in range(len(probes))]


def _forget_each_other(aimed: Aimed) -> None:
    for end, other in ((aimed.source, aimed.address), (aimed.target, aimed.source.ip)):
        if end and other:
            with suppress(FileNotFoundError), kernel.network_of(end.pid):
                kernel.forget_neighbour(DEVICE, other)


async def _send(aimed: Aimed, timeout: float) -> Answer:
    probe = aimed.probe
    make, ask = _KINDS["icmp" if probe.port is None else probe.protocol]
    try:
        with kernel.network_of(aimed.source.pid):
            client = make()
        with client:
            client.setblocking(False)
            await asyncio.wait_for(_connect(client, aimed.address, probe.port or 0), timeout)
            reply = await ask(client, probe, timeout)
    except asyncio.TimeoutError:
        return Answer("silent")
    except ConnectionRefusedError:
        return Answer("refused")
    except OSError:
        return Answer("unreachable")
    greeting = _GREETING.search(reply)
    return Answer("answered", *(part.decode() for part in greeting.groups()) if greeting else ())


async def _connect(client: socket.socket, address: str, port: int) -> None:
    if client.type == socket.SOCK_STREAM:
        await asyncio.get_running_loop().sock_connect(client, (address, port))
    else:
        client.connect((address, port))


async def _receive(client: socket.socket, timeout: float) -> bytes:
    return await asyncio.wait_for(asyncio.get_running_loop().sock_recv(client, 1 << 16), timeout)


async def _exchange(
    client: socket.socket, datagram: bytes, timeout: float, is_reply: Callable[[bytes], bool] = bool
) -> bytes:
    for _ in range(_SENDS):
        client.send(datagram)
        with suppress(asyncio.TimeoutError):
            while not is_reply(reply := await _receive(client, timeout / _SENDS)):
                pass
            return reply
    raise asyncio.TimeoutError


async def _ask_tcp(client: socket.socket, _: Probe, timeout: float) -> bytes:
    # The handshake has shown the way to be open, whatever the server makes of HTTP.
    with suppress(OSError, asyncio.TimeoutError):
        client.send(b"GET / HTTP/1.0\r\n\r\n")
        return await _receive(client, timeout)
    return b""


async def _ask_udp(client: socket.socket, probe: Probe, timeout: float) -> bytes:
    return await _exchange(client, bytes(probe.size), timeout)


async def _ask_icmp(client: socket.socket, probe: Probe, timeout: float) -> bytes:
    echo_request = b"\x08" + bytes(7)
    return await _exchange(client, echo_request + bytes(probe.size), timeout)


async def _ask_sctp(client: socket.socket, probe: Probe, timeout: float) -> bytes:
    source, destination = random.randrange(32768, 61000), probe.port or 0

    def is_reply(packet: bytes) -> bool:
        header = sctp.header(packet)
        return header is not None and header[:2] == (destination, source)

    return await _exchange(client, sctp.packet(source, destination, sctp.INIT), timeout, is_reply)


_Ask = Callable[[socket.socket, Probe, float], Awaitable[bytes]]
_KINDS: dict[str, tuple[Callable[[], socket.socket], _Ask]] = {
    "tcp": (socket.socket, _ask_tcp),
    "udp": (lambda: socket.socket(type=socket.SOCK_DGRAM), _ask_udp),
    "icmp": (lambda: socket.socket(type=socket.SOCK_DGRAM, proto=socket.IPPROTO_ICMP), _ask_icmp),
    "sctp": (sctp.raw_socket, _ask_sctp),
}
