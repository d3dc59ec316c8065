"""Addresses are text in the model and integers in flows; these convert between the two."""

from __future__ import annotations

from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, ip_address, ip_network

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


def contains(cidr: str, address: str) -> bool:
    """Either may be IPv6. An empty `cidr` contains nothing."""
    if not cidr or ":" in cidr or ":" in address:
        return bool(cidr) and ip_address(address) in ip_network(cidr)
    first, mask = _block(cidr)
    return ip_number(address) & mask == first


@lru_cache(maxsize=1 << 12)
def _block(cidr: str) -> tuple[int, int]:
    return int(network(cidr).network_address), int(network(cidr).netmask)


def mac_number(mac: str) -> int:
    return int(mac.replace(":", ""), 16)


def mac_text(number: int) -> str:
    return number.to_bytes(6, "big").hex(":")


def derived_mac(address: str) -> str:
    """OpenShift's MAC for an address: 0a:58 and its four bytes."""
    return mac_text(0x0A58 << 32 | ip_number(address))
