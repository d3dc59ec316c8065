"""Admission: a change is completed and checked as a whole, in a draft that an error discards."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from os import PathLike

from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.kinds import GROUPS, HANDLERS, KINDS
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.owners import is_replica, owner_keys
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.admission import egress_ips
from ryu_apps.sources.admission.write import Write, missing
from ryu_apps.sources.manifests.checkout import sources
from ryu_apps.sources.manifests.reader import Manifests, read
from ryu_apps.sources.start_up import NO_START_UP, StartUp, record
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Key, Resource, every


def apply(draft: Draft, manifests: Manifests, *, prune: bool = False, namespace: str = "") -> None:
    """Add or replace resources. With `prune` the rest goes: all of it, or that in `namespace`."""
    if prune and not manifests.resources:
        raise InvalidError("the input has no resources, so pruning would delete everything")
    write = _begin(draft, manifests)
    if prune and namespace:
        kinds = (kind for kind in KINDS.values() if kind.namespaced)
        _retire(write, [one.key for kind in kinds for one in draft.find(every(kind, namespace))])
    elif prune:
        # Losing the ClusterNetwork could change the mode, and so open every tenant.
        if (network := write.network).key not in write.input and not is_implied(network):
            write.notice("kept, as it is never pruned", network.key)
        kinds = (kind for kind in KINDS.values() if kind is not ClusterNetwork)
        _retire(write, [found.key for kind in kinds for found in draft.find(every(kind))])
    _admit(write, manifests.resources.values())


def start_up(draft: Draft, manifests: Manifests) -> None:
    """Take in what has changed in the start-up files since they were last read, and only that."""
    write = _begin(draft, manifests)
    write.starting = True
    current = record(manifests.resources)
    before, now = (draft.get(StartUp, current.name) or NO_START_UP).by_key(), current.by_key()
    if now != before:
        _retire(write, [*before, *_implied_by(draft, before)])
    _admit(write, [manifests.resources[key] for key in now if now[key] != before.get(key)])
    draft.put(current)


def delete(draft: Draft, key: Key) -> None:
    """Delete a resource and what it owns, unless something else still needs it."""
    if key.kind not in KINDS:
        raise NotFoundError(f"{key} does not exist")
    if (resource := draft.at(key)) is None:
        raise NotFoundError(missing(draft, KINDS[key.kind], key))
    write = Write(draft, KINDS.values(), {}, {})
    HANDLERS[key.kind].delete(write, resource)
    _admit(write, ())


def load(
    paths: Iterable[str | PathLike[str]], *, skip_unsupported: bool = False
) -> tuple[Cluster, list[str]]:
    """The cluster that some files describe, and the notices about them."""
    return admitted(read(sources(paths), skip_unsupported=skip_unsupported))


def admitted(manifests: Manifests) -> tuple[Cluster, list[str]]:
    """A new cluster of these resources, and the notices about them."""
    draft = Draft(Cluster())
    apply(draft, manifests)
    changes = draft.changes()
    draft.base.apply(changes, draft.file(changes))
    return draft.base, draft.notices


def _begin(draft: Draft, manifests: Manifests) -> Write:
    draft.notices += manifests.notices
    return Write(draft, KINDS.values(), manifests.resources, manifests.origins)


def _implied_by(draft: Draft, keys: Collection[Key]) -> list[Key]:
    """The nodes and namespaces that may be there only because these resources needed them."""
    tenants = (draft.get(NetNamespace, name) for name in sorted({key.namespace for key in keys}))
    nodes = sorted(draft.find(every(Node)), key=lambda node: node.name) if keys else ()
    return [found.key for found in (*tenants, *nodes) if found and is_implied(found)]


def _retire(write: Write, keys: Iterable[Key]) -> None:
    """Remove those that the input no longer has. The rules bring back what is still implied."""
    for key in keys:
        resource = None if key in write.input else write.draft.at(key)
        if resource and not _made_by_input(write, resource):
            HANDLERS[key.kind].retire(write, resource)


def _made_by_input(write: Write, resource: Resource) -> bool:
    """Whether it is a pod that one of the input's workloads stands for."""
    owner = owner_keys(resource)[0] if is_replica(resource) else None
    return owner in write.input and owner not in write.supplied


def _admit(write: Write, resources: Iterable[Resource]) -> None:
    for resource in resources:
        write.give(resource)
    for group in GROUPS:
        group.admit(write)
    egress_ips.assign(write.draft)
    write.finish()
