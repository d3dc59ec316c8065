"""What was done to a bridge by hand, as the listing of its tables shows it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple

from ryu_apps.analysis.sandbox.overlay import BY_HAND
from ryu_apps.analysis.sandbox.printing import flow_lines
from ryu_apps.api.app_flows import WAIT_SECONDS, AppFlow
from ryu_apps.control.bridge import Bridge
from ryu_apps.openflow.drift import live_identity
from ryu_apps.pipelines.bridges import PIPELINES

Difference = Literal["missing", "changed", "stray"]


class HandMade(NamedTuple):
    flows: list[AppFlow]
    """Those that were added or changed, as the bridge holds them, in the order of a dump."""
    packets: dict[Hashable, int]
    differences: dict[Hashable, Difference]
    """By slot. Our own flow is `missing` where a `changed` one has taken its place."""


def hand_made(bridge: Bridge | None) -> HandMade:
    found = HandMade([], {}, {})
    if not bridge or not bridge.drift:
        return found
    bridge.inspect()  # for counts of packets that are fresh
    bridge.await_inspection(WAIT_SECONDS)
    drift, stage = bridge.drift, PIPELINES[bridge.target].stage
    for owned in (*drift.missing, *(owned for owned, _ in drift.changed)):
        found.differences[owned.item.slot] = "missing"
        found.packets[owned.item.slot] = 0
    placed = [(owned.item.table, live) for owned, live in drift.changed]
    placed += [(stage(live.table), live) for live in drift.strays]
    lines = flow_lines([live for _, live in placed])
    for index, ((table, live), line) in enumerate(zip(placed, lines, strict=True)):
        slot = BY_HAND, live_identity(live)
        found.flows.append(AppFlow(table, live.priority, str(BY_HAND), line, slot))
        found.packets[slot] = live.packets
        found.differences[slot] = "changed" if index < len(drift.changed) else "stray"
    found.flows.sort(key=lambda flow: (flow.table, -flow.priority))
    return found
