"""Checks each workload: that some policy governs it, and that its egress leaves it DNS."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.analysis.lint.findings import Finding, field_of, listed
from ryu_apps.analysis.lint.scope import Scope
from ryu_apps.analysis.lint.selectors import idle_policies
from ryu_apps.intent.address_sets import ALL_PODS, AddressSet, Blocks
from ryu_apps.intent.rules import Decision, Rule, Side, Tier
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.state.resource import Key, every
from ryu_apps.state.spans import address_span, common, merged

_PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
_NODE_LOCAL_DNS = "169.254.20.10/32"


def without_policy(side: Side, scope: Scope) -> Iterator[Finding]:
    if cluster_network(scope.cluster).mode is not Mode.NETWORKPOLICY:
        return
    # The finding about a policy that selects nothing names the workloads that it may have missed.
    mistaken = {
        key.namespace for key, pods in idle_policies(scope).items() if not scope.host_members(pods)
    }
    anybody = "anybody may connect to it" if side is Side.INGRESS else "it may connect to anything"
    for workload, pods in scope.workloads.items():
        if workload.namespace in mistaken or workload not in scope.written:
            continue
        if not all(any(map(_isolates, scope.rules_governing(pod, side))) for pod in pods):
            yield Finding(
                scope.written[workload],
                (),
                f"no {side.value} policy selects {workload.path}, so {anybody}",
                f"Add a NetworkPolicy in {workload.namespace} that selects it, with "
                f"policyTypes: [{side.value.capitalize()}] and a rule for what it needs.",
            )


def _isolates(rule: Rule) -> bool:
    """Whether a rule denies whatever no other allows."""
    denies = rule.action is Decision.DENY and rule.tier is not Tier.TENANCY
    return denies and not rule.ports and (not rule.peers or ALL_PODS in rule.peers)


def without_dns(scope: Scope) -> Iterator[Finding]:
    platform, network = scope.platform, cluster_network(scope.cluster)
    given = scope.cluster.find(every(Pod, platform.dns.namespace))
    dns = next(filter(platform.is_dns, given), platform.dns)
    ranges = merged(map(address_span, _PRIVATE if is_implied(network) else network.cidrs))

    def holds_dns(addresses: AddressSet) -> bool | None:
        if isinstance(addresses, Blocks) and _NODE_LOCAL_DNS not in addresses.cidrs:
            return None if common(merged(map(address_span, addresses.cidrs)), ranges) else False
        return scope.is_in(addresses, dns)

    cut_off: dict[Key, tuple[Rule, list[str]]] = {}
    for workload, pods in scope.workloads.items():
        for pod in pods:
            if platform.is_dns(pod) or scope.admits(
                pod, Side.EGRESS, holds_dns, "UDP", platform.dns_port, dns
            ):
                continue
            # The mend belongs in the policy that lists the pod's other needs, if there is one.
            rules = [
                r
                for r in scope.rules_governing(pod, Side.EGRESS)
                if r.source in scope.manifests.places
            ]
            if rule := max(rules, key=_names_dns_port, default=None):
                cut_off.setdefault(rule.source, (rule, []))[1].append(workload.path)

    [(label, value)] = platform.dns.metadata.labels.items()
    mend = (
        f"Allow egress on UDP and TCP {platform.dns_port} to the pods with {label}={value} in "
        f"{platform.dns.namespace}."
    )
    if platform.dns_port != 53:
        mend += " Policy sees the pods' port, and not their Service's 53."
    for key, (rule, workloads) in cut_off.items():
        field = field_of(rule) if _names_dns_port(rule) or not rule.name else field_of(rule)[:2]
        yield Finding(key, field, f"{listed(workloads)} cannot reach the cluster's DNS", mend)


def _names_dns_port(rule: Rule) -> bool:
    return any(ports.first in (53, 5353) for ports in rule.ports)
