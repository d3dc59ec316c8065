"""Decides by which bridge and port of a paste a packet comes in."""

from __future__ import annotations

from collections.abc import Sequence

from ryu_apps.analysis.explain.layout import Layout, Side, Start
from ryu_apps.analysis.explain.packets import read_packet
from ryu_apps.analysis.explain.patches import Patches
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.errors import InvalidError


def bridges_for(packet: Packet | str, layouts: Sequence[Layout]) -> Sequence[Layout]:
    """The bridges that the packet may come in by. The user must choose among several."""
    if isinstance(packet, str):
        port = read_packet(packet).in_port
        return [one for one in layouts if port in one.dump.port_names] or layouts
    inner = [one for one in layouts if one.side is Side.INTEGRATION]
    is_one_node = len(inner) == 1 and all(one.side is not Side.ALONE for one in layouts)
    return (
        [one for one in layouts if one.holds(packet.source)]
        or [one for one in layouts if one.holds(packet.destination)]
        or (inner if is_one_node else layouts)
    )


def start_of(packet: str, layout: Layout) -> Start:
    """For a packet that the user has written out."""
    port = read_packet(packet).in_port
    missing = "the packet has no in_port, so no flow that names a port can match it"
    if port is None:
        return Start(packet, "from no port", (missing,))
    return Start(packet, f"in by {layout.port(port)}")


def start_between(
    packet: Packet, vnid: int | None, layout: Layout, patches: Patches | None
) -> tuple[Layout, Start]:
    """With patches, a packet that comes in by one starts on the bridge before it."""
    if vnid is not None and not 0 <= vnid < 1 << 24:
        raise InvalidError(f"the VNID {vnid} does not fit in 24 bits")
    start = layout.start(packet, vnid)
    port = layout.number(read_packet(start.flow).in_port or 0)
    if patches and (end := patches.of(layout).get(port)):
        if earlier := end.layout.start_before(start.flow, vnid):
            notices = (*start.notices, *earlier.notices)
            layout, start = end.layout, earlier._replace(notices=notices)
        else:
            skipped = (
                f"the dump of {end.layout.called} does not show where such a packet comes in,"
                f" so the trace starts on {layout.called}"
            )
            start = start._replace(notices=(*start.notices, skipped))
    if vnid is not None and f"tun_id={vnid}," not in start.flow:
        raise InvalidError(
            "--vnid is for a sender on another node, on OpenShift's br0 or on br-tun"
        )
    return layout, start
