"""ARP through a router, with frames that the switch takes for its ports' own."""

from __future__ import annotations

import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from itertools import islice

from benchmarks.workload import GATEWAY, UNKNOWN_HOSTS, Host, host
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.openflow.actions import actions_wire, load, resubmit
from ryu_apps.openflow.channel import SocketChannel
from ryu_apps.openflow.fields import IN_PORT
from ryu_apps.openflow.messages import ANY, Message, Type, match_wire, packet_out
from ryu_apps.pipelines.neighbours import BINDINGS_TABLE
from ryu_apps.state.addresses import mac_number

QUIET_SECONDS = 1.0
"""After so long with nothing new, the rest counts as lost."""
SLOW_ANSWER_SECONDS = 0.5

_ARP, _IP = b"\x08\x06", b"\x08\x00"
_COUNT_BINDING_FLOWS = Message(
    Type.MULTIPART_REQUEST,
    struct.pack("!HH4xB3xII4xQQ", 2, 0, BINDINGS_TABLE, ANY, ANY, 0, 0) + match_wire(()),
)
_HOST, _CLIENT = host(0), host(1)
_HOST_MAC, _CLIENT_MAC, _ROUTER_MAC = (
    mac_number(one.mac).to_bytes(6, "big") for one in (_HOST, _CLIENT, GATEWAY)
)


def _ping(address: bytes, sequence: int) -> bytes:
    header = struct.pack("!BxHHxxBBxx", 0x45, 28, sequence, 64, 1)
    header += IPv4Address(_CLIENT.ip).packed + address
    checksum = 0xFFFF - sum(struct.unpack("!10H", header)) % 0xFFFF
    header = header[:10] + struct.pack("!H", checksum) + header[12:]
    echo = struct.pack("!BxHxxH", 8, 0xF7FF - sequence, sequence)
    return _ROUTER_MAC + _CLIENT_MAC + _IP + header + echo


def _arp_reply(address: bytes) -> bytes:
    body = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 2) + _HOST_MAC + address
    return _ROUTER_MAC + _HOST_MAC + _ARP + body + _ROUTER_MAC + IPv4Address(GATEWAY.ip).packed


class Neighbours:
    """A client, and a host with many addresses. Each experiment takes some that are unknown."""

    def __init__(self, switch: Sandbox) -> None:
        self._switch, self._wire = switch, socket.socket(socket.AF_UNIX)
        self._addresses = (address.packed for address in IPv4Network(UNKNOWN_HOSTS).hosts())
        path = switch.folder / "host.wire"
        switch.vsctl("set", "Interface", _HOST.name, f"options:pstream=punix:{path}")
        self._wire.connect(str(path))
        self._wire.settimeout(QUIET_SECONDS)
        self._channel = SocketChannel(switch.management_socket("br-int"))
        self._ports = {
            one.name: int(switch.vsctl("get", "Interface", one.name, "ofport"))
            for one in (_HOST, _CLIENT)
        }

    def close(self) -> None:
        self._wire.close()
        self._channel.close()

    def _send(self, sender: Host, frames: list[bytes]) -> None:
        """By OpenFlow, since a dummy port takes one frame in each turn of OVS's loop."""
        enter = actions_wire((load(IN_PORT, self._ports[sender.name]), resubmit(0)))
        self._channel.send(b"".join(packet_out(frame, enter).wire() for frame in frames))

    def _heard(self) -> Iterator[bytes]:
        """What reaches the host. Each frame follows its length."""
        with suppress(TimeoutError):
            while length := int.from_bytes(self._wire.recv(2, socket.MSG_WAITALL), "big"):
                yield self._wire.recv(length, socket.MSG_WAITALL)

    def first_ping(self) -> float | None:
        """The seconds until a ping for an unknown address has arrived, if it does."""
        began = time.perf_counter()
        return time.perf_counter() - began if self.held(1, delay=0) else None

    def held(self, count: int, delay: float = SLOW_ANSWER_SECONDS) -> int:
        """How many of a burst of pings arrive, when the host is slow to answer the ARP request."""
        address, arrived = next(self._addresses), 0
        self._send(_CLIENT, [_ping(address, sequence) for sequence in range(count)])
        answered = False
        for frame in self._heard():
            if frame[12:14] == _ARP and frame[38:42] == address and not answered:
                time.sleep(delay)
                self._send(_HOST, [_arp_reply(address)])
                answered = True
            arrived += frame[12:14] == _IP and frame[30:34] == address
            if arrived == count:
                break
        return arrived

    def learned(self, count: int) -> tuple[int, float]:
        """How many unpaced ARP replies become bindings in the switch, and in how many seconds."""
        each, _ = self._growth(1)
        flows, took = self._growth(count)
        return flows // each, took

    def _growth(self, replies: int) -> tuple[int, float]:
        frames = [_arp_reply(address) for address in islice(self._addresses, replies)]
        before, _ = _settled(self._channel)
        began = time.perf_counter()
        self._send(_HOST, frames)
        after, ended = _settled(self._channel)
        return after - before, ended - began


def _settled(channel: SocketChannel) -> tuple[int, float]:
    """The number of flows in the bindings' table, and when it last changed."""
    count, since = -1, time.perf_counter()
    while time.perf_counter() - since < QUIET_SECONDS:
        (reply,) = channel.fetch(_COUNT_BINDING_FLOWS)
        if (now := int.from_bytes(reply[32:36], "big")) != count:
            count, since = now, time.perf_counter()
        time.sleep(0.005)
    return count, since
