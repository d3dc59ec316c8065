"""The `(any pod…)` ends: one for each way in which rules could treat a pod that is not there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from ryu_apps.analysis.reach.names import any_pod
from ryu_apps.intent.address_sets import Pods, Tenant
from ryu_apps.intent.egress import has_exit
from ryu_apps.intent.rules import Rule, Side
from ryu_apps.intent.witnesses import ANOTHER, Labels, witnesses
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL, Namespace
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Metadata, every

MAX_COMBINATIONS = 256
"""In one namespace, besides two for each selector."""
MAX_ABSENT_PODS = 10_000
"""At either end, besides two for each selector."""


class AbsentPod(NamedTuple):
    name: str
    namespace: Namespace
    labels: Labels


class Ruling(NamedTuple):
    """One state of a cluster, with the rules that a question concerns."""

    view: View
    rules: list[Rule]


def absent_pods(
    states: Sequence[Ruling], wanted: Callable[[str], bool], pause: Callable[[], object],
    *, clients: bool,
) -> tuple[list[AbsentPod], bool]:  # fmt: skip
    """The clients, or the servers, that the rules of any state tell apart; and whether that is all.

    Of a cluster's own namespaces, only those that are `wanted` are looked at.
    """
    sets = _sets(states, clients=clients)
    local: dict[str, list[Pods]] = defaultdict(list)
    roaming: dict[Selector, list[Pods]] = defaultdict(list)
    for one in sets:
        (local[one.namespace] if one.namespace else roaming[one.namespaces]).append(one)
    versions: dict[str, list[Namespace]] = defaultdict(list)
    for state in states:
        for namespace in state.view.find(every(Namespace)):
            versions[namespace.name].append(namespace)

    unknown, complete = witnesses(list(roaming), MAX_COMBINATIONS + 2 * len(roaming), versions)
    homes = [_unknown(labels, number) for number, labels in enumerate(unknown)]
    homes += (([f"namespace {name}"], versions[name]) for name in sorted(versions) if wanted(name))
    found: dict[Hashable, AbsentPod] = {}
    by_tenant = any(isinstance(p, Tenant) for s in states for r in s.rules for p in r.peers)
    for terms, namespaces in homes:
        home = namespaces[-1]
        reaching = [
            (one, held)
            for selector, chosen in roaming.items()
            if any(held := tuple(selector.matches(n.metadata.labels) for n in namespaces))
            for one in chosen
        ]
        # A set that holds a namespace in one state alone tells it from those that it always holds.
        marks = {one: held for one, held in reaching if not all(held)}
        holding = [*local.get(home.name, ()), *(one for one, _ in reaching)]
        if len(found) > MAX_ABSENT_PODS + 2 * len(sets):
            holding, complete = local.get(home.name, []), False
        selectors = [one.pods for one in holding]
        labellings, whole = witnesses(selectors, MAX_COMBINATIONS + 2 * len(holding))
        complete &= whole
        traits = _traits(states, home.name, by_tenant=by_tenant, clients=clients)
        for labels in labellings:
            held_by = frozenset(
                (one, marks.get(one)) for one in holding if one.pods.matches(labels)
            )
            name = any_pod([*terms, *(f"{key}={value}" for key, value in labels.items())])
            found.setdefault((held_by, traits), AbsentPod(name, home, labels))
        pause()
    return list(found.values()), complete


def _sets(states: Sequence[Ruling], *, clients: bool) -> list[Pods]:
    """The sets of pods that rules ask a client, or a server, to be in."""

    def named(rule: Rule) -> Iterator[object]:
        if (rule.side is Side.INGRESS) == clients:
            yield from rule.peers
        else:
            yield rule.subjects

    found = (one for state in states for rule in state.rules for one in named(rule))
    return [one for one in dict.fromkeys(found) if isinstance(one, Pods)]


def _unknown(labels: Labels, number: int) -> tuple[list[str], list[Namespace]]:
    """A namespace that no state has, and the terms that describe it."""
    terms = [
        f"namespace {value}" if key == NAME_LABEL else f"namespace {key}={value}"
        for key, value in labels.items()
    ]
    name = labels.get(NAME_LABEL, f"{ANOTHER}{number}")
    return terms, [Namespace(metadata=Metadata(name=name, labels=labels | {NAME_LABEL: name}))]


def _traits(states: Sequence[Ruling], name: str, *, by_tenant: bool, clients: bool) -> Hashable:
    """What sets a namespace's pods apart though no selector does: its VNID, or having no exit."""
    tenants = [(view, one) for view, _ in states if (one := view.get(NetNamespace, name))]
    is_stuck = clients and not all(has_exit(view, tenant) for view, tenant in tenants)
    return name if tenants and (by_tenant or is_stuck) else ""
