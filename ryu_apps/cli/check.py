"""`ryushift check`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ryu_apps.cli.inputs import Inputs, input_options
from ryu_apps.cli.options import MANIFESTS, output_option
from ryu_apps.cli.output import counted, print_json, printable, progress

if TYPE_CHECKING:
    from ryu_apps.cli.inputs import Loaded


def _check_names(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    from ryu_apps.analysis.lint.checks import CHECKS
    from ryu_apps.resources.fields import suggestion

    known = [one.name for one in CHECKS]
    names = [name for text in given for name in text.replace(",", " ").split()]
    for name in (name for name in names if name not in known):
        hint = suggestion(name, known) or f"; the checks are {', '.join(known)}"
        raise click.BadParameter(f"there is no check {name!r}{hint}")
    return names


@click.command()
@click.argument("files", nargs=-1, type=MANIFESTS, metavar="FILE...")
@click.option("-f", "--file", "more", multiple=True, type=MANIFESTS, hidden=True)
@click.option("--strict", is_flag=True, help="Exit with status 1 if there are findings.")
@click.option(
    "--ignore",
    metavar="CHECK",
    multiple=True,
    callback=_check_names,
    help="Leave out this check, such as no-egress-policy. Repeatable.",
)
@input_options
@output_option("sarif", default="text")
def check(
    files: tuple[str, ...],
    more: tuple[str, ...],
    strict: bool,
    ignore: list[str],
    inputs: Inputs,
    output: str,
) -> None:
    """Validate manifests as one cluster and lint their policies, with no controller.

    A FILE may be a folder, a kustomization, a Helm chart, or - for standard input. Errors give
    exit status 2. Findings, such as a selector that matches nothing, give 1 with --strict.
    """
    from ryu_apps.analysis.lint.checks import lint
    from ryu_apps.cli.check_forms import finding_lines, sarif
    from ryu_apps.intent.differences_from_3_11 import review
    from ryu_apps.kinds import KINDS
    from ryu_apps.resources.openshift.cluster_network import cluster_network

    if not ((files := files + more) or inputs.is_live):
        raise click.UsageError("Give at least one FILE, or --kubeconfig.")
    inputs.are_given(files)
    loaded = inputs.load(files, quiet=True)
    with progress("Checking"):
        findings, unchecked = lint(loaded.cluster, loaded.manifests, ignore)
        notices = list(dict.fromkeys([*loaded.notices, *review(loaded.cluster), *unchecked]))
    mode, counts = cluster_network(loaded.cluster).mode.short, _counts(loaded)
    if output == "json":
        listed = [finding._asdict() for finding in findings]
        print_json({"mode": mode, "resources": counts, "notices": notices, "findings": listed})
    elif output == "sarif":
        print_json(sarif(findings, notices))
    else:
        lines = [f"notice: {printable(notice)}" for notice in notices]
        lines += finding_lines(findings)
        held = (
            counted(count, name, _plural(name, KINDS[name].plural))
            for name, count in counts.items()
            if name not in ("ClusterNetwork", "HostSubnet", "NetNamespace")
        )
        found = f" {counted(len(findings), 'finding')}." if findings else ""
        click.echo("\n".join([*lines, f"Valid, in {mode} mode: {', '.join(held)}.{found}"]))
    if strict and findings:
        raise click.exceptions.Exit(1)


def _counts(loaded: Loaded) -> dict[str, int]:
    """The number of each kind, without the pods that only stand for an idle workload."""
    from ryu_apps.kinds import KINDS
    from ryu_apps.resources.kubernetes.pods import Pod
    from ryu_apps.resources.kubernetes.workloads import workload_of
    from ryu_apps.state.resource import every

    cluster, idle = loaded.cluster, loaded.manifests.idle
    counts = {name: cluster.count(every(kind)) for name, kind in KINDS.items()}
    if idle:
        counts["Pod"] -= sum(workload_of(cluster, pod) in idle for pod in cluster.find(every(Pod)))
    return {name: count for name, count in counts.items() if count}


def _plural(kind: str, plural: str) -> str:
    """The plural with the kind's capitals: ACLs, NetworkPolicies."""
    stem = kind if plural.startswith(kind.lower()) else kind[:-1]
    return stem + plural[len(stem) :]
