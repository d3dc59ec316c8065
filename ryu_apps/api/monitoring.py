"""Health, and figures for Prometheus."""

from __future__ import annotations

from collections.abc import Iterator

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest
from prometheus_client.core import CollectorRegistry, CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from webob import Response

from ryu_apps.api.replies import Items, respond
from ryu_apps.api.routes import Document, Routes
from ryu_apps.control.membership import ControllerStatus
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import UnavailableError
from ryu_apps.kinds import KINDS
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.resource import every
from ryu_apps.supervisor import failing, failure_counts

routes = Routes()

REQUESTS = Counter("ryushift_requests", "REST requests answered.", ["call", "status"])
REQUEST_SECONDS = Histogram(
    "ryushift_request_seconds",
    "Time to answer a REST request.",
    ["call"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0),
)
WATCHERS = Gauge("ryushift_watchers", "Open watch streams.")


class Health(Document, frozen=True):
    status: str
    revision: int


@routes.get("/healthz")
def health(plane: ControlPlane) -> Health:
    """Answers once the cluster is loaded, and with 503 while one of its tasks has failed."""
    if failing:
        raise UnavailableError(f"{'; '.join(failing.values())}; the controller's log has more")
    return Health("ok", plane.revisions.revision)


@routes.get("/v1/controllers")
def list_controllers(plane: ControlPlane) -> Items[ControllerStatus]:
    """List the live controllers, with the number of switches that each programs."""
    return Items(plane.membership.members())


@routes.get("/metrics", produces={"text/plain": str})
def metrics(plane: ControlPlane) -> Response:
    """Figures in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_ClusterFigures(plane))
    return respond(generate_latest() + generate_latest(registry), CONTENT_TYPE_LATEST)


class _ClusterFigures(Collector):
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    def collect(self) -> Iterator[GaugeMetricFamily | CounterMetricFamily]:
        cluster, revision = self._plane.cluster, self._plane.revisions.revision
        yield GaugeMetricFamily("ryushift_revision", "The last committed revision.", revision)
        learned = cluster.count(every(MacBinding))
        yield GaugeMetricFamily("ryushift_learned_bindings", "MACs learned by ARP.", learned)

        resources = GaugeMetricFamily("ryushift_resources", "Resources held.", labels=["kind"])
        for name, kind in KINDS.items():
            resources.add_metric([name], cluster.count(every(kind)))
        yield resources

        failures = CounterMetricFamily(
            "ryushift_task_failures", "Tasks that raised.", labels=["task"]
        )
        for name, count in failure_counts.items():
            failures.add_metric([name], count)
        yield failures
        switches = self._plane.switches.statuses()
        for name, meaning in (
            ("connected", "Whether a bridge is connected."),
            ("revision", "The last revision that a bridge confirmed."),
            ("flows", "The flows on a bridge."),
        ):
            family = GaugeMetricFamily(
                f"ryushift_switch_{name}", meaning, labels=["node", "bridge"]
            )
            for switch in switches:
                family.add_metric([switch.node, switch.bridge], getattr(switch, name) or 0)
            yield family
