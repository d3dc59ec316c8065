"""Label selectors, and the look-ups that spare them a search."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.namespaces import NAMESPACES_LABELLED, Namespace
from ryu_apps.resources.kubernetes.pods import PODS_IN, PODS_LABELLED, Pod
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Lookup, StrictValue, every

Label = tuple[str, str]


class Requirement(StrictValue, frozen=True):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


class Selector(StrictValue, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def __hash__(self) -> int:
        return hash((frozenset(self.match_labels.items()), self.match_expressions))

    @property
    def selects_all(self) -> bool:
        return not self.match_labels and not self.match_expressions

    @property
    def keys(self) -> list[str]:
        """The labels that it looks at."""
        return [*self.match_labels, *(one.key for one in self.match_expressions)]

    def named_labels(self) -> list[Label]:
        """The labels that it asks for or rules out. An empty value stands for any."""
        expressions = self.match_expressions
        named = ((one.key, value) for one in expressions for value in one.values or ("",))
        return [*self.match_labels.items(), *named]

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def needed_labels(self, cost: Callable[[Label], int] = lambda _: 0) -> list[Label]:
        """Labels of which whatever is selected carries one. Empty if there are none such."""
        if self.match_labels:
            return [min(sorted(self.match_labels.items()), key=cost)]
        for requirement in self.match_expressions:
            if requirement.operator == "In":
                return [(requirement.key, value) for value in sorted(set(requirement.values))]
        return []

    def pod_lookups(self, namespace: str, view: View | None = None) -> list[Lookup[Pod]]:
        """Look-ups that find, once each, at least the pods selected in a namespace.

        With a view they go by the rarest label, so that fewest other pods concern the asker.
        """
        labels = self.needed_labels(
            lambda one: view.size(PODS_LABELLED(namespace, *one)) if view else 0
        )
        narrow = [PODS_LABELLED(namespace, *label) for label in labels]
        return narrow or [PODS_IN("", namespace)]

    def namespace_lookups(self) -> list[Lookup[Namespace]]:
        """Look-ups that find, once each, at least the namespaces selected."""
        narrow = [NAMESPACES_LABELLED(*label) for label in self.needed_labels()]
        return narrow or [every(Namespace)]


def check_selector(field: str, selector: Selector) -> None:
    fields.labels(f"{field}.matchLabels", selector.match_labels)
    for index, requirement in enumerate(selector.match_expressions):
        here, operator = f"{field}.matchExpressions[{index}]", requirement.operator
        for value in requirement.values or ("",):
            fields.label(here, requirement.key, value)
        if (operator in ("In", "NotIn")) != bool(requirement.values):
            needs = "takes none" if requirement.values else "needs at least one"
            raise FieldError(f"{here}.values", f"the operator {operator} {needs}")
