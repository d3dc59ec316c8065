"""`ryushift delete`"""

from __future__ import annotations

from typing import Any

import click

from ryu_apps.cli.connection import connect
from ryu_apps.cli.options import namespace_option
from ryu_apps.cli.output import progress
from ryu_apps.cli.paths import resource_path
from ryu_apps.cli.writes import report, write_options


@click.command()
@click.argument("kind")
@click.argument("name")
@namespace_option("The namespace, if NAME does not give it.")
@write_options
def delete(kind: str, name: str, namespace: str | None, output: str, **query: Any) -> None:
    """Delete a resource. NAME may be NAMESPACE/NAME.

    \b
    ryushift delete pod red/web
    ryushift delete netpol deny-all -n shop
    """
    from ryu_apps.kinds import kind_named

    path = resource_path(kind_named(kind), name, namespace)
    with progress("Deleting"):
        written = connect().delete(path, **query)
    report(written, output, dry_run=query["dry_run"])
