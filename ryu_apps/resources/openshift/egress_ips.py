"""EgressIP, of OVN-Kubernetes: the address by which some pods leave the cluster."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.selectors import Selector, check_selector
from ryu_apps.resources.openshift.user_defined_networks import OVN_API
from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import Index, Lookup, Resource, StrictValue, Value

ASSIGNABLE_LABEL = "k8s.ovn.org/egress-assignable"
"""A Node that has this label, with any value, may be given the addresses of EgressIPs."""
MAX_EGRESS_IPS = 256

LISTING: Index[EgressIP] = Index()
"""(address)"""
ASSIGNED_TO: Index[EgressIP] = Index()
"""(node)"""
SELECTING: Index[EgressIP] = Index()
"""(label, value), or () for those that need no one label of their namespaces."""


class EgressIPSpec(StrictValue, frozen=True):
    egress_ips: tuple[str, ...] = field(name="egressIPs")
    namespace_selector: Selector
    pod_selector: Selector = field(default_factory=Selector)


class Assignment(Value, frozen=True):
    node: str
    egress_ip: str = field(name="egressIP")


class EgressIPStatus(Value, frozen=True):
    items: tuple[Assignment, ...] = ()
    """In the order of `spec.egressIPs`."""


class EgressIP(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OVN_API
    plural: ClassVar[str] = "egressips"

    spec: EgressIPSpec
    status: EgressIPStatus = EgressIPStatus()

    @property
    def addresses(self) -> list[str]:
        """Those of IPv4, as pods have no IPv6."""
        return [address for address in self.spec.egress_ips if not is_ipv6(address)]

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield SIGNS_OF_OPENSHIFT()
        yield from map(LISTING, self.addresses)
        yield from map(ASSIGNED_TO, {one.node for one in self.status.items})
        labels = self.spec.namespace_selector.needed_labels()
        yield from [SELECTING(*one) for one in labels] or [SELECTING()]


def check_egress_ip(egress: EgressIP) -> None:
    spec = egress.spec
    if not spec.egress_ips:
        raise FieldError("spec.egressIPs", "needs at least one address")
    fields.at_most("spec.egressIPs", spec.egress_ips, MAX_EGRESS_IPS)
    fields.distinct("spec.egressIPs", spec.egress_ips)
    for index, address in enumerate(spec.egress_ips):
        check = fields.address6 if is_ipv6(address) else fields.address
        check(f"spec.egressIPs[{index}]", address)
    check_selector("spec.namespaceSelector", spec.namespace_selector)
    check_selector("spec.podSelector", spec.pod_selector)
