"""The forms in which `reach` prints: matrix, list, JSON, CSV and Mermaid."""

from __future__ import annotations

import csv
import re
import shutil
import sys
from collections.abc import Container, Iterable, Iterator
from itertools import chain

import click

from ryu_apps.analysis.reach.groups import OUTSIDE
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.report import Connection, Ends, Report, is_cidr, items_by, json_chunks
from ryu_apps.analysis.reach.saved import COLUMNS, csv_row
from ryu_apps.analysis.trace.packets import PORTED
from ryu_apps.analysis.trace.steps import listed
from ryu_apps.cli.output import print_notices, printable
from ryu_apps.cli.reach_matrix import ALL, Pairs, matrix_lines
from ryu_apps.state.spans import EVERY_ADDRESS, EVERY_PORT, address_span, cidrs, without

_MOST_CIDRS = 8


def print_report(report: Report, question: Question, form: str, by: Ends) -> None:
    if form == "matrix":
        width = shutil.get_terminal_size((120, 24)).columns
        _print(
            report,
            [
                *matrix_lines(report, _ports(report, allowed=True), question, width),
                *_outside_key(report, report.groups),
            ],
        )
    elif form == "list":
        lines = list(_pair_lines(allowed := _ports(report, allowed=True))) or ["nothing is allowed"]
        _print(report, [*lines, *_outside_key(report, set(chain.from_iterable(allowed)))])
    else:
        _print_data(report, form, by, closed={})


def print_changes(changes: Report, form: str, by: Ends) -> None:
    if form in ("matrix", "list"):
        lines = list(change_lines(changes)) or ["no connection opens or closes"]
        _print(changes, [*lines, *_outside_key(changes, changes.groups)])
    else:
        _print_data(changes, form, by, closed=_ports(changes, allowed=False))


def change_lines(changes: Report) -> Iterator[str]:
    for allowed, sign, colour in (True, "+ opens ", "green"), (False, "- closes", "red"):
        for line in _pair_lines(_ports(changes, allowed=allowed)):
            yield f"{click.style(sign, fg=colour)}  {line}"


def _print(report: Report, lines: Iterable[str]) -> None:
    print_notices(report.notices)
    click.echo("\n".join(lines))


def _print_data(report: Report, form: str, by: Ends, closed: Pairs) -> None:
    print_notices(report.notices)
    if form == "mermaid":
        click.echo("\n".join(_mermaid(report, closed)))
    elif form == "json":
        sys.stdout.buffer.writelines(json_chunks(report, by))
    else:
        rows = map(csv_row, items_by(report, by))
        csv.writer(sys.stdout, lineterminator="\n").writerows(chain([COLUMNS], rows))


def _ports(report: Report, *, allowed: bool) -> Pairs:
    pairs: dict[tuple[str, str], list[Connection]] = {}
    for item in report.items:
        if item.allowed == allowed:
            pairs.setdefault((item.source, item.to), []).append(item)
    return {pair: _ports_text(items) for pair, items in pairs.items()}


def _ports_text(items: list[Connection]) -> str:
    """As in "tcp 80,443; udp 53" or "tcp+udp 53"."""
    protocols: dict[str, list[str]] = {}
    for protocol in (*PORTED, "icmp"):
        if spans := [_span_text(item) for item in items if item.protocol == protocol]:
            protocols.setdefault(",".join(spans), []).append(protocol)
    if protocols == {ALL: list(PORTED)}:
        return ALL
    return "; ".join(f"{'+'.join(names)} {spans}".strip() for spans, names in protocols.items())


def _span_text(item: Connection) -> str:
    first, last = item.span
    if first == last:
        return str(first or "")
    return ALL if item.span == EVERY_PORT else f"{first}-{last}"


def _pair_lines(pairs: Pairs) -> Iterator[str]:
    left, right = (max((len(pair[end]) for pair in pairs), default=0) for end in (0, 1))
    return (printable(f"{a:{left}} -> {b:{right}}  {ports}") for (a, b), ports in pairs.items())


def _outside_key(report: Report, shown: Container[str]) -> Iterator[str]:
    """The addresses of each outside group whose name does not give them all."""
    for name, members in report.groups.items():
        if name in shown and is_cidr(members[0]) and members not in ([name], ["0.0.0.0/0"]):
            others = cidrs(without([EVERY_ADDRESS], map(address_span, members)))
            if name == OUTSIDE or len(others) < len(members):
                yield f"{name} is every outside address but {listed(others, _MOST_CIDRS)}"
            else:
                yield f"{name} is {listed(members, _MOST_CIDRS)}"


def _mermaid(report: Report, closed: Pairs) -> Iterator[str]:
    """Workloads in a box for each namespace. What a change closes is dotted."""
    ids = {name: f"n{number}" for number, name in enumerate(report.groups)}
    boxes: dict[str, list[str]] = {}
    for name, (member, *_) in report.groups.items():
        boxes.setdefault("" if is_cidr(member) else member.rpartition("/")[0], []).append(name)
    yield "flowchart LR"
    yield from (f"  {ids[name]}([{_quoted(name)}])" for name in boxes.pop("", ()))
    for number, (namespace, names) in enumerate(boxes.items()):
        yield f"  subgraph s{number} [{_quoted(namespace)}]"
        yield from (f"    {ids[name]}[{_quoted(name.partition('/')[2])}]" for name in names)
        yield "  end"
    for (source, to), ports in _ports(report, allowed=True).items():
        yield f"  {ids[source]} -->|{_quoted(ports)}| {ids[to]}"
    for (source, to), ports in closed.items():
        yield f"  {ids[source]} -.->|{_quoted(f'closes {ports}')}| {ids[to]}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w ,;./()+-]", lambda found: f"#{ord(found[0])};", text) + '"'
