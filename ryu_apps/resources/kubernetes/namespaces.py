"""Namespace. Every namespace has both a Namespace and a NetNamespace."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT, names_openshift
from ryu_apps.state.resource import Index, Lookup, Resource

DEFAULT_NAMESPACE = "default"
NAME_LABEL = "kubernetes.io/metadata.name"

NAMESPACES_LABELLED: Index[Namespace] = Index()
"""(label, value)"""


class Namespace(Resource, frozen=True):
    plural: ClassVar[str] = "namespaces"

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        for label in self.metadata.labels.items():
            yield NAMESPACES_LABELLED(*label)
        if names_openshift(self.metadata.labels.items()):
            yield SIGNS_OF_OPENSHIFT()
