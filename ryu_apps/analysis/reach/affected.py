"""Finds the pairs of groups that a change can affect, so that no others are judged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from ryu_apps.analysis.reach.ends import Ends
from ryu_apps.analysis.reach.groups import Group, PortClass
from ryu_apps.analysis.reach.guesses import Cases
from ryu_apps.analysis.reach.names import INTERNET
from ryu_apps.intent.address_sets import AddressSet
from ryu_apps.intent.rules import Side
from ryu_apps.state.spans import Span, merged

Pairs = tuple[list[Group], list[Group]]
"""Each of some sources with each of some destinations."""


class State(NamedTuple):
    """The cluster before, or after."""

    ends: Ends
    sources: list[Group]
    destinations: list[Group]


class _Difference(NamedTuple):
    """How a group's rules differ, where all that differs is rules that name their peers."""

    peers: frozenset[AddressSet]
    """The address sets that its added and removed rules name."""
    held_by: frozenset[AddressSet]
    """The address sets that hold it in either state."""


def affected(
    states: Sequence[State], pause: Callable[[], object], *, logical_changed: bool
) -> list[list[Pairs]]:
    """For each of two states, the pairs whose verdict may differ in the other.

    A verdict rests on what the two ends are, and on those of their rules that name the other end
    or name nobody. So a pair is left out only if all of that is the same in both states.
    """
    comparison = _Comparison([state.ends for state in states], pause, logical_changed)
    clients = comparison.differences([state.sources for state in states], clients=True)
    servers = comparison.differences([state.destinations for state in states], clients=False)
    return [_pairs(state, clients, servers) for state in states]


def _pairs(
    state: State, clients: dict[str, _Difference], servers: dict[str, _Difference]
) -> list[Pairs]:
    """The pairs with an end that changed, or whose changed rules name the other end."""
    changed: list[int] = []
    naming: dict[AddressSet, list[int]] = defaultdict(list)
    holding: dict[AddressSet, list[int]] = defaultdict(list)
    for index, to in enumerate(state.destinations):
        if (server := servers.get(to.name)) is None:
            changed.append(index)
            continue
        for one in server.peers:
            naming[one].append(index)
        for one in server.held_by:
            holding[one].append(index)

    alike: dict[_Difference, list[Group]] = defaultdict(list)
    for source in state.sources:
        if client := clients.get(source.name):
            named = frozenset(one for one in client.held_by if one in naming)
            alike[client._replace(held_by=named)].append(source)
    found = [([one for one in state.sources if one.name not in clients], state.destinations)]
    for (peers, held_by), sources in alike.items():
        indexes = set(changed).union(*(holding[p] for p in peers), *(naming[h] for h in held_by))
        found.append((sources, [state.destinations[index] for index in sorted(indexes)]))
    return [pairs for pairs in found if all(pairs)]


class _Comparison:
    """Each state numbers its address sets in its own way, so sets are compared by their values."""

    def __init__(
        self, ends: Sequence[Ends], pause: Callable[[], object], logical_changed: bool
    ) -> None:
        self._ends, self._pause, self._logical_changed = ends, pause, logical_changed
        old, new = (one.classifier.numbers for one in ends)
        self._sets = [{number: one for one, number in own.items()} for own in (old, new)]
        shared = [(number, new[one]) for one, number in old.items() if one in new]
        self._shared = [{was: was for was, _ in shared}, {now: was for was, now in shared}]
        """For the sets that both states have, a number that is the same in both."""

    def differences(
        self, groups: Sequence[list[Group]], *, clients: bool
    ) -> dict[str, _Difference]:
        """Each group's difference, by name. A group with none must be judged against every peer.

        A change may split a workload into other groups, so all of a workload's get the same one.
        """
        found: dict[str, _Difference] = {}
        before, after = map(_by_workload, groups)
        for workload, now in after.items():
            was = before.get(workload, [])
            if self._members(was, 0) == self._members(now, 1) and (
                difference := self._of_workload(was, now, clients=clients)
            ):
                found.update((group.name, difference) for group in (*was, *now))
            self._pause()
        return found

    def _members(self, groups: list[Group], state: int) -> set[Hashable]:
        """Their names, and each pod's node and declared ports, which a verdict may rest on."""
        node_of = self._ends[state].guesses.node_of
        pods = ((pod.key, node_of(pod), *pod.ports) for group in groups for pod in group.pods)
        return {*pods, *(member for group in groups for member in group.members)}

    def _of_workload(
        self, was: list[Group], now: list[Group], *, clients: bool
    ) -> _Difference | None:
        earlier = {member: group for group in was for member in group.members}
        peers, held_by = frozenset[AddressSet](), frozenset[AddressSet]()
        for group in now:
            for old in {earlier[one].name: earlier[one] for one in group.members}.values():
                if not (difference := self._difference(old, group, clients=clients)):
                    return None
                peers, held_by = peers | difference.peers, held_by | difference.held_by
        return _Difference(peers, held_by)

    def _difference(self, was: Group, now: Group, *, clients: bool) -> _Difference | None:
        if now.name == INTERNET or _traits(was) != _traits(now):
            return None
        old, new = (one.as_client if clients else one.as_server for one in (was, now))
        if not old or not new:
            is_same = not (old or new or self._logical_changed)
            return _Difference(frozenset(), frozenset()) if is_same else None
        if self._cases(old, 0) != self._cases(new, 1):
            return None
        rules = _rules(old, clients=clients) ^ _rules(new, clients=clients)
        if not all(peers for _, peers in rules):
            return None
        held = (
            sets[number]
            for sets, cases in zip(self._sets, (old, new), strict=True)
            for number in cases.sets
            if number in sets
        )
        return _Difference(frozenset(one for _, peers in rules for one in peers), frozenset(held))

    def _cases(self, cases: Cases, state: int) -> Hashable:
        """All that a rule which both states have can tell of an end."""
        shared = self._shared[state]
        found: dict[Hashable, list[Span]] = defaultdict(list)
        for treated_as, addresses, dns_name in cases.cases:
            held_by = frozenset(shared[number] for number in treated_as.sets if number in shared)
            found[held_by, dns_name] += addresses
        if len(found) == 1:
            return frozenset(found)
        return frozenset((case, *merged(addresses)) for case, addresses in found.items())


def _by_workload(groups: list[Group]) -> dict[str, list[Group]]:
    """The parts of a workload have its name, and then a suffix in square brackets."""
    found = defaultdict(list)
    for group in groups:
        found[group.name.partition("[")[0]].append(group)
    return found


def _traits(group: Group) -> tuple[object, ...]:
    """What a verdict rests on, besides members, rules and address sets."""
    own = group.treated_as
    if isinstance(own, PortClass):
        return own.acls, own.ports
    return (
        group.is_host, group.hides_ports, group.serves,
        own.addresses, own.is_closed, own.has_exit, bool(own.pods),
    )  # fmt: skip


def _rules(cases: Cases, *, clients: bool) -> set[tuple[Hashable, Iterable[AddressSet]]]:
    """The rules that govern an end as a client, or as a server, each with its peers."""
    return {
        ((rule.side, rule.tier, rule.priority, rule.action, rule.ports), rule.peers)
        for rule, _ in cases.first.rules
        if (rule.side is Side.INGRESS) != clients
    }
