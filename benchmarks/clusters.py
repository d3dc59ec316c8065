"""Manifests for clusters of any size."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

Manifest = dict[str, Any]

NODES = 40
APPS = 10
"""In each namespace. A pod's `app` label names one, and every pod has the label `tier: web`."""


def as_list(manifests: Iterable[Manifest]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(manifests)})


def network(host_bits: int) -> Manifest:
    return {
        "apiVersion": "network.openshift.io/v1",
        "kind": "ClusterNetwork",
        "metadata": {"name": "default"},
        "clusterNetworks": [{"CIDR": "10.128.0.0/14", "hostSubnetLength": host_bits}],
    }


def node(number: int) -> Manifest:
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"node-{number}"}}


def pod(namespace: str, name: str, node: str, app: str, port: str = "") -> Manifest:
    metadata = {"namespace": namespace, "name": name, "labels": {"app": app, "tier": "web"}}
    if port:
        metadata["annotations"] = {"ryushift.io/port": port}
    spec = {"nodeName": node, "containers": [{"name": "web", "ports": [{"containerPort": 80}]}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def cluster(pods: int, namespaces: int, nodes: int = NODES) -> Iterator[Manifest]:
    """Nodes and namespaces fill in order, so `node-1` holds the pods of `ns-0`."""
    yield from map(node, range(1, nodes + 1))
    for number in range(pods):
        namespace, home = f"ns-{number * namespaces // pods}", f"node-{number * nodes // pods + 1}"
        yield pod(namespace, f"pod-{number}", home, f"app-{number % APPS}")


def deployment(namespace: str, app: str, replicas: int) -> Manifest:
    template = pod(namespace, "", "", app)
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": app},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": app}},
            "template": {
                "metadata": {"labels": template["metadata"]["labels"]},
                "spec": {"containers": template["spec"]["containers"]},
            },
        },
    }


def service(namespace: str, name: str = "web", **labels: str) -> Manifest:
    spec = {"selector": labels, "ports": [{"port": 80}]}
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}


def peer(namespace: str, **labels: str) -> Manifest:
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "podSelector": {"matchLabels": labels},
    }


def policy(
    namespace: str, name: str, targets: dict[str, str], peers: list[Manifest], port: int = 80
) -> Manifest:
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "podSelector": {"matchLabels": targets},
            "ingress": [{"from": peers, "ports": [{"port": port}]}],
        },
    }


def app_policies(namespaces: int) -> Iterator[Manifest]:
    """One for each app, which admits the next app, and its namesake in the next namespace."""
    for number in range(namespaces):
        for app in range(APPS):
            peers = [
                peer(f"ns-{number}", app=f"app-{(app + 1) % APPS}"),
                peer(f"ns-{(number + 1) % namespaces}", app=f"app-{app}"),
            ]
            yield policy(f"ns-{number}", f"app-{app}", {"app": f"app-{app}"}, peers, 8000 + app)
