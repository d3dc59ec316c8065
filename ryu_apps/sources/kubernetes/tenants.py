"""Gives each of a live cluster's namespaces its VNID: the recorded one, or else a new one.

A new VNID is a hash of the namespace's UID. So controllers agree on it before it is recorded,
and the VNID of a deleted namespace, which a node that lags may still honour, is not used again.
"""

from __future__ import annotations

from itertools import count
from zlib import crc32

from msgspec.structs import replace

from ryu_apps.intent.platform import platform_of
from ryu_apps.intent.tenancy import primary_network
from ryu_apps.resources.kubernetes.cluster_policies import governing
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, VNIDS, WITH_VNID, NetNamespace
from ryu_apps.resources.openshift.user_defined_networks import NETWORK, ClusterUserDefinedNetwork
from ryu_apps.sources.admission.namespaces import check_egress_ips
from ryu_apps.sources.admission.write import Write
from ryu_apps.sources.kubernetes.facts import Facts
from ryu_apps.state.resource import Key, Metadata


def settle_tenant(write: Write, facts: Facts, key: Key) -> None:
    """Put a namespace's NetNamespace. With none, its pods are closed."""
    record, namespace = facts.record(key), facts.owner_of(key)
    write.draft.delete(key)
    tenant = record.resource if record else NetNamespace(metadata=Metadata(name=key.name))
    if namespace and namespace.resource and isinstance(tenant, NetNamespace):
        check_egress_ips(write, tenant)
        vnid = _vnid(write, facts, tenant, namespace.uid)
        write.draft.put(replace(tenant, netname=key.name, netid=vnid))


def _vnid(write: Write, facts: Facts, tenant: NetNamespace, uid: str) -> int:
    draft, mode, recorded = write.draft, write.network.mode, tenant.netid
    if mode is Mode.SUBNET or tenant.name == DEFAULT_NAMESPACE:
        return GLOBAL_VNID
    serves_dns = mode is Mode.MULTITENANT and tenant.name == platform_of(draft).dns.namespace
    if serves_dns and recorded:
        hint = "only its own VNID can use cluster DNS; `ryushift vnids make-global` opens it to all"
        write.notice(hint, tenant.key)
    if serves_dns or (mode is Mode.MULTITENANT and recorded is not None):
        return recorded or GLOBAL_VNID
    network = primary_network(draft, tenant.name)
    for rival in governing(draft, NETWORK, tenant.name):
        if network and rival != network:
            write.notice(
                f"{tenant.name} is on {network.key}, so this has no effect on it", rival.key
            )
    shared = network if isinstance(network, ClusterUserDefinedNetwork) else None

    def suits(vnid: int) -> bool:
        others = draft.find(WITH_VNID(vnid))
        return all(shared and primary_network(draft, one.name) == shared for one in others)

    if recorded and not shared and suits(recorded):
        return recorded
    if recorded is not None and not shared:
        write.notice("given a VNID of its own, since only multitenant mode shares any", tenant.key)
    seed = crc32((facts.objects[shared.key].uid if shared else uid).encode())
    return next(filter(suits, (VNIDS[number % len(VNIDS)] for number in count(seed))))
