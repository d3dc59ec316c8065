"""The calls that browse a large bridge: a summary of each table, and flows by the page."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from typing import Annotated

import eventlet
from msgspec import UNSET, Meta, UnsetType

from ryu_apps.api.app_flows import AppFlow, Definition, app_definitions, app_flows
from ryu_apps.api.dumps import pipeline_on
from ryu_apps.api.flow_search import FlowSearch
from ryu_apps.api.hand_made import Difference, HandMade, hand_made
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.openflow.flow import Flow, Owned, Stage, flow_line

routes = Routes()

_FLOWS_BETWEEN_PAUSES = 500
_Listed = Owned[Flow] | AppFlow


class TableQuery(Query, frozen=True):
    bridge: str = "br0"
    search: Annotated[
        str, Meta(max_length=4096, description="Words, an owner, or a match as a dump prints it.")
    ] = ""
    counted: Annotated[bool, Meta(description="Only flows that have counted packets.")] = False
    table: Annotated[str, Meta(description="List only this table: a number or a name.")] = ""
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=0, le=1000)] = 100


class TableSummary(Document, frozen=True):
    """The counts are those of the flows that were asked for."""

    table: int
    name: str
    purpose: str
    flows: int
    packets: int


class CountedFlow(Document, frozen=True):
    """In `says`, a `{name}` stands for what a packet would bring: an address, or a register."""

    table_name: str
    owner: str
    flow: str
    logical: str
    says: str
    packets: int
    difference: Difference | UnsetType = UNSET
    """What was done by hand. The bridge does not hold a flow that is `missing`."""


class Tables(Document, frozen=True):
    """`items` is one page out of `total`. Only the controller of a bridge is `counting`."""

    counting: bool
    tables: list[TableSummary]
    total: int
    items: list[CountedFlow]
    definitions: list[Definition]
    """Other apps' groups and meters."""


@routes.get("/v1/nodes/{node}/tables")
def browse_tables(plane: ControlPlane, query: TableQuery, node: str) -> Tables:
    """Count the flows and packets in each table of a node's bridge, and list a page of flows."""
    pipeline = pipeline_on(plane.cluster, node, query.bridge)
    bridge = plane.switches.bridge(node, pipeline.bridge)
    theirs = app_flows(bridge)
    by_hand = hand_made(bridge)
    counts = bridge.packet_counts() | by_hand.packets if bridge else {}
    ports = plane.ports(node, pipeline.bridge) or {}
    search = FlowSearch(query.search, {name: port.number for name, port in ports.items()})
    # On br-int, a switch's stage and a router's share a number.
    stages: dict[tuple[Stage, str], list[tuple[_Listed, int]]] = {}
    ours = plane.flows(node, pipeline.bridge)
    every: Iterable[_Listed] = merge(ours, theirs, by_hand.flows, key=_dump_order)

    def wanted(owned: _Listed) -> bool:
        if query.search == "by-hand":
            return _flow(owned).slot in by_hand.differences
        return not query.search or search.finds(*_searched(owned))

    for owned in _found(every, wanted):
        stage, packets = _flow(owned).table, counts.get(_flow(owned).slot, 0)
        if packets or not query.counted:
            stages.setdefault((stage, stage.title), []).append((owned, packets))
    tables, listed = [], []
    for (stage, name), flows in sorted(stages.items()):
        packets = sum(packets for _, packets in flows)
        tables.append(TableSummary(int(stage), name, stage.purpose, len(flows), packets))
        if query.table in ("", f"{stage:d}", name):
            listed += flows
    page = listed[query.offset : query.offset + query.limit]
    items = [_counted(*one, by_hand) for one in page]
    return Tables(bridge is not None, tables, len(listed), items, app_definitions(bridge))


def _flow(owned: _Listed) -> Flow | AppFlow:
    return owned if isinstance(owned, AppFlow) else owned.item


def _dump_order(owned: _Listed) -> tuple[int, int]:
    return _flow(owned).table, -_flow(owned).priority


def _searched(owned: _Listed) -> tuple[str, str, str]:
    if isinstance(owned, AppFlow):
        return owned.owner, owned.line, ""
    return str(owned.owner), flow_line(owned), owned.item.logical


def _found(flows: Iterable[_Listed], wanted: Callable[[_Listed], bool]) -> Iterator[_Listed]:
    for index, owned in enumerate(flows, 1):
        if wanted(owned):
            yield owned
        if index % _FLOWS_BETWEEN_PAUSES == 0:
            eventlet.sleep()


def _counted(owned: _Listed, packets: int, by_hand: HandMade) -> CountedFlow:
    flow, (owner, line, logical) = _flow(owned), _searched(owned)
    says = "" if isinstance(flow, AppFlow) else flow.says.replace("{owner}", owner)
    difference = by_hand.differences.get(flow.slot, UNSET)
    return CountedFlow(flow.table.title, owner, line, logical, says, packets, difference)
