"""Objects for an API server that has no kubelets, and controllers that follow it."""

import re

from tests.support.controller import Controller
from tests.support.waiting import eventually

READER = """
kind: ClusterRole
apiVersion: rbac.authorization.k8s.io/v1
metadata: {name: reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}]
---
kind: ClusterRoleBinding
apiVersion: rbac.authorization.k8s.io/v1
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects:
- {kind: Group, name: readers}
- {kind: Group, name: "system:serviceaccounts:default"}
"""


def add_node(plane, name, address, pod_cidr=None):
    node = {"metadata": {"name": name}, "spec": {"podCIDR": pod_cidr}}
    node["status"] = {"addresses": [{"type": "InternalIP", "address": address}]}
    plane.request("POST", "/api/v1/nodes", node)


def add_namespace(plane, name, **annotations):
    metadata = {"name": name, "annotations": annotations}
    plane.request("POST", "/api/v1/namespaces", {"metadata": metadata})


def add_pod(plane, path, node=None, address=None, **annotations):
    """Its label `app` is its name. Returns its UID."""
    namespace, name = path.split("/")
    metadata = {"name": name, "labels": {"app": name}, "annotations": annotations}
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "none"}]}
    pods = f"/api/v1/namespaces/{namespace}/pods"
    created = plane.request("POST", pods, {"metadata": metadata, "spec": spec})
    if address:
        status = {"phase": "Running", "podIP": address}
        status["conditions"] = [{"type": "Ready", "status": "True"}]
        plane.request("PATCH", f"{pods}/{name}/status", {"status": status})
    return created["metadata"]["uid"]


def remove_pod(plane, path):
    namespace, name = path.split("/")
    plane.request("DELETE", f"/api/v1/namespaces/{namespace}/pods/{name}?gracePeriodSeconds=0")


def admitting(namespace, server, client):
    """A NetworkPolicy, named after the server, that lets one client in."""
    peer = {"podSelector": {"matchLabels": {"app": client}}}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": server, "namespace": namespace},
        "spec": {"podSelector": {"matchLabels": {"app": server}}, "ingress": [{"from": [peer]}]},
    }


def admin_policy(name, namespace, ingress):
    subject = {"namespaces": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    return {
        "apiVersion": "policy.networking.k8s.io/v1alpha1",
        "kind": "AdminNetworkPolicy",
        "metadata": {"name": name},
        "spec": {"priority": 5, "subject": subject, "ingress": ingress},
    }


def add_crd(plane, kind, plural, api_version, scope="Cluster"):
    """One with no schema, which takes anything."""
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    names, name = {"kind": kind, "plural": plural}, f"{plural}.{group}"
    crd = {
        "metadata": {"name": name, "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {"group": group, "scope": scope, "names": names, "versions": versions},
    }
    plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
    plane.kubectl("wait", "--for=condition=Established", f"crd/{name}")


def add_admin_crd(plane):
    add_crd(
        plane, "AdminNetworkPolicy", "adminnetworkpolicies", "policy.networking.k8s.io/v1alpha1"
    )


def events(plane, name):
    """Our messages about the objects of this name."""
    found = plane.request("GET", f"/api/v1/events?fieldSelector=involvedObject.name={name}")
    return [one["message"] for one in found["items"] if one["source"] == {"component": "ryushift"}]


def following(kubeconfig, **env):
    return Controller(env={"RYUSHIFT_KUBECONFIG": str(kubeconfig), **env})


def pairs(report):
    """The connections of a `reach` report, between the pods of tests."""
    found = {(item["from"], item["to"]) for item in report["items"] if item["allowed"]}
    return {pair for pair in found if all(re.fullmatch("[a-z].*/.*", end) for end in pair)}


def reaches(controller, source, to):
    report = controller.api.get("/v1/reach", from_=source.split("/")[0], port=80)
    return (source, to) in pairs(report)


def await_pods(controller, *paths):
    def known():
        found = controller.api.get("/v1/pods")["items"]
        placed = (one["metadata"] for one in found if one.get("status", {}).get("podIP"))
        return {f"{one['namespace']}/{one['name']}" for one in placed}

    eventually(lambda: known() >= set(paths))
