"""The signs by which a resource shows that its cluster is OpenShift."""

from __future__ import annotations

from collections.abc import Iterable

from ryu_apps.state.resource import Index, Resource

PLATFORMS = ("kubernetes", "openshift")
PLATFORM_ANNOTATION = "ryushift.io/platform"
"""On the ClusterNetwork, it names the platform, whatever the signs say."""

SIGNS_OF_OPENSHIFT: Index[Resource] = Index()
"""(): Routes, and what names an `openshift-*` namespace or a `policy-group` label."""


def names_openshift(namespace_labels: Iterable[tuple[str, str]]) -> bool:
    """Whether labels that a namespace has, or that a selector asks of one, are OpenShift's."""
    return any(
        ("policy-group" in key and "openshift.io" in key)
        or (key in ("kubernetes.io/metadata.name", "name") and value.startswith("openshift-"))
        for key, value in namespace_labels
    )
