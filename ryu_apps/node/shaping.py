"""Gives an interface its bandwidth, delay and loss, with `tc`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ryu_apps.errors import RyushiftError, UnavailableError
from ryu_apps.node.network import NetworkNamespace
from ryu_apps.node.vswitchd import Vswitchd
from ryu_apps.resources.links import Shape

_FRAME_BYTES = 1514
_BURST_SECONDS, _QUEUE_SECONDS = 0.03, 0.05
"""The burst makes up for the moments in which a busy machine runs neither switch nor sender."""
_LEAST_BURST, _MOST_BURST = 2 * _FRAME_BYTES, 64 << 20
_SHORTEST_QUEUE, _LONGEST_QUEUE = 16, 64
"""In packets. A userspace switch's queued frames, of all its ports, share one socket's buffer."""
_MOST_IN_FLIGHT = 100_000
_FASTEST_MBITS = 2000
"""What a link with no bandwidth of its own is taken to carry."""
_NEEDS = {"netem": "delay, jitter and loss need", "tbf": "a bandwidth limit needs"}


def shape(network: NetworkNamespace, device: str, wanted: Shape, present: Shape) -> None:
    """Change how `device` sends. If the kernel cannot do that, it is left as it was."""
    if isinstance(network, Vswitchd):
        network.keep_qdiscs(device)
    commands = list(_commands(network, device, wanted))
    try:
        _tc(network, commands)
    except RyushiftError as error:
        failed = re.search(r"qdisc kind is unknown.*?Command failed -:(\d+)", str(error), re.DOTALL)
        if not failed:
            raise
        _tc(network, list(_commands(network, device, present)))
        kind = "netem" if " netem " in commands[int(failed[1]) - 1] else "tbf"
        raise UnavailableError(
            f"{_NEEDS[kind]} the {kind} queueing discipline, which this kernel lacks; "
            f"try `sudo modprobe sch_{kind}`, or use a kernel that has it"
        ) from None


def _tc(network: NetworkNamespace, commands: list[str]) -> None:
    network.run("tc", "-batch", "-", text="".join(f"{command}\n" for command in commands))


def _commands(network: NetworkNamespace, device: str, wanted: Shape) -> Iterator[str]:
    replace, parent = f"qdisc replace dev {device}", "root"
    yield f"{replace} root handle 9: pfifo"  # which takes the place of whatever is there
    impaired = wanted.delay or wanted.jitter or wanted.loss
    if not (wanted.bw or impaired):  # no queue forms
        yield f"qdisc delete dev {device} root"
    if wanted.bw:
        burst = _between(_LEAST_BURST, wanted.bw * 1e6 / 8 * _BURST_SECONDS, _MOST_BURST)
        burst = max(burst, _mtu(network, device) + 18)  # or no frame of full size would pass
        rate = round(wanted.bw * 1e6)
        yield f"{replace} root handle 1: tbf rate {rate}bit burst {burst} limit {burst}"
        parent = "parent 1:1"
    queue = _between(_SHORTEST_QUEUE, _frames(wanted.bw, _QUEUE_SECONDS), _LONGEST_QUEUE)
    if impaired:
        # Netem's limit counts the packets that it is delaying, too.
        seconds = (wanted.delay + wanted.jitter) / 1000
        in_flight = _frames(wanted.bw or _FASTEST_MBITS, seconds)
        limit = int(wanted.max_queue_size) or _between(1000, 2 * in_flight, _MOST_IN_FLIGHT)
        delay = f"delay {wanted.delay * 1000:.0f}us {wanted.jitter * 1000:.0f}us"
        yield f"{replace} {parent} handle 2: netem limit {limit} {delay} loss {wanted.loss:f}%"
    elif wanted.bw:
        yield f"{replace} {parent} handle 2: pfifo limit {int(wanted.max_queue_size) or queue}"


def _mtu(network: NetworkNamespace, device: str) -> int:
    return int(re.findall(r" mtu (\d+)", network.run("ip", "link", "show", "dev", device))[0])


def _frames(mbits: float, seconds: float) -> float:
    return mbits * 1e6 / 8 * seconds / _FRAME_BYTES


def _between(least: int, value: float, most: int) -> int:
    return int(min(max(least, value), most))
