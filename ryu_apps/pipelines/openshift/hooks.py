"""Leads packets through the tables that apps have hooked in, and back. No hook, no flows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.openflow.actions import Action, goto, load, resubmit
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.flow import Flow, app_key, plain_table
from ryu_apps.openflow.match import Match, ip, match
from ryu_apps.pipelines.compiler import Output, Part, Site
from ryu_apps.pipelines.openshift.tables import HOOK_TABLE, POLICY_HOOKED, SOURCE_HOOKED, Table
from ryu_apps.resources.hooks import Hook, HookPoint
from ryu_apps.state.resource import every


class _Detour(NamedTuple):
    """Where packets leave our tables. They come back to the same table, with `done` set."""

    table: Table
    priority: int
    packets: Match
    done: Bits


_DETOURS = {
    HookPoint.AFTER_SOURCE: _Detour(Table.CONNTRACK, 1000, match(), SOURCE_HOOKED),
    # What is left at this priority is committed, has its MAC, and is about to go to a local pod.
    HookPoint.AFTER_POLICY: _Detour(Table.OUTPUT, 170, ip(), POLICY_HOOKED),
}


def hook_flows(_: Site) -> Output:
    yield from (Part(_chain, point) for point in HookPoint)


def _chain(site: Site, point: HookPoint) -> Output:
    """A packet visits a point's tables in the order of their numbers."""
    hooks = [hook for hook in site.find(every(Hook)) if hook.point is point]
    hooks.sort(key=lambda hook: hook.table)
    before = None
    for hook in hooks:
        place = point, hook.table, before, hook is hooks[-1]
        yield Part(_table_flows, *place, owner=app_key(hook.app))
        before = hook.table


def _table_flows(
    _: Site, point: HookPoint, table: int, before: int | None, is_last: bool
) -> Iterator[Flow]:
    detour, says = _DETOURS[point], f"{{owner}} asked for packets {point.value}"
    enter: tuple[Action, ...] = load(HOOK_TABLE, table), resubmit(table)
    if before:
        yield Flow(Table.CARRY_ON, 100, match(HOOK_TABLE.equals(before)), *enter, says=says)
    else:
        unseen = match(*detour.packets, detour.done.equals(0))
        yield Flow(detour.table, detour.priority, unseen, *enter, says=says)
    yield Flow(
        plain_table(table), 0, match(), goto(Table.CARRY_ON),
        says="no flow of {owner} matches",
    )
    if is_last:
        yield Flow(
            Table.CARRY_ON, 100, match(HOOK_TABLE.equals(table)),
            load(HOOK_TABLE, 0), load(detour.done, 1), resubmit(detour.table),
            says="the apps let it carry on",
        )
