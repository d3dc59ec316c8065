"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

MANIFESTS = click.Path(allow_dash=True, readable=False)


def output_option(*formats: str, default: str = "table") -> Callable[[Command], Command]:
    """`-o`, as `output`: the default, `json`, and any further formats."""
    return click.option(
        "-o",
        "--output",
        type=click.Choice([default, "json", *formats]),
        default=default,
        help="The form of the result; json is what REST returns.",
    )


def files_option(*, required: bool = False) -> Callable[[Command], Command]:
    """`-f`, as `files`."""
    purpose = "Manifests" if required else "Use these manifests, and no controller"
    return click.option(
        "-f",
        "--file",
        "files",
        type=MANIFESTS,
        metavar="FILE",
        multiple=True,
        required=required,
        help=f"{purpose}: a file, a folder, or - for standard input. Repeatable.",
    )


skip_unsupported_option = click.option(
    "--skip-unsupported",
    is_flag=True,
    help="Pass over kinds of network policy that ryushift does not implement.",
)


def namespace_option(purpose: str) -> Callable[[Command], Command]:
    return click.option("-n", "--namespace", metavar="NAMESPACE", help=purpose)


def cluster_options(purpose: str) -> Callable[[Command], Command]:
    """`--kubeconfig` and `--context`, which name a live Kubernetes cluster."""
    path = click.Path(exists=True, dir_okay=False)
    kubeconfig = click.option("--kubeconfig", type=path, metavar="FILE", help=purpose)
    context = click.option(
        "--context",
        metavar="NAME",
        help="The kubeconfig's context to use. Given alone, it is one of kubectl's.",
    )
    return lambda command: kubeconfig(context(command))
