"""The frames that the controller makes.

As in OVN, an answer bears the addresses of the packet that caused it: the flow's nested actions
turn it round afterwards, and the switch mends the checksums.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from ipaddress import ip_address
from math import ceil
from typing import NamedTuple

from ryu_apps.openflow.match import ARP, ICMPV6, IP_PROTOCOLS, IPV4, IPV6

_ICMP, _TCP, _UDP = (IP_PROTOCOLS[name] for name in ("ICMP", "TCP", "UDP"))
_ICMP_QUERIES = {0, 8, 13, 14}
_ALL_NODES = ip_address("ff02::1").packed
_SOLICITED_NODES = ip_address("ff02::1:ff00:0").packed[:13]
_DONT_FRAGMENT, _MORE_FRAGMENTS = 0x4000, 0x2000
_FIN, _SYN, _RST, _ACK = 1, 2, 4, 16


class IpFrame(NamedTuple):
    macs: bytes
    """The destination's, then the source's."""
    source: bytes
    destination: bytes
    protocol: int
    payload: bytes
    """Empty in a later fragment, and behind IPv6 extension headers, which we do not walk."""
    packet: bytes = b""

    @property
    def is_ipv6(self) -> bool:
        return len(self.source) == 16

    @property
    def may_fragment(self) -> bool:
        return not self.is_ipv6 and not int.from_bytes(self.packet[6:8], "big") & _DONT_FRAGMENT

    def carrying(self, protocol: int, payload: bytes) -> bytes:
        """A frame with these addresses. The payload's checksum is filled in."""
        ends, at = self.source + self.destination, {_TCP: 16, _UDP: 6}.get(protocol, 2)
        pseudo = b"" if protocol == _ICMP else ends + struct.pack("!HH", protocol, len(payload))
        payload = payload[:at] + _checksum(pseudo + payload) + payload[at + 2 :]
        if self.is_ipv6:
            head = struct.pack("!HIHBB", IPV6, 6 << 28, len(payload), protocol, 255)
            return self.macs + head + ends + payload
        head = struct.pack("!BBHIBB", 0x45, 0xC0, 20 + len(payload), 0, 64, protocol)
        return self.macs + struct.pack("!H", IPV4) + head + _checksum(head + ends) + ends + payload


def parse(frame: bytes) -> IpFrame:
    """A frame that a flow has matched as IP."""
    packet = frame[18 if frame[12:14] == b"\x81\x00" else 14 :].ljust(40, b"\0")
    if packet[0] >> 4 == 6:
        packet = packet[: 40 + int.from_bytes(packet[4:6], "big")]
        payload = packet[40:] if packet[6] in (ICMPV6, *IP_PROTOCOLS.values()) else b""
        return IpFrame(frame[:12], packet[8:24], packet[24:40], packet[6], payload, packet)
    whole = packet[: int.from_bytes(packet[2:4], "big")]
    is_later = int.from_bytes(packet[6:8], "big") & 0x1FFF
    payload = b"" if is_later else whole[4 * (packet[0] & 15) :]
    return IpFrame(frame[:12], packet[12:16], packet[16:20], packet[9], payload, whole)


def source_mac(frame: bytes) -> str:
    return frame[6:12].hex(":")


def destination_mac(frame: bytes) -> str:
    return frame[:6].hex(":")


def is_unicast(mac: str) -> bool:
    return mac != "00:00:00:00:00:00" and not int(mac[:2], 16) & 1


def _checksum(data: bytes) -> bytes:
    remainder = int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF
    return (0xFFFF - remainder if remainder else 0).to_bytes(2, "big")


def request(macs: bytes, sender: bytes, target: bytes) -> bytes:
    """An ARP request or a neighbour solicitation. One for no MAC in particular is multicast."""
    if len(target) == 4:
        head = struct.pack("!HHHBBH", ARP, 1, IPV4, 6, 4, 1)
        return macs + head + macs[6:] + sender + bytes(6) + target
    to = target
    if not any(macs[:6]):
        to = _SOLICITED_NODES + target[13:]
        macs = b"\x33\x33" + to[12:] + macs[6:]
    body = b"\x87" + bytes(7) + target + b"\x01\x01" + macs[6:]
    return IpFrame(macs, sender, to, ICMPV6, b"").carrying(ICMPV6, body)


