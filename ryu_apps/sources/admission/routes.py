"""Admits Routes, Ingresses and Gateway routes. `reach` reads them; no proxy serves them."""

from __future__ import annotations

from ryu_apps.resources.kubernetes.routes import ROUTE_KINDS, Ingress, check_route
from ryu_apps.sources.admission.write import Group, Handler, Write


def admit(write: Write) -> None:
    for kind in ROUTE_KINDS:
        for route in write.given(kind):
            write.draft.put(route)


GROUP = Group(
    admit,
    tuple(Handler(kind, ("ing",) * (kind is Ingress), check=check_route) for kind in ROUTE_KINDS),
)
