"""What other Ryu apps have put on a bridge, as the API lists it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, NamedTuple

from ryu_apps.analysis.sandbox.printing import definition_lines, flow_lines
from ryu_apps.api.routes import Document
from ryu_apps.control.bridge import Bridge
from ryu_apps.openflow.drift import live_identity
from ryu_apps.openflow.flow import Stage, app_key
from ryu_apps.openflow.messages import Type
from ryu_apps.pipelines.bridges import PIPELINES

WAIT_SECONDS = 2


class AppFlow(NamedTuple):
    table: Stage
    priority: int
    owner: str
    line: str
    slot: Hashable
    """Its key in `Bridge.packet_counts`."""


class Definition(Document, frozen=True):
    """An app's group or meter. `text` is for `ovs-ofctl add-group` or `add-meter`."""

    kind: Literal["group", "meter"]
    id: int
    owner: str
    text: str


def app_flows(bridge: Bridge | None) -> list[AppFlow]:
    """In the order of a dump. Only the controller that drives a bridge knows of any."""
    if not bridge:
        return []
    bridge.await_inspection(WAIT_SECONDS)
    claimed = sorted(bridge.claims.flows(), key=lambda one: (one[1].table, -one[1].priority, one))
    stage = PIPELINES[bridge.target].stage
    return [
        AppFlow(stage(flow.table), flow.priority, str(app_key(app)), line, live_identity(flow))
        for (app, flow), line in zip(claimed, flow_lines([one for _, one in claimed]), strict=True)
    ]


def app_definitions(bridge: Bridge | None) -> list[Definition]:
    found: list[Definition] = []
    for kind in (Type.GROUP_MOD, Type.METER_MOD):
        if bridge and (owners := bridge.claims.definitions(kind)):
            live = sorted(one for one in bridge.definitions(kind).items() if one[0] in owners)
            texts = definition_lines([message for _, message in live])
            found += (
                Definition(
                    "group" if kind is Type.GROUP_MOD else "meter",
                    number, str(app_key(owners[number])), text,
                )
                for (number, _), text in zip(live, texts, strict=True)
            )  # fmt: skip
    return found
