"""Namespaces and their VNIDs. Every namespace has both a Namespace and a NetNamespace."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.model.cluster import View
from ryu_apps.model.network import OPENSHIFT_API
from ryu_apps.model.resource import Index, Lookup, Resource

DEFAULT_NAMESPACE = "default"
GLOBAL_VNID = 0
NAME_LABEL = "kubernetes.io/metadata.name"
VNIDS = range(10, 1 << 24)
MULTICAST_ANNOTATION = "netnamespace.network.openshift.io/multicast-enabled"

NAMESPACES_LABELLED: Index[Namespace] = Index()
"""(label, value)"""
WITH_VNID: Index[NetNamespace] = Index("vnid")
"""(VNID)"""
WITH_MULTICAST: Index[NetNamespace] = Index()
"""(): the namespaces that ask for multicast."""
WITH_EGRESS_IPS: Index[NetNamespace] = Index()
"""(): the namespaces that have egress IPs."""
CLAIMING: Index[NetNamespace] = Index()
"""(egress IP)"""


class Namespace(Resource, frozen=True):
    plural: ClassVar[str] = "namespaces"

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        for label in self.metadata.labels.items():
            yield NAMESPACES_LABELLED(*label)


class NetNamespace(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OPENSHIFT_API
    plural: ClassVar[str] = "netnamespaces"

    netname: str = ""
    netid: int | None = None
    egress_ips: tuple[str, ...] = field(name="egressIPs", default=())

    @property
    def vnid(self) -> int:
        return self.netid or GLOBAL_VNID

    @property
    def wants_multicast(self) -> bool:
        return self.metadata.annotations.get(MULTICAST_ANNOTATION) == "true"

    def identifiers(self) -> Iterator[Lookup[Any]]:
        if self.vnid != GLOBAL_VNID:
            yield WITH_VNID(self.vnid)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield WITH_VNID(self.vnid)
        yield from map(CLAIMING, self.egress_ips)
        if self.egress_ips:
            yield WITH_EGRESS_IPS()
        if self.wants_multicast:
            yield WITH_MULTICAST()


def vnid_of(view: View, namespace: str) -> int | None:
    """The VNID that a namespace's packets carry. With none yet, its pods are closed."""
    tenant = view.get(NetNamespace, namespace)
    return tenant.vnid if tenant else None
