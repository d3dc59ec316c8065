"""What a check of the lint finds, and the words that findings share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ryu_apps.intent.rules import Rule, Side
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.sources.admission.write import some
from ryu_apps.sources.manifests.contents import Steps
from ryu_apps.state.resource import Key


class Finding(NamedTuple):
    resource: Key
    """One that the input holds."""
    field: Steps
    """Within it, such as `("spec", "ingress", 0)`; empty for the whole."""
    message: str
    mend: str


def field_of(rule: Rule) -> Steps:
    """Where a rule is in its policy. For a closing deny, that is the policy's selector."""
    direction, bracket, index = rule.name.removesuffix("]").partition("[")
    return ("spec", direction, int(index)) if bracket else ("spec", "podSelector")


def field_of_peer(rule: Rule, index: int) -> Steps:
    return (*field_of(rule), "from" if rule.side is Side.INGRESS else "to", index)


def field_text(field: Steps) -> str:
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in field).removeprefix(".")


def selector_text(selector: Selector) -> str:
    """As kubectl writes one: `app=web, tier in (a, b), !canary`."""
    parts = [f"{key}={value}" for key, value in selector.match_labels.items()]
    for one in selector.match_expressions:
        if one.values:
            parts.append(f"{one.key} {one.operator.lower()} ({', '.join(one.values)})")
        else:
            parts.append("!" * (one.operator == "DoesNotExist") + one.key)
    return ", ".join(parts)


def listed(names: Iterable[object]) -> str:
    """The first few, in order and once each."""
    return some(sorted(set(map(str, names))))
