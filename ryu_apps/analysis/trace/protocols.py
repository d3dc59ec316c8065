"""The protocols and ports that `trace` and `reach` can be asked about."""

from __future__ import annotations

from ryu_apps.errors import InvalidError

PORTED = ("tcp", "udp", "sctp")
LAST_PORT = 65535


def checked_protocol(protocol: str, choices: tuple[str, ...], ports: tuple[int, ...]) -> str:
    """The protocol in lower case, if it is one of the choices and the ports suit it."""
    if (protocol := protocol.lower()) not in choices:
        raise InvalidError(f'unknown protocol "{protocol}"; give one of {", ".join(choices)}')
    if ports and protocol not in PORTED:
        raise InvalidError(f"{protocol} has no ports")
    if wrong := [port for port in ports if not 1 <= port <= LAST_PORT]:
        raise InvalidError(f"the port {wrong[0]} is not between 1 and {LAST_PORT}")
    return protocol