def advertisement(solicitation: IpFrame) -> bytes | None:
    """A router's answer, turned round already, that lacks only its own MAC."""
    if not any(solicitation.source) or len(target := solicitation.payload[8:24]) < 16:
        return None
    body = b"\x88\0\0\0\xe0\0\0\0" + target + b"\x02\x01" + bytes(6)
    macs = solicitation.macs[6:] + bytes(6)
    return IpFrame(macs, target, solicitation.source, ICMPV6, b"").carrying(ICMPV6, body)


def announcement(mac: bytes, address: bytes, *, router: bool) -> bytes:
    """A gratuitous ARP request, or an unsolicited neighbour advertisement."""
    if len(address) == 4:
        return request(b"\xff" * 6 + mac, address, address)
    flags = 0xA0 if router else 0x20
    body = b"\x88\0\0\0" + bytes([flags, 0, 0, 0]) + address + b"\x02\x01" + mac
    macs = b"\x33\x33" + _ALL_NODES[12:] + mac
    return IpFrame(macs, address, _ALL_NODES, ICMPV6, b"").carrying(ICMPV6, body)


def fragments(whole: IpFrame, mtu: int) -> Iterator[bytes]:
    """An IPv4 packet in pieces of like size, since OVS's conntrack refuses small ones."""
    length = 4 * (whole.packet[0] & 15)
    head, data = bytearray(whole.packet[:length]), whole.packet[length:]
    flags_and_offset = int.from_bytes(head[6:8], "big")
    units = ceil(len(data) / 8)
    size = 8 * ceil(units / ceil(units / ((mtu - length) // 8))) if data else 8
    for at in range(0, len(data), size):
        piece, more = data[at : at + size], _MORE_FRAGMENTS * (at + size < len(data))
        struct.pack_into("!H", head, 2, length + len(piece))
        struct.pack_into("!H", head, 6, (flags_and_offset + at // 8 | more) & ~_DONT_FRAGMENT)
        head[10:12] = _checksum(bytes(head[:10] + head[12:]))
        yield whole.macs + struct.pack("!H", IPV4) + head + piece


def too_big(cause: IpFrame, mtu: int) -> bytes | None:
    """Fragmentation needed, or packet too big. IPv6 says so of a fragment too."""
    if cause.is_ipv6:
        return cause.carrying(ICMPV6, struct.pack("!BB2xI", 2, 0, mtu) + cause.packet[:1232])
    return _error(cause, struct.pack("!BB4xH", 3, 4, mtu))


def unreachable(cause: IpFrame, *, port: bool = False) -> bytes | None:
    """Host unreachable, or port unreachable."""
    kind = (1, 4 if port else 3) if cause.is_ipv6 else (3, 3 if port else 1)
    return _error(cause, bytes(kind) + bytes(6))


def _error(cause: IpFrame, header: bytes) -> bytes | None:
    """An ICMP error that quotes a packet.

    None where RFC 1122 forbids it: about another error, a later fragment, or a broadcast.
    """
    if not cause.payload or cause.macs[0] & 1:
        return None
    if cause.is_ipv6:
        is_error = cause.protocol == ICMPV6 and cause.payload[0] < 128
        protocol, error = ICMPV6, header + cause.packet[:1232]
    else:
        is_error = cause.protocol == _ICMP and cause.payload[0] not in _ICMP_QUERIES
        protocol, error = _ICMP, header + cause.packet[:548]
    return None if is_error else cause.carrying(protocol, error)


def rejection(cause: IpFrame) -> bytes | None:
    """What a closed port would answer."""
    return _reset(cause) if cause.protocol == _TCP else unreachable(cause, port=True)


def _reset(cause: IpFrame) -> bytes | None:
    """The reset that RFC 9293 gives a segment for a closed port, its ports turned round."""
    if len(cause.payload) < 20:
        return None
    client, server, sequence, acknowledged, offset, flags = struct.unpack_from(
        "!HHIIBB", cause.payload
    )
    if flags & _RST:
        return None
    length = len(cause.payload) - 4 * (offset >> 4) + bool(flags & _SYN) + bool(flags & _FIN)
    numbers = (acknowledged, 0) if flags & _ACK else (0, (sequence + length) % (1 << 32))
    answer = _RST if flags & _ACK else _RST | _ACK
    return cause.carrying(_TCP, struct.pack("!HHIIBB6x", server, client, *numbers, 5 << 4, answer))
