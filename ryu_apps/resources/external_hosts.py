"""ExternalHost: a host outside the cluster, which the lab makes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from ryu_apps.resources import fields
from ryu_apps.resources.links import declared_link
from ryu_apps.state.resource import AT_ADDRESS, Index, Lookup, Resource, StrictValue

RYUSHIFT_API = "ryushift.io/v1"
HOSTS_NAMED: Index[ExternalHost] = Index()
"""(DNS name)"""


class ExternalHostSpec(StrictValue, frozen=True):
    ip: str = ""
    ports: tuple[int, ...] = (80,)
    """Where it answers in the lab, over TCP and UDP."""
    dns_names: tuple[str, ...] = ()
    """Names that resolve to it, besides its own."""


class ExternalHost(Resource, frozen=True, forbid_unknown_fields=True):
    """A host outside the cluster, inside the lab."""

    api_version: ClassVar[str] = RYUSHIFT_API
    plural: ClassVar[str] = "externalhosts"

    spec: ExternalHostSpec = ExternalHostSpec()

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield AT_ADDRESS(self.spec.ip)
        yield from map(HOSTS_NAMED, (self.name, *self.spec.dns_names))


def check_external_host(host: ExternalHost) -> None:
    declared_link(host)
    if host.spec.ip:
        fields.address("spec.ip", host.spec.ip)
    for index, port in enumerate(host.spec.ports):
        fields.port(f"spec.ports[{index}]", port)
    fields.distinct("spec.ports", host.spec.ports)
    for index, name in enumerate(host.spec.dns_names):
        fields.dns_name(f"spec.dnsNames[{index}]", name)
