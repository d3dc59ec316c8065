"""The cluster as committed, and drafts of changes to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, cast

from ryu_apps.errors import NotFoundError
from ryu_apps.state.resource import Key, Lookup, R, Resource


class Change(NamedTuple):
    """One resource before and after. None means that it did not, or does not, exist."""

    key: Key
    old: Resource | None
    new: Resource | None


Delta = dict[Hashable, Collection[Key]]
"""Each key and look-up whose answer changed, with the resources that changed it."""


class _Index(dict[Lookup[Any], Any]):
    """What each look-up finds, by key. Most find one resource, which then stands for its dict."""

    def members(self, lookup: Lookup[R]) -> dict[Key, R]:
        found = self.get(lookup)
        return found if type(found) is dict else {found.key: found} if found else {}

    def enter(self, lookups: Iterable[Lookup[Any]], key: Key, resource: Resource) -> None:
        for lookup in lookups:
            found = self.setdefault(lookup, resource)
            if type(found) is dict:
                found[key] = resource
            elif found is not resource:
                self[lookup] = {found.key: found, key: resource}

    def leave(self, lookup: Lookup[Any], keys: Collection[Key]) -> None:
        if type(found := self[lookup]) is dict and len(found) > len(keys):
            for key in keys:
                del found[key]
        else:
            del self[lookup]

    def merged(self, other: _Index) -> _Index:
        """One index of both, made out of the larger. The other is of no use afterwards."""
        shared = {lookup: self.members(lookup) for lookup in self.keys() & other.keys()}
        for lookup, members in shared.items():
            members.update(other.members(lookup))
        smaller, larger = sorted((self, other), key=len)
        larger.update(smaller)
        larger.update(shared)
        return larger


class Filing(NamedTuple):
    leaving: dict[Lookup[Any], list[Key]]
    joining: _Index
    delta: Delta


class View(ABC):
    """Read access to resources."""

    @abstractmethod
    def at(self, key: Key) -> Resource | None: ...

    @abstractmethod
    def find(self, lookup: Lookup[R]) -> Iterable[R]:
        """The resources that answer to `lookup`, in no particular order."""

    @abstractmethod
    def count(self, lookup: Lookup[Any]) -> int: ...

    def size(self, lookup: Lookup[Any]) -> int:
        """A count on which no result depends: only the choice of the cheapest way to one."""
        return 0

    def get(self, kind: type[R], name: str, namespace: str = "") -> R | None:
        return self.at(Key(kind.__name__, namespace, name))  # type: ignore[return-value]

    def require(self, kind: type[R], name: str, namespace: str = "") -> R:
        if (found := self.get(kind, name, namespace)) is None:
            raise NotFoundError(f"{Key(kind.__name__, namespace, name)} does not exist")
        return found

    def first(self, lookup: Lookup[R]) -> R | None:
        return next(iter(self.find(lookup)), None)


class Cluster(View):
    """Every resource, indexed."""

    def __init__(self, resources: Iterable[Resource] = ()) -> None:
        self.resources: dict[Key, Resource] = {}
        self._index = _Index()
        for resource in resources:
            self.add(resource.key, resource)

    def at(self, key: Key) -> Resource | None:
        return self.resources.get(key)

    def copy(self) -> Cluster:
        """A cluster that changes apart from this one. It is far quicker than indexing anew."""
        twin = Cluster()
        twin.resources = self.resources.copy()
        twin._index.update(self._index)
        twin._index.update(
            (lookup, found.copy()) for lookup, found in self._index.items() if type(found) is dict
        )
        return twin

    def members(self, lookup: Lookup[R]) -> dict[Key, R]:
        return self._index.members(lookup)

    def find(self, lookup: Lookup[R]) -> Collection[R]:
        found = self._index.get(lookup)
        return found.values() if type(found) is dict else (found,) if found else ()

    def count(self, lookup: Lookup[Any]) -> int:
        found = self._index.get(lookup)
        return len(found) if type(found) is dict else 1 if found else 0

    size = count

    def file(self, changes: Iterable[Change]) -> Filing:
        """Work out what some changes, to different keys, do to the index. This only reads."""
        delta: dict[Hashable, list[Key]] = defaultdict(list)
        filing = Filing(defaultdict(list), _Index(), cast(Delta, delta))
        for key, _, new in changes:
            before = set(old.lookups()) if (old := self.at(key)) else ()
            after = set(new.lookups()) if new else ()
            for lookup in before:
                filing.leaving[lookup].append(key)
            if new:
                filing.joining.enter(after, key, new)
            for question in {key, *before, *after}:
                delta[question].append(key)
        return filing

    def apply(self, changes: Collection[Change], filing: Filing | None = None) -> Delta:
        """Make the changes, and say which answers they alter. Most of the work is their filing."""
        leaving, joining, delta = filing or self.file(changes)
        for key, _, new in changes:
            self.resources.pop(key, None)
            if new:
                self.resources[key] = new
        for lookup, keys in leaving.items():
            self._index.leave(lookup, keys)
        self._index = self._index.merged(joining)
        return delta

    def add(self, key: Key, resource: Resource) -> None:
        """Index a resource whose key is free."""
        self.resources[key] = resource
        self._index.enter(resource.lookups(), key, resource)

    def remove(self, key: Key) -> None:
        """Forget a resource, if it is there."""
        if resource := self.resources.pop(key, None):
            for lookup in set(resource.lookups()):
                self._index.leave(lookup, (key,))


class Draft(View):
    """A cluster as it would be after some changes. The cluster itself is never touched."""

    def __init__(self, base: Cluster) -> None:
        self.base = base
        self.notices: list[str] = []
        self._written = Cluster()
        self._touched: dict[Key, None] = {}
        self._hidden: Counter[Lookup[Any]] = Counter()

    def at(self, key: Key) -> Resource | None:
        return (self._written if key in self._touched else self.base).resources.get(key)

    def find(self, lookup: Lookup[R]) -> Iterator[R]:
        for key, resource in self.base.members(lookup).items():
            if key not in self._touched:
                yield resource
        yield from self._written.find(lookup)

    def count(self, lookup: Lookup[Any]) -> int:
        kept = self.base.count(lookup)
        return (kept and kept - self._hidden[lookup]) + self._written.count(lookup)

    size = count

    def put(self, resource: Resource) -> None:
        key = resource.key
        self.delete(key)
        self._written.add(key, resource)

    def delete(self, key: Key) -> None:
        if key in self._touched:
            self._written.remove(key)
        else:
            self._touched[key] = None
            if old := self.base.at(key):
                self._hidden.update(set(old.lookups()))

    def changes(self) -> list[Change]:
        """What differs from the cluster, in the order in which it was first touched."""
        every = (Change(key, self.base.at(key), self._written.at(key)) for key in self._touched)
        return [change for change in every if change.old != change.new]

    def file(self, changes: Collection[Change]) -> Filing:
        """As the cluster's `file` for its `changes()`, but by handing over the draft's own index.

        The draft is of no use afterwards.
        """
        alone = {key: (key,) for key, _, _ in changes}
        for key in self._touched.keys() - alone.keys():
            self._written.remove(key)
        leaving, _, left = self.base.file(Change(key, old, None) for key, old, _ in changes if old)
        joining, by_id = self._written._index, {id(new): alone[key] for key, _, new in changes}
        delta: Delta = {
            lookup: list(found) if type(found) is dict else by_id[id(found)]
            for lookup, found in joining.items()
        }
        for question, keys in left.items():
            delta[question] = {*keys, *delta[question]} if question in delta else keys
        delta.update(alone.items())
        return Filing(leaving, joining, delta)
