"""Compares a bridge's live flows with those that it should hold."""

from __future__ import annotations

from typing import Literal

from ryu_apps.analysis.sandbox.printing import flow_lines
from ryu_apps.api.dumps import pipeline_on
from ryu_apps.api.replies import Items
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.control.bridge import Bridge
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import UnavailableError
from ryu_apps.openflow.drift import Drift
from ryu_apps.openflow.flow import flow_line

routes = Routes()

WAIT_SECONDS = 10


class BridgeQuery(Query, frozen=True):
    bridge: str = "br0"


class Difference(Document, frozen=True):
    kind: Literal["missing", "changed", "stray"]
    owner: str | None = None
    desired: str | None = None
    live: str | None = None


@routes.get("/v1/nodes/{node}/drift")
def show_drift(plane: ControlPlane, query: BridgeQuery, node: str) -> Items[Difference]:
    """List the flows that were added, changed or deleted by hand, and are not yet put right.

    It changes nothing. What other Ryu apps have sent is theirs, and is not listed.
    """
    return _differences(_settled(plane, node, query.bridge).drift)


@routes.post("/v1/nodes/{node}/repair")
def repair(plane: ControlPlane, query: BridgeQuery, node: str) -> Items[Difference]:
    """Put a bridge's flows right, and list what differed."""
    bridge = _settled(plane, node, query.bridge)
    found = bridge.drift
    bridge.inspect(mend=True)
    plane.reconcilers.wait(plane.revisions.revision, WAIT_SECONDS)
    return _differences(found)


def _settled(plane: ControlPlane, node: str, name: str) -> Bridge:
    """The bridge, once it has compared its flows afresh."""
    pipeline_on(plane.cluster, node, name)
    if not (bridge := plane.switches.bridge(node, name)):
        sync_status = plane.membership.sync_status(node, name)
        elsewhere = sync_status and f"is driven by {sync_status.controller}; ask that controller"
        raise UnavailableError(f"{node}/{name} {elsewhere or 'is not connected'}")
    bridge.inspect()
    plane.reconcilers.wait(plane.revisions.revision, WAIT_SECONDS)
    return bridge


def _differences(drift: Drift) -> Items[Difference]:
    changed = zip(drift.changed, flow_lines([live for _, live in drift.changed]), strict=True)
    return Items(
        [
            *(Difference("missing", str(owned.owner), flow_line(owned)) for owned in drift.missing),
            *(
                Difference("changed", str(owned.owner), flow_line(owned), live)
                for (owned, _), live in changed
            ),
            *(Difference("stray", live=live) for live in flow_lines(drift.strays)),
        ]
    )
