"""The devices by which guests meet br-int."""

from __future__ import annotations

import json
import select
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from ryu_apps.compute.protocol import Guest, Interface
from ryu_apps.errors import SwitchError
from ryu_apps.node.bridges import switched
from ryu_apps.node.programs import run
from ryu_apps.pipelines.ovn.tables import MTU

_EVERY_PROTOCOL = 3
_LARGEST_FRAME = 1 << 16


class Switch(Protocol):
    """A node's br-int. Any thread may call."""

    def plug(self, device: str, *settings: str) -> None: ...

    def unplug(self, device: str) -> None:
        """It need not be plugged."""


def ip(commands: Iterable[str]) -> None:
    if batch := "".join(f"{command}\n" for command in commands):
        run("ip", "-batch", "-", stdin=batch)


def veth(interface: Interface, peer: str) -> str:
    """The `ip` command that makes its port one end of a pair. `peer` describes the other."""
    return f"link add name {interface.port} {switched(MTU)} type veth peer name {peer}"


def plug(switch: Switch, guest: Guest) -> None:
    for interface in guest.interfaces:
        marks = {
            "iface-id": interface.id,
            "iface-status": "active",
            "attached-mac": interface.mac,
            "vm-uuid": guest.id,
        }
        settings = (f"external_ids:{key}={json.dumps(value)}" for key, value in marks.items())
        switch.plug(interface.port, *settings)


def unplug(switch: Switch, guest: Guest) -> None:
    """Remove as much of its ports as there is."""
    for interface in guest.interfaces:
        try:
            run("ip", "link", "delete", "dev", interface.port)
        except SwitchError:
            if any(name == interface.port for _, name in socket.if_nameindex()):
                raise
        switch.unplug(interface.port)


def relay(device: str) -> socket.socket:
    """What serves as a tap where there are none: a socket whose datagrams are a device's frames.

    A thread carries them for as long as the device lasts.
    """
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    wire.bind((device, _EVERY_PROTOCOL))
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    threading.Thread(target=_carry, args=[wire, ours], daemon=True).start()
    return theirs


def _carry(wire: socket.socket, guest: socket.socket) -> None:
    ends = {wire.fileno(): (wire, guest), guest.fileno(): (guest, wire)}
    waiting = select.poll()
    for number in ends:
        waiting.register(number, select.POLLIN)
    with wire, guest, suppress(OSError):
        while True:
            for number, _ in waiting.poll():
                source, destination = ends[number]
                frame = source.recv(_LARGEST_FRAME)
                with suppress(OSError):  # a full queue drops, as a wire's would
                    destination.send(frame, socket.MSG_DONTWAIT)
