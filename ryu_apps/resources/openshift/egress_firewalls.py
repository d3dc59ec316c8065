"""EgressFirewall, of OVN-Kubernetes: an EgressNetworkPolicy that also knows ports and nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from ryu_apps.resources import fields
from ryu_apps.resources.dns_names import WITH_DNS_NAMES, check_domain_name, plain_name
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.pods import Protocol
from ryu_apps.resources.kubernetes.selectors import Selector, check_selector
from ryu_apps.resources.openshift.egress_network_policies import (
    Destination,
    EgressNetworkPolicy,
    FirewallStatus,
)
from ryu_apps.resources.openshift.user_defined_networks import OVN_API
from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT
from ryu_apps.state.resource import Lookup, Resource, StrictValue

MAX_EGRESS_FIREWALL_RULES = 8000
MAX_FIREWALL_PORTS = 256
"""In one rule."""
FIREWALL_NAME = "default"


class FirewallDestination(Destination, frozen=True):
    node_selector: Selector | None = None


class FirewallPort(StrictValue, frozen=True):
    protocol: Protocol
    port: int | None = None


class EgressFirewallRule(StrictValue, frozen=True):
    type: Literal["Allow", "Deny"]
    to: FirewallDestination
    ports: tuple[FirewallPort, ...] = ()


class EgressFirewallSpec(StrictValue, frozen=True):
    egress: tuple[EgressFirewallRule, ...] = ()


class EgressFirewall(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OVN_API
    plural: ClassVar[str] = "egressfirewalls"
    namespaced: ClassVar[bool] = True
    restricts: ClassVar[bool] = True

    spec: EgressFirewallSpec
    status: FirewallStatus = FirewallStatus()

    @property
    def dns_names(self) -> set[str]:
        return {plain_name(rule.to.dns_name) for rule in self.spec.egress if rule.to.dns_name}

    @property
    def node_selectors(self) -> set[Selector]:
        return {rule.to.node_selector for rule in self.spec.egress if rule.to.node_selector}

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield SIGNS_OF_OPENSHIFT()
        if self.dns_names:
            yield WITH_DNS_NAMES()


Firewall = EgressNetworkPolicy | EgressFirewall
FIREWALL_KINDS: tuple[type[Firewall], ...] = (EgressNetworkPolicy, EgressFirewall)


def check_egress_firewall(firewall: EgressFirewall) -> None:
    wanted = f'"{FIREWALL_NAME}", as a namespace has one EgressFirewall'
    fields.expect(firewall.name == FIREWALL_NAME, "metadata.name", wanted, firewall.name)
    fields.at_most("spec.egress", firewall.spec.egress, MAX_EGRESS_FIREWALL_RULES)
    for index, rule in enumerate(firewall.spec.egress):
        _check_destination(f"spec.egress[{index}].to", rule.to)
        fields.at_most(f"spec.egress[{index}].ports", rule.ports, MAX_FIREWALL_PORTS)
        for number, entry in enumerate(rule.ports):
            if entry.port is not None:
                fields.port(f"spec.egress[{index}].ports[{number}].port", entry.port)


def _check_destination(field: str, to: FirewallDestination) -> None:
    if sum(map(bool, (to.cidr_selector, to.dns_name, to.node_selector))) != 1:
        raise FieldError(field, "needs exactly one of cidrSelector, dnsName, nodeSelector")
    if to.node_selector:
        check_selector(f"{field}.nodeSelector", to.node_selector)
    elif to.dns_name:
        check_domain_name(f"{field}.dnsName", to.dns_name)
    else:
        cidr, wanted = to.cidr_selector, "a CIDR such as 10.0.0.0/24"
        fields.expect(fields.ip_version(cidr), f"{field}.cidrSelector", wanted, cidr)
