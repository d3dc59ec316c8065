"""`ryushift apply`"""

from __future__ import annotations

from typing import Any

import click

from ryu_apps.cli.connection import connect
from ryu_apps.cli.options import files_option, namespace_option, skip_unsupported_option
from ryu_apps.cli.output import progress
from ryu_apps.cli.writes import report, write_options


@click.command()
@files_option(required=True)
@namespace_option("The namespace of manifests that name none.")
@click.option(
    "--prune", is_flag=True, help="Also delete what the files leave out; with -n, only there."
)
@skip_unsupported_option
@write_options
def apply(files: tuple[str, ...], output: str, **query: Any) -> None:
    """Create or update resources from manifests, all or nothing.

    \b
    ryushift apply -f shop.yaml -f policies/
    kubectl get pods,networkpolicies -o yaml | ryushift apply -f -
    """
    with progress("Applying", files):
        written = connect().apply(files, **query)
    report(written, output, dry_run=query["dry_run"])
