"""What the commands that change the cluster share: their options, and their report."""

from __future__ import annotations

from collections import Counter
from typing import Any

import click

from ryu_apps.cli.options import Command, output_option
from ryu_apps.cli.output import counted, print_json, print_notices, printable, remark

_LISTED = 40
"""More changes than this are counted by kind, not listed."""
_NAMED = 5
_VERBS = {"ADDED": "created", "MODIFIED": "changed", "DELETED": "deleted"}


def write_options(command: Command) -> Command:
    """Adds `output`, and `dry_run`, `wait` and `timeout` as the query of a write takes them."""
    for option in (
        output_option(default="text"),
        click.option(
            "--timeout",
            type=click.FloatRange(min=0),
            metavar="SECONDS",
            help="How long to wait; 10 seconds unless given.",
        ),
        click.option(
            "--wait/--no-wait",
            default=True,
            help="Wait until every connected switch has confirmed the change (the default).",
        ),
        click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    ):
        command = option(command)
    return command


def report(written: dict[str, Any], output: str, *, dry_run: bool) -> None:
    if output == "json":
        print_json(written)
        return
    print_notices(written["notices"])
    changes = written["changed"]
    for line in _listed(changes) if len(changes) <= _LISTED else _counted(changes):
        click.echo(printable(line))
    if not changes:
        click.echo("Nothing to change.")
    elif dry_run:
        click.echo("Dry run: nothing was changed.")
    else:
        click.echo(f"Committed as revision {written['revision']}.")
        _report_pending(written["pending"])


def _listed(changes: list[dict[str, str]]) -> list[str]:
    return [
        f"{_VERBS[one['type']]} {one['kind']} {one.get('namespace', '')}"
        f"{'/' * ('namespace' in one)}{one['name']}"
        for one in changes
    ]


def _counted(changes: list[dict[str, str]]) -> list[str]:
    counts = Counter((_VERBS[one["type"]], one["kind"]) for one in changes)
    return [f"{verb} {kind}: {number:,}" for (verb, kind), number in counts.items()]


def _report_pending(pending: list[dict[str, str]]) -> None:
    switches = [f"{one['node']}/{one['bridge']}" for one in pending if "port" not in one]
    agents = [name.partition("/")[0] for name in switches if name.endswith("/netfilter")]
    switches = [name for name in switches if not name.endswith("/netfilter")]
    ports = [f"{one['port']} on {one['node']}" for one in pending if "port" in one]
    for names, waiting in (
        (switches, f"{counted(len(switches), 'switch', 'switches')} to connect"),
        (agents, f"{counted(len(agents), 'node agent')} to connect"),
        (ports, f"{counted(len(ports), 'port')} to be plugged in"),
    ):
        if names:
            more = ", ..." if len(names) > _NAMED else ""
            remark(f"It still needs {waiting}: {', '.join(names[:_NAMED])}{more}")
