"""Judges `(internet)`: clients that come by a route, a Service or a host port."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ryu_apps.analysis.reach.ends import Entrances
from ryu_apps.analysis.reach.groups import Group
from ryu_apps.analysis.reach.judge import Judge, both
from ryu_apps.analysis.reach.names import INTERNET, is_cidr
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.ranges import cidrs_of, span_of
from ryu_apps.analysis.reach.report import Connection, connection
from ryu_apps.intent.exposure import Exposure, Seen
from ryu_apps.state.spans import EVERY_ADDRESS, Span, common, merged, without

OWN_NODE = "whether the node that receives it is the pod's own"
WHICH_PROXY = {
    Seen.ROUTER: "which pods are the ingress controller",
    Seen.GATEWAY: "which pods serve the Gateway",
}

_Verdict = tuple[str, tuple[str, ...]]
"""What it depends on, and the only CIDRs that it holds for."""


class InternetJudge:
    def __init__(self, judge: Judge, entrances: Entrances, question: Question) -> None:
        self._judge, self._entrances, self._question = judge, entrances, question
        self._exposed: dict[str, list[Exposure]] = defaultdict(list)
        for one in entrances.exposures:
            self._exposed[one.pod.path].append(one)

    def connections(self, to: Group) -> Iterator[Connection]:
        """One for each resource and port that lets clients in, and for each closed port asked."""
        question, ranged = self._question, self._question.wants_ranges
        paths = (one for member in to.members for one in self._exposed.get(member, ()))
        distinct = {(one.via, one.protocol, one.port): one for one in paths}
        for protocol in question.protocols:
            closed = [] if ranged else question.spans(())
            for (via, own, port), one in sorted(distinct.items(), key=lambda item: item[0]):
                if own.lower() != protocol or not (ranged or port in question.ports):
                    continue
                for depends, within in self._verdicts(one, to):
                    if one.port_name:
                        named = f'whether the pods\' port "{one.port_name}" is {port}'
                        depends = ", and ".join(filter(None, (depends, named)))
                    closed = [span for span in closed if span[0] != port]
                    yield connection(
                        INTERNET, to.name, protocol, (port, port), allowed=True, ranged=ranged,
                        depends=depends, via=str(via), within=within,
                    )  # fmt: skip
            for span in closed:
                yield connection(INTERNET, to.name, protocol, span, allowed=False, ranged=False)

    def _verdicts(self, one: Exposure, to: Group) -> Iterator[_Verdict]:
        ranges = merged(map(span_of, one.source_ranges))
        within, entrances = tuple(cidrs_of(ranges)), self._entrances
        if one.seen is Seen.CLIENT:
            yield from self._by_address(one, to, ranges)
        elif one.seen is Seen.NODE:
            depends = self._at(entrances.nodes, one, to)
            yield "" if depends == "" else ", or ".join(filter(None, (depends, OWN_NODE))), within
        elif one.seen is Seen.ROUTER and entrances.routers:
            yield from self._by_any(entrances.routers, one, to, entrances.routers_differ)
        else:
            proxies = [p for p in entrances.strangers if one.pod.namespace not in p.answers_to]
            yield from self._by_any(proxies, one, to, WHICH_PROXY[one.seen])

    def _by_any(
        self, clients: Sequence[Group], one: Exposure, to: Group, doubt: str
    ) -> Iterator[_Verdict]:
        verdicts = {self._at(client, one, to) for client in clients}
        if len(verdicts) > 1:
            yield doubt, ()
        else:
            yield from ((depends, ()) for depends in verdicts if depends is not None)

    def _by_address(self, one: Exposure, to: Group, ranges: list[Span]) -> Iterator[_Verdict]:
        excluded, passing = self._entrances.excluded, defaultdict[str, list[Span]](list)
        for client in self._entrances.outside:
            if is_cidr(client.members[0]) and (depends := self._at(client, one, to)) is not None:
                passing[depends] += map(span_of, client.members)
        for depends, spans in passing.items():
            spans = common(merged(spans), ranges) if ranges else merged(spans)
            if not any(without([EVERY_ADDRESS], [*spans, *excluded])):
                yield depends, ()
            elif any(without(spans, excluded)):
                yield depends, tuple(cidrs_of(spans))

    def _at(self, client: Group, one: Exposure, to: Group) -> str | None:
        """What one port depends on, or None if it is closed."""
        found = both(self._judge.between(client, to, one.protocol), [((one.port, one.port), "")])
        return found[0][1] if found else None
