"""Tells from a manifest's `kind` and `apiVersion` which of our kinds it is, if any."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from ryu_apps.kinds import HANDLERS, KINDS, api_group
from ryu_apps.resources import fields
from ryu_apps.resources.external_hosts import RYUSHIFT_API
from ryu_apps.resources.fields import FieldError, shown, suggestion
from ryu_apps.sources.admission.write import Handler

_OWN_GROUP = api_group(RYUSHIFT_API)
_GROUPS = {"", "extensions", *(api_group(kind.api_version) for kind in KINDS.values())}
_LISTS = {f"{kind}List".lower(): f"{kind}List" for kind in ("", *KINDS)}

_REMOVED = {
    "extensions/v1beta1": (
        *("Deployment", "DaemonSet", "ReplicaSet", "Job", "NetworkPolicy", "Ingress"),
    ),
    "apps/v1beta1": ("Deployment", "StatefulSet"),
    "apps/v1beta2": ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"),
    "batch/v1beta1": ("CronJob",),
    "batch/v2alpha1": ("CronJob", "Job"),
    "networking.k8s.io/v1beta1": ("Ingress",),
    "discovery.k8s.io/v1beta1": ("EndpointSlice",),
}
"""The kinds that Kubernetes once served under each version."""
_GATEWAY_GROUP = "gateway.networking.k8s.io"
_GATEWAY_VERSIONS = {f"{_GATEWAY_GROUP}/{v}" for v in ("v1", "v1beta1", "v1alpha2", "v1alpha3")}


@lru_cache(maxsize=256)
def handler_for(kind: str, version: str) -> Handler[Any] | None:
    """The rules of a kind of ours, None for another's, and an error for a slip of the pen."""
    group = api_group(version)
    fields.loose_name("kind", kind)
    if group:
        fields.dns_name("apiVersion", group)
    if kind == "Project" and group in ("", "project.openshift.io"):
        return HANDLERS["Namespace"]
    if (listing := _LISTS.get(kind.lower())) == kind:
        raise FieldError("items", "expected a list of manifests")
    if listing:
        raise FieldError("kind", f'unknown kind; did you mean "{listing}"?')
    if handler := HANDLERS.get(kind):
        ours = handler.kind.api_version
        if version in ("", ours) or is_removed(kind, version):
            return handler
        if {version, ours} <= _GATEWAY_VERSIONS:
            return handler
        if _is_meant_for(ours, version):
            raise FieldError(
                "apiVersion", f'{shown(version)} has no {kind}; did you mean "{ours}"?'
            )
    elif group == _OWN_GROUP or (group in _GROUPS and fields.near_miss(kind, KINDS, 0.85)):
        raise FieldError("kind", f"unknown kind{suggestion(kind, KINDS)}")
    return None


@lru_cache(maxsize=256)
def is_removed(kind: str, version: str) -> bool:
    """Whether only clusters of the past serve one of our kinds under this version."""
    if version == "v1":  # under which OpenShift 3 served its own kinds
        return kind in KINDS and api_group(KINDS[kind].api_version).endswith(".openshift.io")
    return kind in _REMOVED.get(version, ())


def _is_meant_for(ours: str, version: str) -> bool:
    """Whether a version is a mistake for ours, and not the home of another kind of that name."""
    group = api_group(version)
    if "." not in group or group in _GROUPS:
        return True
    if group.endswith((".istio.io", ".k8s.aws", ".gke.io")):
        return False
    return bool(fields.near_miss(version, [ours], 0.85))
