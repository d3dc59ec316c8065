"""Learned MAC bindings: soft state, which lives in the cluster but in no revision."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from ryu_apps.state.resource import Index, Key, Lookup, Resource

BINDINGS_OF: Index[MacBinding] = Index()
"""(key of the resource whose port they were learned on)"""


class MacBinding(Resource, frozen=True):
    """Its name is its address, and its namespace the link on which that address is unique."""

    plural: ClassVar[str] = "mac-bindings"
    namespaced: ClassVar[bool] = True

    owner: Key
    mac: str
    node: str
    bridge: str
    stale: bool = False
    """Being probed: still used, but no longer "known", so that the answer reaches us."""

    @property
    def ip(self) -> str:
        return self.name

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield BINDINGS_OF(self.owner)
