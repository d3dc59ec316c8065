"""The few rtnetlink requests that wire a pod. Starting `ip` takes longer than all of them."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Mapping

from ryu_apps.node.bridges import SWITCHED_GROUP
from ryu_apps.state.addresses import network

_NEWLINK, _SETLINK, _NEWADDR, _NEWROUTE = 16, 19, 20, 24
_REQUEST, _ACK, _EXCL, _CREATE = 0x1, 0x4, 0x200, 0x400
_IFF_UP, _IFF_NOARP, _IFF_PROMISC = 0x1, 0x80, 0x100
_IFLA_ADDRESS, _IFLA_IFNAME, _IFLA_MTU, _IFLA_LINKINFO = 1, 3, 4, 18
_IFLA_GROUP, _IFLA_NET_NS_FD = 27, 28
_IFLA_INFO_KIND, _IFLA_INFO_DATA, _VETH_INFO_PEER = 1, 2, 1
_IFA_LOCAL, _IFA_FLAGS, _IFA_F_NOPREFIXROUTE = 2, 8, 0x200
_RTA_DST, _RTA_OIF, _RTA_GATEWAY = 1, 4, 5
_TABLE_MAIN, _PROTO_BOOT, _SCOPE_LINK, _UNICAST, _RTNH_F_ONLINK = 254, 3, 253, 1, 4
_HEADER = struct.Struct("IHHII")


def add_veth(name: str, peer: str, peer_mac: str, peer_network: int, mtu: int) -> None:
    """Make a pair, of which `name` belongs to OVS. `peer_network` is a file descriptor."""
    mac = bytes.fromhex(peer_mac.replace(":", ""))
    far = _link(peer, 0) + _attributes(
        {_IFLA_MTU: mtu, _IFLA_ADDRESS: mac, _IFLA_NET_NS_FD: peer_network}
    )
    data = _attributes({_VETH_INFO_PEER: far})
    kind = _attributes({_IFLA_INFO_KIND: b"veth", _IFLA_INFO_DATA: data})
    near = _attributes({_IFLA_MTU: mtu, _IFLA_GROUP: SWITCHED_GROUP, _IFLA_LINKINFO: kind})
    # Else OVS makes it promiscuous, hears of that change, and goes over all its ports again.
    _ask((_NEWLINK, _link(name, _IFF_UP | _IFF_NOARP | _IFF_PROMISC) + near))


def bring_up(device: str, address: str, length: int, routes: Mapping[str, str]) -> None:
    """Raise a device and the loopback. `routes` has each network's gateway, or "" for none."""
    index = socket.if_nametoindex(device)
    held = struct.pack("BBBBI", socket.AF_INET, length, 0, 0, index) + _attributes(
        {_IFA_LOCAL: socket.inet_aton(address), _IFA_FLAGS: _IFA_F_NOPREFIXROUTE}
    )
    _ask(
        *((_SETLINK, _link(name, _IFF_UP)) for name in ("lo", device)),
        (_NEWADDR, held),
        *((_NEWROUTE, _route(index, cidr, gateway)) for cidr, gateway in routes.items()),
    )


def _link(name: str, flags: int) -> bytes:
    return struct.pack("8xII", flags, flags) + _attributes({_IFLA_IFNAME: f"{name}\0".encode()})


def _route(index: int, cidr: str, gateway: str) -> bytes:
    block = network(cidr)
    values: dict[int, int | bytes] = {_RTA_DST: block.network_address.packed, _RTA_OIF: index}
    if gateway:
        values[_RTA_GATEWAY] = socket.inet_aton(gateway)
    scope, flags = (0, _RTNH_F_ONLINK) if gateway else (_SCOPE_LINK, 0)
    fields = socket.AF_INET, block.prefixlen, _TABLE_MAIN, _PROTO_BOOT, scope, _UNICAST, flags
    return struct.pack("BB2xBBBBI", *fields) + _attributes(values)


def _attributes(values: Mapping[int, int | bytes]) -> bytes:
    packed = b""
    for kind, value in values.items():
        data = struct.pack("I", value) if isinstance(value, int) else value
        packed += struct.pack("HH", 4 + len(data), kind) + data + bytes(-len(data) % 4)
    return packed


def _ask(*requests: tuple[int, bytes]) -> None:
    """Send each request in the calling thread's network namespace. Raises OSError."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        for kind, body in requests:
            flags = _REQUEST | _ACK | _CREATE | _EXCL
            kernel.send(_HEADER.pack(_HEADER.size + len(body), kind, flags, 0, 0) + body)
            [error] = struct.unpack_from("i", kernel.recv(4096), _HEADER.size)
            if error:
                raise OSError(-error, os.strerror(-error))
