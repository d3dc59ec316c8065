"""The frames that the controller makes. A flow's nested actions address them afterwards."""

from __future__ import annotations

import struct

from ryu_apps.openflow.match import ARP, IP_PROTOCOLS, IPV4

_ETHERNET, _VLAN = 14, b"\x81\x00"
_ICMP_QUERIES = {0, 8, 13, 14}


def source_mac(frame: bytes) -> str:
    return frame[6:12].hex(":")


def destination_mac(frame: bytes) -> str:
    return frame[:6].hex(":")


def is_unicast(mac: str) -> bool:
    return mac != "00:00:00:00:00:00" and not int(mac[:2], 16) & 1


def checksum(data: bytes) -> bytes:
    remainder = int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF
    return (-remainder % 0xFFFF).to_bytes(2, "big")


def _ip_packet(frame: bytes) -> bytes:
    return frame[_ETHERNET + 4 * (frame[12:14] == _VLAN) :]


def arp_request(macs: bytes, sender: bytes, target: bytes) -> bytes:
    """`macs` is the frame's destination and source."""
    head = struct.pack("!HHHBBH", ARP, 1, IPV4, 6, 4, 1)
    return macs + head + macs[6:] + sender + bytes(6) + target


def arp_request_for(frame: bytes) -> bytes:
    """A request from an IP packet's source for its destination."""
    packet = _ip_packet(frame)
    return arp_request(frame[:12], packet[12:16], packet[16:20])


def host_unreachable(frame: bytes) -> bytes | None:
    """An ICMP error that quotes an IP packet and bears its addresses, not yet turned round.

    None where RFC 1122 forbids one: about another error, or about a later fragment.
    """
    packet = _ip_packet(frame)
    header = 4 * (packet[0] & 15)
    is_error = packet[9] == IP_PROTOCOLS["ICMP"] and not _ICMP_QUERIES & {
        *packet[header : header + 1]
    }
    if is_error or int.from_bytes(packet[6:8], "big") & 0x1FFF:
        return None
    rest = bytes(4) + packet[: min(int.from_bytes(packet[2:4], "big"), 548)]
    icmp = b"\x03\x01" + checksum(b"\x03\x01" + rest) + rest
    head = struct.pack("!BBHIBB", 0x45, 0xC0, 20 + len(icmp), 0, 64, IP_PROTOCOLS["ICMP"])
    ends = packet[12:20]
    return frame[:12] + struct.pack("!H", IPV4) + head + checksum(head + ends) + ends + icmp
