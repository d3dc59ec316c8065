"""Reports the lab's switches and links to a controller, for its web page."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import to_builtins

from ryu_apps.api.client import Client
from ryu_apps.control.underlay import REPORT_SECONDS, Link, LinkEnd, UnderlayReport, UnderlaySwitch
from ryu_apps.errors import RyushiftError
from ryu_apps.lab.network import ClusterNet
from ryu_apps.lab.protocol import Wire
from ryu_apps.lab.switches import OwnOpenVswitch
from ryu_apps.node import kernel


def keep_reporting(api: Client, report: Callable[[], UnderlayReport]) -> None:
    """A report that is lost needs no handling: the controller stops showing the last one."""
    while True:
        with suppress(RyushiftError):
            api.post("/v1/underlay", to_builtins(report()))
        time.sleep(REPORT_SECONDS)


def underlay_report(net: ClusterNet) -> UnderlayReport:
    """Takes no lock, so that reports go on while the lab is being rebuilt."""
    members, names = net.nameToNode.copy(), net.underlay.switches
    switches = [
        UnderlaySwitch(name=name, running=not isinstance(one, OwnOpenVswitch) or bool(one.running))
        for name, one in ((name, members[name]) for name in names)
    ]
    links = [
        link
        for link in _links(net)
        if link.to.name in names or not link.up or link.source.shape or link.to.shape
    ]
    return UnderlayReport(switches=switches, links=links)


def _links(net: ClusterNet) -> Iterator[Link]:
    """The kernel is asked for the carriers, since a user may set a device down by any means."""
    shapes, by_switch = net.shaper.shapes.copy(), defaultdict[str, list[Wire]](list)
    for wire in list(net.wires):
        by_switch[wire.far].append(wire)
    for switch, wires in by_switch.items():
        try:
            with net[switch].entered():
                up = kernel.with_carrier(wire.far_device for wire in wires)
        except (KeyError, OSError):  # the node is being removed
            continue
        for wire in wires:
            near, far = (
                LinkEnd(name=end.owner, device=end.device, shape=str(shapes.get(end, "")))
                for end in wire.ends
            )
            yield Link(source=near, to=far, up=wire.far_device in up)
