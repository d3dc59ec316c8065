"""Measures the bandwidth between two endpoints with `iperf`."""

from __future__ import annotations

import re
import subprocess
from typing import NamedTuple

from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.lab.handle import Lab, Process
from ryu_apps.node import programs

PORT = 5001
_REACHING_SECONDS, _ENDING_SECONDS = 3, 30


class Rates(NamedTuple):
    """In bits per second."""

    received: float
    sent: float
    """What the client handed to its kernel, which may be more than the path carries."""


def measure(
    lab: Lab, client: str, server: str, *, seconds: float = 5, udp: str = "", port: int = PORT
) -> Rates:
    """Send over TCP, or over UDP at the rate `udp`, such as "10M"."""
    if udp and not re.fullmatch(r"\d+(\.\d+)?[kKmMgG]?", udp):
        raise InvalidError(f'"{udp}" is no bandwidth; give one such as 10M')
    if not programs.find("iperf"):
        raise UnavailableError("iperf is missing; install the package iperf")
    protocol, address = "udp" if udp else "tcp", lab.address(server)
    if not lab.connects(client, server, port, protocol=protocol, timeout=_REACHING_SECONDS):
        raise UnavailableError(
            f"{client} cannot reach {server} on {protocol}/{port}; "
            f"`ryushift trace {client} {server} --protocol {protocol} -p {port}` may say why"
        )
    iperf = ["iperf", "--port", port, "--format", "b", *["--udp"] * bool(udp)]
    # A node has several addresses, and must answer from the one that is called.
    with lab.popen(server, *iperf, "--server", "--bind", address, "--parallel", 1) as listener:
        try:
            _await_listening(listener, server, port)
            # A datagram fits a pod's MTU, and TCP's small writes keep a slow link's test short.
            sending = ["--len", 1400, "--bandwidth", udp] if udp else ["--len", "16K"]
            sent = lab.run(
                client, *iperf, *sending, "--client", address, "--time", seconds,
                timeout=seconds + _ENDING_SECONDS,
            )  # fmt: skip
            received = listener.communicate(timeout=_ENDING_SECONDS)[0]
        except subprocess.TimeoutExpired:
            raise UnavailableError(f"iperf from {client} to {server} did not finish") from None
        finally:
            listener.kill()
    return Rates(_rate(received), _rate(sent.stdout + sent.stderr))


def _await_listening(listener: Process, server: str, port: int) -> None:
    assert listener.stdout
    assert listener.stderr
    if not any("listening" in line for line in listener.stdout):
        raise UnavailableError(
            f"iperf cannot listen on port {port} of {server}: {listener.stderr.read().strip()}"
        )


def _rate(report: str) -> float:
    if not (rates := re.findall(r"([\d.]+) bits/sec", report)):
        raise UnavailableError(f"iperf reported no rate: {report.strip()[-300:]}")
    return float(rates[0])


def spelled(rate: float) -> str:
    """As iperf and Mininet write it."""
    unit, size = next(
        one for one in (("G", 1e9), ("M", 1e6), ("K", 1e3), ("", 0)) if rate >= one[1]
    )
    return f"{rate / (size or 1):.3g} {unit}bits/sec"
