"""Kinds that we do not judge, though they bear on traffic."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

_GOVERNING = (
    r"\w*(NetworkPolicy|EgressFirewall|UserDefinedNetwork)\..*",
    r"\w*Policy\..*(calico|cilium|antrea).*",
    r"(AuthorizationPolicy|PeerAuthentication|Policy|\w*RbacConfig|Sidecar)\..*\.istio\.io",
    r"ServiceMeshPolicy\..*maistra\.io",
    r"(\w*Authorization\w*|Server|EgressNetwork)\.policy\.linkerd\.io",
    r"\w*(TrafficPermission|Passthrough)\.kuma\.io",
    r"(ServiceIntentions|TrafficPermissions)\..*consul\.hashicorp\.com",
    r"TrafficTarget\.access\.smi-spec\.io",
    r"\w*ClientIntents\.k8s\.otterize\.com",
    r"SecurityGroupPolicy\.vpcresources\.k8s\.aws",
    r"SecurityGroup\.kubeovn\.io",
    r"SecurityPolicy\..*(nsx\.vmware\.com|envoyproxy\.io)",
    r"Nv\w*SecurityRule\.neuvector\.com",
    r"KubeArmor\w*Policy\.security\.kubearmor\.com",
    r"IngressNodeFirewall\.ingressnodefirewall\.openshift\.io",
    r"HostEndpoint\..*projectcalico\.org",
)
_STEERING = (
    r"\w+\.(.*\.istio\.io|.*linkerd\.io|kuma\.io|.*consul\.hashicorp\.com|.*smi-spec\.io)",
    r"(\w*Route|Gateway|\w*Policy)\.gateway\.networking\..*",
    r"(IngressRoute\w*|Middleware\w*)\.traefik\..*",
    r"HTTPProxy\.projectcontour\.io",
    r"\w*Mapping\.getambassador\.io",
    r"(VirtualServer\w*|TransportServer)\.k8s\.nginx\.org",
    r"(Egress\w+|AdminPolicyBasedExternalRoute)\.k8s\.ovn\.org",
    r"NetworkAttachmentDefinition\.k8s\.cni\.cncf\.io",
)


@lru_cache(maxsize=256)
def governs(kind: str, group: str) -> bool:
    """Whether a kind can refuse a connection, so that an answer without it may be wrong."""
    return bool(re.fullmatch("|".join(_GOVERNING), f"{kind}.{group}", re.IGNORECASE))


@lru_cache(maxsize=256)
def steers(kind: str, group: str) -> bool:
    """Whether a kind redirects connections or lets them in, without refusing any."""
    return bool(re.fullmatch("|".join(_STEERING), f"{kind}.{group}"))


def embedded_policy(value: Any) -> str | None:
    """The kind of a policy within a spec, such as one that Kyverno would generate."""
    if isinstance(value, dict):
        kind, version = value.get("kind"), value.get("apiVersion")
        whole = (
            isinstance(kind, str)
            and isinstance(version, str)
            and value.keys() & {"spec", "data", "clone"}
        )
        if whole and governs(kind, str(version).rpartition("/")[0]):
            return kind
        value = list(value.values())
    return (
        next(filter(None, map(embedded_policy, value)), None) if isinstance(value, list) else None
    )
