"""The result of `reach`: connections between groups, and the same between single endpoints."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import Literal

from msgspec import Struct, field, json
from msgspec.structs import replace

from ryu_apps.analysis.reach.names import INTERNET, is_any_pod, is_cidr, is_pod, is_selected
from ryu_apps.analysis.reach.ranges import cidrs_of, span_of
from ryu_apps.errors import InvalidError
from ryu_apps.state.spans import NO_PORT, Span

Ends = Literal["pod", "workload"]

MAX_ITEMS = 10_000_000
PLACEMENT = "whether the two are on one node"

_ITEMS_IN_A_CHUNK = 2000


class Connection(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """`endPort` is there when no port was asked for. For ICMP, `port` is null."""

    source: str = field(name="from")
    to: str
    protocol: str
    port: int | None
    end_port: int | None = None
    allowed: bool
    depends: str = ""
    """What the verdict rests on that the input does not say."""
    via: str = ""
    """From `(internet)`: the resource that lets it in."""
    within: tuple[str, ...] = ()
    """From `(internet)`: the only CIDRs that are let in."""

    @property
    def span(self) -> Span:
        return NO_PORT if self.port is None else (self.port, self.end_port or self.port)


class Report(Struct, frozen=True, omit_defaults=True):
    """By workload, the ends are names of `groups`, which list their endpoints or outside CIDRs."""

    items: list[Connection]
    groups: dict[str, list[str]] = {}
    sources: list[str] = []
    """The groups that were asked about, at each end."""
    destinations: list[str] = []
    excluded: list[str] = []
    """The addresses that no outside CIDR stands for: the cluster's own, and those of no host."""
    notices: list[str] = []
    networks: dict[str, str] = {}
    """For each group of logical ports, a switch that names its network: all that routers join."""
    nodes: dict[str, str] = {}
    """The known nodes of pods, if a verdict depends on placement."""
    portless: list[str] = []
    """The groups that look like pods and have no port in a lab: `hostNetwork` or absent ones."""
    thinned: bool = False
    """Pairs of two `(any pod: …)` were not judged, as there are too many."""

    def pairs(self) -> Iterator[tuple[str, str]]:
        return (pair for pair in product(self.sources, self.destinations) if self.covers(*pair))

    def covers(self, source: str, to: str) -> bool:
        """Whether the pair is judged: two ends, with pods or logical ports at one, but not both."""
        clients, server = self.groups[source], self.groups[to][0]
        if self.thinned and is_selected(source) and is_selected(to):
            return False
        if source == to and len(clients) == 1:
            return is_any_pod(source)
        if source in self.networks or to in self.networks:
            return not any(one[0] == "(" or is_pod(one) for one in (clients[0], server))
        if source == INTERNET:
            return server[0] != "(" and is_pod(server)
        return is_pod(clients[0]) or is_pod(server)


def connection(
    source: str, to: str, protocol: str, span: Span, *, allowed: bool, ranged: bool,
    depends: str = "", via: str = "", within: tuple[str, ...] = (),
) -> Connection:  # fmt: skip
    port, end_port = span[0] or None, span[1] if ranged and span != NO_PORT else None
    return Connection(
        source=source, to=to, protocol=protocol, port=port, end_port=end_port, allowed=allowed,
        depends=depends, via=via, within=within,
    )  # fmt: skip


def items_by(report: Report, ends: Ends) -> Iterator[Connection]:
    """Raises InvalidError at once if there would be too many."""
    if ends == "workload":
        return iter(report.items)
    groups = report.groups
    number = sum(len(groups[one.source]) * len(groups[one.to]) for one in report.items)
    if number > MAX_ITEMS:
        raise InvalidError(
            f"pod by pod, the result has about {number:,} items, and the limit is {MAX_ITEMS:,};"
            ' ask for it by workload, or narrow it with "from" and "to"'
        )
    items = (
        replace(item, source=source, to=to)
        for item, sources, targets in _with_members(report)
        for source in sources
        for to in targets
        if source != to or is_any_pod(source)
    )
    return _placed(items, report.nodes) if report.nodes else items


def _placed(items: Iterator[Connection], nodes: dict[str, str]) -> Iterator[Connection]:
    """Placement is in doubt for two workloads, and yet may be known for two of their pods."""
    for item in items:
        if not item.depends.endswith(PLACEMENT) or not {item.source, item.to} <= nodes.keys():
            yield item
        elif nodes[item.source] == nodes[item.to]:
            yield replace(item, depends="")
        elif item.depends != PLACEMENT:
            yield replace(item, depends=item.depends.removesuffix(f", or {PLACEMENT}"))
        elif not item.end_port:
            yield replace(item, depends="", allowed=False)


def _with_members(report: Report) -> Iterator[tuple[Connection, list[str], list[str]]]:
    """Outside groups that one workload treats alike become one, so that their CIDRs can merge."""
    groups = report.groups
    outside = {name for name, members in groups.items() if is_cidr(members[0])}
    pooled: dict[Connection, list[Span]] = {}
    for item in report.items:
        if item.source in outside:
            pool, members = replace(item, source=""), groups[item.source]
        elif item.to in outside:
            pool, members = replace(item, to=""), groups[item.to]
        else:
            yield item, groups[item.source], groups[item.to]
            continue
        pooled.setdefault(pool, []).extend(map(span_of, members))
    for item, spans in pooled.items():
        blocks = cidrs_of(spans)
        yield item, groups.get(item.source, blocks), groups.get(item.to, blocks)


def json_chunks(report: Report, ends: Ends) -> Iterator[bytes]:
    """The report with one item to a line, so that a saved one is kind to `diff`."""
    kept = Report.__struct_fields__[1:] if ends == "workload" else ("notices",)
    return _chunks(items_by(report, ends), {name: getattr(report, name) for name in kept})


def _chunks(items: Iterator[Connection], rest: dict[str, object]) -> Iterator[bytes]:
    encoder, comma = json.Encoder(), b""
    yield b'{"items": ['
    while batch := list(islice(items, _ITEMS_IN_A_CHUNK)):
        yield comma + b"\n  " + encoder.encode_lines(batch)[:-1].replace(b"\n", b",\n  ")
        comma = b","
    yield b"\n ],\n " + json.format(encoder.encode(rest), indent=1)[1:].lstrip() + b"\n"
