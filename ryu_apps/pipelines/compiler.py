"""Runs a pipeline's emitters for one node, and reruns only those whose inputs changed.

A rule is a generator function. It reads the cluster through a `Site`, and yields items (flows,
meters, netfilter elements) and further rules, as `Part` or `Each`. The compiler notes what each
run read, so no rule holds any logic about change, and the result always equals a fresh compile.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Set
from typing import Any

from ryu_apps.openflow.flow import Flow, Item, Owned
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.shared_clauses import Member, SharedClauses, Vote
from ryu_apps.state.addresses import derived_mac
from ryu_apps.state.cluster import Cluster, Delta, View
from ryu_apps.state.holds import HIDING
from ryu_apps.state.resource import Key, Lookup, R, Resource

Emitter = Callable[..., "Output"]

_RUNS_BETWEEN_PAUSES = 200
_ANY_HIDDEN = HIDING()
_JOINED = (Member, Vote)


class Part(tuple[Any, ...]):
    """Also run `rule(site, *args)`, and again when its reads change.

    Runs that ask for equal parts share one.
    """

    __slots__ = ()

    def __new__(cls, emitter: Emitter, *args: Hashable, owner: Key | None = None) -> Part:
        return tuple.__new__(cls, (emitter, args, owner))


class Each(tuple[Any, ...]):
    """Also run `rule(site, resource, *args)` for each resource that a look-up finds.

    One resource coming, going or changing costs one run, however many there are. What a run
    yields belongs to its resource, unless `owner` says otherwise.
    """

    __slots__ = ()

    def __new__(
        cls, lookup: Lookup[Any], emitter: Emitter, *args: Hashable, owner: Key | None = None
    ) -> Each:
        return tuple.__new__(cls, (emitter, args, owner, lookup))


Output = Iterator[Item | Part | Each | Member | Vote]
_FURTHER = (Part, Each)


class Site(View):
    """What a rule may read: the cluster, and the ports of this node's bridge.

    Resources that wait for a hold are left out, which closes them.
    """

    def __init__(self, cluster: Cluster, node: str, ports: Mapping[str, Port] | None) -> None:
        self.node = node
        self.ports = ports
        self._cluster = cluster
        self.begin()

    def begin(self) -> None:
        """Start a run of a rule, during which the cluster stays as it is."""
        self.reads: set[Hashable] = set()
        self._any_hidden = self._cluster.count(_ANY_HIDDEN)

    def at(self, key: Key) -> Resource | None:
        self.reads.add(key)
        return None if self._any_hidden and self.hides(key) else self._cluster.resources.get(key)

    def find(self, lookup: Lookup[R]) -> Collection[R]:
        self.reads.add(lookup)
        found = self._cluster.find(lookup)
        if self._any_hidden:
            return [resource for resource in found if not self.hides(resource.key)]
        return found

    def hides(self, key: Key) -> bool:
        return bool(self._any_hidden and self._cluster.count(HIDING(key)))

    def count(self, lookup: Lookup[Any]) -> int:
        return len(self.find(lookup))

    def size(self, lookup: Lookup[Any]) -> int:
        return self._cluster.count(lookup)

    def port(self, name: str, assumed: int, address: str = "0.0.0.0") -> Port | None:
        """The port of that name, if it is plugged in.

        With no switch to ask, it is, with the number `assumed` and the MAC derived from `address`.
        """
        self.reads.add(name)
        return Port(assumed, derived_mac(address)) if self.ports is None else self.ports.get(name)


_CHILDLESS: dict[Hashable, _Run] = {}
"""Shared by most runs. Only an `Each` adds to its children in place."""


class _Run:
    """One use of a rule, with what it last read and yielded. An `Each` has only children."""

    __slots__ = (
        "args",
        "children",
        "depth",
        "emitter",
        "items",
        "lookup",
        "member",
        "owner",
        "reads",
        "users",
    )

    def __init__(
        self,
        emitter: Emitter,
        args: tuple[Any, ...],
        owner: Key,
        depth: int,
        lookup: Lookup[Any] | None = None,
        member: Key | None = None,
    ) -> None:
        self.emitter, self.args, self.owner = emitter, args, owner
        self.depth, self.lookup, self.member = depth, lookup, member
        self.users = 1
        self.reads: Collection[Hashable] = ()
        self.items: Collection[Owned[Any]] = ()
        self.children: dict[Hashable, _Run] = {} if lookup else _CHILDLESS


_MEMBER = Key("", "", "")
"""Stands for the owner of an `Each` whose runs belong to their own resources."""
_NO_MEMBERS: set[Key] = set()
"""Shared by the stale runs that are no `Each`."""


class Compiler:
    """The items that one root rule gives on one node, kept up to date."""

    def __init__(
        self, root: Emitter, cluster: Cluster, node: str, ports: Mapping[str, Port] | None = None
    ) -> None:
        self.output: dict[Hashable, Owned[Any]] = {}
        """By slot, as of the last `settle`."""
        self.tolerates_errors = False
        """Whether a rule that raises is listed in `errors`, rather than ending the compile."""
        self._errors: dict[_Run, Exception] = {}
        self._withheld: Set[Key] = frozenset()
        self._substitutes = _Run(root, (), Key("Node", "", node), 0)
        self._overflow: dict[Hashable, list[Hashable]] = {}
        """For each slot whose items did not fit in one, the slots of the rest."""
        self._shared = SharedClauses()
        self._cluster = cluster
        self._site = Site(cluster, node, None if ports is None else dict(ports))
        self._parts: dict[Hashable, _Run] = {}
        self._readers: dict[Hashable, set[_Run]] = defaultdict(set)
        self._claims: dict[Hashable, list[Owned[Any]]] = {}
        self._unsettled: dict[int, tuple[Hashable, list[Owned[Any]]]] = {}
        # By depth, the runs to repeat; for an `Each`, with the members that changed.
        self._stale: defaultdict[int, dict[_Run, set[Key]]] = defaultdict(dict)
        self._stale[0][_Run(root, (), Key("Node", "", node), 0)] = set()

    def notice(self, delta: Delta) -> None:
        """Hear of a change that was made to the cluster."""
        for question in delta.keys() & self._readers.keys():
            for run in self._readers[question]:
                members = self._stale[run.depth].setdefault(run, set())
                if run.lookup:
                    members.update(delta[question])

    @property
    def is_stale(self) -> bool:
        """Whether `settle` may have anything to do."""
        return bool(self._stale)

    def set_ports(self, ports: Mapping[str, Port]) -> None:
        """Hear of the bridge's ports as they are now. Only for a compiler that began with some."""
        if ports != self._site.ports:
            changed = ports.items() ^ (self._site.ports or {}).items()
            self._site.ports = dict(ports)
            self.notice({name: () for name, _ in changed})

    def settle(
        self, pause: Callable[[], object] = lambda: None
    ) -> dict[Hashable, Owned[Any] | None]:
        """Catch up with the cluster, and return the slots whose content is now different.

        `pause` is called now and then, and may change the cluster if it calls `notice`.
        """
        runs = 0
        while self._stale:
            # Parents first: they may withdraw a child whose arguments no longer make sense.
            depth = min(self._stale)
            if not self._stale[depth]:
                del self._stale[depth]
                continue
            run, members = self._stale[depth].popitem()
            if run.lookup:
                self._follow(run, run.lookup, members)
            else:
                self._repeat(run)
            if (runs := runs + 1) % _RUNS_BETWEEN_PAUSES == 0:
                pause()
        return self.resolve()

    def withhold(self, owners: Set[Key], substitutes: Iterable[Item] = ()) -> None:
        """From the next `resolve` on, leave out these owners' items, and add some others."""
        if changed := owners ^ self._withheld:
            self._withheld = owners
            self._shared.recount()
            for claims in self._claims.values():
                if any(claim.owner in changed for claim in claims):
                    self._unsettled_claims(claims[0])
        run = self._substitutes
        self._record(run, (), tuple(Owned(run.owner, item) for item in substitutes))

    def owners(self) -> set[Key]:
        """Every owner that has an item here, withheld or not."""
        return {claim.owner for claims in self._claims.values() for claim in claims}

    def errors(self) -> dict[Key, Exception]:
        """The owners whose rules raised when they last ran."""
        return {run.owner: error for run, error in self._errors.items()}

    def flows(self) -> list[Owned[Flow]]:
        """The settled flows, in the order of a dump."""
        flows = (owned for owned in self.output.values() if isinstance(owned.item, Flow))
        return sorted(flows, key=lambda owned: (owned.item.table, -owned.item.priority, owned.item))

    def claims(self, slot: Hashable) -> list[Owned[Any]]:
        """Everything that asked for a slot, such as each policy that isolates a pod."""
        return sorted(set(self._claims.get(slot, ())))

    def _repeat(self, run: _Run) -> None:
        site, former = self._site, run.children
        site.begin()
        items: list[Owned[Any]] = []
        children: dict[Hashable, _Run] = {}
        for thing in self._run(run):
            if not isinstance(thing, _FURTHER):
                items.append(Owned(run.owner, thing))
            elif thing not in children:
                children[thing] = former.pop(thing) if thing in former else self._begin(thing, run)
        site.reads.discard(run.member)  # its `Each` repeats it when that changes
        self._record(run, tuple(site.reads), tuple(items))
        run.children = children or _CHILDLESS
        if former:
            self._release(former)

    def _run(self, run: _Run) -> Iterable[Item | Part | Each | Member | Vote]:
        if self._errors:
            self._errors.pop(run, None)
        try:
            return list(run.emitter(self._site, *run.args))
        except Exception as error:
            if not self.tolerates_errors:
                raise
            self._errors[run] = error
            return ()

    def _begin(self, spec: Part | Each, parent: _Run) -> _Run:
        emitter, args, owner = spec[:3]
        if isinstance(spec, Part):
            identity = emitter, args, owner or parent.owner, parent.depth + 1
            if run := self._parts.get(identity):
                run.users += 1
                return run
            run = self._parts[identity] = _Run(*identity)
            self._stale[run.depth][run] = _NO_MEMBERS
        else:
            run = _Run(emitter, args, owner or _MEMBER, parent.depth + 1, spec[3])
            self._record(run, (spec[3],), ())
            self._stale[run.depth][run] = set(self._cluster.members(spec[3]))
        return run

    def _follow(self, each: _Run, lookup: Lookup[Any], changed: Iterable[Key]) -> None:
        members, depth = self._cluster.members(lookup), each.depth + 1
        self._site.begin()
        for key in changed:
            run = each.children.get(key)
            if key in members and not self._site.hides(key):
                if not run:
                    owner = key if each.owner is _MEMBER else each.owner
                    run = each.children[key] = _Run(each.emitter, (), owner, depth, None, key)
                run.args = (members[key], *each.args)
                self._stale[depth][run] = _NO_MEMBERS
            elif run:
                self._withdraw(each.children.pop(key))

    def _withdraw(self, run: _Run) -> None:
        self._stale[run.depth].pop(run, None)
        self._errors.pop(run, None)
        self._record(run, (), ())
        self._release(run.children)

    def _release(self, children: Mapping[Hashable, _Run]) -> None:
        for spec, run in children.items():
            run.users -= 1
            if not run.users:
                if isinstance(spec, Part):
                    del self._parts[run.emitter, run.args, run.owner, run.depth]
                self._withdraw(run)

    def _record(
        self, run: _Run, reads: Collection[Hashable], items: Collection[Owned[Any]]
    ) -> None:
        if reads != run.reads:
            for question in run.reads:
                readers = self._readers[question]
                readers.remove(run)
                if not readers:
                    del self._readers[question]
            for question in reads:
                self._readers[question].add(run)
        if items != run.items:
            self._exchange(run.items, items)
        run.reads, run.items = reads, items

    def _exchange(self, old: Iterable[Owned[Any]], new: Iterable[Owned[Any]]) -> None:
        for owned in new:
            if type(owned.item) in _JOINED:
                self._shared.count(owned.owner, owned.item, 1)
            else:
                self._unsettled_claims(owned).append(owned)
        for owned in old:
            if type(owned.item) in _JOINED:
                self._shared.count(owned.owner, owned.item, -1)
            else:
                self._unsettled_claims(owned).remove(owned)

    def _unsettled_claims(self, owned: Owned[Any]) -> list[Owned[Any]]:
        claims = self._claims.setdefault(slot := owned.item.slot, [])
        self._unsettled[id(claims)] = slot, claims  # a match is slow to hash
        return claims

    def resolve(self) -> dict[Hashable, Owned[Any] | None]:
        """Return the slots whose content is now different, without running any rule."""
        for old, new in self._shared.changes(self._withheld):
            self._exchange(old, new)
        updates: dict[Hashable, Owned[Any] | None] = {}
        for slot, claims in self._unsettled.values():
            if not claims:
                del self._claims[slot]
            elif self._withheld:
                claims = [claim for claim in claims if claim.owner not in self._withheld]
            winners = claims if len(claims) < 2 else _merged(claims)
            if len(winners) > 1 or (self._overflow and slot in self._overflow):
                self._spill(slot, winners[1:], updates)
            self._fill(slot, winners[0] if winners else None, updates)
        self._unsettled.clear()
        return updates

    def _spill(
        self, slot: Hashable, rest: list[Owned[Any]], updates: dict[Hashable, Owned[Any] | None]
    ) -> None:
        wanted: dict[Hashable, Owned[Any] | None] = dict.fromkeys(self._overflow.pop(slot, ()))
        if rest:
            self._overflow[slot] = [piece.item.slot for piece in rest]
            wanted.update(zip(self._overflow[slot], rest, strict=True))
        for further, piece in wanted.items():
            self._fill(further, piece, updates)

    def _fill(
        self, slot: Hashable, owned: Owned[Any] | None, updates: dict[Hashable, Owned[Any] | None]
    ) -> None:
        if owned is None:
            if self.output.pop(slot, None):
                updates[slot] = None
        elif self.output.get(slot) != owned:
            updates[slot] = self.output[slot] = owned


def _merged(claims: Collection[Owned[Any]]) -> list[Owned[Any]]:
    """The items for one slot. Each belongs to whoever asked for just that, or else to the first."""
    first = min(claims)
    items = [claim.item for claim in claims]

    def asked(item: Item) -> Owned[Any]:
        return min(claim for claim in claims if claim.item == item)

    merged = first.item.merged(items)
    return [asked(item) if item in items else Owned(first.owner, item) for item in merged]
