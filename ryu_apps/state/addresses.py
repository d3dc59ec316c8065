"""Typed addresses and prefixes, and their text and integer forms."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, ip_network
from typing import NamedTuple

MULTICAST = "224.0.0.0/4"


@lru_cache(maxsize=1 << 16)
def ip_number(address: str) -> int:
    return int(IPv4Address(address))


def ip_text(number: int) -> str:
    return f"{number >> 24}.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}"


@lru_cache(maxsize=1 << 14)
def network(cidr: str) -> IPv4Network:
    """The network that `cidr` lies in. Like Kubernetes, this forgives host bits."""
    return IPv4Network(cidr, strict=False)


class Prefix(NamedTuple):
    """An address or a CIDR of either family, as a range of numbers."""

    version: int
    first: int
    last: int

    def holds(self, other: Prefix) -> bool:
        return (
            self.version == other.version and self.first <= other.first <= other.last <= self.last
        )


@lru_cache(maxsize=1 << 16)
def prefix_of(text: str) -> Prefix:
    """Read an address or a CIDR, forgiving host bits as Kubernetes does. Raises ValueError."""
    with suppress(ValueError):  # the usual case, which takes a tenth of the time
        return Prefix(4, number := ip_number(text), number)
    block = ip_network(text, strict=False)
    return Prefix(block.version, int(block.network_address), int(block.broadcast_address))


def is_ipv6(text: str) -> bool:
    """Whether text is an IPv6 address or CIDR. Anything else, valid or not, is not."""
    try:
        return prefix_of(text).version == 6
    except ValueError:
        return False


def contains(cidr: str, address: str) -> bool:
    """Whether a CIDR holds an address. Either may be IPv6. An empty `cidr` holds nothing."""
    return bool(cidr) and prefix_of(cidr).holds(prefix_of(address))


def mac_number(mac: str) -> int:
    return int(mac.replace(":", ""), 16)


def mac_text(number: int) -> str:
    return number.to_bytes(6, "big").hex(":")


def derived_mac(address: str) -> str:
    """OpenShift's MAC for an address: 0a:58 and its four bytes."""
    return mac_text(0x0A58 << 32 | ip_number(address))
