"""Typed addresses and prefixes, and their text and integer forms."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, ip_network
from typing import NamedTuple

MULTICAST = "224.0.0.0/4"
_TEXTS = tuple(map(str, range(256)))
_OCTETS = {text: number for number, text in enumerate(_TEXTS)}


def ip_number(address: str) -> int:
    """Raises ValueError for what is no IPv4 address."""
    try:
        a, b, c, d = address.split(".")
        return _OCTETS[a] << 24 | _OCTETS[b] << 16 | _OCTETS[c] << 8 | _OCTETS[d]
    except (KeyError, ValueError):
        return int(IPv4Address(address))  # which says why


def ip_text(number: int) -> str:
    a, b, c, d = number.to_bytes(4, "big")
    return f"{_TEXTS[a]}.{_TEXTS[b]}.{_TEXTS[c]}.{_TEXTS[d]}"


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
        return ":" in text and prefix_of(text).version == 6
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
