"""`ryushift migrate`"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from ryu_apps.cli.connection import connect, load_files
from ryu_apps.cli.options import MANIFESTS, files_option, output_option, skip_unsupported_option
from ryu_apps.cli.output import counted, print_json, print_manifests, progress, remark
from ryu_apps.errors import RyushiftError

_MOST_DIFFERENCES = 50
_PLURALS = {
    "NetworkPolicy": "NetworkPolicies",
    "EgressFirewall": "EgressFirewalls",
    "EgressIP": "EgressIPs",
}
_REQUIRED: dict[str, dict[str, Any]] = {
    "NetworkPolicy": {"podSelector": {}},
    "EgressFirewall": {"egress": []},
}


@click.command()
@click.argument("more", nargs=-1, type=MANIFESTS, metavar="[FILE]...")
@files_option()
@click.option(
    "--whole",
    is_flag=True,
    help="Print the whole migrated cluster, for `lab up`, `apply --prune` or `reach --against`.",
)
@skip_unsupported_option
@output_option(default="yaml")
def migrate(
    more: Sequence[str], files: Sequence[str], whole: bool, skip_unsupported: bool, output: str
) -> None:
    """Print the NetworkPolicies, EgressFirewalls and EgressIPs that equal an SDN cluster.

    They replace its tenants, EgressNetworkPolicies and egress IPs. What has no equivalent goes to
    standard error. If any connection would open or close, the exit status is 1.

    \b
    oc get -A -o yaml clusternetworks,hostsubnets,netnamespaces,egressnetworkpolicies > sdn.yaml
    ryushift migrate sdn.yaml > ovn.yaml
    """
    from ryu_apps.analysis import migrate as analysis
    from ryu_apps.kinds import KINDS, from_manifest, manifest
    from ryu_apps.state.cluster import Cluster
    from ryu_apps.state.resource import every

    if files := (*files, *more):
        cluster = load_files(files, skip_unsupported=skip_unsupported)
    else:
        cluster = Cluster(map(from_manifest, connect().get("/v1/export")["items"]))
    with progress("Comparing every connection"):
        result = analysis.migrate(cluster)
    if whole:
        kinds = (result.cluster.find(every(kind)) for kind in KINDS.values())
        items = [manifest(one) for kind in kinds for one in sorted(kind, key=lambda r: r.key)]
    else:
        items = [_for_kubernetes(manifest(one)) for one in result.resources]
    _print(items, output)
    for heading, lines in (("to do", result.steps), ("no equivalent", result.without_equivalent)):
        for line in lines:
            remark(f"{heading}: {line}")
    if found := result.differences:
        lines = [f"{'opens' if o else 'closes'}: {a} -> {b}" for a, b, o in found]
        if (rest := len(lines) - _MOST_DIFFERENCES) > 0:
            lines[_MOST_DIFFERENCES:] = [f"and {rest:,} more"]
        raise RyushiftError("\n  ".join(["the result is not equivalent", *lines]))
    counts = Counter(one.key.kind for one in result.resources)
    made = ", ".join(counted(counts[kind], kind, plural) for kind, plural in _PLURALS.items())
    remark(f"{made}. Proved: no connection of these namespaces opens or closes, on any port.")


def _for_kubernetes(item: dict[str, Any]) -> dict[str, Any]:
    """Without our status, and with the empty fields that Kubernetes wants written out."""
    spec = {**_REQUIRED.get(item["kind"], {}), **item["spec"]}
    return {key: item[key] for key in ("apiVersion", "kind", "metadata")} | {"spec": spec}


def _print(items: list[dict[str, Any]], output: str) -> None:
    if output == "json":
        print_json({"apiVersion": "v1", "kind": "List", "items": items})
    else:
        print_manifests(items)
