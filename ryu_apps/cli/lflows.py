"""`ryushift lflows`"""

from __future__ import annotations

from typing import Any

import click

from ryu_apps.cli.connection import connect, load_files
from ryu_apps.cli.options import files_option, output_option, skip_unsupported_option
from ryu_apps.cli.output import print_json, progress, remark
from ryu_apps.errors import NotFoundError

_Listing = bytes | list[Any]
"""Text, or the items for JSON."""


@click.command()
@click.argument("datapath", required=False)
@click.option("--comments", is_flag=True, help="Name each flow's owner.")
@files_option()
@skip_unsupported_option
@output_option(default="text")
def lflows(
    datapath: str | None,
    comments: bool,
    files: tuple[str, ...],
    skip_unsupported: bool,
    output: str,
) -> None:
    """Print logical flows, as `ovn-sbctl --uuid lflow-list` does.

    DATAPATH is the name of a LogicalSwitch or a LogicalRouter; without it, all are listed. A flow's
    uuid is the cookie of the flows that it becomes on br-int.

    \b
    ryushift lflows router
    ryushift lflows ls1 -f topologies/ovn.yaml
    """
    as_json = output == "json"
    if files:
        listing, names = _compiled(files, skip_unsupported, datapath, as_json, comments)
    else:
        with progress("Asking the controller"):
            listing, names = _asked(datapath, as_json, comments)
    if datapath is not None and not listing:
        from ryu_apps.resources.fields import shown, suggestion

        hint = suggestion(datapath, names)
        raise NotFoundError(f"there is no logical switch or router {shown(datapath)}{hint}")
    if as_json:
        print_json({"items": listing})
    elif listing:
        click.echo(listing, nl=False)
    else:
        remark("No logical switches or routers.")


def _asked(datapath: str | None, as_json: bool, comments: bool) -> tuple[_Listing, list[str]]:
    """The flows or, if there are none, the names that would have given some."""
    api = connect()
    if as_json:
        listing = api.get("/v1/logical-flows", datapath=datapath)["items"]
    else:
        query = {"datapath": datapath, "comments": comments}
        listing = api.request("GET", "/v1/logical-flows/text", query)
    known = [] if listing else api.get("/v1/datapath-bindings")["items"]
    return listing, [one["name"] for one in known]


def _compiled(
    files: tuple[str, ...],
    skip_unsupported: bool,
    datapath: str | None,
    as_json: bool,
    comments: bool,
) -> tuple[_Listing, list[str]]:
    from msgspec import to_builtins

    from ryu_apps.api.southbound import datapaths, flow_entries, flow_text

    cluster = load_files(files, skip_unsupported=skip_unsupported)
    with progress("Compiling"):
        if as_json:
            listing = to_builtins(list(flow_entries(cluster, datapath)))
        else:
            listing = "".join(flow_text(cluster, datapath, comments=comments)).encode()
    return listing, [one.name for one in datapaths(cluster)]
