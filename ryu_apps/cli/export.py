"""`ryushift export`"""

from __future__ import annotations

import click

from ryu_apps.cli.connection import connect
from ryu_apps.cli.options import output_option
from ryu_apps.cli.output import print_json, print_manifests, progress


@click.command()
@output_option(default="yaml")
def export(output: str) -> None:
    """Print manifests that recreate the cluster, with the same addresses, MACs and VNIDs.

    Use them as a backup, or to move a cluster to another store.

    \b
    ryushift export > cluster.yaml
    ryushift controller --store etcd://127.0.0.1:2379 cluster.yaml
    """
    with progress("Asking the controller"):
        reply = connect().get("/v1/export")
    if output == "json":
        print_json(reply)
    else:
        print_manifests(reply["items"])
