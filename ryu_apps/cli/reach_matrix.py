"""Prints the matrix of `reach`, shortened to fit the terminal."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count, product
from string import ascii_uppercase

import click
from msgspec.structs import replace

from ryu_apps.analysis.reach.names import API_SERVER, NODES
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.report import Report
from ryu_apps.cli.output import printable
from ryu_apps.cli.reach_words import ALL, UNSURE, Line

NONE = "."
_LONGEST_CELL = 12
_NARROWEST_BAND = 40
_MOST_NOTES = 8

Pairs = dict[tuple[str, str], str]
"""The ports, in words, for each source and destination that have any."""


def matrix_lines(
    report: Report, lines: Sequence[Line], question: Question, width: int
) -> Iterator[str]:
    """To fit, columns first get numbers, then ports get letters, and then it is cut into bands."""
    if not any(report.pairs()):
        yield "there is no pair of endpoints to connect"
        return
    allowed = _pairs(lines)
    rows = [[allowed.get((one, to)) for to in report.destinations] for one in (API_SERVER, NODES)]
    if is_folded := {API_SERVER, NODES} <= {*report.sources} and rows[0] == rows[1]:
        report = replace(report, sources=[name for name in report.sources if name != API_SERVER])
    names = {name: printable(name) for name in report.groups}
    numbers = {name: str(number) for number, name in enumerate(names, 1)}
    numbered = {name: f"{numbers[name]:>{len(str(len(names)))}} {names[name]}" for name in names}
    roomy, tight = _cells(allowed, _LONGEST_CELL), _cells(allowed, 1)
    for headings, labels, cells, gap in (
        (names, names, roomy, 2),
        (numbers, numbered, roomy, 2),
        (numbers, numbered, tight, 1),
    ):
        margin = ["from \\ to", *(labels[name] for name in report.sources)]
        columns = [
            [headings[to], *_column(report, allowed, cells, to)] for to in report.destinations
        ]
        if len(bands := _bands(margin, columns, width, gap)) == 1:
            break
    for head, *body in bands:
        yield from (click.style(head, bold=True), *body, "")
    if headings is numbers and (unlisted := names.keys() - set(report.sources)):
        yield from (*(numbered[name] for name in report.destinations if name in unlisted), "")
    yield from _legend(cells, question)
    yield from _notes(lines)
    if is_folded:
        yield f"As a client, {API_SERVER} is like {NODES}."


def _pairs(lines: Sequence[Line]) -> Pairs:
    """Ports that depend on something come last, and are marked."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    for line in sorted(lines, key=lambda line: bool(line.depends)):
        words = line.ports + UNSURE * bool(line.depends)
        found.setdefault((line.source, line.to), {})[words] = None
    return {pair: "; ".join(parts) for pair, parts in found.items()}


def _notes(lines: Sequence[Line]) -> Iterator[str]:
    """What each ? depends on, and the ways in from outside."""
    doubts = [f"{UNSURE:3} depends on {line.depends}" for line in lines if line.depends]
    ways = [
        f"{line.source} reaches {line.to} on {line.ports} {line._replace(depends='').note}"
        for line in lines
        if line.via
    ]
    for notes in (list(dict.fromkeys(doubts)), ways):
        yield from map(printable, notes[:_MOST_NOTES])
        if more := len(notes[_MOST_NOTES:]):
            yield f"    and {more:,} more, which -o list shows"


def _cells(allowed: Pairs, longest: int) -> dict[str, str]:
    """For each set of ports, its words if they are short enough, and otherwise a letter."""
    letters = ("".join(word) for size in count(1) for word in product(ascii_uppercase, repeat=size))
    cells = {}
    for ports in dict.fromkeys(allowed.values()):
        words = re.sub(r"^tcp (?=[\d,-]+\??$)", "", ports)
        if ports == ALL + UNSURE:
            cells[ports] = UNSURE
        elif len(words) <= longest:
            cells[ports] = words
        else:
            cells[ports] = "#" if ports == ALL else next(letters) + UNSURE * (UNSURE in ports)
    return cells


def _column(report: Report, allowed: Pairs, cells: dict[str, str], to: str) -> Iterator[str]:
    for source in report.sources:
        if ports := allowed.get((source, to)):
            yield cells[ports]
        else:
            yield NONE if report.covers(source, to) else ""


def _bands(
    margin: list[str], columns: Sequence[list[str]], width: int, gap: int
) -> list[list[str]]:
    """The table's lines, in as many bands of columns as the width demands."""
    indent = max(map(len, margin))
    margin = [label.ljust(indent) for label in margin]
    bands = [margin]
    for column in columns:
        size = max(map(len, column)) + gap
        if len(bands[-1][0]) + size > max(width, indent + _NARROWEST_BAND) and bands[-1] != margin:
            bands.append(margin)
        bands[-1] = [line + cell.rjust(size) for line, cell in zip(bands[-1], column, strict=True)]
    return [[line.rstrip() for line in band] for band in bands]


def _legend(cells: dict[str, str], question: Question) -> Iterator[str]:
    asked = f"{'+'.join(question.protocols)} {','.join(map(str, question.ports))}".strip()
    key = {NONE: f"closed to {asked}"}
    for ports, cell in cells.items():
        if cell[0].isupper() or cell == "#":
            key[cell] = "every port" if ports == ALL else ports
    yield from (f"{cell:3} {meaning}" for cell, meaning in key.items())
    if any(cell[0].isdigit() for cell in cells.values()):
        yield "A bare number is a TCP port."
