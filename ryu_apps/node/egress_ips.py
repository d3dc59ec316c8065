"""Holds egress IPs on the interface that has the node's own address."""

from __future__ import annotations

import json
import socket
import struct
from collections.abc import Collection
from typing import Any

from ryu_apps.errors import SwitchError
from ryu_apps.node.programs import run

OURS = 4789
"""The metric that tells our addresses from the machine's, also after a restart."""
_BROADCAST = b"\xff" * 6
_ETH_ARP = 0x0806
_ARP = struct.Struct("!HHBBH6s4s6s4s")


class EgressIpError(SwitchError):
    """The node cannot hold one egress IP."""

    def __init__(self, address: str, problem: object) -> None:
        super().__init__(f"egress IP {address}: {problem}")
        self.address = address


def hold(wanted: Collection[str], beside: str) -> set[str]:
    """Hold these addresses and no others. Returns those that were held before."""
    links = json.loads(run("ip", "-json", "address", "show"))
    found = [(link, address) for link in links for address in link["addr_info"]]
    held = {one["local"]: link["ifname"] for link, one in found if one.get("metric") == OURS}
    for address in held.keys() - set(wanted):
        run("ip", "address", "delete", f"{address}/32", "dev", held[address])
    uplink = next((link for link, one in found if one["local"] == beside), None)
    for address in sorted(set(wanted) - held.keys()):
        if uplink is None:
            raise EgressIpError(address, f"no interface has the node's address, {beside}")
        try:
            run(
                "ip",
                "address",
                "add",
                f"{address}/32",
                "dev",
                uplink["ifname"],
                "metric",
                str(OURS),
            )
            _announce(address, uplink)
        except SwitchError as error:
            raise EgressIpError(address, error) from error
    return set(held)


def _announce(address: str, link: dict[str, Any]) -> None:
    """A gratuitous ARP, so that neighbours stop sending to the node that had the address."""
    if link["link_type"] != "ether":
        return
    mac, ip = bytes.fromhex(link["address"].replace(":", "")), socket.inet_aton(address)
    request = _ARP.pack(1, 0x0800, 6, 4, 1, mac, ip, bytes(6), ip)
    try:
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as wire:
            wire.sendto(request, (link["ifname"], _ETH_ARP, 0, 0, _BROADCAST))
    except OSError as error:
        raise SwitchError(f"cannot announce egress IP {address}: {error.strerror}") from error
