"""The forms in which `reach` prints: matrix, list, JSON, CSV, Markdown and Mermaid."""

from __future__ import annotations

import csv
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import click

from ryu_apps.analysis.reach.names import GENERAL, is_cidr, is_pod
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.report import Ends, Report, items_by, json_chunks
from ryu_apps.analysis.reach.saved import columns_for, csv_row
from ryu_apps.cli import reach_markdown
from ryu_apps.cli.output import print_notices, printable
from ryu_apps.cli.reach_matrix import matrix_lines
from ryu_apps.cli.reach_words import UNSURE, Line, lines_of, outside_key

MAX_MATRIX_CELLS = 200 * 200


def print_report(report: Report, question: Question, form: str, by: Ends) -> None:
    print_notices(report.notices)
    if form == "matrix" and len(report.sources) * len(report.destinations) > MAX_MATRIX_CELLS:
        print_notices(["too large for a matrix, so here is a list; --from and --to narrow it"])
        form = "list"
    if form in ("json", "csv"):
        _print_data(report, form, by)
        return
    allowed = lines_of(report.items, allowed=True)
    if form == "matrix":
        width = shutil.get_terminal_size((120, 24)).columns
        _print(matrix_lines(report, allowed, question, width), outside_key(report, report.groups))
        return
    if not any(name in GENERAL for name in (*question.sources, *question.destinations)):
        allowed = list(_about_the_input(report, allowed))
    key = list(outside_key(report, {end for line in allowed for end in line[:2]}))
    if form == "list":
        _print(list(_aligned(allowed)) or ["nothing is allowed"], key)
    elif form == "markdown":
        notes = reach_markdown.footnotes([*key, *report.notices])
        _print(reach_markdown.report_table(allowed), notes)
    else:
        _print(_mermaid(report, allowed, ()))


def print_changes(changes: Report, form: str, by: Ends) -> None:
    print_notices(changes.notices)
    opened, closed = (lines_of(changes.items, allowed=one) for one in (True, False))
    key = list(outside_key(changes, changes.groups))
    if form in ("matrix", "list"):
        _print(list(change_lines(changes)) or ["no connection opens or closes"], key)
    elif form == "markdown":
        notes = reach_markdown.footnotes([*key, *changes.notices])
        _print(reach_markdown.change_table(opened, closed), notes)
    elif form == "mermaid":
        _print(_mermaid(changes, opened, closed))
    else:
        _print_data(changes, form, by)


def change_lines(changes: Report) -> Iterator[str]:
    for allowed, sign, colour in (True, "+ opens ", "green"), (False, "- closes", "red"):
        for line in _aligned(lines_of(changes.items, allowed=allowed)):
            yield f"{click.style(sign, fg=colour)}  {line}"


def _about_the_input(report: Report, lines: Iterable[Line]) -> Iterator[Line]:
    """The lines that have at an end a workload, a logical port, or pods that a rule selects."""
    own = {name for name, (first, *_) in report.groups.items() if is_pod(first)}
    own = own.difference(GENERAL).union(report.networks)
    return (line for line in lines if line.source in own or line.to in own)


def _print(*lines: Iterable[str]) -> None:
    click.echo("\n".join(chain(*lines)))


def _print_data(report: Report, form: str, by: Ends) -> None:
    if form == "json":
        sys.stdout.buffer.writelines(json_chunks(report, by))
    else:
        columns = columns_for(report)
        rows = (csv_row(item)[: len(columns)] for item in items_by(report, by))
        csv.writer(sys.stdout, lineterminator="\n").writerows(chain([columns], rows))


def _aligned(lines: Sequence[Line]) -> Iterator[str]:
    left, right = (max((len(line[end]) for line in lines), default=0) for end in (0, 1))
    for line in lines:
        text = f"{line.source:{left}} -> {line.to:{right}}  {line.ports}"
        if line.depends or line.via:
            text += f"{UNSURE * bool(line.depends)}  {line.note}"
        yield printable(text)


def _mermaid(report: Report, allowed: Sequence[Line], closed: Sequence[Line]) -> Iterator[str]:
    """Workloads in a box for each namespace. What a change closes is dotted."""
    ids = {name: f"n{number}" for number, name in enumerate(report.groups)}
    linked = {end for line in (*allowed, *closed) for end in line[:2]}
    boxes: dict[str, list[str]] = {}
    for name, (member, *_) in report.groups.items():
        if member[0] != "(":
            boxes.setdefault("" if is_cidr(member) else member.rpartition("/")[0], []).append(name)
        elif name in linked:
            boxes.setdefault("", []).append(name)
    yield "flowchart LR"
    yield from (f"  {ids[name]}([{_quoted(name)}])" for name in boxes.pop("", ()))
    for number, (namespace, names) in enumerate(boxes.items()):
        yield f"  subgraph s{number} [{_quoted(namespace)}]"
        yield from (f"    {ids[name]}[{_quoted(name.partition('/')[2])}]" for name in names)
        yield "  end"
    for arrow, verb, lines in ("-->", "", allowed), ("-.->", "closes ", closed):
        for line in lines:
            label = _quoted(verb + line.ports + UNSURE * bool(line.depends))
            yield f"  {ids[line.source]} {arrow}|{label}| {ids[line.to]}"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w ,;./()+-]", lambda found: f"#{ord(found[0])};", text) + '"'
