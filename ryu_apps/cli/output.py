"""Printing. Results go to standard output; notices, errors and progress to standard error."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import click

from ryu_apps.cli.yaml_text import yaml_text

_PROGRESS_AFTER_SECONDS = 0.4


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a manifest cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() or one == "\n" else repr(one)[1:-1] for one in text)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_manifests(manifests: Iterable[dict[str, Any]]) -> None:
    """As YAML, each in a document of its own."""
    click.echo("".join(f"---\n{yaml_text(one)}" for one in manifests), nl=False)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped, so that `grep` and `awk` can read them."""
    lines = [[heading.upper() for heading in headings], *([*map(_cell, row)] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    head, *body = ("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    click.echo("\n".join([click.style(head, bold=True), *body]))


def remark(text: str) -> None:
    """Something for the reader that is no part of the result."""
    click.echo(printable(text), err=True)


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        click.echo(f"{click.style('notice:', fg='yellow')} {printable(notice)}", err=True)


def complain(message: str) -> None:
    click.echo(f"{click.style('error:', fg='red', bold=True)} {printable(message)}", err=True)


@contextmanager
def progress(doing: str, files: Sequence[str] = ()) -> Iterator[None]:
    """A spinner, shown only on a terminal and only once the work has proved slow.

    It stays away if one of the `files` being read is what the user is typing.
    """
    with ExitStack() as shown:

        def show() -> None:
            from rich.console import Console
            from rich.text import Text

            shown.enter_context(Console(stderr=True).status(Text(printable(doing))))

        timer = threading.Timer(_PROGRESS_AFTER_SECONDS, show)
        if sys.stderr.isatty() and not ("-" in files and sys.stdin.isatty()):
            timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()


def _cell(value: object) -> str:
    if isinstance(value, str) and value.isprintable():
        return value or "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return "-" if value in (None, "") else printable(str(value)).replace("\n", r"\n")
