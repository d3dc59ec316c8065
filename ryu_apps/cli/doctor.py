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
    checks = machine.checks()
    if output == "json":
        items = [{"need": need, "ok": not remedy, "remedy": remedy} for need, remedy in checks]
        print_json({"items": items})
    else:
        for need, remedy in checks:
            mark = (
                click.style("missing", fg="red") if remedy else click.style("ok     ", fg="green")
            )
            click.echo(f"{mark}  {need}{printable(remedy) and f': {printable(remedy)}'}")
        if not find_spec("ryu"):
            click.echo("note     Ryu is not installed, so os-ken runs the controller in its place")
    if any(check.remedy for check in checks):
        sys.exit(1)
