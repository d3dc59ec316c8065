"""What OVN keeps in its southbound database: logical flows, and the keys of datapaths and ports."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Literal

from ryu_apps.api.routes import Document
from ryu_apps.pipelines.ovn.listing import Listed, logical_flows
from ryu_apps.pipelines.ovn.logical import EXTERNAL, router_end, switch_end
from ryu_apps.pipelines.ovn.tables import FIRST_EGRESS, FIRST_INGRESS, LogicalStage
from ryu_apps.resources.ovn.ports import PORTS_OF, LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.resources.ovn.switches import EXTERNAL_KEY, LogicalSwitch
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

Datapath = LogicalSwitch | LogicalRouter
DatapathType = Literal["switch", "router"]
Pipeline = Literal["ingress", "egress"]

_STAGE, _STAGE_AND_PRIORITY = attrgetter("flow.stage"), attrgetter("flow.stage", "flow.priority")
_LINES_IN_A_RUN = 1000


class DatapathBinding(Document, frozen=True):
    """`key` is Geneve's VNI, and `metadata` in flows. Only a gateway router has a `node`."""

    name: str
    type: DatapathType
    key: int
    node: str
    ports: int


class PortBinding(Document, frozen=True):
    """`key` is reg14 or reg15 in flows. A port with no `node` is on every node that needs it."""

    name: str
    type: Literal["vif", "child", "patch", "l3gateway", "localnet"]
    datapath: str
    datapath_key: int
    key: int
    node: str
    mac: str
    addresses: tuple[str, ...]
    owner: str


class LogicalFlowEntry(Document, frozen=True):
    """`table` counts from the start of its pipeline. `id` is the cookie of its OpenFlow flows."""

    id: str
    datapath: str
    datapath_key: int
    pipeline: Pipeline
    table: int
    stage: str
    priority: int
    match: str
    actions: str
    owner: str


def datapaths(view: View, name: str | None = None) -> Iterator[Datapath]:
    """All, or those of one name, by key. Each is read anew, since the caller may pause."""
    kinds: tuple[type[Datapath], ...] = (LogicalSwitch, LogicalRouter)
    if name is not None:
        found = [one for kind in kinds if (one := view.get(kind, name))]
    else:
        found = [one for kind in kinds for one in view.find(every(kind))]
    for one in sorted(found, key=lambda one: one.status.key):
        if isinstance(now := view.at(one.key), Datapath):
            yield now


def flow_entries(view: View, name: str | None) -> Iterator[LogicalFlowEntry]:
    for datapath in datapaths(view, name):
        where = datapath.name, datapath.status.key
        for stage, flows in groupby(logical_flows(view, datapath), _STAGE):
            place = *where, _pipeline(stage), _table(stage), stage.title
            for one in flows:
                flow = one.flow
                yield LogicalFlowEntry(
                    hex(one.id), *place, flow.priority, flow.match, flow.actions, str(one.owner)
                )


def flow_text(view: View, name: str | None, *, comments: bool) -> Iterator[str]:
    """As `ovn-sbctl --uuid lflow-list` prints them, in runs of whole lines."""
    for datapath in datapaths(view, name):
        title, pipeline = f'Datapath: "{datapath.name}" ({datapath.status.key})', ""
        for (stage, priority), flows in groupby(logical_flows(view, datapath), _STAGE_AND_PRIORITY):
            if pipeline != (pipeline := _pipeline(stage)):
                yield f"{title}  Pipeline: {pipeline}\n"
            place = f"table={_table(stage):<2}({stage.title:<19}), priority={priority:<5}"
            while run := list(islice(flows, _LINES_IN_A_RUN)):
                yield "".join([_line(one, place, comments) for one in run])


def _line(listed: Listed, place: str, comments: bool) -> str:
    uuid, end = listed.id.to_bytes(8, "big").hex(), f"  # {listed.owner}\n" if comments else "\n"
    return f"  uuid=0x{uuid}, {place}, {listed.text}{end}"


def _pipeline(stage: LogicalStage) -> Pipeline:
    return "egress" if stage.is_egress else "ingress"


def _table(stage: LogicalStage) -> int:
    return stage - (FIRST_EGRESS if stage.is_egress else FIRST_INGRESS)


def datapath_binding(view: View, datapath: Datapath) -> DatapathBinding:
    name, key = datapath.name, datapath.status.key
    if isinstance(datapath, LogicalRouter):
        return DatapathBinding(name, "router", key, datapath.spec.node, len(datapath.spec.ports))
    ports = view.count(PORTS_OF(name)) + view.count(ROUTERS_AT(name)) + datapath.spec.external
    return DatapathBinding(name, "switch", key, "", ports)


def port_bindings(view: View, datapath: Datapath) -> list[PortBinding]:
    """By key."""
    if isinstance(datapath, LogicalRouter):
        found = [_patch(datapath, port.switch, datapath) for port in datapath.spec.ports]
    else:
        name = datapath.name
        found = [_vif(port, datapath) for port in view.find(PORTS_OF(name))]
        found += (_patch(router, name, datapath) for router in view.find(ROUTERS_AT(name)))
        if datapath.spec.external:
            key, owner = datapath.status.key, str(datapath.key)
            found.append(
                PortBinding(EXTERNAL, "localnet", name, key, EXTERNAL_KEY, "", "", (), owner)
            )
    return sorted(found, key=lambda binding: binding.key)


def _vif(port: LogicalPort, switch: LogicalSwitch) -> PortBinding:
    return PortBinding(
        name=port.name,
        type="child" if port.spec.parent else "vif",
        datapath=switch.name,
        datapath_key=switch.status.key,
        key=port.status.key,
        node=port.spec.node,
        mac=port.spec.mac,
        addresses=port.addresses,
        owner=str(port.key),
    )


def _patch(router: LogicalRouter, switch: str, end: Datapath) -> PortBinding:
    port, keys = router.port_on(switch), router.status.ports[switch]
    return PortBinding(
        name=(router_end if end is router else switch_end)(router.name, switch),
        type="l3gateway" if router.spec.node else "patch",
        datapath=end.name,
        datapath_key=end.status.key,
        key=keys.router if end is router else keys.switch,
        node=router.spec.node,
        mac=port.mac,
        addresses=port.addresses,
        owner=str(router.key),
    )
