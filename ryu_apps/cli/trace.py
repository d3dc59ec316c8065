"""`ryushift trace`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

import click

from ryu_apps.cli.connection import connect, load_files
from ryu_apps.cli.options import files_option, output_option, skip_unsupported_option
from ryu_apps.cli.output import print_json, print_notices, printable, progress


@click.command()
@click.argument("source", metavar="FROM")
@click.argument("to", metavar="TO")
@click.option(
    "--protocol",
    type=click.Choice(["tcp", "udp", "sctp", "icmp", "arp"], case_sensitive=False),
    help="By default tcp if there is a port, and otherwise icmp.",
)
@click.option("-p", "--port", type=click.IntRange(1, 65535), metavar="PORT", help="The port of TO.")
@click.option("--flows", is_flag=True, help="Also print the flow behind each step.")
@files_option()
@skip_unsupported_option
@output_option(default="text")
def trace(
    source: str,
    to: str,
    protocol: str | None,
    port: int | None,
    flows: bool,
    files: Sequence[str],
    skip_unsupported: bool,
    output: str,
) -> None:
    """Follow a connection's first packet, table by table, with Open vSwitch's own tracer.

    FROM and TO are NAMESPACE/POD, a node, an external host, svc/NAMESPACE/NAME or an address.
    A dropped packet is a result: the exit status is 0.
    """
    if files:
        from msgspec import to_builtins

        from ryu_apps.trace.mirrors import Mirrors
        from ryu_apps.trace.trace import trace as follow

        cluster = load_files(files, skip_unsupported=skip_unsupported)
        with progress("Tracing"), closing(Mirrors(cluster)) as mirrors:
            result = to_builtins(follow(mirrors, source, to, protocol, port))
    else:
        with progress("Tracing"):
            result = connect().get("/v1/trace", from_=source, to=to, protocol=protocol, port=port)
    if output == "json":
        print_json(result)
    else:
        print_notices(result["notices"])
        click.echo("\n".join(trace_lines(result, flows=flows)))


def trace_lines(result: dict[str, Any], *, flows: bool = False) -> Iterator[str]:
    """What `/v1/trace` returns, for a person to read."""
    what = " ".join(str(part) for part in (result["protocol"], result["port"]) if part)
    yield click.style(printable(f"{result['from']} -> {result['to']}, {what}"), bold=True)
    width = max((len(step["name"]) for hop in result["hops"] for step in hop["steps"]), default=0)
    for hop in result["hops"]:
        yield ""
        yield click.style(f"{hop['node']} {hop['bridge']}", bold=True) + f": {hop['arrival']}"
        for (table, name), run in groupby(hop["steps"], lambda step: (step["table"], step["name"])):
            steps = list(run)
            says = printable("; ".join(step["says"] for step in steps))
            yield f"  {table:3} {name:{width}}  {says}"
            for step in steps if flows else ():
                yield click.style(f"{'':{width + 10}}{step['flow']}", dim=True)
    yield ""
    if len(branches := result["backends"]) > 1:
        yield from (printable(f"backend {one['backend']}: {one['reason']}") for one in branches)
        yield ""
    colour = "green" if result["verdict"] == "delivered" else "red"
    yield click.style(printable(result["reason"]), fg=colour, bold=True)
