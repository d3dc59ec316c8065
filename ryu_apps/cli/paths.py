"""Turns a resource's name, as a user types it, into its path in the API."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ryu_apps.errors import InvalidError

if TYPE_CHECKING:
    from ryu_apps.state.resource import Resource


def resource_path(kind: type[Resource], name: str, namespace: str | None) -> str:
    """`name` may hold the namespace too, as NAMESPACE/NAME."""
    parts = name.split("/")
    if not all(parts) or len(parts) > 1 + kind.namespaced:
        form = "NAMESPACE/NAME or NAME" if kind.namespaced else "NAME alone"
        raise InvalidError(f'"{name}" does not name one of the {kind.plural}: give {form}')
    if kind.namespaced and len(parts) == 1:
        parts.insert(0, namespace or "default")
    if kind.namespaced and namespace not in (None, parts[0]):
        raise InvalidError(f'"{name}" is not in the namespace "{namespace}" that -n gives')
    return "/".join(["/v1", kind.plural, *parts])
