"""The calls that list logical flows, and the bindings of datapaths and ports."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

import eventlet
from msgspec import Meta
from webob import Response

from ryu_apps.api import southbound
from ryu_apps.api.replies import Items, paced
from ryu_apps.api.routes import Query, Routes
from ryu_apps.api.southbound import DatapathBinding, LogicalFlowEntry, PortBinding
from ryu_apps.control.plane import ControlPlane

routes = Routes()


class InDatapath(Query, frozen=True):
    datapath: Annotated[str | None, Meta(description="The name of a switch or a router.")] = None


class TextQuery(InDatapath, frozen=True):
    comments: Annotated[bool, Meta(description="Name each flow's owner.")] = False


class PortQuery(InDatapath, frozen=True):
    node: str | None = None


@routes.get("/v1/logical-flows")
def list_logical_flows(plane: ControlPlane, query: InDatapath) -> Items[LogicalFlowEntry]:
    """List the logical flows in OVN's notation, by datapath, stage and falling priority."""
    return Items(paced(southbound.flow_entries(plane.cluster, query.datapath)))


@routes.get("/v1/logical-flows/text", produces={"text/plain": str})
def print_logical_flows(plane: ControlPlane, query: TextQuery) -> Response:
    """The logical flows, as `ovn-sbctl --uuid lflow-list` prints them."""

    def chunks() -> Iterator[bytes]:
        for text in southbound.flow_text(plane.cluster, query.datapath, comments=query.comments):
            yield text.encode()
            eventlet.sleep()

    return Response(headerlist=[("Content-Type", "text/plain; charset=utf-8")], app_iter=chunks())


@routes.get("/v1/datapath-bindings")
def list_datapath_bindings(plane: ControlPlane, query: InDatapath) -> Items[DatapathBinding]:
    """List the logical switches and routers, with their tunnel keys."""
    found = southbound.datapaths(plane.cluster, query.datapath)
    return Items(paced(southbound.datapath_binding(plane.cluster, one) for one in found))


@routes.get("/v1/port-bindings")
def list_port_bindings(plane: ControlPlane, query: PortQuery) -> Items[PortBinding]:
    """List each datapath's ports, the patches between them included, with their tunnel keys."""
    return Items(
        paced(
            binding
            for datapath in southbound.datapaths(plane.cluster, query.datapath)
            for binding in southbound.port_bindings(plane.cluster, datapath)
            if query.node in (None, binding.node)
        )
    )
