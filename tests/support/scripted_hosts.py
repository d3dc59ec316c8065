"""Hosts on the dummy ports of a private Open vSwitch, which open connections frame by frame.

They let real OVN carry real packets with no privileges. Each answers every port.
"""

import itertools
import select
import socket
import struct
import time
from collections import defaultdict
from ipaddress import ip_address, ip_network

from ryu_apps.packet_in import frames
from ryu_apps.packet_in.frames import IpFrame

_ARP, _TCP, _UDP, _ICMP, _ICMP6 = b"\x08\x06", 6, 17, 1, 58
_SYN, _SYN_ACK = 2, 18
_SOLICITATION, _ADVERTISEMENT = 135, 136
_ECHOES = {_ICMP: (8, 0), _ICMP6: (128, 129)}
_NUMBERS = itertools.count(33000)
"""A call's source port, or the id of its echo."""


def _segment(source, destination, acknowledged, flags):
    return struct.pack("!HHIIBBH4x", source, destination, 7, acknowledged, 5 << 4, flags, 1000)


def _datagram(source, destination):
    return struct.pack("!HHH2x", source, destination, 12) + b"data"


class ScriptedHost:
    """`routes` are next hops by prefix, the first that fits; an empty one means on the link."""

    def __init__(self, ovs, name, mac, addresses, routes):
        self.name, self._mac = name, bytes.fromhex(mac.replace(":", ""))
        self._addresses = [ip_address(one).packed for one in addresses]
        self._routes = [(ip_network(prefix), hop) for prefix, hop in routes.items()]
        self._neighbours, self._waiting, self._unread = {}, defaultdict(list), b""
        self._calls = {}
        self.answered = set()
        path = f"{ovs.folder}/{name}.wire"
        ovs.vsctl(
            *("add-port", "br-int", name, "--", "set", "Interface", name, "type=dummy"),
            *(f"options:pstream=punix:{path}", f"external_ids:iface-id={name}"),
        )
        self.wire = socket.socket(socket.AF_UNIX)
        self.wire.connect(path)

    def call(self, call, source, address, protocol, port):
        """`call` joins `answered` if the answer comes, and from the address and port called."""
        number, to = next(_NUMBERS) % 28000 + 32768, ip_address(address).packed
        self._calls[to, port, number] = call
        if protocol == "tcp":
            packet = _TCP, _segment(number, port, 0, _SYN)
        elif protocol == "udp":
            packet = _UDP, _datagram(number, port)
        else:
            icmp = _ICMP if len(to) == 4 else _ICMP6
            packet = icmp, struct.pack("!B3xHH", _ECHOES[icmp][0], number, 1)
        self._route(ip_address(source).packed, to, *packet)

    def read(self):
        self._unread += self.wire.recv(1 << 16)
        while len(self._unread) >= (end := 2 + int.from_bytes(self._unread[:2], "big")):
            frame, self._unread = self._unread[2:end], self._unread[end:]
            if frame[12:14] == _ARP:
                self._take_arp(frame)
            elif frame[:6] == self._mac or frame[0] & 1:
                self._take(frames.parse(frame))

    def _send(self, frame):
        self.wire.sendall(struct.pack("!H", len(frame)) + frame)

    def _route(self, source, to, protocol, payload):
        hop = next(hop for prefix, hop in self._routes if ip_address(to) in prefix)
        hop = ip_address(hop).packed if hop else to
        frame = IpFrame(bytes(6) + self._mac, source, to, protocol, b"").carrying(protocol, payload)
        if hop in self._neighbours:
            return self._send(self._neighbours[hop] + frame[6:])
        self._waiting[hop].append(frame)
        own = next(one for one in self._addresses if len(one) == len(hop))
        everyone = b"\xff" * 6 if len(hop) == 4 else bytes(6)
        return self._send(frames.request(everyone + self._mac, own, hop))

    def _learn(self, address, mac):
        self._neighbours[address] = mac
        for frame in self._waiting.pop(address, ()):
            self._send(mac + frame[6:])

    def _take_arp(self, frame):
        mac, sender, target = frame[22:28], frame[28:32], frame[38:42]
        self._learn(sender, mac)
        if frame[21] == 1 and target in self._addresses:
            self._send(mac + self._mac + frame[12:21] + b"\2" + self._mac + target + mac + sender)

    def _take(self, packet):
        body, kind = packet.payload, packet.payload[0] if packet.protocol in _ECHOES else None
        if (packet.protocol, kind) == (_ICMP6, _ADVERTISEMENT):
            self._learn(body[8:24], packet.macs[6:])
        elif (packet.protocol, kind) == (_ICMP6, _SOLICITATION) and body[8:24] in self._addresses:
            answer = b"\x88\0\0\0\x60\0\0\0" + body[8:24] + b"\2\1" + self._mac
            back = IpFrame(packet.macs[6:] + self._mac, body[8:24], packet.source, _ICMP6, b"")
            self._send(back.carrying(_ICMP6, answer))
        elif self._is_for_us(packet) and (answer := self._answer(packet, kind)):
            self._route(packet.destination, packet.source, packet.protocol, answer)

    def _is_for_us(self, packet):
        return packet.destination in self._addresses and packet.source not in self._addresses

    def _answer(self, packet, kind):
        body = packet.payload
        if kind is not None:
            request, reply = _ECHOES[packet.protocol]
            if kind == reply:
                self._note(packet.source, None, int.from_bytes(body[4:6], "big"))
            return bytes([reply, 0, 0, 0]) + body[4:] if kind == request else None
        theirs, ours = struct.unpack_from("!HH", body)
        if ours >= 32768:
            if packet.protocol == _UDP or body[13] == _SYN_ACK:
                self._note(packet.source, theirs, ours)
            return None
        if packet.protocol == _UDP:
            return _datagram(ours, theirs)
        return _segment(ours, theirs, 8, _SYN_ACK) if body[13] == _SYN else None

    def _note(self, *ends):
        if ends in self._calls:
            self.answered.add(self._calls[ends])


def run_until_quiet(hosts, seconds=0.5):
    """Let the hosts work until no frame has come for so long."""
    wires, deadline = {host.wire: host for host in hosts}, time.monotonic() + 60
    while ready := select.select(wires, [], [], seconds)[0]:
        assert time.monotonic() < deadline, "the frames never end"
        for wire in ready:
            wires[wire].read()
