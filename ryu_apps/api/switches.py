"""What the switches hold: their state, their flows and their MAC bindings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, Literal

from msgspec import Meta

from ryu_apps.api.dumps import FlowEntry, entries, pipeline_on
from ryu_apps.api.replies import Items, paced
from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.switches import SwitchStatus
from ryu_apps.model.bindings import MacBinding
from ryu_apps.model.cluster import Cluster
from ryu_apps.model.pods import LEARN, PODS_IN, Pod
from ryu_apps.model.resource import AT_ADDRESS, every

routes = Routes()

BindingSource = Literal["static", "learned"]


class FlowQuery(Query, frozen=True):
    bridge: str = "br0"
    table: Annotated[tuple[int, ...], Meta(description="Only the flows in these tables.")] = ()


class BindingQuery(Query, frozen=True):
    node: str | None = None
    ip: str | None = None
    source: BindingSource | None = None


class Binding(Document, frozen=True):
    """`owner` is the resource behind whose port the address lives."""

    ip: str
    mac: str
    node: str
    source: BindingSource
    bridge: str
    owner: str


@routes.get("/v1/switches")
def list_switches(plane: ControlPlane) -> Items[SwitchStatus]:
    """List every node's bridges, with the last revision that each has confirmed."""
    return Items(plane.switches.statuses())


@routes.get("/v1/nodes/{node}/flows")
def list_flows(plane: ControlPlane, query: FlowQuery, node: str) -> Items[FlowEntry]:
    """List the flows that belong on a node's bridge.

    While the bridge is not connected, its port numbers are assumed.
    """
    pipeline = pipeline_on(plane.cluster, node, query.bridge)
    return Items(paced(entries(plane.flows(node, pipeline.bridge), query.table)))


@routes.get("/v1/mac-bindings")
def list_bindings(plane: ControlPlane, query: BindingQuery) -> Items[Binding]:
    """List the MACs that were learned by ARP, and then those that are declared or derived."""
    learned = by_name(plane.cluster.find(every(MacBinding)))
    pods = [] if query.source == "learned" else by_name(_candidates(plane.cluster, query))
    return Items(
        paced(
            binding
            for binding in chain(map(_learned, learned), _static(pods))
            if query.node in (None, binding.node)
            and query.ip in (None, binding.ip)
            and query.source in (None, binding.source)
        )
    )


def _candidates(cluster: Cluster, query: BindingQuery) -> Iterable[Pod]:
    if query.ip:
        return (one for one in cluster.find(AT_ADDRESS(query.ip)) if isinstance(one, Pod))
    return cluster.find(PODS_IN(query.node, "") if query.node else every(Pod))


def _learned(binding: MacBinding) -> Binding:
    owner = str(binding.owner)
    return Binding(binding.ip, binding.mac, binding.node, "learned", binding.bridge, owner)


def _static(pods: list[Pod]) -> Iterator[Binding]:
    for pod in pods:
        if pod.status.port and pod.status.mac != LEARN:
            yield Binding(pod.ip, pod.status.mac, pod.node, "static", "br0", str(pod.key))
