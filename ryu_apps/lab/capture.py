"""The frames on an endpoint's interface, as a pcap. A packet socket reads them, without root."""

from __future__ import annotations

import math
import os
import select
import socket
import struct
import time
from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.errors import NotFoundError
from ryu_apps.node import kernel

_SOL_PACKET, _ADD_MEMBERSHIP, _STATISTICS, _AUXDATA, _PROMISCUOUS = 263, 1, 6, 8, 1
_SO_TIMESTAMP = 29
_EVERY_PROTOCOL = 0x0003
_HAS_VLAN = 1 << 4
_LARGEST_FRAME = 1 << 18
_ETHERNET = 1

PCAP_HEADER = struct.pack("=IHH8xII", 0xA1B2C3D4, 2, 4, _LARGEST_FRAME, _ETHERNET)


class Frame(NamedTuple):
    seconds: int
    microseconds: int
    data: bytes

    @property
    def pcap_record(self) -> bytes:
        size = len(self.data)
        return struct.pack("=IIII", self.seconds, self.microseconds, size, size) + self.data


def listen(pid: int, device: str, owner: str) -> socket.socket:
    """A socket for a `Capture`, on a device in the network namespace of `pid`."""
    with kernel.network_of(pid):
        devices = {name: index for index, name in socket.if_nameindex()}
        if device not in devices:
            raise NotFoundError(f'{owner} has no interface "{device}", only {", ".join(devices)}')
        wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    kernel.deepen_queue(wire)
    wire.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
    wire.setsockopt(_SOL_PACKET, _AUXDATA, 1)
    wire.setsockopt(
        _SOL_PACKET, _ADD_MEMBERSHIP, struct.pack("iH10x", devices[device], _PROMISCUOUS)
    )
    wire.bind((device, _EVERY_PROTOCOL))
    return wire


class Capture:
    """Queues frames from the moment that it is made. Use it in a `with`."""

    def __init__(self, wire: socket.socket, supervisor: int) -> None:
        self.device: str = wire.getsockname()[0]
        self._wire, self._lab = wire, os.pidfd_open(supervisor)

    def frames(self, seconds: float | None = None) -> Iterator[Frame]:
        """Until the time is up, the interface goes down or away, or the lab ends."""
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        waiting, result = select.poll(), False
        for source in (self._wire, self._lab):
            waiting.register(source, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            try:
                data, details, _, origin = self._wire.recvmsg(
                    _LARGEST_FRAME, 128, socket.MSG_DONTWAIT
                )
            except BlockingIOError:
                if result:
                    return
                result = self._lab in dict(waiting.poll(min(left, 60) * 1000))
            except OSError:
                result = True  # the kernel tells of the end ahead of the frames still queued
            else:
                if (self.device, origin[2]) != ("lo", socket.PACKET_OUTGOING):  # or it shows twice
                    yield _frame(data, {kind: value for _, kind, value in details})

    def count_lost(self) -> int:
        """The frames that found the queue full since this was last called."""
        return int(struct.unpack("II", self._wire.getsockopt(_SOL_PACKET, _STATISTICS, 8))[1])

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, *_: object) -> None:
        self._wire.close()
        os.close(self._lab)


def _frame(data: bytes, details: dict[int, bytes]) -> Frame:
    """The kernel takes a VLAN tag out of a frame, and hands it over apart."""
    status, tag, tag_type = struct.unpack("I12xHH", details[_AUXDATA])
    if status & _HAS_VLAN:
        data = data[:12] + struct.pack("!HH", tag_type, tag) + data[12:]
    seconds, microseconds = struct.unpack("ll", details[_SO_TIMESTAMP])
    return Frame(seconds, microseconds, data)
