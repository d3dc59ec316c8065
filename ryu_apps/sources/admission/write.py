"""`Write`, one change on its way through admission; and `Handler`, how a kind takes part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Generic, NamedTuple, cast

from msgspec import Struct
from msgspec.structs import replace

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.owners import owner_keys
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import Key, Lookup, R, Resource, every

EXAMPLES = 3
"""How many resources a notice or an error names, when it is about many."""
MAX_SUGGESTIONS = 1000
"""Among more names than this, looking for a near miss takes too long."""


class Write:
    def __init__(
        self,
        draft: Draft,
        kinds: Collection[type[Resource]],
        written: Mapping[Key, Resource],
        origins: Mapping[Key, str],
    ) -> None:
        self.draft = draft
        self.kinds = kinds
        self.input = written
        """All that the user wrote. At start-up, only the part that has changed is given."""
        self.network = self.old_network = cluster_network(draft)
        self.starting = False
        """Whether the controller is starting, when a change of ranges may move addresses."""
        self.nodes_changed = False
        self.removed: dict[Key, Resource] = {}
        self.supplied = {self._owner(resource) for resource in written.values()}
        """The workloads whose pods, or whose ReplicaSets or Jobs, the input has."""
        self._origins = origins
        self._given: defaultdict[type, dict[Key, Any]] = defaultdict(dict)
        self._notices: defaultdict[str, list[object]] = defaultdict(list)

    @property
    def network_changed(self) -> bool:
        old = self.old_network
        return self.network is not old and replace(self.network, metadata=old.metadata) != old

    @property
    def mode_changed(self) -> bool:
        return self.network.mode is not self.old_network.mode

    def give(self, resource: Resource) -> None:
        """Ask for a resource to be admitted when its kind's turn comes."""
        self._given[type(resource)][resource.key] = resource

    def give_again(self, resources: Iterable[Resource]) -> None:
        """Have resources of the cluster admitted anew, since what they rest on has changed."""
        for resource in sorted(resources, key=lambda resource: resource.key):
            self._given[type(resource)].setdefault(resource.key, resource)

    def given(self, kind: type[R]) -> Collection[R]:
        return self._given[kind].values() if kind in self._given else ()

    def all_given(self) -> list[Resource]:
        return [resource for kind in self._given.values() for resource in kind.values()]

    def old(self, kind: type[R], name: str, namespace: str = "") -> R | None:
        """What a resource that is yet to be admitted was before, even if this write removed it."""
        key = Key(kind.__name__, namespace, name)
        return cast("R | None", self.draft.at(key) or self.removed.get(key))

    def remove(self, resource: Resource) -> None:
        key = resource.key
        self.removed.setdefault(key, resource)
        self.draft.delete(key)

    def withdraw(self, resource: Resource) -> None:
        """Remove a resource, and drop any earlier request to admit it anew."""
        self._given[type(resource)].pop(resource.key, None)
        self.remove(resource)

    def make_way(self, resources: Iterable[R]) -> list[R]:
        """Those that differ from the cluster's, which go, so that two can swap their values."""
        changed = []
        for resource in resources:
            if (old := self.draft.at(resource.key)) != resource:
                changed.append(resource)
                if old:
                    self.remove(old)
        return changed

    def claim(self, resource: Resource, field: str, value: object, holders: Lookup[Any]) -> None:
        """Refuse a value that another resource holds."""
        for holder in self.draft.find(holders):
            if holder.key != resource.key:
                raise self.conflict(resource, f"{field}: {value} is already used by {holder.key}")

    def referent(self, resource: Resource, field: str, kind: type[R], name: str) -> R:
        """The resource that a field names, which must exist."""
        if found := self.draft.get(kind, name):
            return found
        if gone := self.removed.get(key := Key(kind.__name__, "", name)):
            raise in_use(gone, [resource])
        raise self.invalid(resource, f"{field}: {missing(self.draft, kind, key)}")

    def invalid(self, resource: Resource, problem: str) -> InvalidError:
        return InvalidError(f"{self._title(resource)}: {problem}", culprit=resource.key)

    def conflict(self, resource: Resource, problem: str) -> ConflictError:
        return ConflictError(f"{self._title(resource)}: {problem}", culprit=resource.key)

    def notice(self, what: str, subject: object) -> None:
        """Tell the user something, once for all the subjects that it is true of."""
        self._notices[what].append(subject)

    def finish(self) -> None:
        self.draft.notices += (f"{what}: {some(of)}" for what, of in self._notices.items())

    def _owner(self, resource: Resource) -> Key | None:
        for key in owner_keys(resource):
            if key in self.input or self.draft.at(key):
                return key
        return None

    def _title(self, resource: Resource) -> str:
        for key in (resource.key, *owner_keys(resource)):
            if origin := self._origins.get(key):
                return f"{origin}: {resource.key}"
        return str(resource.key)


def some(subjects: list[Any]) -> str:
    """The first few of many, and the number of the rest."""
    named = ", ".join(map(str, subjects[:EXAMPLES]))
    return f"{named} and {len(subjects) - EXAMPLES} more" if subjects[EXAMPLES:] else named


def missing(view: View, kind: type[Resource], key: Key) -> str:
    """Says that a resource does not exist, and suggests the near miss."""
    peers = every(kind, key.namespace)
    names = [p.name for p in view.find(peers)] if view.count(peers) < MAX_SUGGESTIONS else []
    return f"{key} does not exist{fields.suggestion(key.name, names, 0.75)}"


def in_use(resource: Resource, users: Iterable[Resource]) -> ConflictError:
    keys = sorted(user.key for user in users)
    return ConflictError(f"{resource.key} is still in use by {some(keys)}")


class Handler(Struct, Generic[R], frozen=True):
    """How one kind is read and deleted."""

    kind: type[R]
    short_names: tuple[str, ...] = ()
    tidy: Callable[[dict[str, Any], list[str]], None] | None = None
    """Rewrites older forms in a document's top level and metadata, and may add notices."""
    check: Callable[[R], R | None] | None = None
    """Raises a `FieldError` for what is wrong whatever the cluster holds. Where a value has
    several spellings, it returns the resource in the one that we keep."""
    check_name: Callable[[str, str], None] = fields.dns_name
    annotations: tuple[str, ...] = ()
    """The `ryushift.io/` annotations that it takes."""
    reads_status: bool = False
    """Whether the input's status counts. Otherwise the status is the controller's alone."""
    delete: Callable[[Write, R], None] = Write.remove
    """When the user deletes it by name."""
    retire: Callable[[Write, R], None] = Write.remove
    """When it is no longer in the start-up files, or is pruned."""


class Group(NamedTuple):
    """Kinds that are admitted together."""

    admit: Callable[[Write], None]
    """Completes those given, checks them against the draft, and puts them. Runs on every write."""
    kinds: tuple[Handler[Any], ...]
