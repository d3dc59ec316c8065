"""The calls by which a lab reports its underlay, and others read it."""

from __future__ import annotations

from ryu_apps.api.routes import Document, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.underlay import UnderlayReport, UnderlayStatus

routes = Routes()


class Taken(Document, frozen=True):
    """An empty reply."""


@routes.get("/v1/underlay")
def show_underlay(plane: ControlPlane) -> UnderlayStatus:
    """List a lab's underlay switches and links, if the lab has reported them in the last 6 s."""
    return plane.underlay.status()


@routes.post("/v1/underlay")
def report_underlay(plane: ControlPlane, body: UnderlayReport) -> Taken:
    """For a lab: say how its switches and links are now. Nothing is stored."""
    plane.underlay.take(body)
    return Taken()
