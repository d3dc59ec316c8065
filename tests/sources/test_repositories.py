"""Folders in the shapes of well-known repositories, read as they are."""

import json

import pytest

from tests.support.checkouts import app, deployment, loaded, policies, policy, run, workloads, write
from tests.support.checkouts import here as here
from tests.support.checkouts import renderers as renderers
from tests.support.writing import of, workload

pytestmark = pytest.mark.usefixtures("here", "renderers")


def service(path, port, **spec):
    selector = {"app": path.rpartition("/")[2]}
    return of("Service", path, spec={"selector": selector, "ports": [{"port": port}], **spec})


def admitting(path, client, **spec):
    peers = [{"from": [{"podSelector": app(client)}]}] if client else [{}]
    return policy(path, app(path.rpartition("/")[2]), ingress=peers, **spec)


def custom(version, kind, name, **spec):
    metadata = {"name": name, "namespace": "monitoring"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def findings(*arguments):
    found = json.loads(run("check", *arguments, "-o", "json"))["findings"]
    return [(one["file"], one["check"]) for one in found]


def test_a_monitoring_stack_whose_operator_makes_the_pods():
    leaving = {"policyTypes": ["Ingress", "Egress"], "egress": [{}]}
    schema = {"properties": {"spec": {"containers": {"enum": ["=", "!="]}}}}
    on_nodes = {"hostNetwork": True, "nodeSelector": {"kubernetes.io/os": "linux"}}
    roles = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleList"}
    write({
        "manifests/setup/crd.yaml": custom(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", "a", versions=[schema]
        ),
        "manifests/setup/namespace.yaml": of("Namespace", "monitoring"),
        "manifests/prometheus.yaml": (
            custom("monitoring.coreos.com/v1", "Prometheus", "k8s", replicas=2),
            service("monitoring/prometheus", 9090),
            admitting("monitoring/prometheus", "grafana", **leaving),
        ),
        "manifests/roles.yaml": roles | {"items": [{"metadata": {"name": "system:reader"}}]},
        "manifests/grafana.yaml": (
            deployment("monitoring/grafana"),
            admitting("monitoring/grafana", "prometheus", **leaving),
        ),
        "manifests/exporter.yaml": (
            workload("DaemonSet", "monitoring/exporter", {"app": "exporter"}, on_nodes),
            service("monitoring/exporter", 9100, clusterIP="None"),
            admitting("monitoring/exporter", "prometheus"),
        ),
    })  # fmt: skip
    assert findings("manifests") == [("manifests/exporter.yaml", "unmatched-selector")]


def test_bases_within_bases_beside_their_rendered_copies():
    parts = {"server": None, "repo": "server", "redis": "server"}
    for name, client in parts.items():
        write({
            f"manifests/base/{name}/kustomization.yaml": {"resources": ["all.yaml"]},
            f"manifests/base/{name}/all.yaml": (deployment(name), admitting(name, client)),
        })  # fmt: skip
    write({
        "manifests/base/kustomization.yaml": {"resources": [f"./{name}" for name in parts]},
        "manifests/cluster-install/kustomization.yaml": {"resources": ["../base"]},
        "manifests/install.yaml": tuple(map(deployment, parts)),
    })  # fmt: skip
    offered = [line.split()[0] for line in run("check", ".", status=2).splitlines()[1:]]
    assert offered == ["manifests", "manifests/base", "manifests/cluster-install"]
    found = loaded("manifests/cluster-install", namespace="cd")
    assert sorted(policies(found)) == ["cd/redis", "cd/repo", "cd/server"]
    assert findings("manifests/cluster-install", "--ignore", "no-egress-policy") == []


def test_a_shop_whose_policies_are_an_optional_component():
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
    front = deployment("frontend"), service("frontend", 80, type="LoadBalancer")
    write({
        "skaffold.yaml": {"apiVersion": "skaffold/v3", "kind": "Config", "metadata": {"name": "a"}},
        "kustomize/kustomization.yaml": {"resources": ["base"], "components": None},
        "kustomize/base/kustomization.yaml": {"resources": ["shop.yaml"]},
        "kustomize/base/shop.yaml": (*front, deployment("cart"), service("cart", 7070)),
        "kustomize/components/policies/kustomization.yaml": component | {"resources": ["p.yaml"]},
        "kustomize/components/policies/p.yaml": (policy("deny"), admitting("frontend", None)),
        "kustomize/tests/closed/kustomization.yaml": {
            "resources": ["../../base"], "components": ["../../components/policies"]
        },
    })  # fmt: skip
    plain = loaded("kustomize")
    assert (len(workloads(plain)), policies(plain)) == (2, [])
    assert findings("kustomize/tests/closed", "--ignore", "no-egress-policy") == [
        ("kustomize/base/shop.yaml", "closed-service")
    ]
