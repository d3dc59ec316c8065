"""A node's nftables table, changed one transaction at a time."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ryu_apps.errors import SwitchError
from ryu_apps.node.programs import run
from ryu_apps.pipelines.netfilter.elements import AGENTS_OWN, Element, Set, joined
from ryu_apps.pipelines.netfilter.skeleton import (
    AFFINITY,
    TABLE,
    recorder,
    recorder_chain,
    skeleton,
)


class Affinity(NamedTuple):
    """The backend that the kernel remembers for a client."""

    called: str
    """`address . protocol . port`"""
    client: str
    backend: str
    seconds_left: int

    @property
    def key(self) -> str:
        return joined(self.called, self.client)

    def __str__(self) -> str:
        return f"{self.key} timeout {self.seconds_left}s : {self.backend}"


def exists() -> bool:
    """Tries a change without making it. Even `nft list tables` would read every element."""
    try:
        run("nft", "--check", f"add element {TABLE} {Set.TUNNEL_PORTS.value} {{ 0 }}")
    except SwitchError:
        return False
    return True


def replace(elements: Iterable[Element], remembered: Iterable[Affinity]) -> None:
    """Swap the table for a new one. Open connections live in conntrack, and do not notice."""
    _transact(
        f"add table {TABLE}",
        f"delete table {TABLE}",
        skeleton(),
        *_additions(elements),
        *_statement("add", AFFINITY, map(str, remembered)),
    )


def change(removed: Iterable[Element], added: Iterable[Element]) -> None:
    """An element whose value changes is among both."""
    _transact(*_removals(removed), *_additions(added))


def affinities() -> list[Affinity]:
    listing = json.loads(run("nft", "--json", "list", "map", *TABLE.split(), AFFINITY))
    found = []
    for key, backend in listing["nftables"][-1]["map"].get("elem", ()):
        *called, client = key["elem"]["val"]["concat"]
        seconds_left = max(key["elem"].get("expires", 0), 1)
        found.append(Affinity(joined(*called), client, joined(*backend["concat"]), seconds_left))
    return found


def forget(stale: Iterable[Affinity]) -> None:
    """Each is added first, since deleting one that has just expired would fail them all."""
    stale = list(stale)
    _transact(
        *_statement("add", AFFINITY, map(str, stale)),
        *_statement("delete", AFFINITY, (affinity.key for affinity in stale)),
    )


def _additions(elements: Iterable[Element]) -> Iterator[str]:
    groups = _by_set(elements)
    for timeout in groups[Set.TIMEOUTS]:
        yield f"table {TABLE} {{\n{recorder_chain(timeout.key)}}}"
    for name in groups.keys() - AGENTS_OWN:
        texts = (f"{key} : {value}" if value else key for _, key, value in groups[name])
        yield from _statement("add", name.value, texts)


def _removals(elements: Iterable[Element]) -> Iterator[str]:
    groups = _by_set(elements)
    for name in groups.keys() - AGENTS_OWN:
        yield from _statement("delete", name.value, (element.key for element in groups[name]))
    for timeout in groups[Set.TIMEOUTS]:
        yield f"delete chain {TABLE} {recorder(timeout.key)}"


def _by_set(elements: Iterable[Element]) -> defaultdict[Set, list[Element]]:
    groups = defaultdict(list)
    for element in elements:
        groups[element.set].append(element)
    return groups


def _statement(verb: str, name: str, texts: Iterable[str]) -> Iterator[str]:
    """One element to a line, since nft quotes the line at fault."""
    if body := ",\n".join(texts):
        yield f"{verb} element {TABLE} {name} {{\n{body}\n}}"


def _transact(*statements: str) -> None:
    if statements:
        run("nft", "-f", "-", stdin="\n".join(statements) + "\n")
