"""ryushift and real OVN on the same workload, one after the other: `python -m benchmarks.ovn`."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator, Sequence

import click

from benchmarks.figures import Figure
from benchmarks.rounds import Row, Samples, play
from benchmarks.sides import Br0, BrInt, RealOvn
from benchmarks.workload import GROUP, PER_SWITCH, Workload
from ryu_apps.errors import UnavailableError
from tests.support.ovn import Ovn

_LINE = "{:<56} {:>19} {:>19} {:>8} {:>19}"
_MORE_IS_BETTER = (Row.HELD_10, Row.HELD_64, Row.LEARNED, Row.LEARNING)
_TERMS = """\
Cells are the median and, after the slash, the 99th percentile. The ratio is how many times better
br-int's median is than OVN's. Newer releases of OVN are faster, above all at adding a port.

- Each side programs one real Open vSwitch, and its clock stops when that switch has the flows.
- Ours includes HTTP and a commit that SQLite syncs to disk. OVN's databases write without a sync.
- OVN is driven through ovn-nbctl and ovn-trace as daemons. Its load is one OVSDB transaction,
  and the other nodes' ports are bound off the clock.
- Both have port security and an ARP responder; neither has DHCP.
- The restart kills our whole controller, and includes OVS's wait to reconnect. For OVN it kills
  only ovn-controller, which connects to the switch at once.
- Memory is our controller, against both databases, northd and one ovn-controller, before any trace.
- Our trace follows OpenFlow on both nodes and sees each change; ovn-trace follows the logical
  flows that it read at its start."""


def _cell(row: Row, samples: Sequence[float] | None) -> str:
    if not samples:
        return ""
    if row.unit not in ("ms", "s"):
        return f"{samples[0]:,.0f}"
    figure = Figure("", samples, unit=row.unit)
    return f"{figure.median:,.2f} / {figure.p99:,.2f}"


def table(theirs: Samples, ours: Samples, br0: Samples) -> Iterator[str]:
    yield _LINE.format("", "OVN", "br-int", "ratio", "br0")
    for row in Row:
        their, our = (Figure("", side[row], unit="x").median for side in (theirs, ours))
        better, worse = (our, their) if row in _MORE_IS_BETTER else (their, our)
        cells = [_cell(row, side.get(row)) for side in (theirs, ours, br0)]
        ratio = f"{better / worse:.2f}" if worse else ""
        yield _LINE.format(f"{row.title} ({row.unit})", *cells[:2], ratio, cells[2]).rstrip()


@click.command()
@click.option(
    "--ports", type=click.IntRange(GROUP, 250 * PER_SWITCH), default=[10_000], multiple=True,
    show_default=True, help="The size of the network. Repeatable.",
)  # fmt: skip
@click.option("--runs", type=click.IntRange(1), default=100, help="Of each quick measurement.")
@click.option("--loads", type=click.IntRange(1), default=3, help="Of the load and the restart.")
def main(ports: Sequence[int], runs: int, loads: int) -> None:
    """Run ryushift and real OVN on the same workload, and print medians, tails and ratios."""
    try:
        with Ovn() as ovn:
            version = ovn.version
    except UnavailableError as error:
        raise click.ClickException(str(error)) from None
    click.echo(
        f"OVN {version}; Python {platform.python_version()} on {platform.machine()},"
        f" {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
    )
    for size in ports:
        click.secho(f"\n{size:,} ports", bold=True)
        sides = [play(kind, Workload(size), runs, loads) for kind in (RealOvn, BrInt, Br0)]
        click.echo("\n".join(table(*sides)))
    click.echo(f"\n{_TERMS}")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.ovn")
