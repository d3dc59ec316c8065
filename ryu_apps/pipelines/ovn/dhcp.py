"""A DHCP lease as a flow carries it: the address, and then the options as they go on the wire."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from ipaddress import IPv4Address

LEASE_TIME, SERVER_ID = 51, 54

_ADDRESSES = {"netmask": 1, "router": 3, "dns_server": 6, "server_id": SERVER_ID}
_NUMBERS = {"mtu": (26, "!H"), "lease_time": (LEASE_TIME, "!I")}


def option(code: int, value: bytes) -> bytes:
    return bytes([code, len(value)]) + value


def lease(arguments: Mapping[str, list[str]]) -> bytes:
    """The arguments of `put_dhcp_opts`, behind their length."""
    data = IPv4Address(arguments["offerip"][0]).packed
    for name, values in arguments.items():
        if name in _ADDRESSES:
            data += option(_ADDRESSES[name], b"".join(IPv4Address(one).packed for one in values))
        elif name in _NUMBERS:
            code, form = _NUMBERS[name]
            data += option(code, struct.pack(form, int(values[0])))
    return struct.pack("!H", len(data)) + data
