"""Prints an explained dump for a person to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import click

from ryu_apps.analysis.explain.findings import Findings
from ryu_apps.analysis.explain.report import Bridge, Table
from ryu_apps.cli.output import counted, print_table, printable


def print_bridges(
    bridges: Sequence[Bridge], *, findings: bool, sentences: bool, flows: bool
) -> None:
    for place, bridge in enumerate(bridges, 1):
        if place > 1:
            click.echo()
        named = " ".join(filter(None, (f"{place}." * (len(bridges) > 1), bridge.bridge)))
        _heading(
            f"{named}: " * bool(named) + f"{counted(bridge.flows, 'flow')} of {bridge.description}"
        )
        if findings:
            _print_findings(bridge.findings)
            _print_drops(bridge)
        if not sentences:
            rows = ((one.table, len(one.flows), one.name, one.purpose) for one in bridge.tables)
            _section("Tables", ("table", "flows", "name", "purpose"), rows)
            continue
        registers = ((one.name, one.bits, one.purpose) for one in bridge.registers)
        _section("Registers", ("name", "bits", "holds"), registers)
        for table in bridge.tables:
            click.echo("\n".join(_table_lines(table, counts=bridge.drops is not None, flows=flows)))


def _heading(text: str) -> None:
    click.secho(printable(text), bold=True)


def _section(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column that the flows say nothing about is left out, and so is an empty section."""
    columns = zip(headings, *rows, strict=True)
    if kept := [one for one in columns if any(cell not in (None, []) for cell in one[1:])]:
        _heading(f"\n{title}")
        first, *rest = zip(*kept, strict=True)
        print_table(first, rest)


def _vnid(number: int | None) -> str | None:
    """`oc` prints a VNID in decimal, and a dump in hex."""
    return None if number is None else f"{number} ({number:#x})" if number > 9 else str(number)


def _print_findings(found: Findings) -> None:
    mode = found.mode and f"{found.mode}, with version {found.rule_version} of the rules"
    facts = {
        "Mode": mode,
        "Cluster network": ", ".join(found.cluster_networks),
        "Service network": ", ".join(found.service_networks),
        "Gateway": found.gateway,
    }
    if lines := [f"{name + ':':17}{fact}" for name, fact in facts.items() if fact]:
        click.echo("\n".join(["", *lines]))
    nodes = (("this" if one.local else "other", one.subnet, one.ip) for one in found.nodes)
    _section("Nodes", ("node", "subnet", "ip"), nodes)
    pods = ((one.ip, one.port, _vnid(one.vnid), one.mac) for one in found.pods)
    _section("Pods", ("ip", "port", "vnid", "mac"), pods)
    services = ((one.ip, _vnid(one.vnid), one.ports) for one in found.services)
    _section("Services", ("ip", "vnid", "ports"), services)
    _section("Logical datapaths", ("key", "kind"), ((one.key, one.kind) for one in found.datapaths))
    ports = (
        (one.datapath, one.key, one.mac, one.ips, one.port, one.tunnel, one.node, one.peer)
        for one in found.logical_ports
    )
    _section(
        "Logical ports", ("datapath", "key", "mac", "ip", "port", "tunnel", "node", "peer"), ports
    )
    bindings = ((one.ip, one.mac, one.datapath, one.port) for one in found.bindings)
    _section("MAC bindings", ("ip", "mac", "datapath", "port"), bindings)


def _print_drops(bridge: Bridge) -> None:
    if bridge.drops == []:
        click.echo("\nNo drop rule has counted a packet.")
    drops = ((f"{one.packets:,}", one.table, one.line, one.says) for one in bridge.drops or ())
    _section("Drop rules that have counted packets", ("packets", "table", "line", "flow"), drops)


def _table_lines(table: Table, *, counts: bool, flows: bool) -> Iterator[str]:
    title = f"Table {table.table}" + (f", {table.name}" if table.name else "")
    yield (
        "\n"
        + click.style(printable(title), bold=True)
        + (f". {table.purpose}" if table.purpose else "")
    )
    width = max(len("PACKETS"), len(f"{max(one.packets or 0 for one in table.flows):,}"))
    heading = f"{'LINE':>6}  PRIORITY" + f"  {'PACKETS':>{width}}" * counts
    yield click.style(f"{heading}  FLOW", dim=True)
    for flow in table.flows:
        count = f"  {'-' if flow.packets is None else f'{flow.packets:,}':>{width}}" * counts
        yield f"{flow.line:6}  {flow.priority:8}{count}  {printable(flow.says)}"
        if flows:
            yield click.style(f"{'':{len(heading) + 4}}{printable(flow.flow)}", dim=True)
