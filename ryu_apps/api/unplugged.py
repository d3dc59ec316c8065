"""The call that lists what should be plugged into a bridge, and is not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from ryu_apps.api.replies import Items
from ryu_apps.api.routes import Query, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.pipelines.openshift.tables import BRIDGE as BR0
from ryu_apps.pipelines.ovn.tables import BRIDGE as BR_INT
from ryu_apps.resources.kubernetes.pods import PODS_IN
from ryu_apps.resources.ovn.ports import PORTS_ON

routes = Routes()


class OnNodes(Query, frozen=True):
    node: Annotated[tuple[str, ...], Meta(max_length=100, description="Repeat it for each node.")]


@routes.get("/v1/unplugged")
def list_unplugged(plane: ControlPlane, query: OnNodes) -> Items[str]:
    """List the pods and logical ports, as `KIND PATH`, whose port a connected bridge lacks."""
    return Items(sorted(owner for node in query.node for owner in _unplugged(plane, node)))


def _unplugged(plane: ControlPlane, node: str) -> Iterator[str]:
    wanted = {
        BR0: ((pod.key, pod.status.port) for pod in plane.cluster.find(PODS_IN(node, ""))),
        BR_INT: ((port.key, port.spec.port) for port in plane.cluster.find(PORTS_ON(node))),
    }
    for bridge, owners in wanted.items():
        if (present := plane.ports(node, bridge)) is not None:
            yield from (str(key) for key, port in owners if port and port not in present)
