"""Tenancy: the VNID of each namespace, and the rules that keep VNIDs apart."""

from __future__ import annotations

from ryu_apps.intent.address_sets import ALL_PODS, Tenant
from ryu_apps.intent.rules import Decision, Rule, Side, Tier
from ryu_apps.resources.kubernetes.cluster_policies import ClusterPolicy, governing
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK, Mode, cluster_network
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID, NetNamespace
from ryu_apps.resources.openshift.user_defined_networks import NETWORK, ClusterUserDefinedNetwork
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key

GLOBAL_CLIENT, GLOBAL_SERVER = "global client", "global server"
SAME_TENANT, OTHER_TENANT = "same tenant", "other tenant"
"""The names of tenancy's rules."""

_GLOBAL, _NETWORK = Tenant(GLOBAL_VNID), DEFAULT_NETWORK.key
_SHARED = (
    Rule(
        Side.INGRESS, Tier.TENANCY, 2, Decision.PASS, ALL_PODS, _NETWORK, GLOBAL_CLIENT, (_GLOBAL,)
    ),
    Rule(Side.INGRESS, Tier.TENANCY, 2, Decision.PASS, _GLOBAL, _NETWORK, GLOBAL_SERVER),
    Rule(Side.INGRESS, Tier.TENANCY, 0, Decision.DENY, ALL_PODS, _NETWORK, OTHER_TENANT),
)


def vnid_of(view: View, namespace: str) -> int | None:
    """The VNID that a namespace's packets carry. With none yet, its pods are closed."""
    tenant = view.get(NetNamespace, namespace)
    return tenant.vnid if tenant else None


def primary_network(view: View, namespace: str) -> ClusterPolicy | None:
    """The user-defined network that a namespace is on, if it is not on the default one."""
    if cluster_network(view).mode is not Mode.NETWORKPOLICY:
        return None
    return min(governing(view, NETWORK, namespace), key=lambda one: one.status.id, default=None)


def own_vnid(view: View, namespace: str) -> int | None:
    """A namespace's VNID, if that tells its pods from all else, and no network could share it."""
    vnid = vnid_of(view, namespace)
    if not vnid or view.count(WITH_VNID(vnid)) > 1:
        return None
    return None if isinstance(primary_network(view, namespace), ClusterUserDefinedNetwork) else vnid


def shared_tenancy_rules(mode: Mode) -> tuple[Rule, ...]:
    """The rules that are the same for every tenant. Only `multitenant` mode has any."""
    return _SHARED if mode is Mode.MULTITENANT else ()


def tenant_rules(mode: Mode, namespace: str, vnid: int) -> tuple[Rule, ...]:
    """The rules that let a tenant's pods reach each other."""
    if mode is not Mode.MULTITENANT or vnid == GLOBAL_VNID:
        return ()
    source, own = Key(NetNamespace.__name__, "", namespace), Tenant(vnid)
    return (Rule(Side.INGRESS, Tier.TENANCY, 1, Decision.PASS, own, source, SAME_TENANT, (own,)),)
