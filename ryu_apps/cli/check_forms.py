"""The forms in which `check` prints its findings: text, and SARIF for code scanning."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from ryu_apps import __version__
from ryu_apps.analysis.lint.checks import CHECKS, Result
from ryu_apps.cli.output import printable


def finding_lines(results: Sequence[Result]) -> Iterator[str]:
    """Each begins with FILE:LINE, which editors open, unless it is about a live cluster."""
    for one in results:
        where = click.style(printable(f"{one.file}:{one.line}: " * bool(one.line)), bold=True)
        check = click.style(f"[{one.check}]", fg="yellow")
        yield f"{where}{printable(_statement(one))} {check}"
        yield f"    {printable(one.mend)}"


def sarif(results: Sequence[Result], notices: Sequence[str]) -> dict[str, Any]:
    """A SARIF 2.1.0 log of one run."""
    rules = [{"id": one.name, "shortDescription": {"text": one.summary}} for one in CHECKS]
    notifications = [{"level": "note", "message": {"text": notice}} for notice in notices]
    run = {
        "tool": {"driver": {"name": "ryushift", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [*map(_sarif_result, results)],
    }
    return {"version": "2.1.0", "runs": [run]}


def _sarif_result(one: Result) -> dict[str, Any]:
    # Code scanning finds a file by its path from the repository's root, where CI runs.
    uri = quote(Path(os.path.relpath(one.file)).as_posix(), errors="surrogateescape")
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": one.line}}
    live = {"logicalLocations": [{"fullyQualifiedName": one.resource, "kind": "resource"}]}
    return {
        "ruleId": one.check,
        "level": "warning",
        "message": {"text": f"{_statement(one)}. {one.mend}"},
        "locations": [{"physicalLocation": place} if one.line else live],
    }


def _statement(one: Result) -> str:
    return ": ".join(filter(None, (one.resource, one.field, one.message)))
