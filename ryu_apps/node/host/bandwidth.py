"""Holds the pods that are attached to a real node to their bandwidth annotations."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ryu_apps.errors import RyushiftError, UnavailableError
from ryu_apps.node import processes, shaping
from ryu_apps.node.host.namespaces import opened
from ryu_apps.node.host.record import Attachment, joined, turn
from ryu_apps.node.host.switch import HostSwitch, devices
from ryu_apps.node.network import DEVICE
from ryu_apps.resources.links import Bandwidth, Shape


def limit(switch: HostSwitch, attachment: Attachment, wanted: Bandwidth) -> Attachment:
    """Set a pod's limits. Returns the attachment that records them."""
    present = attachment.bandwidth
    if wanted.ingress != present.ingress:
        shaping.shape(switch, attachment.port, Shape(bw=wanted.ingress), Shape(bw=present.ingress))
    if wanted.egress != present.egress:
        # A userspace switch has read a frame before any qdisc on the node's end could hold it.
        with opened(_network_of(attachment)) as inside:
            shaping.shape(inside, DEVICE, Shape(bw=wanted.egress), Shape(bw=present.egress))
    return replace(attachment, bandwidth=wanted)


def follow(switch: HostSwitch, wanted: Callable[[str], Bandwidth | None]) -> None:
    """Change the limits that differ from those `wanted`. One pod's failure stops no other."""

    def outdated(attachments: dict[str, Attachment]) -> dict[str, Bandwidth]:
        return {
            name: limits
            for name, one in attachments.items()
            if (limits := wanted(name)) and limits != one.bandwidth and one.port in devices()
        }

    if not outdated(joined().attachments):
        return
    failures = []
    with turn():
        record = joined()
        for name, limits in outdated(record.attachments).items():
            try:
                record.attachments[name] = limit(switch, record.attachments[name], limits)
                record.save()
            except RyushiftError as error:
                failures.append(f"cannot limit the bandwidth of {name}: {error}")
    if failures:
        raise UnavailableError("; ".join(failures))


def _network_of(attachment: Attachment) -> str:
    """A path to its namespace. The one that the user gave may have gone with its process."""
    given = Path("/run/netns", attachment.network)
    if given.exists() and given.stat().st_ino == attachment.inode:
        return str(given)
    for pid, inode in processes.survey(lambda pid: Path(f"/proc/{pid}/ns/net").stat().st_ino):
        if inode == attachment.inode:
            return f"/proc/{pid}/ns/net"
    raise UnavailableError(f"its network namespace is no longer at {given}")
