"""`trace` and `reach`, on the controller's cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Annotated

import eventlet
from eventlet.semaphore import Semaphore
from msgspec import Meta, field
from webob import Response

from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import Ends, Report, json_chunks
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.endpoints import FORMS
from ryu_apps.analysis.trace.trace import Trace, trace
from ryu_apps.api.foreign import overlay_of, reach_notices, with_foreign_flows
from ryu_apps.api.replies import JSON
from ryu_apps.api.routes import Query, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission.write import some
from ryu_apps.state.holds import HIDING
from ryu_apps.state.resource import Key, every

routes = Routes()

# Each has a sandbox of its own, so that a long `reach` delays no trace.
_tracing, _reaching = Semaphore(), Semaphore()

_Endpoint = Annotated[str, Meta(max_length=512, description=f"{FORMS}.")]
_Ipv6 = Annotated[bool, Meta(description="Use the IPv6 addresses of logical ports.")]
_Filter = Annotated[
    tuple[str, ...],
    Meta(
        description="Only these namespaces, workloads, logical ports, switches, port groups or"
        ' external hosts, or "outside".'
    ),
]


class TraceQuery(Query, frozen=True, kw_only=True):
    source: _Endpoint = field(name="from")
    to: _Endpoint
    protocol: Annotated[str | None, Meta(description="tcp, udp, sctp, icmp or arp.")] = None
    port: Annotated[int | None, Meta(description="With none, the packet is an ICMP echo.")] = None
    ipv6: _Ipv6 = False


class ReachQuery(Query, frozen=True, kw_only=True):
    protocol: Annotated[str | None, Meta(description="tcp, udp, sctp or icmp.")] = None
    port: Annotated[tuple[int, ...], Meta(description="With none, the allowed ranges.")] = ()
    source: _Filter = field(name="from", default=())
    to: _Filter = ()
    by: Annotated[Ends, Meta(description="What the ends of an item are.")] = "pod"
    ipv6: _Ipv6 = False


@routes.get("/v1/trace")
def trace_packet(plane: ControlPlane, query: TraceQuery) -> Trace:
    """Follow a connection's first packet through every table that it meets.

    While a bridge is not connected, its ports are taken to be plugged in.
    """
    with _tracing:
        result = trace(
            _shadows(plane),
            query.source,
            query.to,
            query.protocol,
            query.port,
            ipv6=query.ipv6,
            from_files=plane.only_observes,
        )
    for node, bridge in dict.fromkeys((hop.node, hop.bridge) for hop in result.hops):
        if plane.ports(node, bridge) is None:
            result.notices.append(f"{bridge} of {node} is not connected, so its ports are assumed")
    result.notices.extend(plane.caveats())
    result.notices.extend(status.error for status in plane.membership.troubles())
    for end in (result.source, result.to) if plane.cluster.count(HIDING()) else ():
        namespace, _, name = end.rpartition("/")
        owners = (
            Key("Pod", namespace, name),
            Key("LogicalPort", "", name),
        )
        result.notices.extend(why for key in owners for why in plane.troubles(key))
    return with_foreign_flows(plane, result)


@routes.get("/v1/reach", produces={JSON: Report})
def list_connections(plane: ControlPlane, query: ReachQuery) -> Response:
    """List who can connect to whom."""
    question = Question(
        query.protocol, query.port, query.source, query.to, query.ipv6, plane.only_observes
    )
    with _reaching:
        report = reach(plane.cluster, question, eventlet.sleep)
    report.notices.extend([*plane.caveats(), *_left_out(plane), *reach_notices(plane)])
    chunks = json_chunks(report, query.by)
    return Response(headerlist=[("Content-Type", JSON)], app_iter=_with_pauses(chunks))


def _left_out(plane: ControlPlane) -> list[str]:
    """Only Kubernetes has pods that wait for a node or an address."""
    pods = plane.cluster.find(every(Pod)) if plane.kubernetes else ()
    waiting = sorted(pod.key for pod in pods if pod.needs_port and not pod.ip)
    return [f"left out, as they have no node or no address yet: {some(waiting)}"] * bool(waiting)


@cache
def _shadows(plane: ControlPlane) -> ShadowBridges:
    overlays = partial(overlay_of, plane)
    shadows = ShadowBridges(plane.cluster, plane.ports, eventlet.sleep, overlays=overlays)
    plane.revisions.listeners.append(shadows.notice)
    return shadows


def _with_pauses(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk
        eventlet.sleep()
