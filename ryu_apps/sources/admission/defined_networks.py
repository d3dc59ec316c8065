"""Puts namespaces on their primary networks: those of one network share a VNID, and no others."""

from __future__ import annotations

from collections import defaultdict

from msgspec.structs import replace

from ryu_apps.intent.tenancy import primary_network, vnid_of
from ryu_apps.resources.kubernetes.cluster_policies import governing
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE, Namespace
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.resources.openshift.net_namespaces import WITH_VNID, NetNamespace
from ryu_apps.resources.openshift.user_defined_networks import (
    NETWORK,
    NETWORK_KINDS,
    PRIMARY_LABEL,
    ClusterUserDefinedNetwork,
    DefinedNetwork,
)
from ryu_apps.sources.admission.vnids import free_vnids
from ryu_apps.sources.admission.write import Write
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key


def place_namespaces(write: Write) -> None:
    """Runs once every namespace has a VNID."""
    if write.network.mode is not Mode.NETWORKPOLICY:
        return
    draft, members = write.draft, defaultdict[Key, list[str]](list)
    free = free_vnids(draft)
    for given in (one for kind in NETWORK_KINDS for one in write.given(kind)):
        for namespace in _wanted_by(draft, given):
            if PRIMARY_LABEL not in namespace.metadata.labels:
                what = f"left on the default network, for want of the label {PRIMARY_LABEL}"
                write.notice(what, namespace.key)
    for name in sorted(_concerned(write)):
        if not (tenant := draft.get(NetNamespace, name)):
            continue
        _check(write, name)
        network, former = primary_network(draft, name), primary_network(draft.base, name)
        if isinstance(network, ClusterUserDefinedNetwork):
            members[network.key].append(name)
        elif isinstance(former, ClusterUserDefinedNetwork):
            draft.put(replace(tenant, netid=next(free)))
    for key, names in members.items():
        vnid = _vnid_in_use(write, key) or next(free)
        for name in names:
            draft.put(replace(draft.require(NetNamespace, name), netid=vnid))


def are_on_one_network(view: View, one: str, other: str) -> bool:
    network = primary_network(view, one)
    return network is not None and network == primary_network(view, other)


def _concerned(write: Write) -> set[str]:
    """The namespaces whose network this write may change."""
    draft = write.draft
    given = [one for kind in NETWORK_KINDS for one in write.given(kind)]
    changed = [*given, *(one for one in write.removed.values() if isinstance(one, DefinedNetwork))]
    changed += (old for one in given if isinstance(old := draft.base.at(one.key), DefinedNetwork))
    names = {one.name for kind in (Namespace, NetNamespace) for one in write.given(kind)}
    names.update(key.name for key in write.removed if key.kind in ("Namespace", "NetNamespace"))
    return names.union(one.name for network in changed for one in _wanted_by(draft, network))


def _wanted_by(view: View, network: DefinedNetwork) -> list[Namespace]:
    """The namespaces that a primary network is meant for, with the label or without."""
    selector = network.wanted
    lookups = selector.namespace_lookups() if network.namespaces else ()
    found = (one for lookup in lookups for one in view.find(lookup))
    return [one for one in found if selector.matches(one.metadata.labels)]


def _check(write: Write, name: str) -> None:
    namespace = write.draft.require(Namespace, name)
    networks = sorted(governing(write.draft, NETWORK, name), key=lambda one: one.status.id)
    if networks and name == DEFAULT_NAMESPACE:
        raise write.conflict(networks[0], f"{namespace.key} always stays on the default network")
    if networks[1:]:
        problem = f"{namespace.key} already has a primary network, {networks[0].key}"
        raise write.conflict(networks[1], problem)
    if not networks and PRIMARY_LABEL in namespace.metadata.labels:
        what = "labelled for a primary network that is not there, so left on the default one"
        write.notice(what, namespace.key)


def _vnid_in_use(write: Write, key: Key) -> int | None:
    """The VNID that a network had, or else one that the input gives its namespaces alone.

    A new network takes none that a namespace had, since a node that lags would take all of the
    network's pods for that namespace's.
    """
    draft, name = write.draft, key.name
    old, new = (view.get(ClusterUserDefinedNetwork, name) for view in (draft.base, draft))
    for view, network in ((draft.base, old), (draft, new)):
        for namespace in _wanted_by(view, network) if network else ():
            vnid = vnid_of(view, namespace.name)
            if not vnid or primary_network(view, namespace.name) != network:
                continue
            is_another_s = any(
                primary_network(draft, one.name) != new
                and primary_network(view, one.name) != network
                for one in draft.find(WITH_VNID(vnid))
            )
            if not is_another_s and (view is draft.base or not draft.base.count(WITH_VNID(vnid))):
                return vnid
    return None
