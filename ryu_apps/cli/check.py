"""`ryushift check`"""

from __future__ import annotations

import click

from ryu_apps.cli.inputs import Inputs, input_options
from ryu_apps.cli.options import MANIFESTS, output_option
from ryu_apps.cli.output import counted, print_json, printable, progress


@click.command()
@click.argument("files", nargs=-1, type=MANIFESTS, metavar="FILE...")
@click.option("-f", "--file", "more", multiple=True, type=MANIFESTS, hidden=True)
@input_options
@output_option(default="text")
def check(files: tuple[str, ...], more: tuple[str, ...], inputs: Inputs, output: str) -> None:
    """Validate manifests as one cluster, with no controller.

    A FILE may be a folder, or - for standard input. Errors give exit status 2. Notices, such as
    that a policy is not enforced or that OpenShift 3.11 would read it differently, do not.
    """
    from ryu_apps.intent.differences_from_3_11 import review
    from ryu_apps.kinds import KINDS
    from ryu_apps.resources.kubernetes.pods import Pod
    from ryu_apps.resources.kubernetes.workloads import workload_of
    from ryu_apps.resources.openshift.cluster_network import cluster_network
    from ryu_apps.state.resource import every

    if not (files := files + more):
        raise click.UsageError("Give at least one FILE.")
    cluster, notices, manifests = inputs.load(files, quiet=True, need_workload=False)
    with progress("Checking"):
        notices = list(dict.fromkeys([*notices, *review(cluster)]))
    mode = cluster_network(cluster).mode.short
    counts = {name: count for name, kind in KINDS.items() if (count := cluster.count(every(kind)))}
    if manifests.idle:
        pods = cluster.find(every(Pod))
        counts["Pod"] -= sum(workload_of(cluster, pod) in manifests.idle for pod in pods)
    if output == "json":
        print_json({"mode": mode, "resources": counts, "notices": notices})
        return
    for notice in notices:
        click.echo(f"notice: {printable(notice)}")
    held = (
        counted(count, name, _plural(name, KINDS[name].plural))
        for name, count in counts.items()
        if name not in ("ClusterNetwork", "HostSubnet", "NetNamespace")
    )
    click.echo(f"Valid, in {mode} mode: {', '.join(held)}.")


def _plural(kind: str, plural: str) -> str:
    """The plural with the kind's capitals: ACLs, NetworkPolicies."""
    stem = kind if plural.startswith(kind.lower()) else kind[:-1]
    return stem + plural[len(stem) :]
