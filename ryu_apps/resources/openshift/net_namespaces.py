"""NetNamespace: a namespace's VNID and egress IPs. Every namespace has one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.implied import adopt
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE, Namespace
from ryu_apps.resources.openshift.cluster_network import OPENSHIFT_API
from ryu_apps.state.resource import Index, Lookup, Resource

GLOBAL_VNID = 0
VNIDS = range(10, 1 << 24)
MULTICAST_ANNOTATION = "netnamespace.network.openshift.io/multicast-enabled"
WITH_VNID: Index[NetNamespace] = Index("vnid")
"""(VNID)"""
WITH_MULTICAST: Index[NetNamespace] = Index()
"""(): the namespaces that ask for multicast."""
WITH_EGRESS_IPS: Index[NetNamespace] = Index()
"""(): the namespaces that have egress IPs."""
CLAIMING: Index[NetNamespace] = Index()
"""(egress IP)"""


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


def tidy_net_namespace(document: dict[str, Any], notices: list[str]) -> None:
    document["metadata"].setdefault("name", document.get("netname"))
    adopt(document, "egressIPs")


def check_net_namespace(tenant: NetNamespace) -> None:
    fields.expect(tenant.netname in ("", tenant.name), "netname", tenant.name, tenant.netname)
    if tenant.netid:
        fields.expect(tenant.name != DEFAULT_NAMESPACE, "netid", "0, as it is global", tenant.netid)
        wanted = f"0, or a number from {VNIDS[0]} to {VNIDS[-1]}"
        fields.expect(tenant.netid in VNIDS, "netid", wanted, tenant.netid)
    fields.addresses("egressIPs", tenant.egress_ips)
    multicast = tenant.metadata.annotations.get(MULTICAST_ANNOTATION, "")
    field = f"metadata.annotations.{MULTICAST_ANNOTATION}"
    fields.expect(multicast in ("", "true", "false"), field, '"true" or "false"', multicast)


def check_namespace(namespace: Namespace) -> None:
    if MULTICAST_ANNOTATION in namespace.metadata.annotations:
        field = f"metadata.annotations.{MULTICAST_ANNOTATION}"
        raise FieldError(field, "has no effect here; put it on the NetNamespace")
