"""`reach --live`: the same report, from real connections."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ryu_apps.analysis.reach.names import is_cidr
from ryu_apps.analysis.reach.question import Question, Verdicts
from ryu_apps.analysis.reach.report import Report
from ryu_apps.errors import InvalidError
from ryu_apps.state.spans import Span

MAX_ATTEMPTS = 200_000


class Attempt(NamedTuple):
    source: str
    to: str
    protocol: str
    port: int | None


def tried(
    traced: Report, question: Question, connect: Callable[[Sequence[Attempt]], Sequence[bool]]
) -> Report:
    """Try each pair of groups on every port range that the destination allows or denies to anyone.

    No host of a lab is an outside range or an absent pod, so those stay as they were traced.
    So do verdicts that depend on something, and connections through a gateway to a logical port,
    since a probe takes its own address.
    """
    groups = traced.groups
    edges: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for item in traced.items:
        edges[item.to, item.protocol].append(item.span)
    networks = traced.networks
    inward = {
        (item.source, item.to)
        for item in traced.items
        if item.allowed and networks.get(item.to) not in (None, networks.get(item.source))
    }
    unsure = {(item.source, item.to) for item in traced.items if item.depends}
    absent = {name for name, (first, *_) in groups.items() if is_cidr(first) or first[0] == "("}
    absent.update(traced.portless)
    plan = [
        (source, to, protocol, span)
        for source, to in traced.pairs()
        if source not in absent and to not in absent
        if (source, to) not in inward and (source, to) not in unsure
        for protocol in question.protocols
        for span in question.spans(edges[to, protocol])
    ]
    if len(plan) > MAX_ATTEMPTS:
        raise InvalidError(
            f"that takes {len(plan):,} connections, and the limit is {MAX_ATTEMPTS:,};"
            " narrow it with --from, --to or --port"
        )
    attempts = [
        Attempt(groups[source][0], groups[to][-1], protocol, span[0] or None)
        for source, to, protocol, span in plan
    ]
    found: dict[tuple[str, str, str], Verdicts] = defaultdict(list)
    for (source, to, protocol, span), connected in zip(plan, connect(attempts), strict=True):
        found[source, to, protocol].append((span, connected))
    items = [
        item for case, verdicts in found.items() for item in question.connections(*case, verdicts)
    ]
    items += (item for item in traced.items if (item.source, item.to, item.protocol) not in found)
    tally = "1 real connection was" if len(plan) == 1 else f"{len(plan):,} real connections were"
    notice = f"{tally} tried; ends that no lab has were only predicted"
    notice += ", as were connections in through a gateway" * bool(inward)
    return replace(traced, items=items, notices=[*traced.notices, notice])
