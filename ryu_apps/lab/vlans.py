"""A child port's 802.1Q tagging, by packet sockets, since not every kernel has VLAN interfaces."""

from __future__ import annotations

import ctypes
import os
import select
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

from ryu_apps.node import kernel

_SO_ATTACH_FILTER = 26
_EVERY_PROTOCOL = 0x0003
_TAG_OF_FRAME = 0xFFFFF000 + 44
"""Where a socket filter finds the tag, which the kernel has already taken out of the frame."""
_MACS = 12


class Tagger:
    """Carries frames between a child's veth and, tagged, its parent's interface.

    Each is given as a process in its namespace, and a device.
    """

    def __init__(self, child: tuple[int, str], parent: tuple[int, str], vlan: int) -> None:
        self._child, self._parent = _listen(*child), _listen(*parent, vlan)
        self._tag = struct.pack("!HH", 0x8100, vlan)
        self._stopping = os.eventfd(0)
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        os.eventfd_write(self._stopping, 1)
        self._thread.join()
        os.close(self._stopping)
        self._child.close()
        self._parent.close()

    def _carry(self) -> None:
        waiting = select.poll()
        for source in (self._child, self._parent, self._stopping):
            waiting.register(source, select.POLLIN)
        while self._stopping not in dict(waiting.poll()):
            _pass_on(self._child, self._parent, self._tagged)
            _pass_on(self._parent, self._child, bytes)

    def _tagged(self, frame: bytes) -> bytes:
        return frame[:_MACS] + self._tag + frame[_MACS:]


def _pass_on(source: socket.socket, sink: socket.socket, change: Callable[[bytes], bytes]) -> None:
    # Either side may have nothing to read, or be down.
    with suppress(OSError):
        sink.send(change(source.recv(1 << 16, socket.MSG_DONTWAIT)))


def _listen(pid: int, device: str, vlan: int = 0) -> socket.socket:
    """A packet socket for one VLAN's frames, or for the untagged."""
    with kernel.network_of(pid):
        wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    load, mask, unless_equal_skip, keep = 0x20, 0x54, 0x15, 0x06
    steps = [
        (load, 0, 0, _TAG_OF_FRAME),
        (mask, 0, 0, 0xFFF),
        (unless_equal_skip, 0, 1, vlan),
        (keep, 0, 0, 1 << 16),
        (keep, 0, 0, 0),
    ]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    where = struct.pack("HP", len(steps), ctypes.addressof(program))
    wire.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, where)
    kernel.deepen_queue(wire)
    wire.bind((device, _EVERY_PROTOCOL))
    return wire
