"""Puts the items of `reach` into words: one line for each pair of ends and condition."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ryu_apps.analysis.reach.names import OUTSIDE, is_cidr
from ryu_apps.analysis.reach.ranges import EVERY_IPV6, cidrs_of, span_of
from ryu_apps.analysis.reach.report import Connection, Report
from ryu_apps.analysis.trace.protocols import PORTED
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.spans import EVERY_ADDRESS, EVERY_PORT, Span, without

ALL, UNSURE = "all", "?"

_MOST_CIDRS = 8


class Line(NamedTuple):
    source: str
    to: str
    ports: str
    depends: str = ""
    via: str = ""
    within: tuple[str, ...] = ()

    @property
    def note(self) -> str:
        """As in "via Route shop/web; depends on whether…"."""
        parts = (
            self.via and f"via {self.via}",
            self.within and f"only from {listed(self.within, _MOST_CIDRS)}",
            self.depends and f"depends on {self.depends}",
        )
        return "; ".join(str(part) for part in parts if part)


def lines_of(items: Iterable[Connection], *, allowed: bool) -> list[Line]:
    ways: dict[tuple[str, str, str, str, tuple[str, ...]], list[tuple[str, Span]]] = {}
    for item in items:
        if item.allowed == allowed:
            way = item.source, item.to, item.depends, item.via, item.within
            ways.setdefault(way, []).append((item.protocol, item.span))
    return [
        Line(source, to, _ports_text(tuple(ports)), depends, via, within)
        for (source, to, depends, via, within), ports in ways.items()
    ]


@lru_cache(maxsize=4096)
def _ports_text(ports: tuple[tuple[str, Span], ...]) -> str:
    """As in "tcp 80,443; udp 53" or "tcp+udp 53"."""
    protocols: dict[str, list[str]] = {}
    for protocol in (*PORTED, "icmp"):
        if spans := [_span_text(span) for own, span in ports if own == protocol]:
            protocols.setdefault(",".join(spans), []).append(protocol)
    if protocols == {ALL: list(PORTED)}:
        return ALL
    return "; ".join(f"{'+'.join(names)} {spans}".strip() for spans, names in protocols.items())


def _span_text(span: Span) -> str:
    first, last = span
    if first == last:
        return str(first or "")
    return ALL if span == EVERY_PORT else f"{first}-{last}"


def outside_key(report: Report, shown: Container[str]) -> Iterator[str]:
    """The addresses of each outside group whose name does not give them all."""
    for name, members in report.groups.items():
        if name in shown and is_cidr(members[0]) and members not in ([name], ["0.0.0.0/0"]):
            family, whole = (
                ("IPv6", EVERY_IPV6) if is_ipv6(members[0]) else ("outside", EVERY_ADDRESS)
            )
            others = cidrs_of(without([whole], map(span_of, members)))
            if others and (name == OUTSIDE or len(others) < len(members)):
                yield f"{name} is every {family} address but {listed(others, _MOST_CIDRS)}"
            else:
                yield f"{name} is {listed(members, _MOST_CIDRS)}"
