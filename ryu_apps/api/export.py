"""Exports the whole cluster as manifests."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from ryu_apps.api.replies import paced
from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Document, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.kinds import KINDS, manifest
from ryu_apps.resources.kubernetes.workloads import (
    NO_PODS_ANNOTATION,
    DaemonSet,
    Workload,
    dependents,
)
from ryu_apps.state.resource import Resource, every

routes = Routes()


class Export(Document, frozen=True):
    """A Kubernetes `List`. `metadata.resourceVersion` is the revision that it shows."""

    api_version: str
    kind: str
    metadata: dict[str, str]
    items: Sequence[dict[str, Any]]


@routes.get("/v1/export")
def export(plane: ControlPlane) -> Export:
    """Manifests that recreate the cluster, with the same addresses, MACs and VNIDs."""
    metadata = {"resourceVersion": str(plane.revisions.revision)}
    kinds = [list(plane.cluster.find(every(kind))) for kind in KINDS.values()]
    podless = {
        one.key
        for kind in Workload.__subclasses__()
        for one in plane.cluster.find(every(kind))
        if (one.replicas or kind is DaemonSet) and not dependents(plane.cluster, one.key)
    }

    def exported(resource: Resource) -> dict[str, Any]:
        shown = manifest(resource)
        if podless and resource.key in podless:
            shown["metadata"].setdefault("annotations", {})[NO_PODS_ANNOTATION] = "true"
        return shown

    return Export("v1", "List", metadata, paced(map(exported, chain(*map(by_name, kinds)))))
