"""Prints an explained dump for a person to read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import click

from ryu_apps.analysis.explain.findings import Findings
from ryu_apps.analysis.explain.report import Bridge, Flow, Table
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
    version = f", with version {found.rule_version} of the rules" * (found.rule_version is not None)
    facts = {
        "Mode": found.mode and found.mode + version,
        "Cluster network": ", ".join(found.cluster_networks),
        "Service network": ", ".join(found.service_networks),
        "Gateway": found.gateway,
        "Masquerade IPs": ", ".join(found.masquerade_ips),
    }
    if lines := [f"{name + ':':17}{fact}" for name, fact in facts.items() if fact]:
        click.echo("\n".join(["", *lines]))
    nodes = (("this" if one.local else "other", one.subnet, one.ip) for one in found.nodes)
    _section("Nodes", ("node", "subnet", "ip"), nodes)
    pods = ((one.ip, one.port, _vnid(one.vnid), one.mac) for one in found.pods)
    _section("Pods", ("ip", "port", "vnid", "mac"), pods)
    services = ((one.ip, _vnid(one.vnid), one.ports) for one in found.services)
    _section("Services", ("ip", "vnid", "ports"), services)
    own = ((one.port or None, one.role, one.mac, one.ips, one.vlan) for one in found.ports)
    _section("Ports", ("port", "role", "mac", "ip", "vlan"), own)
    segments = ((one.vlan, one.kind, one.id, [*map(str, one.ports)]) for one in found.segments)
    _section("Networks", ("local vlan", "kind", "id", "ports"), segments)
    datapaths = ((one.key, one.kind, one.name) for one in found.datapaths)
    _section("Logical datapaths", ("key", "kind", "name"), datapaths)
    ports = (
        (
            one.datapath,
            one.key,
            one.name,
            one.mac,
            one.ips,
            one.port,
            one.tunnel,
            one.node,
            one.peer,
        )
        for one in found.logical_ports
    )
    headings = "datapath", "key", "name", "mac", "ip", "port", "tunnel", "node", "peer"
    _section("Logical ports", headings, ports)
    acls = (
        (one.switch, one.direction, one.tier, one.priority, one.action, one.name, one.match)
        for one in found.acls
    )
    _section("ACLs", ("switch", "direction", "tier", "priority", "action", "name", "match"), acls)
    bindings = ((one.ip, one.mac, one.datapath, one.port) for one in found.bindings)
    _section("MAC bindings", ("ip", "mac", "datapath", "port"), bindings)


def _print_drops(bridge: Bridge) -> None:
    drops = bridge.drops or []
    if bridge.drops == []:
        click.echo("\nNo drop rule has counted a packet.")
    elif drops and all(one.routine for one in drops):
        click.echo("\nOnly routine drops have counted packets.")
    rows = []
    for drop in (one for one in drops if not one.routine):
        rows.append(_drop_row(drop, drop.says))
        rows += [_drop_row(one, f"  decided by: {one.says}") for one in drop.decided_by]
    _section("Drop rules that have counted packets", ("packets", "table", "line", "flow"), rows)
    routine = (_drop_row(one, one.routine) for one in drops if one.routine)
    _section("Routine drops", ("packets", "table", "line", "why"), routine)


def _drop_row(flow: Flow, text: str) -> tuple[object, ...]:
    """The table's name is worth its column only where a number stands for two stages."""
    is_stage = flow.stage and flow.stage.startswith(("ls_", "lr_"))
    table = f"{flow.table} ({flow.stage})" if is_stage else flow.table
    return f"{flow.packets:,}", table, flow.line, text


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
        for text in filter(None, (flow.logical, flow.flow * flows)):
            yield click.style(f"{'':{len(heading) + 4}}{printable(text)}", dim=True)
