"""Admits namespaces: each gets a Namespace, a NetNamespace and a VNID."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ryu_apps.errors import ConflictError
from ryu_apps.resources import fields
from ryu_apps.resources.implied import IMPLIED_ANNOTATION, implied, is_implied
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE, NAME_LABEL, Namespace
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.net_namespaces import (
    CLAIMING,
    GLOBAL_VNID,
    WITH_VNID,
    NetNamespace,
    check_namespace,
    check_net_namespace,
    tidy_net_namespace,
)
from ryu_apps.sources.admission.cluster_network import check_outside
from ryu_apps.sources.admission.defined_networks import are_on_one_network, place_namespaces
from ryu_apps.sources.admission.vnids import free_vnids
from ryu_apps.sources.admission.write import Group, Handler, Write, in_use
from ryu_apps.state.resource import AT_ADDRESS, Key, Metadata, Resource, every


def admit(write: Write) -> None:
    draft = write.draft
    needed = list(_still_needed(write))
    for namespace in write.given(Namespace):
        draft.put(_labelled(namespace))
    tenants = {tenant.name: tenant for tenant in write.given(NetNamespace)}
    if write.network_changed:
        for tenant in sorted(draft.find(every(NetNamespace)), key=lambda tenant: tenant.name):
            netid = _written_vnid(write, tenant.key) if write.mode_changed else None
            tenants.setdefault(tenant.name, replace(tenant, netid=netid))
    wanted = []
    for name in dict.fromkeys([*_mentioned(write), *needed, *tenants]):
        if not draft.get(Namespace, name):
            draft.put(_bare(name))
        if name in tenants or not draft.get(NetNamespace, name):
            wanted.append(tenants.get(name) or NetNamespace(metadata=implied(name)))
    if wanted:
        _admit_tenants(write, wanted)
    place_namespaces(write)


def _mentioned(write: Write) -> Iterator[str]:
    """The namespaces that must exist, in the order in which they get VNIDs."""
    yield DEFAULT_NAMESPACE
    for kind in (Namespace, NetNamespace):
        yield from (resource.name for resource in write.given(kind))
    yield from (resource.namespace for resource in write.all_given() if resource.namespaced)


def _still_needed(write: Write) -> Iterator[str]:
    """The namespaces that have lost a resource, which comes back bare. The others go whole."""
    draft = write.draft
    for name in [r.name for r in write.removed.values() if isinstance(r, Namespace | NetNamespace)]:
        twin = draft.get(Namespace, name) or draft.get(NetNamespace, name)
        written = twin and (
            twin.key in write.input or not (is_implied(twin) or twin == _bare(name))
        )
        if written or name == DEFAULT_NAMESPACE or _contents(write, name):
            yield name
        elif twin:
            write.remove(twin)


def _bare(name: str) -> Namespace:
    return _labelled(Namespace(metadata=Metadata(name=name)))


def _labelled(namespace: Namespace) -> Namespace:
    labels = namespace.metadata.labels | {NAME_LABEL: namespace.name}
    return replace(namespace, metadata=replace(namespace.metadata, labels=labels))


def _admit_tenants(write: Write, wanted: list[NetNamespace]) -> None:
    draft = write.draft
    old = {tenant.name: write.old(NetNamespace, tenant.name) for tenant in wanted}
    settled = [replace(t, netname=t.name, netid=_vnid(write, t, old[t.name])) for t in wanted]
    declared = {tenant.name for tenant in wanted if tenant.netid is not None}
    write.make_way(settled)
    for tenant in settled:
        check_egress_ips(write, tenant)
        draft.put(tenant)
    free = free_vnids(draft)
    for tenant in settled:
        if tenant.name not in declared and _needs_vnid(write, tenant):
            draft.put(replace(tenant, netid=next(free)))
    for tenant in reversed(settled):
        if tenant.name in declared:
            _check_sharing(write, tenant, old[tenant.name])


def _vnid(write: Write, tenant: NetNamespace, old: NetNamespace | None) -> int | None:
    """The VNID that a namespace declares or had before."""
    if write.network.mode is Mode.SUBNET or tenant.name == DEFAULT_NAMESPACE:
        if tenant.netid:
            write.notice("netid passed over, since every VNID is 0 in subnet mode", tenant.key)
        return GLOBAL_VNID
    if tenant.netid is None and old and write.old_network.mode is not Mode.SUBNET:
        return old.netid
    return tenant.netid


def _needs_vnid(write: Write, tenant: NetNamespace) -> bool:
    if tenant.netid is None:
        return True
    if not write.mode_changed or write.network.mode is not Mode.NETWORKPOLICY:
        return False
    shares = tenant.vnid == GLOBAL_VNID or write.draft.count(WITH_VNID(tenant.vnid)) > 1
    if needs := shares and tenant.name != DEFAULT_NAMESPACE:
        write.notice("given a VNID of their own, as networkpolicy mode needs", tenant.key)
    return needs


def _written_vnid(write: Write, key: Key) -> int | None:
    written = write.input.get(key)
    return written.netid if isinstance(written, NetNamespace) else None


def _check_sharing(write: Write, tenant: NetNamespace, old: NetNamespace | None) -> None:
    """Refuse a declared VNID that would join two namespaces by accident."""
    mode, vnid = write.network.mode, tenant.vnid
    if mode is Mode.SUBNET or tenant.name == DEFAULT_NAMESPACE:
        return
    if mode is Mode.MULTITENANT and (vnid == GLOBAL_VNID or (old and old.vnid == vnid)):
        return
    for other in write.draft.find(WITH_VNID(vnid)):
        if other.name == tenant.name or (
            mode is Mode.NETWORKPOLICY and _may_share(write, tenant.name, other.name)
        ):
            continue
        problem = f"netid: {vnid} is already used by {other.key}"
        if mode is Mode.NETWORKPOLICY:
            raise write.conflict(tenant, f"{problem}; only multitenant mode shares VNIDs")
        if _written_vnid(write, other.key) != vnid:
            raise write.conflict(
                tenant, f"{problem}; to share it, join them or declare it for both"
            )


def _may_share(write: Write, one: str, other: str) -> bool:
    """Whether two namespaces are on one network, or were until this write, which parts them."""
    return any(are_on_one_network(view, one, other) for view in (write.draft, write.draft.base))


def check_egress_ips(write: Write, tenant: NetNamespace) -> None:
    for address in tenant.egress_ips:
        check_outside(write, tenant, "egressIPs", address)
        write.claim(tenant, "egressIPs", address, AT_ADDRESS(address))
        write.claim(tenant, "egressIPs", address, CLAIMING(address))
    if write.network.mode is Mode.SUBNET and (tenant.egress_ips or tenant.wants_multicast):
        write.notice("egress IPs and multicast have no effect in subnet mode", tenant.key)


def _contents(write: Write, namespace: str) -> list[Resource]:
    kinds = (kind for kind in write.kinds if kind.namespaced)
    return [found for kind in kinds for found in write.draft.find(every(kind, namespace))]


def delete(write: Write, either: Resource) -> None:
    if either.name == DEFAULT_NAMESPACE:
        raise ConflictError(f"{either.key} cannot be deleted: every cluster has it")
    if contents := _contents(write, either.name):
        raise in_use(either, contents)
    for kind in (Namespace, NetNamespace):
        write.remove(write.draft.require(kind, either.name))


_BOTH: dict[str, Any] = {"check_name": fields.dns_label, "delete": delete}
GROUP = Group(
    admit,
    (
        Handler(Namespace, ("ns", "project", "projects"), check=check_namespace, **_BOTH),
        Handler(
            NetNamespace,
            ("netns",),
            tidy=tidy_net_namespace,
            check=check_net_namespace,
            annotations=(IMPLIED_ANNOTATION,),
            **_BOTH,
        ),
    ),
)
