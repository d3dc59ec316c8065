"""`ryushift trace`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

import click

from ryu_apps.cli.connection import connect
from ryu_apps.cli.inputs import Inputs, input_options
from ryu_apps.cli.options import files_option, output_option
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
@click.option("-6", "--ipv6", is_flag=True, help="Use the IPv6 addresses of logical ports.")
@click.option("--flows", is_flag=True, help="Print every step, and the flow behind each.")
@files_option()
@input_options
@output_option(default="text")
def trace(
    source: str,
    to: str,
    protocol: str | None,
    port: int | None,
    ipv6: bool,
    flows: bool,
    files: Sequence[str],
    inputs: Inputs,
    output: str,
) -> None:
    """Follow a connection's first packet, table by table, with Open vSwitch's own tracer.

    FROM and TO are NAMESPACE/POD, svc/NAMESPACE/NAME, an address, or the name of a node, external
    host, logical port, server, router or load balancer; or an end of `reach`, such as "(dns)" or
    "(internet)". A dropped packet is a result: the exit status is 0.
    """
    is_offline = inputs.are_given(files)
    if inputs.platform and not is_offline:
        raise click.UsageError("--platform needs -f FILE; a controller knows its own")
    if is_offline:
        from msgspec import to_builtins

        from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
        from ryu_apps.analysis.trace.trace import trace as follow

        cluster, notices, _ = inputs.load(files, quiet=True)
        with progress("Tracing"), closing(ShadowBridges(cluster)) as shadows:
            found = follow(shadows, source, to, protocol, port, ipv6=ipv6, from_files=True)
        result = to_builtins(found) | {"notices": [*notices, *found.notices]}
    else:
        with progress("Tracing"):
            result = connect().get(
                "/v1/trace", from_=source, to=to, protocol=protocol, port=port, ipv6=ipv6 or None
            )
    if output == "json":
        print_json(result)
    else:
        print_notices(result["notices"])
        click.echo("\n".join(trace_lines(result, flows=flows)))


def trace_lines(result: dict[str, Any], *, flows: bool = False) -> Iterator[str]:
    """What `/v1/trace` returns, for a person to read."""
    what = " ".join(str(part) for part in (result["protocol"], result["port"]) if part)
    yield click.style(printable(f"{result['from']} -> {result['to']}, {what}"), bold=True)
    shown = [[step for step in hop["steps"] if flows or step["says"]] for hop in result["hops"]]
    width = max((len(step["name"]) for steps in shown for step in steps), default=0)
    for hop, steps in zip(result["hops"], shown, strict=True):
        yield ""
        yield click.style(f"{hop['node']} {hop['bridge']}", bold=True) + f": {hop['arrival']}"
        for datapath, within in groupby(steps, lambda step: step.get("datapath")):
            if datapath:
                yield click.style(printable(f"  {datapath}"), bold=True)
            yield from _step_lines(within, width, flows=flows)
    yield ""
    if len(branches := result["backends"]) > 1:
        yield from (printable(f"backend {one['backend']}: {one['reason']}") for one in branches)
        yield ""
    colour = "green" if result["verdict"] == "delivered" else "red"
    yield click.style(printable(result["reason"]), fg=colour, bold=True)
    if depends := result.get("depends"):
        yield click.style(printable(f"? on your cluster this depends on {depends}"), fg="yellow")


def _step_lines(steps: Iterable[dict[str, Any]], width: int, *, flows: bool) -> Iterator[str]:
    for (table, name), run in groupby(steps, lambda step: (step["table"], step["name"])):
        alike = list(run)
        says = printable("; ".join(filter(None, (step["says"] for step in alike))))
        yield f"  {table:3} {name:{width}}  {says}".rstrip()
        for step in alike if flows else ():
            for text in filter(None, (step.get("logical"), step["flow"])):
                yield click.style(f"{'':{width + 10}}{text}", dim=True)
