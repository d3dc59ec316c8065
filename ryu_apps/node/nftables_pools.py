"""Turns the controller's unordered pools into the numbered backends that nftables draws from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ryu_apps.intent.frontends import ANY_NODE
from ryu_apps.pipelines.netfilter.elements import DRAINING, READY, Element, Set, joined
from ryu_apps.pipelines.netfilter.skeleton import MAX_BACKENDS, Picker
from ryu_apps.pipelines.netfilter.updates import Update

Slot = tuple[Set, str]

_VERDICTS = {Set.POOLS: Set.FRONTENDS, Set.OUTSIDE_POOLS: Set.OUTSIDE_FRONTENDS}


class _Pool:
    """The backends in use are the ready ones or, with none, the draining ones."""

    def __init__(self) -> None:
        self.members: dict[str, set[str]] = {READY: set(), DRAINING: set()}
        self.numbered: list[str] = []
        self.frontends: set[Slot] = set()
        self._numbers: dict[str, int] = {}
        self._in_use = self.members[READY]

    def renumber(self, changed: Iterable[str]) -> set[int]:
        """Catch up with changed members, and return the numbers whose backend is now different."""
        in_use = self.members[READY] or self.members[DRAINING]
        if in_use is not self._in_use:
            changed, self._in_use = {*self.numbered, *in_use}, in_use
        touched = set()
        for backend in sorted(changed):
            if backend in in_use and backend not in self._numbers:
                touched.add(len(self.numbered))
                self._numbers[backend] = len(self.numbered)
                self.numbered.append(backend)
            elif backend not in in_use and backend in self._numbers:
                # The last takes its place, so that the numbers stay dense and only two change.
                number, last = self._numbers.pop(backend), self.numbered.pop()
                if last != backend:
                    self.numbered[number], self._numbers[last] = last, number
                touched |= {number, len(self.numbered)}
        return touched


class Pools:
    def __init__(self) -> None:
        self._pools: defaultdict[str, _Pool] = defaultdict(_Pool)
        self._frontends: dict[Slot, list[str]] = {}
        """The name of each one's pool, and of the pool of all its Service port's backends."""

    def expand(self, update: Update) -> Update:
        """Replace an update's endpoints with the frontends and backends that they alter."""
        if update.reset:
            self._pools.clear()
            self._frontends.clear()
        changes: dict[Slot, str | None] = dict.fromkeys(update.delete)
        changes |= {(name, key): value for name, key, value in update.put}
        members: defaultdict[str, set[str]] = defaultdict(set)
        stale: defaultdict[Slot, set[int]] = defaultdict(set)
        for slot, value in changes.items():
            if slot[0] is Set.ENDPOINTS:
                pool, state, backend = slot[1].split(" . ", 2)
                held = self._pools[pool].members[state]
                (held.discard if value is None else held.add)(backend)
                members[pool].add(backend)
            elif slot[0] in _VERDICTS:
                for pool in self._frontends.get(slot, ()):
                    members.setdefault(pool, set())
                stale[slot] = self._assign(slot, value)
        for pool, backends in members.items():
            numbers = self._pools[pool].renumber(backends)
            for slot in self._pools[pool].frontends if numbers else ():
                stale[slot].update(numbers if self._frontends[slot][0] == pool else ())
        for slot, numbers in stale.items():
            changes.update(self._elements(slot, numbers))
        for pool in members:
            if not self._pools[pool].numbered and not self._pools[pool].frontends:
                del self._pools[pool]
        kept = [(slot, value) for slot, value in changes.items() if slot[0] is not Set.ENDPOINTS]
        return Update(
            update.number,
            update.reset,
            put=[Element(*slot, value) for slot, value in kept if value is not None],
            delete=[slot for slot, value in kept if value is None],
        )

    def _assign(self, slot: Slot, pools: str | None) -> set[int]:
        """Give a frontend other pools, or none, and return the numbers that it had or gets."""
        before = len(self._backends(slot))
        for pool in self._frontends.pop(slot, ()):
            self._pools[pool].frontends.discard(slot)
        if pools is not None:
            self._frontends[slot] = pools.split(" . ")
            for pool in self._frontends[slot]:
                self._pools[pool].frontends.add(slot)
        return set(range(max(before, len(self._backends(slot)))))

    def _backends(self, slot: Slot) -> list[str]:
        return self._pools[self._frontends[slot][0]].numbered if slot in self._frontends else []

    def _elements(self, slot: Slot, numbers: set[int]) -> Iterator[tuple[Slot, str | None]]:
        name, frontend = slot
        picker = Picker.NODE_PORT if frontend.startswith(f"{ANY_NODE} ") else Picker.SERVICE
        picker = Picker.OUTSIDE if name is Set.OUTSIDE_POOLS else picker
        yield (_VERDICTS[name], frontend), self._verdict(slot, picker)
        backends = self._backends(slot)
        for number in numbers:
            if number < MAX_BACKENDS:
                backend = backends[number] if number < len(backends) else None
                yield (Set.BACKENDS, joined(frontend, picker.first + number)), backend

    def _verdict(self, slot: Slot, picker: Picker) -> str | None:
        """As in kube-proxy, a call is dropped if only other nodes have backends.

        With none at all it is left untranslated, and so is refused.
        """
        if slot not in self._frontends:
            return None
        if backends := self._backends(slot):
            return f"goto {picker.chain(min(len(backends), MAX_BACKENDS))}"
        return "drop" if self._pools[self._frontends[slot][1]].numbered else "accept"
