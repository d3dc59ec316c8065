"""Real packets from inside any endpoint. A probe is a socket, so thousands can wait at once."""

from __future__ import annotations

import asyncio
import random
import re
import socket
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ryu_apps.lab import sctp
from ryu_apps.lab.protocol import Answer, Endpoint, Probe
from ryu_apps.node import kernel
from ryu_apps.node.network import DEVICE
from ryu_apps.state.addresses import is_ipv6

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
_GREETING = re.compile(rb"^(\S+) answers ([\da-f.:]+)\n", re.MULTILINE)


class Aimed(NamedTuple):
    probe: Probe
    source: Endpoint
    address: str
    target: Endpoint | None
    """What has that address, if it is in the lab."""
    doubtful: bool = False
    """Whether something else may have the target's address, and answer in its place."""


def send(probes: Sequence[Aimed], timeout: float) -> list[Answer]:
    return asyncio.run(_send_all(probes, timeout))


async def _send_all(probes: Sequence[Aimed], timeout: float) -> list[Answer]:
    between = defaultdict(list)
    for index, aimed in enumerate(probes):
        far = aimed.target.name if aimed.target else aimed.address
        between[frozenset((aimed.source.name, far))].append(index)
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
        if end and other and not is_ipv6(other):
            with suppress(FileNotFoundError), kernel.network_of(end.pid):
                kernel.forget_neighbour(DEVICE, other)


async def _send(aimed: Aimed, timeout: float) -> Answer:
    probe, family = aimed.probe, socket.AF_INET6 if is_ipv6(aimed.address) else socket.AF_INET
    kind, protocol, ask = _KINDS["icmp" if probe.port is None else probe.protocol]
    if (protocol, family) == (socket.IPPROTO_ICMP, socket.AF_INET6):
        protocol = socket.IPPROTO_ICMPV6

    def opened(end: Endpoint, kind: int) -> socket.socket:
        with kernel.network_of(end.pid):
            made = sockets.enter_context(socket.socket(family, kind, protocol))
        made.setblocking(False)
        return made

    try:
        with ExitStack() as sockets:
            client = opened(aimed.source, kind)
            witness = aimed.target and aimed.doubtful and opened(aimed.target, socket.SOCK_RAW)
            await asyncio.wait_for(_connect(client, aimed.address, probe.port or 0), timeout)
            port = random.randrange(32768, 61000) if kind == socket.SOCK_RAW else _port(client)
            reply = await ask(client, port, probe, timeout)
            arrived = not witness or _has_seen(witness, port, is_echo=probe.port is None)
    except asyncio.TimeoutError:
        return Answer("silent")
    except ConnectionRefusedError:
        return Answer("refused")
    except OSError:
        return Answer("unreachable")
    greeting = _GREETING.search(reply)
    said = (part.decode() for part in greeting.groups()) if greeting else ()
    return Answer("answered" if arrived else "another", *said)


def _port(client: socket.socket) -> int:
    """Its own port, or the id of its echoes."""
    return int(client.getsockname()[1])


def _has_seen(witness: socket.socket, port: int, is_echo: bool) -> bool:
    """A raw socket has a copy of every packet of its protocol that was delivered to its host."""
    with suppress(BlockingIOError):
        while True:
            header = sctp.above_ip(witness, witness.recv(128))
            if (header[4:6] if is_echo else header[:2]) == port.to_bytes(2, "big"):
                return True
    return False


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


async def _ask_tcp(client: socket.socket, _: int, __: Probe, timeout: float) -> bytes:
    # The handshake has shown the way to be open, whatever the server makes of HTTP.
    with suppress(OSError, asyncio.TimeoutError):
        client.send(b"GET / HTTP/1.0\r\n\r\n")
        return await _receive(client, timeout)
    return b""


async def _ask_udp(client: socket.socket, _: int, probe: Probe, timeout: float) -> bytes:
    return await _exchange(client, bytes(probe.size), timeout)


async def _ask_icmp(client: socket.socket, _: int, probe: Probe, timeout: float) -> bytes:
    echo_request = (b"\x08" if client.family == socket.AF_INET else b"\x80") + bytes(7)
    return await _exchange(client, echo_request + bytes(probe.size), timeout)


async def _ask_sctp(client: socket.socket, source: int, probe: Probe, timeout: float) -> bytes:
    destination = probe.port or 0

    def is_reply(packet: bytes) -> bool:
        header = sctp.header(sctp.above_ip(client, packet))
        return header is not None and header[:2] == (destination, source)

    return await _exchange(client, sctp.packet(source, destination, sctp.INIT), timeout, is_reply)


_Ask = Callable[[socket.socket, int, Probe, float], Awaitable[bytes]]
"""Takes a connected socket, and its own port."""
_KINDS: dict[str, tuple[int, int, _Ask]] = {
    "tcp": (socket.SOCK_STREAM, socket.IPPROTO_TCP, _ask_tcp),
    "udp": (socket.SOCK_DGRAM, socket.IPPROTO_UDP, _ask_udp),
    "icmp": (socket.SOCK_DGRAM, socket.IPPROTO_ICMP, _ask_icmp),
    "sctp": (socket.SOCK_RAW, socket.IPPROTO_SCTP, _ask_sctp),
}
