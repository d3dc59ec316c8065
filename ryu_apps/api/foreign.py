"""Tells `trace` and `reach` of the flows on live bridges that are apps', or were made by hand."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ryu_apps.analysis.sandbox.overlay import BY_HAND, NO_OVERLAY, ForeignFlow, Overlay
from ryu_apps.analysis.trace.result import Hop
from ryu_apps.analysis.trace.steps import Step
from ryu_apps.analysis.trace.trace import Trace
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.api.app_flows import WAIT_SECONDS
from ryu_apps.control.bridge import Bridge
from ryu_apps.control.plane import ControlPlane
from ryu_apps.openflow.actions import goto
from ryu_apps.openflow.flow import OWN_METERS, app_key
from ryu_apps.openflow.messages import Type
from ryu_apps.pipelines.openshift.tables import BRIDGE, Table
from ryu_apps.resources.hooks import APP_TABLES

_ONLY_COUNTS = goto(Table.CARRY_ON).wire


def overlay_of(plane: ControlPlane, node: str, name: str) -> Overlay:
    if not (bridge := plane.switches.bridge(node, name)):
        return NO_OVERLAY
    bridge.await_inspection(WAIT_SECONDS)
    drift = bridge.drift
    flows = [
        *(ForeignFlow.of_app(app, flow) for app, flow in bridge.claims.flows()),
        *map(ForeignFlow.by_hand, drift.strays),
        *(ForeignFlow.by_hand(flow, owned.owner) for owned, flow in drift.changed),
    ]
    if not flows:
        return Overlay(missing=drift.missing) if drift.missing else NO_OVERLAY
    meters, groups = bridge.definitions(Type.METER_MOD), bridge.definitions(Type.GROUP_MOD)
    theirs = (meter for number, meter in meters.items() if number < OWN_METERS)
    return Overlay(flows, drift.missing, [*theirs, *groups.values()])


def with_foreign_flows(plane: ControlPlane, result: Trace) -> Trace:
    """Add notices that name the foreign flows which the packet met, and those that it did not."""
    notices = [
        f"on {hop.node}, in table {step.table}, {step.says}"
        for hop in result.hops
        for step in hop.steps
        if _is_foreign(step) and step.says not in result.reason
    ]
    for node, name in dict.fromkeys((hop.node, hop.bridge) for hop in result.hops):
        if bridge := plane.switches.bridge(node, name):
            notices += _deleted(bridge, result.hops)
            if authors := _authors(bridge):
                notices.append(
                    f"{bridge} has flows {listed(authors)}, which may act on other packets too;"
                    f" see `ryushift flows {node} --bridge {name}{' --diff' * bool(bridge.drift)}`"
                )
        elif (status := plane.membership.sync_status(node, name)) and status.drift:
            notices.append(
                f"{node}/{name} was changed by hand, and only {status.controller} can trace that"
            )
    result = replace(result, notices=[*result.notices, *dict.fromkeys(notices)])
    if result.verdict == "dropped" and result.hops and result.hops[-1].bridge != BRIDGE:
        hop = result.hops[-1]
        if hop.steps and _is_foreign(last := hop.steps[-1]) and "sends it out" in last.says:
            reason = f"not followed beyond {hop.node}/{hop.bridge}: {last.says}"
            return replace(result, verdict="unknown", reason=reason)
    return result


def reach_notices(plane: ControlPlane) -> list[str]:
    """`reach` judges policy. Say where the switches may do otherwise."""
    places: dict[str, list[str]] = {}
    for status in plane.switches.statuses():
        if bridge := plane.switches.bridge(status.node, status.bridge):
            bridge.await_inspection(WAIT_SECONDS)
        for author in _authors(bridge) if bridge else ["changed by hand"] * bool(status.drift):
            places.setdefault(author, []).append(f"{status.node}/{status.bridge}")
    return [
        f"flows {author} on {listed(bridges)} may change this answer; `ryushift trace` follows them"
        for author, bridges in sorted(places.items())
    ]


def _authors(bridge: Bridge) -> list[str]:
    """Who has flows there that could change a packet's fate. One that only counts cannot."""
    apps = {
        f"of {app_key(app)}"
        for app, flow in bridge.claims.flows()
        if flow.table not in APP_TABLES or flow.instructions != _ONLY_COUNTS
    }
    return sorted(apps) + ["changed by hand"] * bool(bridge.drift)


def _deleted(bridge: Bridge, hops: list[Hop]) -> Iterator[str]:
    here = (hop for hop in hops if (hop.node, hop.bridge) == (bridge.node, bridge.target))
    for table in sorted({step.table for hop in here for step in hop.steps}):
        if owners := {str(one.owner) for one in bridge.drift.missing if one.item.table == table}:
            whose = listed(sorted(owners))
            yield f"on {bridge.node}, in table {table}, flows of {whose} were deleted by hand"


def _is_foreign(step: Step) -> bool:
    """A hook's own flows have the app as their owner too, but are ours."""
    return step.owners == [str(BY_HAND)] or step.says.startswith("a flow of App ")
