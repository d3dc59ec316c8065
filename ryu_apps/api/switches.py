"""The calls that show each switch's state, flows and MAC bindings."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import chain
from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from ryu_apps.api.app_flows import Definition, app_definitions, app_flows
from ryu_apps.api.dumps import FlowEntry, entries, pipeline_on
from ryu_apps.api.replies import Items, paced
from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.api.southbound import datapaths, port_bindings
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.switches import SwitchStatus
from ryu_apps.pipelines.ovn.tables import BRIDGE as BR_INT
from ryu_apps.resources.kubernetes.pods import LEARN, PODS_IN, Pod
from ryu_apps.resources.ovn.logical import HOLDING
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import AT_ADDRESS, Resource, every

routes = Routes()

BindingSource = Literal["static", "learned"]


class FlowQuery(Query, frozen=True):
    bridge: str = "br0"
    table: Annotated[tuple[int, ...], Meta(description="Only the flows in these tables.")] = ()
    counts: Annotated[bool, Meta(description="Ask the switch for each flow's `packets`.")] = False


class Flows(Document, frozen=True):
    items: Sequence[FlowEntry]
    definitions: list[Definition] | UnsetType = UNSET
    """Other apps' groups and meters, if they have any."""


class BindingQuery(Query, frozen=True):
    node: str | None = None
    ip: str | None = None
    source: BindingSource | None = None
    bridge: str | None = None


class Binding(Document, frozen=True):
    """`owner` is the resource behind whose port the address lives.

    On br-int, `port` is a switch's for a static binding, and the router's for a learned one.
    """

    ip: str
    mac: str
    node: str
    source: BindingSource
    bridge: str
    owner: str
    datapath: str | UnsetType = UNSET
    datapath_key: int | UnsetType = UNSET
    port: str | UnsetType = UNSET
    port_key: int | UnsetType = UNSET


@routes.get("/v1/switches")
def list_switches(plane: ControlPlane) -> Items[SwitchStatus]:
    """List every node's bridges, with the last revision that each has confirmed."""
    return Items(plane.switches.statuses())


@routes.get("/v1/nodes/{node}/flows")
def list_flows(plane: ControlPlane, query: FlowQuery, node: str) -> Flows:
    """List the flows that belong on a node's bridge, other Ryu apps' included.

    While the bridge is not connected, its port numbers are assumed. Only the controller that
    drives it can count packets, and knows what apps have sent.
    """
    pipeline = pipeline_on(plane.cluster, node, query.bridge)
    bridge = plane.switches.bridge(node, pipeline.bridge)
    claimed = [one for one in app_flows(bridge) if not query.table or one.table in query.table]
    counts = bridge.packet_counts() if bridge and query.counts else None
    theirs = (
        FlowEntry(
            int(one.table), one.table.title, one.priority, one.owner, one.line,
            UNSET if counts is None else counts.get(one.slot, 0),
        )
        for one in claimed
    )  # fmt: skip
    ours = entries(plane.flows(node, pipeline.bridge), query.table, counts)
    listed = merge(ours, theirs, key=lambda entry: (entry.table, -entry.priority))
    return Flows(paced(listed), app_definitions(bridge) or UNSET)


@routes.get("/v1/mac-bindings")
def list_bindings(plane: ControlPlane, query: BindingQuery) -> Items[Binding]:
    """List the MACs that were learned by ARP or ND, and then those that are declared or derived."""
    cluster = plane.cluster
    bindings: Iterator[Binding] = (
        _learned(cluster, binding) for binding in by_name(cluster.find(every(MacBinding)))
    )
    if query.source != "learned":
        bindings = chain(bindings, _of_pods(cluster, query), _of_logical_ports(cluster, query))
    return Items(
        paced(
            binding
            for binding in bindings
            if query.node in (None, binding.node)
            and query.ip in (None, binding.ip)
            and query.source in (None, binding.source)
            and query.bridge in (None, binding.bridge)
        )
    )


def _learned(cluster: Cluster, learned: MacBinding) -> Binding:
    owner = str(learned.owner)
    binding = Binding(learned.ip, learned.mac, learned.node, "learned", learned.bridge, owner)
    name, _, switch = learned.namespace.partition(">")
    router = cluster.get(LogicalRouter, name) if learned.bridge == BR_INT else None
    if not router or switch not in router.status.ports:
        return binding
    return replace(
        binding,
        datapath=name,
        datapath_key=router.status.key,
        port=learned.namespace,
        port_key=router.status.ports[switch].router,
    )


def _of_pods(cluster: Cluster, query: BindingQuery) -> Iterator[Binding]:
    found: Iterable[Resource] = (
        cluster.find(AT_ADDRESS(query.ip))
        if query.ip
        else cluster.find(PODS_IN(query.node, "") if query.node else every(Pod))
    )
    for pod in by_name(found):
        if isinstance(pod, Pod) and pod.status.port and pod.status.mac != LEARN:
            yield Binding(pod.ip, pod.status.mac, pod.node, "static", "br0", str(pod.key))


def _of_logical_ports(cluster: Cluster, query: BindingQuery) -> Iterator[Binding]:
    for switch in datapaths(cluster):
        wanted = not query.ip or cluster.count(HOLDING(switch.name, query.ip))
        if not wanted or isinstance(switch, LogicalRouter):
            continue
        for port in port_bindings(cluster, switch):
            place = port.datapath, port.datapath_key, port.name, port.key
            for address in port.addresses if port.mac != LEARN else ():
                yield Binding(address, port.mac, port.node, "static", BR_INT, port.owner, *place)
