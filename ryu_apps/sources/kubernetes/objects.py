"""Reads one object of the API. One that we cannot use gives a stand-in that opens nothing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from ryu_apps.kinds import HANDLERS, KINDS
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.openshift.cluster_network import OPENSHIFT_API
from ryu_apps.resources.platform import PLATFORM_ANNOTATION
from ryu_apps.sources.kubernetes.server import Document
from ryu_apps.sources.kubernetes.stand_ins import stand_ins
from ryu_apps.sources.manifests.reader import resource_from
from ryu_apps.state.resource import Key, Resource

PROGRAMMED_ANNOTATION = "ryushift.io/programmed"
"""On a HostSubnet: its node's bridges and agent that were programmed, and may hold old rules."""
_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"


class Observed(Struct, frozen=True, gc=False):
    """What we keep of an object."""

    resource: Resource | None
    """With a `problem`, this is its stand-in, if it has one."""
    uid: str
    created: str
    problem: str = ""
    kubelet_uid: str = ""
    """The UID by which its node knows a static pod."""
    owner: str = ""
    """The UID of a HostSubnet's Node, or of a NetNamespace's Namespace."""
    version: str = ""
    """Its resourceVersion, if it is of a kind that we write."""
    programmed: tuple[str, ...] = ()


def key_of(kind: str, document: Document) -> Key:
    metadata = document["metadata"]
    return Key(kind, metadata.get("namespace", "") * KINDS[kind].namespaced, metadata["name"])


def observe(kind: str, document: Document) -> Observed:
    metadata, recorded = document["metadata"], KINDS[kind].api_version == OPENSHIFT_API
    annotations = metadata.get("annotations") or {}
    # Ours would let a tenant choose its pod's port and MAC.
    metadata["annotations"] = {
        key: value
        for key, value in annotations.items()
        if not key.lower().startswith("ryushift")
        or (key, kind) == (PLATFORM_ANNOTATION, "ClusterNetwork")
    }
    owners = metadata.pop("ownerReferences", ()) if recorded else ()
    resource, problem = _read(kind, document)
    return Observed(
        resource, metadata.get("uid", ""), metadata.get("creationTimestamp") or "", problem,
        annotations.get(_MIRROR_ANNOTATION, ""), next(_uids(owners), ""),
        metadata.get("resourceVersion", "") * recorded,
        tuple(annotations.get(PROGRAMMED_ANNOTATION, "").split()) * recorded,
    )  # fmt: skip


def _uids(owners: Any) -> Iterator[str]:
    return (owner["uid"] for owner in owners if owner["kind"] in ("Node", "Namespace"))


def _read(kind: str, document: Document) -> tuple[Resource | None, str]:
    resource, problem = _attempt(kind, document)
    if not problem:
        return resource, ""
    for stand_in, effect in stand_ins(kind, document, partial(_is_valid, kind)):
        if resource := _attempt(kind, stand_in)[0]:
            return resource, f"{problem}; {effect}"
    return None, f"{problem}; it is {'NOT enforced' if KINDS[kind].restricts else 'closed'}"


def _is_valid(kind: str, document: Document) -> bool:
    return not _attempt(kind, document)[1]


def _attempt(kind: str, document: Document) -> tuple[Resource | None, str]:
    try:
        return resource_from(document, HANDLERS[kind], "", None), ""
    except FieldError as error:
        return None, str(error)
