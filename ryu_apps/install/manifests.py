"""Fills in the manifests that install ryushift as a cluster's network."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ryu_apps.install import names
from ryu_apps.kinds import FOLLOWED, api_group, manifest
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork

Document = dict[str, Any]


class Installation(NamedTuple):
    image: str
    replicas: int
    network: ClusterNetwork
    api_server: tuple[str, int] | None
    """Its real host and port. Its Service address works only once we are running."""
    is_upgrade: bool
    """Whether the cluster already serves ClusterNetworks, so that one can be applied."""


def manifests(wanted: Installation) -> list[Document]:
    """In the order in which they can be applied."""
    templates = sorted(Path(__file__).parent.glob("*.yaml"))
    documents = [one for file in templates for one in yaml.safe_load_all(file.read_bytes())]
    for document in documents:
        metadata = document["metadata"]
        metadata.setdefault("labels", {})["app.kubernetes.io/part-of"] = "ryushift"
        match document["kind"], metadata["name"]:
            case "ClusterRole", "ryushift-controller":
                document["rules"][:0] = _reading_rules()
            case "Lease", _:
                text = json.dumps(manifest(wanted.network))
                metadata["annotations"] = {names.NETWORK_ANNOTATION: text}
            case "Deployment", _:
                document["spec"]["replicas"] = wanted.replicas
        if document["kind"] in ("Deployment", "DaemonSet"):
            _fill_in(document["spec"]["template"]["spec"], wanted)
    return documents + [manifest(wanted.network)] * wanted.is_upgrade


def _reading_rules() -> list[Document]:
    plurals = defaultdict(list)
    for kind in FOLLOWED:
        plurals[api_group(kind.api_version)].append(kind.plural)
    return [
        {"apiGroups": [group], "resources": sorted(plurals[group]), "verbs": ["list", "watch"]}
        for group in sorted(plurals)
    ]


def _fill_in(pod: Document, wanted: Installation) -> None:
    for container in (*pod.get("initContainers", ()), *pod["containers"]):
        container["image"] = wanted.image
        for part, value in zip(("HOST", "PORT"), wanted.api_server or (), strict=False):
            variable = {"name": f"KUBERNETES_SERVICE_{part}", "value": str(value)}
            container.setdefault("env", []).append(variable)
