"""Says what became of a traced packet on one bridge, and which flow decided that."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ryu_apps.analysis.explain import userdata
from ryu_apps.analysis.explain.layout import Layout
from ryu_apps.analysis.sandbox.ofproto import Visit, Walk
from ryu_apps.analysis.trace.steps import Step
from ryu_apps.analysis.trace.trace import Verdict
from ryu_apps.openflow.parser import Entry, options


class Look(NamedTuple):
    """One look-up in one table, with the dump's flow that matched."""

    visit: Visit
    entry: Entry | None
    step: Step

    @property
    def place(self) -> str:
        return f"table {self.step.table}" + (f" ({self.step.name})" if self.step.name else "")


def ending(
    walk: Walk, looks: list[Look], layout: Layout, absent_groups: Collection[int], of: str
) -> tuple[Verdict, str]:
    """For a packet that left by no port. `of` names the bridge, where there are several."""
    if walk.failure or not looks:
        why = walk.failure or "the packet reached no table"
        return "dropped", f"dropped by Open vSwitch, which gave up: {why}"
    groups = (number for look in looks if look.entry for number in look.entry.values("group"))
    if absent := next((number for number in groups if number in absent_groups), None):
        return "unknown", (
            f"handed to group {absent}, which the dump does not show;"
            " add what `ovs-ofctl dump-groups` prints to follow it"
        )
    last = ([look for look in looks if not layout.is_look_up(look.step.table)] or looks)[-1]
    decision = _decision(last, looks, layout)
    if handed := _at_controller([one for visit in walk.visits for one in visit.actions], layout):
        verdict, reason = handed
        return verdict, f"{reason}, {decision}" if decision and verdict == "dropped" else reason
    if decision:
        return "dropped", f"dropped in {last.place}{of}, {decision}"
    return "dropped", f"dropped in {last.place}{of}: {_why(last.entry, walk) or last.step.says}"


def _decision(last: Look, looks: list[Look], layout: Layout) -> str:
    """Where and why a drop was decided, which is often not where it was carried out."""
    if not last.entry:
        return ""
    lines = {entry.line for entry in layout.deciders(last.entry)}
    for look in reversed(looks):
        if look.entry and look.entry.line in lines:
            cause = layout.cause(look.entry)
            where = f"as decided in {look.place}, on line {look.entry.line}"
            return f"{where}, by {cause}" if cause else f"{where}: {look.step.says}"
    cause = layout.cause(last.entry)
    return cause and f"on line {last.entry.line}, by {cause}"


def _why(last: Entry | None, walk: Walk) -> str:
    """What the last flow's own words would not say."""
    if last and not walk.outputs and (last.values("output") or last.values("output_to")):
        return "it would leave by the port that it came in by"
    if last and last.drops and not last.match_text:
        return f"no flow matches but the table's default, on line {last.line}"
    return ""


def _at_controller(done: list[str], layout: Layout) -> tuple[Verdict, str] | None:
    for action in reversed(done):
        if not action.lower().startswith("controller"):
            continue
        data = options(action.partition("(")[2][:-1]).get("userdata", "")
        if not (decoded := userdata.decode(data) if layout.is_ovn else None):
            return "delivered", "delivered to the controller"
        name, wish, _ = decoded.request
        if name in userdata.REFUSALS:
            return "dropped", f"dropped, and the controller is to {wish} ({name})"
        if name != "log":
            return "delivered", f"delivered to the controller, which is to {wish} ({name})"
    return None
