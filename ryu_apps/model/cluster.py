"""The cluster as committed, and drafts of changes to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, cast

from ryu_apps.errors import NotFoundError
from ryu_apps.model.resource import Key, Lookup, R, Resource


class Change(NamedTuple):
    """One resource before and after. None means that it did not, or does not, exist."""

    key: Key
    old: Resource | None
    new: Resource | None


Delta = dict[Hashable, Collection[Key]]
"""Each key and look-up whose answer changed, with the resources that changed it."""


class Filing(NamedTuple):
    leaving: dict[Lookup[Any], list[Key]]
    joining: dict[Lookup[Any], dict[Key, Any]]
    delta: dict[Hashable, list[Key]]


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
        return cast("R | None", self.at(Key(kind.__name__, namespace, name)))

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
        self._index: dict[Lookup[Any], dict[Key, Any]] = {}
        for resource in resources:
            self.add(resource.key, resource)

    def at(self, key: Key) -> Resource | None:
        return self.resources.get(key)

    def members(self, lookup: Lookup[R]) -> dict[Key, R]:
        return self._index.get(lookup) or {}

    def find(self, lookup: Lookup[R]) -> Collection[R]:
        return self.members(lookup).values()

    def count(self, lookup: Lookup[Any]) -> int:
        return len(self.members(lookup))

    size = count

    def file(self, changes: Iterable[Change]) -> Filing:
        """Work out what some changes, to different keys, do to the index. This only reads."""
        filing = Filing(defaultdict(list), defaultdict(dict), defaultdict(list))
        for key, _, new in changes:
            before = set(old.lookups()) if (old := self.at(key)) else ()
            after = set(new.lookups()) if new else ()
            for lookup in before:
                filing.leaving[lookup].append(key)
            for lookup in after:
                filing.joining[lookup][key] = new
            for question in {key, *before, *after}:
                filing.delta[question].append(key)
        return filing

    def apply(self, changes: Collection[Change], filing: Filing | None = None) -> Delta:
        """Make the changes, and say which answers they alter. Most of the work is their filing."""
        leaving, joining, delta = filing or self.file(changes)
        for key, _, new in changes:
            self.resources.pop(key, None)
            if new:
                self.resources[key] = new
        for lookup, keys in leaving.items():
            if len(members := self._index[lookup]) == len(keys):
                del self._index[lookup]
            else:
                for key in keys:
                    del members[key]
        for lookup, joined in joining.items():
            if (members := self._index.setdefault(lookup, joined)) is not joined:
                members.update(joined)
        return cast(Delta, delta)

    def add(self, key: Key, resource: Resource) -> Collection[Lookup[Any]]:
        """Index a resource whose key is free. Returns its look-ups."""
        self.resources[key] = resource
        lookups = set(resource.lookups())
        for lookup in lookups:
            self._index.setdefault(lookup, {})[key] = resource
        return lookups

    def remove(self, key: Key) -> Collection[Lookup[Any]]:
        """Forget a resource, if it is there. Returns the look-ups that it had."""
        resource = self.resources.pop(key, None)
        lookups = set(resource.lookups()) if resource else ()
        for lookup in lookups:
            members = self._index[lookup]
            del members[key]
            if not members:
                del self._index[lookup]
        return lookups


class Draft(View):
    """A cluster as it would be after some changes. The cluster itself is never touched."""

    def __init__(self, base: Cluster) -> None:
        self.base = base
        self.notices: list[str] = []
        self._written = Cluster()
        self._touched: dict[Key, None] = {}
        self._hidden: Counter[Lookup[Any]] = Counter()

    def at(self, key: Key) -> Resource | None:
        return (self._written if key in self._touched else self.base).at(key)

    def find(self, lookup: Lookup[R]) -> Iterator[R]:
        for key, resource in self.base.members(lookup).items():
            if key not in self._touched:
                yield resource
        yield from self._written.find(lookup)

    def count(self, lookup: Lookup[Any]) -> int:
        return self.base.count(lookup) - self._hidden[lookup] + self._written.count(lookup)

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
        for key in self._touched.keys() - {change.key for change in changes}:
            self._written.remove(key)
        leaving, _, delta = self.base.file(Change(key, old, None) for key, old, _ in changes)
        joining = self._written._index
        for lookup, members in joining.items():
            delta[lookup] = list({*delta[lookup], *members} if lookup in delta else members)
        return Filing(leaving, joining, delta)
