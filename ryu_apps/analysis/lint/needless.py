"""Checks for rules that allow nothing which others do not, for any pod that there could be."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from ryu_apps.analysis.lint.findings import Finding, field_of, listed
from ryu_apps.analysis.lint.scope import Scope, part_about
from ryu_apps.intent.address_sets import AddressSet, Blocks, Pods
from ryu_apps.intent.rules import Decision, Ports, Rule
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.state.spans import EVERY_PORT, address_span, without

_NO_LABEL = "", ""


def needless_rules(scope: Scope) -> Iterator[Finding]:
    allows = [
        (rule, rule.subjects)
        for rule in scope.policy_rules
        if rule.action is Decision.ALLOW and isinstance(rule.subjects, Pods)
    ]
    # Subjects that need a label can cover only subjects that name it.
    needing: dict[Hashable, dict[int, Rule]] = {}
    for rule, subjects in allows:
        for label in subjects.pods.needed_labels() or [_NO_LABEL]:
            needing.setdefault((rule.side, subjects.namespace, label), {})[id(rule)] = rule

    dropped: set[int] = set()
    for rule, subjects in reversed(allows):  # of two equal rules, the later goes
        labels = [_NO_LABEL, *subjects.pods.match_labels.items()]
        labels += ((one.key, v) for one in subjects.pods.match_expressions for v in one.values)
        others = [
            other
            for label in labels
            for number, other in needing.get((rule.side, subjects.namespace, label), {}).items()
            if other is not rule and number not in dropped
        ]
        if covering := _covering(scope, rule, others):
            dropped.add(id(rule))
            names = listed(f"{other.name} of {other.source}" for other in covering)
            yield Finding(
                rule.source,
                field_of(rule),
                f"all that this rule allows is also allowed by {names}",
                "Remove it or, if it was meant as a limit, narrow the other: rules only add.",
            )


def _covering(scope: Scope, rule: Rule, others: list[Rule]) -> list[Rule]:
    """The rules that between them allow all that one does; none if they fall short."""
    used: list[Rule] = []
    for peer in rule.peers or [None]:
        wider = [
            other
            for other in others
            if (not other.peers or (peer and _is_within(scope, peer, other.peers)))
            and _is_within(scope, rule.subjects, (other.subjects,))
        ]
        alone = next(([other] for other in wider if _has_ports(rule.ports, [other])), None)
        if not alone and not _has_ports(rule.ports, wider):
            return []
        used += alone or wider
    return used


def _has_ports(wanted: tuple[Ports, ...], rules: list[Rule]) -> bool:
    if any(not rule.ports for rule in rules):
        return True
    given = [ports for rule in rules for ports in rule.ports]

    def is_given(ports: Ports) -> bool:
        spans = [(p.first, p.last) for p in given if p.protocol == ports.protocol and not p.name]
        asked = EVERY_PORT if ports.name else (max(1, ports.first), ports.last)
        return ports in given or not any(without([asked], spans))

    return bool(wanted) and all(map(is_given, wanted))


def _is_within(scope: Scope, inner: AddressSet, outers: tuple[AddressSet, ...]) -> bool:
    if isinstance(inner, Blocks):
        wide = (cidr for outer in outers if isinstance(outer, Blocks) for cidr in outer.cidrs)
        left = without(map(address_span, inner.cidrs), map(address_span, wide))
        return bool(inner.cidrs) and not any(left)
    return isinstance(inner, Pods) and any(
        isinstance(outer, Pods)
        and _implies(inner.pods, outer.pods)
        and _looks_within(scope, inner, outer)
        for outer in outers
    )


def _looks_within(scope: Scope, inner: Pods, outer: Pods) -> bool:
    if inner.namespace:
        return scope.covers(outer, inner.namespace)
    by_name = Selector(match_labels={NAME_LABEL: outer.namespace})
    return _implies(inner.namespaces, by_name if outer.namespace else outer.namespaces)


def _implies(narrow: Selector, wide: Selector) -> bool:
    """Whether any labels that match one selector match another too."""
    if not narrow.match_expressions and not wide.match_expressions:
        return wide.match_labels.items() <= narrow.match_labels.items()
    for key in wide.keys:
        both = ours, theirs = part_about(narrow, key), part_about(wide, key)
        # Only the values that they name, any other, and none at all, can tell them apart.
        values = {"\0", *(value for one in both for value in one.match_labels.values())}
        values.update(v for one in both for term in one.match_expressions for v in term.values)
        cases = [{}, *({key: value} for value in values)]
        if any(ours.matches(labels) and not theirs.matches(labels) for labels in cases):
            return False
    return True
