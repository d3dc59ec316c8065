"""The nftables elements and egress IPs that the controller has told a node to hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.intent.frontends import ANY_NODE
from ryu_apps.pipelines.netfilter.elements import Element, Set, joined
from ryu_apps.pipelines.netfilter.skeleton import Picker
from ryu_apps.pipelines.netfilter.updates import Update
from ryu_apps.state.addresses import contains


class Difference(NamedTuple):
    """An element whose value changed is in both lists."""

    removed: list[Element]
    added: list[Element]


class Pairing(NamedTuple):
    frontend: str
    backend: str
    for_outside: bool


class NftablesState:
    def __init__(self) -> None:
        self._sets: dict[Set, dict[str, str]] = {name: {} for name in Set}
        self._serving: Counter[Pairing] = Counter()

    def __getitem__(self, name: Set) -> dict[str, str]:
        return self._sets[name]

    def __iter__(self) -> Iterator[Element]:
        return (
            Element(name, *entry) for name, held in self._sets.items() for entry in held.items()
        )

    def covers(self, name: Set, address: str) -> bool:
        """Whether a set of CIDRs holds an address."""
        return any(contains(cidr, address) for cidr in self[name])

    def frontend(self, called: str) -> str:
        """The frontend that takes calls to `address . protocol . port`: itself, or a NodePort."""
        address, _, port = called.partition(" . ")
        is_node_port = address in self[Set.NODES] and called not in self[Set.POOLS]
        return joined(ANY_NODE, port) if is_node_port else called

    def holds(self, pairing: Pairing) -> bool:
        return pairing in self._serving

    def serves(self, frontend: str, backend: str, client: str) -> bool:
        """Whether a client's new connection to a frontend could go to a backend."""
        for_outside = frontend in self[Set.OUTSIDE_POOLS] and not (
            client in self[Set.NODES] or self.covers(Set.CLUSTER_NETWORK, client)
        )
        return self.holds(Pairing(frontend, backend, for_outside))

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


def pairings(elements: list[Element]) -> Iterator[Pairing]:
    """The frontends and backends that these elements join, without the backends' numbers."""
    for name, key, backend in elements:
        if name is Set.BACKENDS:
            frontend, _, number = key.rpartition(" . ")
            yield Pairing(frontend, backend, int(number) >= Picker.OUTSIDE.first)
