"""Says OpenShift SDN's tenants, firewalls and egress IPs in the kinds of OVN-Kubernetes."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.intent.egress import egress_exit
from ryu_apps.intent.firewalls import closing_reason, firewalls_over, plain_cidr
from ryu_apps.intent.platform import HOST_NETWORK, OPENSHIFT
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL
from ryu_apps.resources.kubernetes.network_policies import (
    IngressRule,
    IPBlock,
    NetworkPolicy,
    NetworkPolicySpec,
    Peer,
)
from ryu_apps.resources.kubernetes.selectors import Requirement, Selector
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.egress_firewalls import (
    FIREWALL_NAME,
    EgressFirewall,
    EgressFirewallRule,
    EgressFirewallSpec,
    FirewallDestination,
)
from ryu_apps.resources.openshift.egress_ips import EgressIP, EgressIPSpec
from ryu_apps.resources.openshift.egress_network_policies import (
    EVERYWHERE,
    EgressNetworkPolicy,
    FirewallStatus,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID, NetNamespace
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Metadata, Resource, every

MOST_GATEWAYS = 100
"""With more nodes than this, no policy lists their gateways."""

_NODES = Selector(match_labels={"policy-group.network.openshift.io/host-network": ""})
_DENY_ALL = EgressFirewallRule(type="Deny", to=FirewallDestination(cidr_selector=EVERYWHERE))


def equivalents(view: View) -> Iterator[Resource]:
    """The NetworkPolicies, EgressFirewalls and EgressIPs that do what the SDN's mode enforces."""
    if (mode := cluster_network(view).mode) is Mode.SUBNET:
        return
    global_peers = _global_peers(view)
    for tenant in sorted(view.find(every(NetNamespace)), key=lambda one: one.name):
        if mode is Mode.MULTITENANT and tenant.vnid != GLOBAL_VNID:
            yield _isolation(view, tenant, global_peers)
        if firewall := _firewall(view, tenant.name):
            yield firewall
        if tenant.egress_ips:
            yield _egress_ip(view, tenant)


def listed_gateways(view: View) -> list[str]:
    """The addresses from which nodes reach other nodes' pods on br0, unless they are too many."""
    gateways = sorted(node.gateway for node in view.find(every(HostSubnet)))
    return gateways if len(gateways) <= MOST_GATEWAYS else []


def _namespaces(names: list[str]) -> Peer:
    named = Requirement(key=NAME_LABEL, operator="In", values=tuple(sorted(names)))
    return Peer(namespace_selector=Selector(match_expressions=(named,)))


def _global_peers(view: View) -> tuple[Peer, ...]:
    """All that has VNID 0: global namespaces, the platform's own, nodes and the outside."""
    names = [tenant.name for tenant in view.find(WITH_VNID(GLOBAL_VNID))]
    platform = (one.name for one in OPENSHIFT.namespaces if one.name != HOST_NETWORK)
    names += (name for name in platform if not view.get(NetNamespace, name))
    outside = IPBlock(cidr=EVERYWHERE, except_=tuple(cluster_network(view).cidrs))
    gateways = (IPBlock(cidr=f"{address}/32") for address in listed_gateways(view))
    blocks = (Peer(ip_block=block) for block in (outside, *gateways))
    return _namespaces(names), Peer(namespace_selector=_NODES), *blocks


def _isolation(view: View, tenant: NetNamespace, global_peers: tuple[Peer, ...]) -> NetworkPolicy:
    joined = _namespaces([one.name for one in view.find(WITH_VNID(tenant.vnid))])
    rules = IngressRule(peers=(joined,)), IngressRule(peers=global_peers)
    return NetworkPolicy(
        metadata=Metadata(name="tenant-isolation", namespace=tenant.name),
        spec=NetworkPolicySpec(policy_types=("Ingress",), ingress=rules),
    )


def _firewall(view: View, namespace: str) -> EgressFirewall | None:
    policies = [
        one
        for one in firewalls_over(view, namespace)
        if isinstance(one, EgressNetworkPolicy)
        and not view.count(every(EgressFirewall, one.namespace))
    ]
    if not policies:
        return None
    metadata, policy = Metadata(name=FIREWALL_NAME, namespace=namespace), policies[0]
    if closing_reason(view, policy):
        return EgressFirewall(metadata=metadata, spec=EgressFirewallSpec(egress=(_DENY_ALL,)))
    rules = tuple(
        EgressFirewallRule(
            type=rule.type,
            to=FirewallDestination(
                cidr_selector=plain_cidr(rule.to.cidr_selector), dns_name=rule.to.dns_name
            ),
        )
        for rule in policy.spec.egress
    )
    status = FirewallStatus(addresses=policy.status.addresses)
    return EgressFirewall(metadata=metadata, spec=EgressFirewallSpec(egress=rules), status=status)


def _egress_ip(view: View, tenant: NetNamespace) -> EgressIP:
    """The address that is in use comes first, so that it stays in use."""
    way = egress_exit(view, tenant)
    addresses = sorted(tenant.egress_ips, key=lambda address: not way or address != way.ip)
    selector = Selector(match_labels={NAME_LABEL: tenant.name})
    spec = EgressIPSpec(egress_ips=tuple(addresses), namespace_selector=selector)
    return EgressIP(metadata=Metadata(name=f"egress-{tenant.name}"), spec=spec)
