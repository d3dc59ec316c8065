"""EgressNetworkPolicy: the firewall between a namespace and the outside."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.dns_names import WITH_DNS_NAMES, plain_name
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.openshift.cluster_network import OPENSHIFT_API
from ryu_apps.state.resource import Lookup, Resource, StrictValue, Value

MAX_FIREWALL_RULES = 1000
EVERYWHERE = "0.0.0.0/0"


class Destination(StrictValue, frozen=True):
    cidr_selector: str = ""
    dns_name: str = ""


class FirewallRule(StrictValue, frozen=True):
    type: Literal["Allow", "Deny"]
    to: Destination


class EgressNetworkPolicySpec(StrictValue, frozen=True):
    egress: tuple[FirewallRule, ...] = ()


class FirewallStatus(Value, frozen=True):
    addresses: dict[str, tuple[str, ...]] = {}
    """What each DNS name last resolved to. Stored, so that a restart changes no flow."""


class EgressNetworkPolicy(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OPENSHIFT_API
    plural: ClassVar[str] = "egressnetworkpolicies"
    namespaced: ClassVar[bool] = True

    spec: EgressNetworkPolicySpec
    status: FirewallStatus = FirewallStatus()

    @property
    def dns_names(self) -> set[str]:
        return {plain_name(rule.to.dns_name) for rule in self.spec.egress if rule.to.dns_name}

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if self.dns_names:
            yield WITH_DNS_NAMES()


def check_firewall(policy: EgressNetworkPolicy) -> None:
    fields.at_most("spec.egress", policy.spec.egress, MAX_FIREWALL_RULES)
    for index, rule in enumerate(policy.spec.egress):
        field = f"spec.egress[{index}].to"
        if bool(rule.to.cidr_selector) == bool(rule.to.dns_name):
            raise FieldError(field, "needs either cidrSelector or dnsName")
        if rule.to.cidr_selector:
            fields.cidr(f"{field}.cidrSelector", rule.to.cidr_selector)
        else:
            fields.dns_name(f"{field}.dnsName", plain_rule(rule).to.dns_name)


def plain_rule(rule: FirewallRule) -> FirewallRule:
    """The rule with its DNS name in lower case and with no final dot."""
    return replace(rule, to=replace(rule.to, dns_name=plain_name(rule.to.dns_name)))
