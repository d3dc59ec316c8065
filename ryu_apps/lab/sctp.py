"""The opening of an SCTP association, by raw sockets, since many kernels have no SCTP."""

from __future__ import annotations

import socket
import struct
from typing import NamedTuple

INIT, INIT_ACK = 1, 2
_TAG = 0x5259
_HEADER = struct.Struct("!HH8xB")


class Header(NamedTuple):
    source: int
    destination: int
    chunk: int


def above_ip(raw: socket.socket, received: bytes) -> bytes:
    """A raw socket gives IPv4's header with the payload, but not IPv6's."""
    return received[(received[0] & 15) * 4 :] if raw.family == socket.AF_INET else received


def header(payload: bytes) -> Header | None:
    return Header(*_HEADER.unpack_from(payload)) if len(payload) >= _HEADER.size else None


def packet(source: int, destination: int, chunk: int) -> bytes:
    start = struct.pack("!HHI", source, destination, 0 if chunk == INIT else _TAG)
    body = struct.pack("!BxHIIHHI", chunk, 20, _TAG, 65535, 1, 1, 0)
    return with_checksum(start + bytes(4) + body)


def with_checksum(packet: bytes) -> bytes:
    start, body = packet[:8], packet[12:]
    return start + struct.pack("<I", _crc32c(start + bytes(4) + body)) + body


def _crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF
