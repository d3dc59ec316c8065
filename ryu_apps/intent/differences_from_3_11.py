"""Where OpenShift 3.11 itself would treat a cluster's policies differently from us."""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE, NAME_LABEL, Namespace
from ryu_apps.resources.kubernetes.network_policies import (
    IngressRule,
    NetworkPolicy,
    Peer,
    PolicyPort,
)
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.kubernetes.workloads import DeploymentConfig
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, Mode, cluster_network
from ryu_apps.resources.openshift.egress_network_policies import EgressNetworkPolicy
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import R, every

FIREWALL_RULES_IN_3_11 = 50
FLOWS_WARNED_OF_IN_3_11 = 1000

_OPENSHIFT_KINDS = (ClusterNetwork, HostSubnet, NetNamespace, EgressNetworkPolicy, DeploymentConfig)
_CLOSES = "and would close the whole namespace to all ingress"


def review(view: View) -> list[str]:
    """One line for each rule that 3.11 reads differently; none unless the input is OpenShift's."""
    if not _is_openshift(view):
        return []
    found = [
        (firewall.key, "spec.egress", f"refuses more than {FIREWALL_RULES_IN_3_11} rules")
        for firewall in _all(view, EgressNetworkPolicy)
        if len(firewall.spec.egress) > FIREWALL_RULES_IN_3_11
    ]
    if cluster_network(view).mode is Mode.NETWORKPOLICY:
        for policy in _all(view, NetworkPolicy):
            found += ((policy.key, *difference) for difference in _differences(view, policy))
    return [f"{key}: {field}: OpenShift 3.11 {does}" for key, field, does in found]


def _all(view: View, kind: type[R]) -> list[R]:
    return sorted(view.find(every(kind)), key=lambda resource: resource.key)


def _is_openshift(view: View) -> bool:
    written = (found for kind in _OPENSHIFT_KINDS for found in view.find(every(kind)))
    marks = (key for found in view.find(every(Namespace)) for key in found.metadata.annotations)
    return not all(map(is_implied, written)) or any(k.startswith("openshift.io/") for k in marks)


def _differences(view: View, policy: NetworkPolicy) -> Iterator[tuple[str, str]]:
    if "Ingress" not in policy.directions:
        yield "spec.policyTypes", "may fail every policy of the namespace over one for egress only"
    else:
        for index, rule in enumerate(policy.spec.ingress):
            yield from _rule_differences(view, policy, rule, f"spec.ingress[{index}]")
    if "Egress" in policy.directions:
        for index in range(len(policy.spec.egress)):
            yield f"spec.egress[{index}]", "ignores egress rules, and leaves egress open"
        if not policy.spec.egress:
            yield "spec.policyTypes", "ignores Egress, and leaves egress open"


def _rule_differences(
    view: View, policy: NetworkPolicy, rule: IngressRule, field: str
) -> Iterator[tuple[str, str]]:
    for index, peer in enumerate(rule.peers):
        if does := _peer_difference(view, peer):
            yield f"{field}.from[{index}]", does
    for index, port in enumerate(rule.ports):
        if does := _port_difference(port):
            yield f"{field}.ports[{index}]", does
    flows = _flows_for(view, policy.namespace, policy.spec.pod_selector) * (len(rule.ports) or 1)
    flows *= sum(_flows_for(view, policy.namespace, p.pod_selector) for p in rule.peers) or 1
    if flows > FLOWS_WARNED_OF_IN_3_11:
        yield field, f"would need {flows:,} flows on a node; late releases skip a policy at 10,000"


def _peer_difference(view: View, peer: Peer) -> str | None:
    namespaces = peer.namespace_selector
    if peer.ip_block:
        return "lets an ipBlock match nobody"
    if namespaces and peer.pod_selector:
        return "lets a peer with both namespaceSelector and podSelector match nobody"
    if not namespaces:
        return None
    if NAME_LABEL in (*namespaces.match_labels, *(r.key for r in namespaces.match_expressions)):
        return f"does not give namespaces the label {NAME_LABEL}"
    if namespaces.matches(view.require(Namespace, DEFAULT_NAMESPACE).metadata.labels):
        return f"also admits nodes and the outside here, as they pass for {DEFAULT_NAMESPACE}"
    return None


def _port_difference(port: PolicyPort) -> str | None:
    if isinstance(port.port, str):
        return f"has no named ports, {_CLOSES}"
    if port.port is None:
        return f"needs a port's number, {_CLOSES}"
    if port.protocol == "SCTP":
        return "has no SCTP"
    if port.end_port not in (None, port.port):
        return f"has no endPort, and opens only port {port.port}"
    return None


def _flows_for(view: View, namespace: str, selector: Selector | None) -> int:
    """3.11 has a flow for each pod that a selector picks, or one for the whole namespace."""
    if not selector or selector.selects_all:
        return 1
    pods = (pod for lookup in selector.pod_lookups(namespace, view) for pod in view.find(lookup))
    return sum(selector.matches(pod.metadata.labels) for pod in pods)
