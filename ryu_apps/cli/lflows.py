"""`ryushift lflows`"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import click

from ryu_apps.cli.connection import connect, load_files
from ryu_apps.cli.options import files_option, output_option, skip_unsupported_option
from ryu_apps.cli.output import print_json, progress, remark
from ryu_apps.errors import NotFoundError

_Listing = Iterator[Any]
"""Pieces of text, which are printed as they come, or the items for JSON."""
_Names = Callable[[], list[str]]
"""Gives the name of every datapath."""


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
        listing, names = _asked(datapath, as_json, comments)
    with progress("Compiling"):
        first = list(islice(listing, None if as_json else 1))
    if datapath is not None and not first:
        from ryu_apps.resources.fields import shown, suggestion

        hint = suggestion(datapath, names())
        raise NotFoundError(f"there is no logical switch or router {shown(datapath)}{hint}")
    if as_json:
        print_json({"items": first})
    elif first:
        for piece in chain(first, listing):
            click.echo(piece, nl=False)
    else:
        remark("No logical switches or routers.")


def _asked(datapath: str | None, as_json: bool, comments: bool) -> tuple[_Listing, _Names]:
    api = connect()

    def listing() -> _Listing:
        if as_json:
            yield from api.get("/v1/logical-flows", datapath=datapath)["items"]
        else:
            yield from api.download("/v1/logical-flows/text", datapath=datapath, comments=comments)

    return listing(), lambda: [one["name"] for one in api.get("/v1/datapath-bindings")["items"]]


def _compiled(
    files: tuple[str, ...],
    skip_unsupported: bool,
    datapath: str | None,
    as_json: bool,
    comments: bool,
) -> tuple[_Listing, _Names]:
    from msgspec import to_builtins

    from ryu_apps.api.southbound import datapaths, flow_entries, flow_text

    cluster = load_files(files, skip_unsupported=skip_unsupported)
    listing: _Listing = (
        map(to_builtins, flow_entries(cluster, datapath))
        if as_json
        else map(str.encode, flow_text(cluster, datapath, comments=comments))
    )
    return listing, lambda: [one.name for one in datapaths(cluster)]
