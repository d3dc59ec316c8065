"""The way out of the cluster: a namespace's firewall, and its egress IP."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple

from ryu_apps.model.cluster import View
from ryu_apps.model.network import OPENSHIFT_API
from ryu_apps.model.nodes import HOSTING, HOSTS_NAMED, HostSubnet
from ryu_apps.model.resource import Resource, StrictValue, Value
from ryu_apps.model.tenants import CLAIMING, NetNamespace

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


class EgressNetworkPolicyStatus(Value, frozen=True):
    addresses: dict[str, tuple[str, ...]] = {}
    """What each DNS name last resolved to. Stored, so that a restart changes no flow."""


class EgressNetworkPolicy(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = OPENSHIFT_API
    plural: ClassVar[str] = "egressnetworkpolicies"
    namespaced: ClassVar[bool] = True

    spec: EgressNetworkPolicySpec
    status: EgressNetworkPolicyStatus = EgressNetworkPolicyStatus()


def destinations(view: View, policy: EgressNetworkPolicy, rule: FirewallRule) -> list[str] | None:
    """The CIDRs and addresses that a rule covers, or None until DNS has answered for it.

    An ExternalHost's name needs no DNS.
    """
    if name := rule.to.dns_name:
        hosts = sorted(host.spec.ip for host in view.find(HOSTS_NAMED(name)))
        resolved = policy.status.addresses.get(name)
        return hosts or (None if resolved is None else list(resolved))
    # OpenShift's own documentation once wrote "everything" as 0.0.0.0/32.
    return [EVERYWHERE if rule.to.cidr_selector == "0.0.0.0/32" else rule.to.cidr_selector]


class Exit(NamedTuple):
    ip: str
    node: HostSubnet


def egress_exit(view: View, tenant: NetNamespace) -> Exit | None:
    """The first egress IP of a namespace that is its alone and is on one live node."""
    for address in tenant.egress_ips:
        nodes = list(view.find(HOSTING(address)))
        if len(nodes) == 1 and not nodes[0].status.lost and view.count(CLAIMING(address)) == 1:
            return Exit(address, nodes[0])
    return None
