"""The packet that a trace follows: the first of its connection."""

from __future__ import annotations

from ipaddress import IPv6Address, ip_address
from typing import NamedTuple

from ryu_apps.analysis.sandbox.ofproto import Values
from ryu_apps.analysis.trace.protocols import PORTED, checked_protocol
from ryu_apps.errors import InvalidError
from ryu_apps.openflow import fields
from ryu_apps.pipelines.neighbours import BROADCAST_MAC
from ryu_apps.state.addresses import ip_text, is_ipv6, mac_text

SOURCE_PORT = 40000
_ADDRESSES = (
    (fields.ARP_SPA, fields.ARP_TPA),
    (fields.IPV6_SRC, fields.IPV6_DST),
    (fields.IP_SRC, fields.IP_DST),
)


class Packet(NamedTuple):
    source: str
    destination: str
    protocol: str
    port: int | None
    source_port: int | None = SOURCE_PORT
    ttl: int = 64
    is_reply: bool = False

    @property
    def is_ipv6(self) -> bool:
        return is_ipv6(self.destination)

    @property
    def ends(self) -> tuple[str, str, int | None, int | None]:
        """What tells its connection and direction from others of its protocol."""
        return self.source, self.destination, self.port and self.source_port, self.port

    def headers(self, source_mac: str, destination_mac: str) -> str:
        """As `ofproto/trace` reads them."""
        protocol, source, destination = self.protocol, self.source, self.destination
        if protocol == "arp":
            asking = f"arp_op=1,arp_spa={source},arp_tpa={destination},arp_sha={source_mac}"
            return f"arp,dl_src={source_mac},dl_dst=ff:ff:ff:ff:ff:ff,{asking}"
        if protocol != "icmp":
            last = f"{protocol}_src={self.source_port},{protocol}_dst={self.port}"
        elif self.is_ipv6:
            last = f"icmpv6_type={129 if self.is_reply else 128}"
        else:
            last = f"icmp_type={0 if self.is_reply else 8}"
        kind, layer = (f"{protocol}6", "ipv6") if self.is_ipv6 else (protocol, "nw")
        return (
            f"{kind},dl_src={source_mac},dl_dst={destination_mac},{layer}_src={source},"
            f"{layer}_dst={destination},nw_ttl={self.ttl},{last}"
        )

    def rewritten(self, values: Values) -> Packet:
        """As a bridge has it, at some point on its way."""
        source, destination = (
            str(IPv6Address(one)) if self.is_ipv6 else ip_text(one) for one in addresses(values)
        )
        port, ttl = self.port and values[fields.TCP_DST], values.get(fields.IP_TTL, self.ttl)
        source_port = values[fields.TCP_SRC] if self.port else self.source_port
        return Packet(source, destination, self.protocol, port, source_port, ttl, self.is_reply)

    def reply(self) -> Packet:
        ports = self.port and self.source_port, self.port
        return Packet(self.destination, self.source, self.protocol, *ports, is_reply=True)


def group_mac(address: str) -> str | None:
    """The MAC of a multicast or broadcast address."""
    parsed = ip_address(address)
    if not parsed.is_multicast:
        return BROADCAST_MAC if address == "255.255.255.255" else None
    prefix, bits = (0x01005E << 24, 23) if parsed.version == 4 else (0x3333 << 32, 32)
    return mac_text(prefix | int(parsed) & (1 << bits) - 1)


def addresses(values: Values) -> tuple[int, int]:
    """The source and the destination; for ARP, the sender and the target."""
    return next(
        ((values[one], values[other]) for one, other in _ADDRESSES if one in values), (0, 0)
    )


def first_protocol(protocol: str | None, port: int | None) -> str:
    """TCP if only a port is given, and with neither, a ping."""
    protocol = protocol or ("icmp" if port is None else "tcp")
    protocol = checked_protocol(protocol, (*PORTED, "icmp", "arp"), () if port is None else (port,))
    if protocol in PORTED and port is None:
        raise InvalidError(f"{protocol} needs a port")
    return protocol
