"""The list of checks, and the lint that runs them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ryu_apps.analysis.lint import exposure, isolation, needless, selectors, tiers
from ryu_apps.analysis.lint.findings import Finding, field_text
from ryu_apps.analysis.lint.scope import Scope
from ryu_apps.intent.rules import Side
from ryu_apps.kinds import KINDS
from ryu_apps.resources.external_hosts import RYUSHIFT_API
from ryu_apps.resources.kubernetes.owners import owner_keys
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.manifests.lines import locate
from ryu_apps.sources.manifests.reader import Manifests
from ryu_apps.sources.manifests.versions import is_removed
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import Key, every

IGNORE_ANNOTATION = "lint.ryushift.io/ignore"
"""On a resource: the names of the checks that are to pass over it, with commas between."""


class Check(NamedTuple):
    name: str
    summary: str
    find: Callable[[Scope], Iterable[Finding]]
    needs_pods: bool = True
    """Whether it is left out where the input has no pod, and so nothing could match."""


def refused_versions(scope: Scope) -> Iterator[Finding]:
    for key, place in scope.manifests.places.items():
        given, ours = place.api_version, KINDS[key.kind].api_version
        if is_removed(key.kind, given) or (not given and ours != RYUSHIFT_API):
            problem = f"{key.kind} of {given}" if given else "manifest with no apiVersion"
            yield Finding(
                key,
                ("apiVersion",),
                f"today's clusters refuse a {problem}",
                f"Write apiVersion: {ours}.",
            )


# fmt: off
CHECKS = (
    Check("unmatched-selector", "A selector matches nothing.", selectors.unmatched_selectors),
    Check("unmatched-port", "No pod has a port of this name.", selectors.unmatched_ports),
    Check("split-peer", "Two peers were probably meant as one.", selectors.split_peers),
    Check("needless-rule", "Other rules allow all that this does.", needless.needless_rules, False),
    Check("equal-priority", "Two admin policies of one priority disagree.",
          tiers.equal_priorities, False),
    Check("overridden-policy", "An admin rule overrides a NetworkPolicy.",
          tiers.overridden_policies),
    Check("no-ingress-policy", "Anybody may connect to a workload.",
          partial(isolation.without_policy, Side.INGRESS)),
    Check("no-egress-policy", "A workload may connect to anything.",
          partial(isolation.without_policy, Side.EGRESS)),
    Check("no-dns", "Egress policy cuts a workload off from DNS.", isolation.without_dns),
    Check("closed-service", "Policy closes a Service's pods.", exposure.closed_services),
    Check("closed-route", "Policy keeps the router from a route's pods.", exposure.closed_routes),
    Check("masqueraded-allowlist", "An ipBlock never sees the client's address.",
          exposure.masqueraded_allowlists),
    Check("refused-version", "A cluster would refuse the apiVersion.", refused_versions, False),
)
# fmt: on


class Result(NamedTuple):
    """A finding, as it is reported."""

    file: str
    line: int
    check: str
    resource: str
    field: str
    message: str
    mend: str


def lint(
    cluster: Cluster, manifests: Manifests, ignored: Collection[str] = ()
) -> tuple[list[Result], list[str]]:
    """The findings, by file and line, and notices of what was not checked."""
    scope, has_pods = Scope(cluster, manifests), bool(cluster.count(every(Pod)))
    found = [
        (check.name, finding)
        for check in CHECKS
        if check.name not in ignored and (has_pods or not check.needs_pods)
        for finding in dict.fromkeys(check.find(scope))
        if finding.resource in manifests.places
        and finding.resource in manifests.resources
        and check.name not in _ignored_by(manifests, finding.resource)
    ]
    locations = locate(manifests.places, [(one.resource, one.field) for _, one in found])
    results = [
        Result(*where, name, _title(manifests, key), field_text(field), message, mend)
        for where, (name, (key, field, message, mend)) in zip(locations, found, strict=True)
    ]
    unchecked = "the input has no workload, so no selector or port was checked"
    return sorted(results, key=lambda one: one[:2]), [unchecked] * bool(
        scope.policy_rules and not has_pods
    )


def _ignored_by(manifests: Manifests, key: Key) -> list[str]:
    return (
        manifests.resources[key]
        .metadata.annotations.get(IGNORE_ANNOTATION, "")
        .replace(",", " ")
        .split()
    )


def _title(manifests: Manifests, key: Key) -> str:
    """A custom workload is named as it was written, and not as the ReplicaSet that holds it."""
    is_custom = manifests.places[key].kind not in ("", key.kind)
    return str(owner_keys(manifests.resources[key])[0] if is_custom else key)
