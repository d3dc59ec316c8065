"""`ryushift flows`"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import click

from ryu_apps.cli.connection import connect, load_files
from ryu_apps.cli.options import files_option, output_option, skip_unsupported_option
from ryu_apps.cli.output import counted, print_json, printable, progress, remark

_MAP_OPTION = "# First: ovs-ofctl add-tlv-map br-int '{class=0x102,type=0x80,len=4}->tun_metadata0'"


@click.command()
@click.argument("node")
@click.option("--bridge", default="br0", show_default=True, help="Which bridge: br0 or br-int.")
@click.option("--table", "tables", type=int, multiple=True, help="Only this table. Repeatable.")
@click.option("--comments", is_flag=True, help="Name each table and each flow's owner.")
@click.option("--diff", is_flag=True, help="Show what was changed by hand on the switch.")
@click.option("--repair", is_flag=True, help="Undo what was changed by hand, and show it.")
@files_option()
@skip_unsupported_option
@output_option(default="text")
def flows(
    node: str,
    bridge: str,
    tables: tuple[int, ...],
    comments: bool,
    diff: bool,
    repair: bool,
    files: tuple[str, ...],
    skip_unsupported: bool,
    output: str,
) -> None:
    """Print a node's flows, as text that `ovs-ofctl -O OpenFlow13 add-flows` accepts.

    Flows that other Ryu apps have sent are listed too, each with its app.

    With -f, or while the node's switch is not connected, port numbers are assumed: vxlan0 is 1,
    tun0 is 2, and a pod's follows from its address. On br-int, genev0 is 1, and a logical port's is
    one more than its conntrack zone.

    \b
    ryushift flows node-1 --table 80 --comments
    ryushift flows node-1 -f topologies/multitenant.yaml
    ryushift flows node-1 --bridge br-int -f topologies/ovn.yaml
    ryushift flows node-1 --diff
    """
    if diff or repair:
        if files or tables:
            raise click.UsageError(
                "--diff and --repair are about a whole live bridge: no -f, no --table."
            )
        _show_drift(node, bridge, repair, output)
        return
    if files:
        reply = _compiled(files, skip_unsupported, node, bridge, tables)
    else:
        with progress("Asking the controller"):
            reply = connect().get(f"/v1/nodes/{node}/flows", bridge=bridge, table=tables)
    if output == "json":
        print_json(reply)
    elif items := reply["items"]:
        if bridge == "br-int":
            click.echo(_MAP_OPTION)
        for one in reply.get("definitions", ()):
            command = f"ovs-ofctl -O OpenFlow13 add-{one['kind']} {bridge} '{one['text']}'"
            click.echo(f"# First: {command}  # {printable(one['owner'])}")
        click.echo("\n".join(_commented(items) if comments else map(_plain, items)))


def _show_drift(node: str, bridge: str, repair: bool, output: str) -> None:
    if repair:
        reply = connect().post(f"/v1/nodes/{node}/repair", None, bridge=bridge)
    else:
        reply = connect().get(f"/v1/nodes/{node}/drift", bridge=bridge)
    if output == "json":
        print_json(reply)
        return
    for item in reply["items"]:
        if item["desired"]:
            click.secho(f"- {item['desired']}  # {printable(item['owner'])}", fg="red")
        if item["live"]:
            click.secho(f"+ {item['live']}", fg="green")
    if not (count := len(reply["items"])):
        remark(f"{node}/{bridge} holds the flows that it should.")
    elif repair:
        remark(f"Put right: {counted(count, 'flow')}.")
    else:
        remark(f"{counted(count, 'flow')} (- desired, + live); --repair puts them right.")


def _compiled(
    files: tuple[str, ...], skip_unsupported: bool, node: str, bridge: str, tables: tuple[int, ...]
) -> Any:
    from msgspec import to_builtins

    from ryu_apps.api.dumps import entries, pipeline_on
    from ryu_apps.pipelines.compiler import Compiler

    cluster = load_files(files, skip_unsupported=skip_unsupported)
    with progress("Compiling"):
        compiler = Compiler(pipeline_on(cluster, node, bridge).root, cluster, node)
        compiler.settle()
        return {"items": to_builtins(list(entries(compiler.flows(), tables)))}


def _plain(item: dict[str, Any]) -> str:
    """Another app's flow is named as such even without --comments."""
    return _with_owner(item) if item["owner"].startswith("App ") else str(item["flow"])


def _with_owner(item: dict[str, Any]) -> str:
    return f"{item['flow']}  # {printable(item['owner'])}"


def _commented(items: list[dict[str, Any]]) -> Iterator[str]:
    # On br-int, a switch's stage and a router's share a table.
    table = itemgetter("table", "tableName")
    for (number, name), run in groupby(sorted(items, key=table), table):
        yield f"# Table {number}: {name}"
        yield from map(_with_owner, run)
