"""`ryushift apply`"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import click

from ryu_apps.cli.connection import connect
from ryu_apps.cli.options import files_option, namespace_option, skip_unsupported_option
from ryu_apps.cli.output import progress
from ryu_apps.cli.writes import report, write_options
from ryu_apps.errors import SwitchError, UnavailableError
from ryu_apps.lab.registry import all_running

_LINKED_KINDS = ("Node", "HostSubnet", "ExternalHost")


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
        written = (api := connect()).apply(files, **query)
    report(written, output, dry_run=query["dry_run"])
    changes_links = any(one["kind"] in _LINKED_KINDS for one in written["changed"])
    if changes_links and query["wait"] and not query["dry_run"]:
        _confirm_links(api.url)


def _confirm_links(url: str) -> None:
    """Fail if a lab on this controller cannot shape its links as the cluster now asks."""
    for record in all_running():
        if record.url == url:
            from ryu_apps.lab.handle import Lab

            with suppress(UnavailableError):  # the lab is another user's, or has just ended
                problem = Lab(record).inventory().link_problem
                if problem:
                    raise SwitchError(f"the change is committed, but lab {record.name} {problem}")
