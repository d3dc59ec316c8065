"""A bridge's flows as the API shows them. `ryushift flows -f` shows the same from files."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping

from msgspec import UNSET, UnsetType

from ryu_apps.api.routes import Document
from ryu_apps.errors import NotFoundError
from ryu_apps.openflow.flow import Flow, Owned, flow_line
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.pipeline import Pipeline
from ryu_apps.resources.fields import suggestion
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every


class FlowEntry(Document, frozen=True):
    """`flow` is a line for `ovs-ofctl add-flows`; `owner` is the resource that it was made for."""

    table: int
    table_name: str
    priority: int
    owner: str
    flow: str
    packets: int | UnsetType = UNSET


def pipeline_on(view: View, node: str, bridge: str) -> Pipeline:
    if not view.get(Node, node):
        names = (one.name for one in view.find(every(Node)))
        raise NotFoundError(f"Node {node} does not exist{suggestion(node, names)}")
    if bridge not in PIPELINES:
        raise NotFoundError(f'there is no bridge "{bridge}"; there is {", ".join(PIPELINES)}')
    return PIPELINES[bridge]


def entries(
    flows: Iterable[Owned[Flow]],
    tables: Collection[int],
    counts: Mapping[Hashable, int] | None = None,
) -> Iterator[FlowEntry]:
    """Those in the tables given, or with none given, all. `counts` has packets by slot."""
    for owned in flows:
        table, priority, _ = owned.item.slot
        if not tables or table in tables:
            packets = UNSET if counts is None else counts.get(owned.item.slot, 0)
            owner, line = str(owned.owner), flow_line(owned)
            yield FlowEntry(int(table), table.title, priority, owner, line, packets)
