"""Resources that nobody wrote, which admission adds because others need them."""

from __future__ import annotations

from typing import Any

from ryu_apps.state.resource import (
    Index,
    Metadata,
    Resource,
)

IMPLIED_ANNOTATION = "ryushift.io/implied"


def implied(name: str) -> Metadata:
    return Metadata(name=name, annotations={IMPLIED_ANNOTATION: "true"})


def is_implied(resource: Resource) -> bool:
    return IMPLIED_ANNOTATION in resource.metadata.annotations


def adopt(document: dict[str, Any], *fields: str) -> None:
    """Drop the annotation from a copy of an implied resource to which a user has added."""
    metadata = document["metadata"]
    if isinstance(annotations := metadata.get("annotations"), dict) and (
        len(annotations) > 1 or metadata.get("labels") or any(map(document.get, fields))
    ):
        annotations.pop(IMPLIED_ANNOTATION, None)


DECLARED_NODES: Index[Resource] = Index()
"""(): the Nodes and HostSubnets that a user wrote."""
