"""`reach`: pods are judged by `intent.evaluate`, and logical ports by traces through OVS."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import repeat

from msgspec.structs import replace

from ryu_apps.analysis.reach.absent_pods import AbsentPod, absent_pods
from ryu_apps.analysis.reach.affected import Pairs, State, affected
from ryu_apps.analysis.reach.differences import differences
from ryu_apps.analysis.reach.ends import Ends
from ryu_apps.analysis.reach.folding import folded, folded_changes
from ryu_apps.analysis.reach.groups import Group
from ryu_apps.analysis.reach.internet import InternetJudge
from ryu_apps.analysis.reach.judge import Judge
from ryu_apps.analysis.reach.names import ANY_POD, DNS, GENERAL, INTERNET, is_any_pod, is_selected
from ryu_apps.analysis.reach.pairs import candidates
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reduced_cluster import Pause, ReducedCluster, limit
from ryu_apps.analysis.reach.report import PLACEMENT, Connection, Report
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.errors import NotFoundError
from ryu_apps.intent.firewalls import UNANSWERED
from ryu_apps.intent.ipv6_blocks import Ipv6Blocks
from ryu_apps.intent.platform import KUBERNETES, OPENSHIFT, PLATFORM_NAMED, platform_of
from ryu_apps.resources.fields import shown, suggestion
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.spans import cidrs

MAX_CONNECTIONS = 4_000_000
MAX_ABSENT_PAIRS = 2500
"""Of two `(any pod: …)`. `changes` has no such limit."""

_Row = tuple[Group, list[Group]]
"""A source, and the destinations to judge it against."""

_PAIRS_BETWEEN_PAUSES = 200
_MOST_COMPARED = 5000
_INCOMPLETE = (
    "the selectors combine in too many ways to list: each has an (any pod: …) of its own, but pods"
    " that match several at once may be missing"
)
_THINNED = (
    "there are too many (any pod: …) to judge them against each other; name one with --from or --to"
)
_UNSETTLED = (
    "the input does not say where the pods' addresses lie, so what an ipBlock does to pods is"
    " marked with ?; give --pod-cidr"
)


def reach(cluster: Cluster, question: Question, pause: Pause = lambda: None) -> Report:
    """Answer for the cluster as it is now, however it changes during a `pause`.

    Every port counts as plugged in: the question is what policy allows.
    """
    [(reduced, ends)], notices = _prepared([cluster], question, pause)
    _check_names(question, [(reduced, ends)], pause)
    state = State(ends, *_chosen(reduced, ends, with_twins=False))
    return folded(_report(reduced, state, notices, pause), ends.twins)


def changes(
    before: Cluster, after: Cluster, question: Question, pause: Pause = lambda: None
) -> Report:
    """What opens and closes from one state of a cluster to another, for any pod or address.

    Only the pairs that the change can affect are judged.
    """
    prepared, notices = _prepared([before, after], question, pause)
    _check_names(question, prepared, pause)
    states = [State(ends, *_chosen(reduced, ends, with_twins=True)) for reduced, ends in prepared]
    was, now = (reduced.logical and reduced.for_traces().resources for reduced, _ in prepared)
    pairs = affected(states, pause, logical_changed=was != now)
    old, new = (
        _report(reduced, state, notices, pause, only=own)
        for (reduced, _), state, own in zip(prepared, states, pairs, strict=True)
    )
    (clients, servers), (new_clients, new_servers) = (state.ends.echoes() for state in states)
    found = folded_changes(differences(old, new), (clients | new_clients, servers | new_servers))
    return replace(found, notices=list(dict.fromkeys([*new.notices, *old.notices])))


def _prepared(
    clusters: Sequence[Cluster], question: Question, pause: Pause
) -> tuple[list[tuple[ReducedCluster, Ends]], list[str]]:
    """The ends of each state. All have the same platform, and the same absent pods."""
    platform = OPENSHIFT if OPENSHIFT in map(platform_of, clusters) else KUBERNETES
    platform = PLATFORM_NAMED[question.platform] if question.platform else platform
    states = [ReducedCluster(cluster, question, platform) for cluster in clusters]
    rulings = [state.reduce(pause) for state in states]
    absent: list[list[AbsentPod]] = [[], []]
    notices = []
    if any(state.pods or state.services for state in states):
        for end, clients in zip(absent, (True, False), strict=True):
            found, complete = absent_pods(
                rulings, lambda name: any(one.has(name) for one in states), pause, clients=clients
            )
            end += found
            notices += [_INCOMPLETE] * (not complete)
    # Where one state names an IPv6 range, the other must answer for it too.
    peers = (one for ruling in rulings for rule in ruling.rules for one in rule.peers)
    every_ipv6 = len(states) > 1 and any(isinstance(one, Ipv6Blocks) for one in peers)
    ends = [Ends(state, absent, pause, every_ipv6=every_ipv6) for state in states]
    return list(zip(states, ends, strict=True)), notices[:1]


def _chosen(reduced: ReducedCluster, ends: Ends, *, with_twins: bool) -> Iterator[list[Group]]:
    question = reduced.question
    filters = question.sources, question.destinations
    with_twins |= any(map(is_any_pod, (*filters[0], *filters[1])))
    for groups, names in zip(ends.at_each_end(with_twins=with_twins), filters, strict=True):
        yield [one for one in groups if not names or not one.answers_to.isdisjoint(names)]


def _check_names(
    question: Question, prepared: Sequence[tuple[ReducedCluster, Ends]], pause: Pause
) -> None:
    """Refuse a filter that chooses nothing, lest an empty result pass for a closed network."""
    if not question.sources and not question.destinations:
        return
    sides = [ends.at_each_end(with_twins=True) for _, ends in prepared]
    known = [
        {name for side in sides for one in side[end] for name in one.answers_to} for end in (0, 1)
    ]
    for end, names in enumerate((question.sources, question.destinations)):
        for name in (name for name in names if name not in known[end]):
            if name in (DNS, INTERNET) and name in known[1 - end]:
                raise NotFoundError(f"{name} can only be a {('destination', 'source')[end]}")
            near = known[end].union(GENERAL, *(reduced.names(pause) for reduced, _ in prepared))
            near = {one for one in near if one != name and one[0] != "*"}
            whole = sorted(one for one in near if name in (one.partition("/")[2], one[1:-1]))
            hint = f'; did you mean "{whole[0]}"?' if whole else ""
            hint = hint or suggestion(name, sorted(sorted(near), key=len)[:_MOST_COMPARED])
            raise NotFoundError(f"nothing here is called {shown(name)}{hint}")


def _report(
    reduced: ReducedCluster, state: State, notices: list[str], pause: Pause,
    *, only: list[Pairs] | None = None,
) -> Report:  # fmt: skip
    """With `only`, other pairs are not judged, and those that are closed may have no item."""
    ends, sources, destinations = state
    groups = {group.name: group for group in sorted((*sources, *destinations), key=_rank)}
    selected = [sum(is_selected(one.name) for one in end) for end in (sources, destinations)]
    thinned = only is None and selected[0] * selected[1] > MAX_ABSENT_PAIRS
    report = Report(
        [],
        {name: group.members for name, group in groups.items()},
        [group.name for group in sources],
        [group.name for group in destinations],
        cidrs(ends.excluded),
        [*reduced.unenforced, *notices, *[_THINNED] * thinned],
        reduced.logical.networks(ends.ports) if reduced.logical else {},
        thinned=thinned,
        portless=[
            one.name
            for one in ends.workloads
            if (one.is_host or one.hides_ports) and one.name in groups
        ],
    )
    rows = _within_limit(_rows(reduced.question, state, only))
    report.items.extend(_connections(reduced, ends, report, list(rows), pause))
    report.notices.extend(reduced.logical.notices() if reduced.logical else ())
    conditions = {item.depends for item in report.items}
    if reduced.unanswered and not reduced.unresolved:
        report.notices.append(UNANSWERED + listed(reduced.unanswered))
    unsure = (one.as_client for one in groups.values() if not one.is_host)
    if not ends.guesses.is_settled and any(conditions) and any(c and c.varying for c in unsure):
        report.notices.append(_UNSETTLED)
    if any(one.endswith(PLACEMENT) for one in conditions):
        placed = ((pod, ends.guesses.node_of(pod)) for pod in reduced.pods)
        report.nodes.update((pod.key.path, node) for pod, node in placed if node)
    return report


def _rank(group: Group) -> int:
    """Workloads and logical ports come first, and the outside last."""
    name = ANY_POD if is_any_pod(group.name) else group.name
    if name in GENERAL:
        return GENERAL.index(name)
    return len(GENERAL) - 1 if "outside" in group.answers_to else -1


def _rows(question: Question, state: State, only: list[Pairs] | None) -> Iterator[_Row]:
    _, sources, destinations = state
    if only is None and not question.wants_ranges:  # then closed pairs have items too
        number = len(sources) * len(destinations) * max(1, len(question.ports))
        limit(number, MAX_CONNECTIONS, "connections")
        yield from zip(sources, repeat(destinations))
        return
    for clients, servers in [(sources, destinations)] if only is None else only:
        yield from zip(clients, candidates(clients, servers), strict=True)


def _connections(
    reduced: ReducedCluster, ends: Ends, report: Report, rows: list[_Row], pause: Pause
) -> Iterator[Connection]:
    question, judge, pairs = reduced.question, Judge(ends.host_network), 0
    internet = InternetJudge(judge, ends.entrances(), question)
    protocols = [(one, one.upper()) for one in question.protocols]
    with ExitStack() as opened:
        if ends.ports:
            from ryu_apps.analysis.reach.logical import LogicalJudge  # it is slow to import

            tracing = LogicalJudge(reduced.for_traces(), question, report.networks, pause)
            opened.enter_context(closing(tracing))
        for source, row in rows:
            for to in row:
                if not report.covers(source.name, to.name):
                    continue
                if source.name == INTERNET:
                    yield from internet.connections(to)
                elif source.as_client and to.as_server:
                    for protocol, upper in protocols:
                        found = judge.between(source, to, upper)
                        yield from question.judged(source.name, to.name, protocol, found)
                else:
                    for protocol, _ in protocols:
                        verdicts = tracing.verdicts(source, to, protocol)
                        yield from question.connections(source.name, to.name, protocol, verdicts)
                if (pairs := pairs + 1) % _PAIRS_BETWEEN_PAUSES == 0:
                    pause()


def _within_limit(rows: Iterator[_Row]) -> Iterator[_Row]:
    pairs = 0
    for row in rows:
        limit(pairs := pairs + len(row[1]), MAX_CONNECTIONS, "or more pairs that may connect")
        yield row
