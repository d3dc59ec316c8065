"""`ryushift explain`."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from ipaddress import IPv4Address
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from ryu_apps.cli.options import output_option
from ryu_apps.cli.output import counted, print_notices, progress
from ryu_apps.errors import InvalidError, NotFoundError

if TYPE_CHECKING:
    from ryu_apps.analysis.explain.layout import Layout
    from ryu_apps.analysis.explain.paste import Dump, Paste
    from ryu_apps.analysis.explain.report import Bridge

_MOST_REPORTED = 100
_LAYOUTS = (
    *("openshift", "ovn", "ovn-kubernetes"),
    *("neutron-br-int", "neutron-br-tun", "neutron-provider", "unknown"),
)


@click.command()
@click.argument("dump", type=click.File("rb"))
@click.option("--packet", metavar="FLOW", help="Trace this packet, written as for ofproto/trace.")
@click.option("--from", "source", type=IPv4Address, metavar="IP", help="Trace from this address.")
@click.option("--to", type=IPv4Address, metavar="IP", help="Trace to this address.")
@click.option(
    "-p", "--port", type=click.IntRange(1, 65535), metavar="PORT", help="The port of --to."
)
@click.option(
    "--protocol",
    type=click.Choice(["tcp", "udp", "sctp", "icmp", "arp"], case_sensitive=False),
    help="By default tcp if there is a port, and otherwise icmp.",
)
@click.option(
    "--vnid", type=lambda text: int(text, 0), metavar="VNID", help="Of a sender on another node."
)
@click.option(
    "--ct-next",
    "states",
    metavar="FLAGS",
    multiple=True,
    help="What conntrack answers, as in trk,est,rpl. Repeat it for each pass; then it is trk,new.",
)
@click.option(
    "--table",
    "tables",
    metavar="TABLE",
    multiple=True,
    help="Print only this table, by number or name. Repeatable.",
)
@click.option("--summary", is_flag=True, help="Print the findings and the tables, without flows.")
@click.option("--flows", is_flag=True, help="Also print each flow as the dump has it.")
@click.option(
    "--bridge", help="Of several dumps, the one to print or to start on, by name or place."
)
@click.option(
    "--layout",
    type=click.Choice(_LAYOUTS),
    help="Read the dump as this, when too little of it is there to tell.",
)
@output_option(default="text")
def explain(
    dump: BinaryIO, tables: Sequence[str], summary: bool, flows: bool, bridge: str | None,
    layout: str | None, output: str, **question: Any,
) -> None:  # fmt: skip
    """Explain what `ovs-ofctl dump-flows` printed, or trace a packet through it.

    DUMP is a file, or - for standard input. Prompts, headers and comments may stay in it. It may
    hold several bridges, and what `ovn-sbctl lflow-list` and `ovs-vsctl show` printed.
    Tracing needs Open vSwitch's programs, but no cluster and no privileges.

    \b
    ryushift explain br0.txt
    ryushift explain br0.txt --from 10.130.0.2 --to 172.30.0.1 --port 443
    ryushift explain br0.txt --packet in_port=3,arp,arp_spa=10.130.0.2,arp_tpa=10.130.0.1
    """
    from msgspec import to_builtins

    from ryu_apps.analysis.explain.report import explained, explained_logical, layout_of
    from ryu_apps.cli.explain_forms import print_bridges
    from ryu_apps.cli.trace import trace_lines

    # A large dump is millions of small objects, none of them garbage.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    is_trace = any(value not in (None, ()) for value in question.values())
    if is_trace and (tables or summary):
        raise click.UsageError("--table and --summary do not go with a trace")
    name = "standard input" if dump.name == "<stdin>" else dump.name
    with progress("Reading the dump", ["-"] * dump.isatty()):
        paste = _read(dump, name)
        if is_trace and not paste.dumps:
            raise InvalidError(
                f"{name} holds only logical flows; to trace, add what"
                " `ovs-ofctl -O OpenFlow13 dump-flows br-int` prints"
            )
        chosen = _chosen(paste.dumps, bridge) if paste.dumps else []
        layouts = [layout_of(one, layout) for one in chosen]
    notices = _passed_over(paste)
    if is_trace:
        with progress("Tracing"):
            result = to_builtins(_traced(paste.dumps, layouts, bool(bridge), **question))
        result["notices"] = notices = [*notices, *result["notices"]]
    else:
        with progress("Explaining"):
            bridges = [explained(one, tables) for one in layouts]
            notices += [notice for one in layouts for notice in one.notices]
            if not any(one.findings.datapaths for one in layouts) and not (bridge and layouts):
                bridges += _chosen_datapaths([*explained_logical(paste.logical, tables)], bridge)
        if tables and not any(one.tables for one in bridges):
            raise NotFoundError(f"{name} has no flow in table {' or '.join(tables)}")
        result = {
            "items": bridges,
            "unread": paste.unread,
            "prose": paste.prose,
            "notices": notices,
        }
    if output == "json":
        _print_json(result)
        return
    if is_trace:
        click.echo("\n".join(trace_lines(result, flows=flows)))
    else:
        print_bridges(bridges, findings=not tables, sentences=not summary, flows=flows)
    print_notices(notices)  # last, where a long explanation cannot scroll them away


def _print_json(result: object) -> None:
    """The standard library indents in Python, which takes seconds for a large dump."""
    from msgspec import json

    click.echo(json.format(json.encode(result), indent=2))


def _read(dump: BinaryIO, name: str) -> Paste:
    from ryu_apps.analysis.explain.paste import MAX_BYTES, read_paste

    if len(data := dump.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise InvalidError(f"{name} is larger than {MAX_BYTES >> 20} MiB; dump a table at a time")
    return read_paste(data.decode("utf-8-sig", errors="replace"), name)


def _chosen(dumps: list[Dump], bridge: str | None) -> list[Dump]:
    chosen = [one for place, one in enumerate(dumps, 1) if bridge in (None, one.bridge, str(place))]
    if not chosen:
        raise _must_choose(dumps)
    return chosen


def _must_choose(dumps: list[Dump]) -> InvalidError:
    choices = ", ".join(
        f"{place} ({dump.bridge or 'unnamed'}, from line {dump.entries[0].line})"
        for place, dump in enumerate(dumps[:_MOST_REPORTED], 1)
    )
    return InvalidError(f"choose one of the dumps with --bridge: {choices}")


def _chosen_datapaths(datapaths: list[Bridge], name: str | None) -> list[Bridge]:
    chosen = [one for at, one in enumerate(datapaths, 1) if name in (None, one.bridge, str(at))]
    if datapaths and not chosen:
        names = ", ".join(one.bridge or "unnamed" for one in datapaths[:_MOST_REPORTED])
        raise InvalidError(f"choose one of the logical datapaths with --bridge: {names}")
    return chosen


def _passed_over(paste: Paste) -> list[str]:
    notices = [
        f"line {one.line} is left out: {one.reason}" for one in paste.unread[:_MOST_REPORTED]
    ]
    if rest := paste.unread[_MOST_REPORTED:]:
        notices.append(f"{counted(len(rest), 'more line')} could not be read; -o json lists them")
    notices += [
        f"line {lines[1]} has the table, priority and match of line {lines[0]}; if they are from"
        " two bridges, put the dump-flows command of the second between them"
        for dump in paste.dumps
        if (lines := dump.first_repeat())
    ]
    if paste.prose:
        from ryu_apps.analysis.trace.wording import listed

        numbers = listed([str(number) for number in paste.prose], 10)
        notices.append(f"no flow is on line{'s' * (len(paste.prose) > 1)} {numbers}")
    return notices


def _traced(
    dumps: list[Dump], chosen: list[Layout], is_named: bool, packet: str | None,
    source: IPv4Address | None, to: IPv4Address | None, port: int | None, protocol: str | None,
    vnid: int | None, states: Sequence[str],
) -> object:  # fmt: skip
    """The packet starts on one of the chosen bridges, and may pass to any of the dumps."""
    from ryu_apps.analysis.explain.entrance import bridges_for, start_between, start_of
    from ryu_apps.analysis.explain.follow import follow
    from ryu_apps.analysis.explain.patches import Patches
    from ryu_apps.analysis.explain.report import layout_of
    from ryu_apps.analysis.trace.packets import Packet, first_protocol

    asked: Packet | str
    if packet is not None and {source, to, port, protocol, vnid} == {None}:
        asked = packet
    elif packet is None and source and to:
        asked = Packet(str(source), str(to), first_protocol(protocol, port), port)
    else:
        raise click.UsageError(
            "to trace, give either --packet, or --from and --to with their options"
        )
    layout, *rivals = bridges_for(asked, chosen)
    if rivals:
        raise _must_choose(dumps)
    read = {id(one.dump): one for one in chosen}
    patches = Patches([read.get(id(dump)) or layout_of(dump) for dump in dumps])
    if isinstance(asked, str):
        return follow(layout, start_of(asked, layout), patches, states)
    return follow(
        *start_between(asked, vnid, layout, None if is_named else patches), patches, states
    )
