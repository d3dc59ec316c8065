"""The packet that a trace follows: the first of its connection."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.errors import InvalidError

PORTED = ("tcp", "udp", "sctp")
LAST_PORT = 65535

_CLIENT_PORT = 40000


class Packet(NamedTuple):
    source: str
    destination: str
    protocol: str
    port: int | None

    def headers(self, source_mac: str, destination_mac: str) -> str:
        """As `ofproto/trace` reads them."""
        protocol, source, destination = self.protocol, self.source, self.destination
        if protocol == "arp":
            asking = f"arp_op=1,arp_spa={source},arp_tpa={destination},arp_sha={source_mac}"
            return f"arp,dl_src={source_mac},dl_dst=ff:ff:ff:ff:ff:ff,{asking}"
        ports = f"{protocol}_src={_CLIENT_PORT},{protocol}_dst={self.port}"
        return (
            f"{protocol},dl_src={source_mac},dl_dst={destination_mac},nw_src={source},"
            f"nw_dst={destination},nw_ttl=64,{'icmp_type=8' if protocol == 'icmp' else ports}"
        )


def checked_protocol(protocol: str, choices: tuple[str, ...], ports: tuple[int, ...]) -> str:
    """The protocol in lower case, if it is one of the choices and the ports suit it."""
    if (protocol := protocol.lower()) not in choices:
        raise InvalidError(f'unknown protocol "{protocol}"; give one of {", ".join(choices)}')
    if ports and protocol not in PORTED:
        raise InvalidError(f"{protocol} has no ports")
    if wrong := [port for port in ports if not 1 <= port <= LAST_PORT]:
        raise InvalidError(f"the port {wrong[0]} is not between 1 and {LAST_PORT}")
    return protocol
