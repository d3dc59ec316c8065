"""The whole cluster as manifests."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from ryu_apps.api.replies import paced
from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Document, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.model.kinds import KINDS, manifest
from ryu_apps.model.resource import every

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
    metadata = {"resourceVersion": str(plane.ledger.revision)}
    kinds = [list(plane.cluster.find(every(kind))) for kind in KINDS.values()]
    return Export("v1", "List", metadata, paced(map(manifest, chain(*map(by_name, kinds)))))
