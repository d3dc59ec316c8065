"""Prints `reach` as Markdown, for a pull request's comment or a job's summary."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ryu_apps.cli.output import counted, printable
from ryu_apps.cli.reach_words import Line

MOST_ROWS = 300
"""GitHub refuses a comment of more than 65,536 characters."""


def change_table(opened: Sequence[Line], closed: Sequence[Line]) -> Iterator[str]:
    if not opened and not closed:
        yield "**No connection opens or closes.**"
        return
    opens = counted(len(opened), "connection opens", "connections open")
    yield f"**{opens}, and {counted(len(closed), 'closes', 'close')}.**"
    yield ""
    rows = [("opens", *_cells(line)) for line in opened]
    rows += (("closes", *_cells(line)) for line in closed)
    yield from _table(("Change", "From", "To", "Ports", "Note"), rows)


def report_table(allowed: Sequence[Line]) -> Iterator[str]:
    if allowed:
        yield from _table(("From", "To", "Ports", "Note"), [*map(_cells, allowed)])
    else:
        yield "**Nothing is allowed.**"


def footnotes(notes: Sequence[str]) -> Iterator[str]:
    if notes:
        yield ""
        yield from (f"- {_text(note)}" for note in notes)


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    width = len(headings) - (not any(row[-1] for row in rows))
    for row in (headings, ["---"] * width, *rows[:MOST_ROWS]):
        yield f"| {' | '.join(row[:width])} |"
    if more := len(rows[MOST_ROWS:]):
        yield f"\n…and {more:,} more; `-o list` shows them all."


def _cells(line: Line) -> tuple[str, ...]:
    return _code(line.source), _code(line.to), line.ports, _text(line.note)


def _code(name: str) -> str:
    return "`" + re.sub(r"[`|\n]", "?", printable(name)) + "`"


def _text(words: str) -> str:
    """Text that cannot become markup, a link or a mention."""
    return re.sub(r"[\\`*_\[\]<>|&#@~!\n]", lambda found: f"&#{ord(found[0])};", printable(words))
