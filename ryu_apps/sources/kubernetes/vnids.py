"""Joins and isolates a live cluster's namespaces, with no controller in between."""

from __future__ import annotations

from collections.abc import Callable

from ryu_apps.errors import ConflictError
from ryu_apps.resources.openshift.cluster_network import OPENSHIFT_API
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.kubernetes.discovery import served
from ryu_apps.sources.kubernetes.projection import Projection
from ryu_apps.sources.kubernetes.records import record_vnids
from ryu_apps.sources.kubernetes.reflector import News, listed
from ryu_apps.sources.kubernetes.server import ApiServer
from ryu_apps.state.cluster import Cluster, Draft


def change_vnids(
    server: ApiServer, edit: Callable[[Draft], None], *, dry_run: bool
) -> tuple[list[NetNamespace], list[str]]:
    """Write what `edit` does to the NetNamespaces. Returns those that it changes, and notices."""
    collections = [
        one for one in served(server) if one.api_version == OPENSHIFT_API or one.kind == "Namespace"
    ]
    if not any(one.kind == NetNamespace.__name__ for one in collections):
        raise ConflictError(
            f"{server.url} serves no NetNamespaces, so its namespaces have no VNIDs"
        )
    news: News = {}
    for collection in collections:
        news |= listed(server, collection)[0]
    Projection().apply(draft := Draft(cluster := Cluster()), news, ())
    cluster.apply(draft.changes())
    edit(draft := Draft(cluster))
    if not dry_run:
        record_vnids(server, draft.changes())
    return [new for _, _, new in draft.changes() if isinstance(new, NetNamespace)], draft.notices
