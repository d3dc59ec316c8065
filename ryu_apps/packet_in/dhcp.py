"""DHCPv4. The flow says which address to offer and with what options, so we keep no leases."""

from __future__ import annotations

import struct

from ryu_apps.openflow.match import IP_PROTOCOLS
from ryu_apps.packet_in.frames import IpFrame
from ryu_apps.pipelines.ovn.dhcp import LEASE_TIME, SERVER_ID, option

_COOKIE, _OPTIONS_AT = b"\x63\x82\x53\x63", 240
_REQUESTED_ADDRESS, _MESSAGE_TYPE, _END = 50, 53, 255
_DISCOVER, _OFFER, _REQUEST, _ACK, _NAK = b"\1", b"\2", b"\3", b"\5", b"\6"
_INFORM = b"\x08"
_EVERYONE = b"\xff" * 6


def _options(data: bytes) -> dict[int, bytes]:
    found, at = {}, 0
    while at + 1 < len(data) and data[at] != _END:
        if data[at]:
            found[data[at]] = data[at + 2 : at + 2 + data[at + 1]]
            at += 1 + data[at + 1]
        at += 1
    return found


def reply(request: IpFrame, lease: bytes) -> bytes | None:
    """The answer to a discover, request or inform. `lease` is the address and then options."""
    message, address, options = request.payload[8:], lease[:4], lease[4:]
    if message[:1] != b"\1" or message[236:_OPTIONS_AT] != _COOKIE:
        return None
    asked, server = _options(message[_OPTIONS_AT:]), _options(options)[SERVER_ID]
    recipient = address
    if asked.get(_MESSAGE_TYPE) == _DISCOVER:
        verdict = _OFFER
    elif asked.get(_MESSAGE_TYPE) == _INFORM:  # RFC 2131, 4.3.5: no address, and no lease
        verdict, address, recipient = _ACK, bytes(4), request.source
        options = b"".join(
            option(*one) for one in _options(options).items() if one[0] != LEASE_TIME
        )
    elif asked.get(_MESSAGE_TYPE) != _REQUEST or asked.get(SERVER_ID, server) != server:
        return None
    elif asked.get(_REQUESTED_ADDRESS, message[12:16]) == address:
        verdict = _ACK
    else:
        verdict, address, options = _NAK, bytes(4), option(SERVER_ID, server)

    # The transaction, the flags and the client's addresses go back as they came.
    body = b"\2" + message[1:16] + address + bytes(4) + message[24:44] + bytes(192) + _COOKIE
    body = (body + option(_MESSAGE_TYPE, verdict) + options + bytes([_END])).ljust(300, b"\0")
    to_all = verdict == _NAK or message[10] & 0x80 or not any(recipient)
    mac, to = (_EVERYONE, _EVERYONE[:4]) if to_all else (request.macs[6:], recipient)
    udp = IP_PROTOCOLS["UDP"]
    datagram = struct.pack("!HHH2x", 67, 68, 8 + len(body)) + body
    return IpFrame(mac + bytes(6), server, to, udp, b"").carrying(udp, datagram)
