"""Joining, isolating and opening namespaces: the three verbs of `oc adm pod-network`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.resources.fields import shown, suggestion
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, VNIDS, WITH_VNID, NetNamespace
from ryu_apps.sources.admission import egress_ips
from ryu_apps.sources.admission.firewalls import firewall_notices
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.pools import allocate
from ryu_apps.state.resource import every


def join(draft: Draft, namespaces: Iterable[str], to: str) -> None:
    """Give the namespaces the VNID of another."""
    tenants = _tenants(draft, namespaces)
    [target] = _tenants(draft, [to])
    for tenant in tenants:
        _move(draft, tenant, target.vnid)
    _finish(draft, [target.vnid])


def isolate(draft: Draft, namespaces: Iterable[str]) -> None:
    """Give each namespace a VNID of its own, unless it has one."""
    free = free_vnids(draft)
    for tenant in _tenants(draft, namespaces):
        if tenant.vnid == GLOBAL_VNID or draft.count(WITH_VNID(tenant.vnid)) > 1:
            _move(draft, tenant, next(free))
    _finish(draft, [])


def make_global(draft: Draft, namespaces: Iterable[str]) -> None:
    """Let the namespaces reach, and be reached by, every other."""
    join(draft, namespaces, DEFAULT_NAMESPACE)


def free_vnids(draft: Draft) -> Iterator[int]:
    yield from allocate(draft, VNIDS, WITH_VNID)
    raise ConflictError(f"all {len(VNIDS):,} VNIDs are in use")


def _tenants(view: View, namespaces: Iterable[str]) -> list[NetNamespace]:
    if (mode := cluster_network(view).mode) is not Mode.MULTITENANT:
        raise ConflictError(
            f"VNIDs are joined and isolated only in multitenant mode, and ClusterNetwork default "
            f"is in {mode.short} mode"
        )
    tenants = []
    for name in dict.fromkeys(namespaces):
        if not (tenant := view.get(NetNamespace, name)):
            hint = suggestion(name, (other.name for other in view.find(every(NetNamespace))))
            raise NotFoundError(f"Namespace {shown(name)} does not exist{hint}")
        tenants.append(tenant)
    if not tenants:
        raise InvalidError("namespaces: name at least one")
    return tenants


def _move(draft: Draft, tenant: NetNamespace, vnid: int) -> None:
    if tenant.name == DEFAULT_NAMESPACE and vnid != GLOBAL_VNID:
        raise InvalidError(f"Namespace {DEFAULT_NAMESPACE} is global, and always has VNID 0")
    draft.put(replace(tenant, netid=vnid))


def _finish(draft: Draft, shared: list[int]) -> None:
    for vnid in shared:
        draft.notices += firewall_notices(draft, vnid)
    egress_ips.assign(draft)
