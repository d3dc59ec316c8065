"""To add a benchmark, write a module whose `measure()` yields figures, and name it in AREAS."""

from __future__ import annotations

import os
import platform
import time
from importlib import import_module

import click

from benchmarks import figures
from ryu_apps.memory import tune_collector

AREAS = (
    *("pods", "vnids", "policies", "traces", "reach", "br_int", "servers"),
    *(
        "backends",
        "tiers",
        "explain",
        "hooks",
        "lab",
        "commands",
        "repair",
        "controllers",
        "full_size",
        "selection",
        "ovn",
        "wide",
    ),
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*AREAS, "kubernetes"]))
def main(names: tuple[str, ...]) -> None:
    """Run the benchmarks named, or all but kubernetes. The exit status is 1 if a median misses."""
    click.echo(
        f"Python {platform.python_version()} on {platform.machine()}, {os.cpu_count()} cores,"
        f" load {os.getloadavg()[0]:.1f}"
    )
    tune_collector()
    os.environ.setdefault("TMPDIR", "/var/tmp")  # /tmp may be in memory, where a sync is free
    missed = False
    for name in names or AREAS:
        area = import_module(f"benchmarks.{name}")
        heading = getattr(area, "HEADING", figures.HEADING)
        click.secho(f"\n{name}: {area.__doc__}\n{heading}", bold=True)
        began = time.monotonic()
        for figure in area.measure():
            click.echo(figure)
            missed |= not isinstance(figure, str) and figure.missed
        click.echo(f"  {name} took {time.monotonic() - began:.0f} s.")
    raise SystemExit(missed)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
