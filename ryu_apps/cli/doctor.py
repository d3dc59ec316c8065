"""`ryushift doctor`"""

from __future__ import annotations

import sys
from importlib.util import find_spec

import click

from ryu_apps.cli.options import output_option
from ryu_apps.cli.output import print_json, printable
from ryu_apps.lab import machine


@click.command()
@output_option()
def doctor(output: str) -> None:
    """What this machine lacks, and how to get it. Exits with 1 if the lab cannot run."""
    checks, extras = machine.checks(), list(machine.extras())
    if output == "json":
        items, optional = (
            [{"need": need, "ok": not remedy, "remedy": remedy} for need, remedy in group]
            for group in (checks, extras)
        )
        print_json({"items": items, "optional": optional})
    else:
        _print(checks, click.style("missing", fg="red"))
        _print(extras, click.style("absent ", fg="yellow"))
        if not find_spec("ryu"):
            click.echo("note     Ryu is not installed, so os-ken runs the controller in its place")
    if any(check.remedy for check in checks):
        sys.exit(1)


def _print(checks: list[machine.Check], unmet: str) -> None:
    for need, remedy in checks:
        mark = unmet if remedy else click.style("ok     ", fg="green")
        click.echo(f"{mark}  {need}{printable(remedy) and f': {printable(remedy)}'}")
