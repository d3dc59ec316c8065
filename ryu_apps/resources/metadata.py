"""The metadata of a manifest: cutting it down to what we keep, and checking that."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError, suggestion
from ryu_apps.state.resource import Metadata, Resource

MAX_ANNOTATION_BYTES = 256 << 10

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_OBJECT_META = (
    *("name", "generateName", "namespace", "labels", "annotations", "ownerReferences"),
    *("uid", "selfLink", "resourceVersion", "generation", "managedFields", "clusterName"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    *("finalizers", "initializers"),
)


_BOOKKEEPING = {"ryushift.io/no-pods"}
"""Annotations that an export writes, and that no user is to be pointed to."""


def tidied(given: Any, kind: type[Resource], namespace: str) -> dict[str, Any]:
    """A copy with its namespace settled, and with only the owner that controls it."""
    fields.expect(given is None or isinstance(given, dict), "metadata", "a mapping", given)
    metadata = dict(given or ())
    if kind.__struct_config__.forbid_unknown_fields:
        for key in (key for key in metadata if key not in _OBJECT_META):
            raise FieldError(f"metadata.{key}", f"unknown field{suggestion(key, _OBJECT_META)}")
    if not kind.namespaced:
        metadata.pop("namespace", None)
    elif metadata.get("namespace") in (None, ""):
        metadata["namespace"] = namespace
    if isinstance(annotations := metadata.get("annotations"), dict):
        # kubectl's copy of the whole manifest holds its environment, and reads need no token.
        kept = ((key, value) for key, value in annotations.items() if key != _LAST_APPLIED)
        metadata["annotations"] = {key: "" if value is None else value for key, value in kept}
    if isinstance(owners := metadata.get("ownerReferences"), list):
        metadata["ownerReferences"] = _controller(owners)
    return metadata


def _controller(owners: list[Any]) -> list[Any]:
    if not all(isinstance(owner, dict) for owner in owners):
        return owners
    # A static pod names its node, which does not make the node's static pods one workload.
    real = [o for o in owners if o.get("kind") != "Node" and o.get("controller") is not False]
    real.sort(key=lambda owner: not owner.get("controller"))
    return [{"kind": "Pod"} | owner for owner in real[:1]]


def check(field: str, metadata: Metadata, ours: Collection[str]) -> None:
    """Check all but the name. `ours` are the `ryushift.io/` annotations that belong here."""
    fields.labels(f"{field}.labels", metadata.labels)
    for owner in metadata.owner_references:
        fields.loose_name(f"{field}.ownerReferences.kind", owner.kind)
        fields.loose_name(f"{field}.ownerReferences.name", owner.name)
    size = 0
    for key, value in metadata.annotations.items():
        size += len(key) + len(value)
        fields.label(f"{field}.annotations", key.lower())
        if key.lower().startswith("ryushift") and key not in ours:
            hint = suggestion(key, ours, 0.8) or (
                f"; those here are {', '.join(ours)}"
                if set(ours) - _BOOKKEEPING
                else "; ours go on a Pod, or on a workload's spec.template"
            )
            raise FieldError(f"{field}.annotations.{key}", f"unknown annotation{hint}")
    if size > MAX_ANNOTATION_BYTES:
        raise FieldError(f"{field}.annotations", f"more than {MAX_ANNOTATION_BYTES >> 10} KiB")
