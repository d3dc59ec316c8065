"""AdminNetworkPolicy, whose CRD is no part of Kubernetes or of ryushift."""

from tests.kubernetes.rig.cluster import Cluster
from tests.kubernetes.rig.workloads import Namespace, manifest, selector

GROUP = "policy.networking.k8s.io"
PLURAL = "adminnetworkpolicies"


def define(cluster: Cluster) -> None:
    """Add the kind, with no schema."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True}
    spec = {
        "group": GROUP,
        "scope": "Cluster",
        "names": {"kind": "AdminNetworkPolicy", "plural": PLURAL},
        "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
    }
    name = f"{PLURAL}.{GROUP}"
    definition = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec)
    definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, for tests"}
    cluster.apply(definition)
    cluster.kubectl("wait", "--for=condition=Established", f"crd/{name}")


def admin_policy(namespace: Namespace, app: str, actions: dict[int, str]) -> dict:
    """For each port, what is done with traffic from any pod to an app."""
    pods = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "podSelector": selector(app),
    }
    ingress = [
        {
            "action": action,
            "from": [{"namespaces": {}}],
            "ports": [{"portNumber": {"protocol": p, "port": port}} for p in ("TCP", "UDP")],
        }
        for port, action in actions.items()
    ]
    spec = {"priority": 10, "subject": {"pods": pods}, "ingress": ingress}
    return manifest(f"{GROUP}/v1alpha1", "AdminNetworkPolicy", namespace.name, spec)
