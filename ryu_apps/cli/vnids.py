"""`ryushift vnids`"""

from __future__ import annotations

from typing import Any

import click

from ryu_apps.cli.connection import connect
from ryu_apps.cli.options import cluster_options, namespace_option, output_option
from ryu_apps.cli.output import print_json, print_notices, print_table, progress, remark
from ryu_apps.cli.writes import report, write_options

_namespaces = click.argument("namespaces", nargs=-1, required=True, metavar="NAMESPACE...")
_cluster = cluster_options("Change this Kubernetes cluster's NetNamespaces, with no controller.")


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND ...]")
@namespace_option("Only the VNID of this namespace.")
@click.option("--pod", metavar="NS/NAME", help="Only the VNID of this pod.")
@click.option("--ip", metavar="ADDRESS", help="Only the VNID of the pod or Service here.")
@output_option()
@click.pass_context
def vnids(context: click.Context, /, output: str, **filters: str | None) -> None:
    """List the VNIDs in use, with their namespaces and how many pods they have.

    In multitenant mode a pod reaches those with its own VNID or with VNID 0, and the commands
    below change that at once.
    """
    if context.invoked_subcommand:
        if output != "table" or any(filters.values()):
            context.fail(f"Give options after '{context.invoked_subcommand}', not before it.")
        return
    with progress("Asking the controller"):
        reply = connect().get("/v1/vnids", **filters)
    if output == "json":
        print_json(reply)
    elif items := reply["items"]:
        rows = ((one["vnid"], hex(one["vnid"]), one["pods"], one["namespaces"]) for one in items)
        print_table(("vnid", "hex", "pods", "namespaces"), rows)
    else:
        remark("No VNID matches.")


@vnids.command()
@click.argument("vnid")
@output_option()
def show(vnid: str, output: str) -> None:
    """List the pods of one VNID, given in decimal or as 0x..."""
    reply = connect().get(f"/v1/vnids/{vnid}")
    if output == "json":
        print_json(reply)
    elif members := reply["members"]:
        fields = ("namespace", "name", "ip", "mac", "node", "port", "ofport")
        print_table(fields, ([member[field] for field in fields] for member in members))
    else:
        remark(f"No pods in {', '.join(reply['namespaces'])}.")


@vnids.command()
@_namespaces
@click.option("--to", required=True, metavar="NAMESPACE", help="The namespace to join them to.")
@_cluster
@write_options
def join(namespaces: tuple[str, ...], output: str, **query: Any) -> None:
    """Give namespaces the VNID of another."""
    _change("join", namespaces, output, query)


@vnids.command()
@_namespaces
@_cluster
@write_options
def isolate(namespaces: tuple[str, ...], output: str, **query: Any) -> None:
    """Give each namespace a VNID of its own."""
    _change("isolate", namespaces, output, query)


@vnids.command("make-global")
@_namespaces
@_cluster
@write_options
def make_global(namespaces: tuple[str, ...], output: str, **query: Any) -> None:
    """Give namespaces VNID 0, which is open to all."""
    _change("make_global", namespaces, output, query)


def _change(verb: str, namespaces: tuple[str, ...], output: str, query: dict[str, Any]) -> None:
    """`verb` names a method of the Client, and the function of admission that it leads to."""
    kubeconfig, context = query.pop("kubeconfig") or "", query.pop("context") or ""
    if kubeconfig or context:
        _change_live(kubeconfig, context, verb, namespaces, output, query)
        return
    api = connect()
    with progress("Changing VNIDs"):
        written = getattr(api, verb)(*namespaces, **query)
    report(written, output, dry_run=query["dry_run"])
    if output == "text" and written["changed"] and not query["dry_run"]:
        for name in namespaces:
            click.echo(f"{name} now has VNID {api.get(f'/v1/netnamespaces/{name}')['netid']}.")


def _change_live(
    kubeconfig: str, context: str, verb: str, namespaces: tuple[str, ...], output: str,
    query: dict[str, Any],
) -> None:  # fmt: skip
    from ryu_apps.sources.admission import vnids as verbs  # the model is slow to import
    from ryu_apps.sources.kubernetes.server import ApiServer
    from ryu_apps.sources.kubernetes.vnids import change_vnids

    dry_run, target = query["dry_run"], [query["to"]] if "to" in query else []
    with progress("Changing VNIDs"):
        changed, notices = change_vnids(
            ApiServer.from_kubeconfig(kubeconfig, context),
            lambda draft: getattr(verbs, verb)(draft, namespaces, *target),
            dry_run=dry_run,
        )
    if output == "json":
        items = [{"type": "MODIFIED", "kind": one.key.kind, "name": one.name} for one in changed]
        print_json({"changed": items, "notices": notices})
        return
    print_notices(notices)
    for one in changed:
        click.echo(f"{one.name} {'would have' if dry_run else 'now has'} VNID {one.vnid}.")
    if not changed:
        click.echo("Nothing to change.")
    elif not dry_run:
        remark("The cluster has recorded this. Its nodes follow; this command does not wait.")
