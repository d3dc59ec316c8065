"""Checks each workload: that some policy governs it, and that its egress leaves it DNS."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from ryu_apps.analysis.lint.findings import Finding, field_of, listed
from ryu_apps.analysis.lint.scope import Scope, looks_of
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
    risk = "which anybody may reach" if side is Side.INGRESS else "which may reach anything"
    # Pods with no owner and the same labels are one workload in all but name.
    alike: dict[Hashable, list[Key]] = {}
    for workload, pods in scope.workloads.items():
        if workload.namespace not in mistaken and workload in scope.written:
            looks = looks_of(pods[0]) if workload.kind == "Pod" else workload
            alike.setdefault(looks, []).append(workload)
    for workloads in alike.values():
        pods = scope.workloads[first := workloads[0]]
        if not all(any(map(_isolates, scope.rules_governing(pod, side))) for pod in pods):
            yield Finding(
                scope.written[first],
                (),
                f"no {side.value} policy selects {listed(one.path for one in workloads)}, {risk}",
                f"Add a NetworkPolicy in {first.namespace} that selects it, with "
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
            if rule := _to_mend(scope.rules_governing(pod, Side.EGRESS), holds_dns):
                cut_off.setdefault(rule.source, (rule, []))[1].append(workload.path)

    [(label, value)] = platform.dns.metadata.labels.items()
    mend = (
        f"Allow egress on UDP and TCP {platform.dns_port} to the pods with {label}={value} in "
        f"{platform.dns.namespace}."
    )
    if platform.dns_port != 53:
        mend += " Policy sees the pods' port, and not their Service's 53."
    for key, (rule, workloads) in cut_off.items():
        is_at_fault = _names_dns_port(rule) or rule.action is Decision.DENY
        field = field_of(rule) if is_at_fault else field_of(rule)[:2]
        yield Finding(key, field, f"{listed(workloads)} cannot reach the cluster's DNS", mend)


def _to_mend(rules: list[Rule], holds_dns: Callable[[AddressSet], bool | None]) -> Rule | None:
    """In the tier that denies DNS: the rule that tries to allow it, or else the first."""
    denies = (rule for rule in rules if rule.action is Decision.DENY)
    deny = next(
        (rule for rule in denies if not rule.peers or any(map(holds_dns, rule.peers))), None
    )
    if deny and deny.tier is Tier.NAMESPACE:
        return max((rule for rule in rules if rule.tier is deny.tier), key=_names_dns_port)
    return deny


def _names_dns_port(rule: Rule) -> bool:
    return any(ports.first in (53, 5353) for ports in rule.ports)
