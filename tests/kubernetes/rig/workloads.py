"""Pods, Services and policies for tests, made and questioned through kubectl."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.kubernetes.rig import images
from tests.kubernetes.rig.cluster import Cluster
from tests.kubernetes.rig.waiting import PATIENCE, settles

PORTS = (80, 81, 82)
"""Those that `serve` listens on, for TCP and UDP."""


def pod_spec(*command: str, image: str = images.PYTHON, **container) -> dict:
    container |= {"name": "main", "image": image, "command": command or ["serve"]}
    container["securityContext"] = {"capabilities": {"add": ["NET_ADMIN"]}}
    return {
        "containers": [container],
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
    }


def manifest(version: str, kind: str, name: str, spec: dict, **labels: str) -> dict:
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def pod(name: str, node: int, spec: dict | None = None, **labels: str) -> dict:
    """By default it runs `serve`, is Ready once that listens, and has the label app=NAME."""
    listening = {"tcpSocket": {"port": PORTS[-1]}, "periodSeconds": 1, "failureThreshold": 100}
    placed = (spec or pod_spec(startupProbe=listening)) | {"nodeName": f"node-{node}"}
    return manifest("v1", "Pod", name, placed, **{"app": name} | labels)


def deployment(name: str, replicas: int, spec: dict, **fields) -> dict:
    """Its pods are spread evenly over the nodes."""
    selector = {"matchLabels": {"app": name}}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
    spread |= {"whenUnsatisfiable": "DoNotSchedule", "matchLabelKeys": ["pod-template-hash"]}
    spec = spec | {"topologySpreadConstraints": [spread]}
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    fields |= {"replicas": replicas, "selector": selector, "template": template}
    return manifest("apps/v1", "Deployment", name, fields)


def service(name: str, **fields) -> dict:
    ports = [
        {"name": f"{protocol.lower()}-{port}", "protocol": protocol, "port": port}
        for protocol in ("TCP", "UDP")
        for port in PORTS
    ]
    return manifest("v1", "Service", name, {"selector": {"app": name}, "ports": ports} | fields)


def policy(name: str, app: str | None, **rules: list) -> dict:
    """A NetworkPolicy for one app, or all, in the directions that are given."""
    spec = {"podSelector": selector(app), "policyTypes": [way.title() for way in rules], **rules}
    return manifest("networking.k8s.io/v1", "NetworkPolicy", name, spec)


def selector(app: str | None) -> dict:
    return {"matchLabels": {"app": app}} if app else {}


def on_ports(*ports: int) -> dict:
    return {"ports": [{"protocol": p, "port": port} for p in ("TCP", "UDP") for port in ports]}


def from_app(app: str, *ports: int) -> dict:
    return {"from": [{"podSelector": selector(app)}], **on_ports(*ports)}


class Namespace:
    """A new namespace. Its pods and policies are deleted when the `with` block ends."""

    def __init__(self, cluster: Cluster, name: str):
        self.cluster, self.name = cluster, name

    def __enter__(self):
        self.cluster.kubectl("create", "namespace", self.name)
        settles(lambda: self.kubectl("get", "serviceaccounts", "-o", "name") != "", True)
        return self

    def __exit__(self, *_):
        self.kubectl("delete", "deployments,pods,services,networkpolicies", "--all", "--wait=false")

    def kubectl(self, *arguments, **options) -> str:
        return self.cluster.kubectl("-n", self.name, *arguments, **options)

    def apply(self, *manifests: dict) -> None:
        here = {"namespace": self.name}
        self.cluster.apply(*(each | {"metadata": each["metadata"] | here} for each in manifests))

    def start(self, *manifests: dict) -> None:
        """Apply these, and wait until the pods and Deployments among them are ready."""
        self.apply(*manifests)
        named = [(each["kind"], each["metadata"]["name"]) for each in manifests]
        if pods := [name for kind, name in named if kind == "Pod"]:
            self.kubectl("wait", "pods", *pods, "--for=condition=Ready", f"--timeout={PATIENCE}s")
        for name in (name for kind, name in named if kind == "Deployment"):
            self.cluster.wait_for_rollout(self.name, f"deployment/{name}")

    def get(self, *arguments) -> dict:
        return self.cluster.get("-n", self.name, *arguments)

    def addresses(self, *arguments) -> dict[str, str]:
        """Of the pods that have one, by name."""
        pods = self.get("pods", *arguments)["items"]
        return {p["metadata"]["name"]: ip for p in pods if (ip := p["status"].get("podIP"))}

    def service_address(self, name: str) -> str:
        return self.get("service", name)["spec"]["clusterIP"]

    def run(self, pod: str, *command, **options) -> str:
        return self.kubectl("exec", pod, "--", *command, **options)

    def reached(self, pod: str, *targets: str) -> set[str]:
        """Those of the targets, each HOST:PORT, that answer a pod over TCP."""
        return set(self.run(pod, "connect", *targets).split())

    def received(self, pod: str) -> set[str]:
        """The datagrams that a pod's `serve` has had."""
        return set(self.run(pod, "cat", "/tmp/received").splitlines())

    @contextmanager
    def repeating(self, pod: str, what: str, *targets: str) -> Iterator[list[str]]:
        """Send `datagrams` or `requests` every 5 ms. The list is filled when the block ends."""
        lines: list[str] = []
        self.run(pod, "repeat", what, *targets)
        try:
            yield lines
        finally:
            lines += self.run(pod, "repeat", "stop").splitlines()


def connections(*namespaces: Namespace, ports=PORTS) -> set[tuple[str, str, int]]:
    """Each (client, server, port) that really connects, among all pods of these namespaces."""
    pods = {
        f"{namespace.name}/{name}": (namespace, name, address)
        for namespace in namespaces
        for name, address in namespace.addresses().items()
    }

    def made_by(client):
        namespace, name, _ = pods[client]
        others = (server for server in pods if server != client)
        targets = {f"{pods[s][2]}:{port}": (client, s, port) for s in others for port in ports}
        return {targets[target] for target in namespace.reached(name, *targets)}

    with ThreadPoolExecutor(len(pods)) as pool:
        return set().union(*pool.map(made_by, pods))


def predicted_connections(*namespaces: Namespace, ports=PORTS) -> set[tuple[str, str, int]]:
    """What `ryushift reach` says that `connections` would find."""
    question = [f"--{end}={namespace.name}" for end in ("from", "to") for namespace in namespaces]
    question += [f"--port={port}" for port in ports]
    items = json.loads(namespaces[0].cluster.ryushift("reach", *question, "-o", "json"))["items"]
    allowed = (item for item in items if item["allowed"] and item["from"] != item["to"])
    return {(item["from"], item["to"], item["port"]) for item in allowed}
