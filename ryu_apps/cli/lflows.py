"""`ryushift lflows`"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import click

from ryu_apps.cli.connection import connect, load_files
from ryu_apps.cli.options import files_option, output_option, skip_unsupported_option
from ryu_apps.cli.output import print_json, progress, remark
from ryu_apps.errors import NotFoundError

_LINE = (
    "  uuid={uuid:#018x}, table={table:<2}({stage:<19}), priority={priority:<5}, "
    "match=({match}), action=({actions})"
)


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
    if files:
        items, names = _compiled(files, skip_unsupported, datapath)
    else:
        with progress("Asking the controller"):
            items, names = _asked(datapath)
    if datapath is not None and not items:
        from ryu_apps.resources.fields import shown, suggestion

        hint = suggestion(datapath, names)
        raise NotFoundError(f"there is no logical switch or router {shown(datapath)}{hint}")
    if output == "json":
        print_json({"items": items})
    elif items:
        click.echo("\n".join(_lines(items, comments)))
    else:
        remark("No logical switches or routers.")


def _asked(datapath: str | None) -> tuple[list[Any], list[str]]:
    """The flows or, if there are none, the names that would have given some."""
    api = connect()
    if items := api.get("/v1/logical-flows", datapath=datapath)["items"]:
        return items, []
    return [], [one["name"] for one in api.get("/v1/datapath-bindings")["items"]]


def _compiled(
    files: tuple[str, ...], skip_unsupported: bool, datapath: str | None
) -> tuple[list[Any], list[str]]:
    from msgspec import to_builtins

    from ryu_apps.api.southbound import datapaths, flow_entries

    cluster = load_files(files, skip_unsupported=skip_unsupported)
    with progress("Compiling"):
        items = to_builtins(list(flow_entries(cluster, datapath)))
    return items, [one.name for one in datapaths(cluster)]


def _lines(items: list[Any], comments: bool) -> Iterator[str]:
    heading = itemgetter("datapath", "datapathKey", "pipeline")
    for (name, key, pipeline), flows in groupby(items, heading):
        yield f'Datapath: "{name}" ({key})  Pipeline: {pipeline}'
        for flow in flows:
            uuid = int(flow["id"], 16)
            yield _LINE.format(uuid=uuid, **flow) + (f"  # {flow['owner']}" if comments else "")
