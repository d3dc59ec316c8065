"""The nftables elements and egress IPs that the controller has told a node to hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.pipelines.netfilter.elements import Element, Set
from ryu_apps.pipelines.netfilter.updates import Update


class Difference(NamedTuple):
    """An element whose value changed is in both lists."""

    removed: list[Element]
    added: list[Element]


class NftablesState:
    def __init__(self) -> None:
        self._sets: dict[Set, dict[str, str]] = {name: {} for name in Set}
        self._serving: Counter[tuple[str, str]] = Counter()

    def __getitem__(self, name: Set) -> dict[str, str]:
        return self._sets[name]

    def __iter__(self) -> Iterator[Element]:
        return (
            Element(name, *entry) for name, held in self._sets.items() for entry in held.items()
        )

    def serves(self, frontend: str, backend: str) -> bool:
        return (frontend, backend) in self._serving

    def take(self, update: Update) -> Difference:
        """An update may repeat an earlier one; only what it alters is returned."""
        put = {(name, key): value for name, key, value in update.put}
        named = [element.slot for element in self] if update.reset else [*update.delete, *put]
        removed = [
            Element(name, key, self[name].pop(key))
            for name, key in named
            if key in self[name] and self[name][key] != put.get((name, key))
        ]
        added = [
            Element(name, key, value) for (name, key), value in put.items() if key not in self[name]
        ]
        for name, key, value in added:
            self[name][key] = value
        self._serving.update(pairings(added))
        for pairing in pairings(removed):
            self._serving[pairing] -= 1
            if not self._serving[pairing]:
                del self._serving[pairing]
        return Difference(removed, added)


def pairings(elements: list[Element]) -> Iterator[tuple[str, str]]:
    """The frontends and backends that these elements join, without the backends' numbers."""
    return (
        (key.rpartition(" . ")[0], value) for name, key, value in elements if name is Set.BACKENDS
    )
