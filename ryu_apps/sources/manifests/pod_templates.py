"""Reads any kind that has a pod template, such as a Rollout, as the ReplicaSets it would own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

_NO_TEMPLATES_BELOW = ("values", "valuesObject", "patches", "postRenderers", "rules", "versions")
"""Fields that hold settings, patches, patterns or schemas which may look like pods."""


def replica_sets(item: dict[str, Any], group: str) -> list[dict[str, Any]]:
    """A manifest for each of the item's pod templates, named and owned as the item is."""
    kind, metadata = item["kind"], _mapping(item.get("metadata"))
    name = metadata.get("name") or str(metadata.get("generateName", "")).rstrip("-.")
    if not name or kind.endswith(("Policy", "Definition")):
        return []
    own = {
        "name": name,
        "namespace": metadata.get("namespace"),
        "annotations": metadata.get("annotations"),
        "ownerReferences": [{"kind": kind, "name": name}],
    }
    return [
        {"kind": "ReplicaSet", "metadata": own, "spec": {"template": template, "replicas": count}}
        for template, count in _templates(item, group, name)
    ]


def _templates(item: dict[str, Any], group: str, name: str) -> Iterator[tuple[Any, Any]]:
    kind, spec = item["kind"], _mapping(item.get("spec"))
    template, replicas = _mapping(spec.get("template")), spec.get("replicas")
    if (kind, group) == ("VirtualMachineInstance", "kubevirt.io"):
        # One that is owned is its VirtualMachine's, whose template it repeats.
        if not _mapping(item.get("metadata")).get("ownerReferences"):
            yield _launcher(item, name), 1
    elif group.endswith("kubevirt.io") and kind.startswith("VirtualMachine"):
        machine = _mapping(_mapping(spec.get("virtualMachineTemplate")).get("spec"))
        if template := _mapping(machine.get("template")) or template:
            yield _launcher(template, name), replicas
    elif (kind, group) == ("Service", "serving.knative.dev") and template:
        yield _labelled(template, {"serving.knative.dev/service": name}), 1
    elif (kind, group) == ("Rollout", "argoproj.io"):
        if template and not spec.get("workloadRef"):
            yield template, replicas
    else:
        yield from _search(spec)


def _search(value: Any) -> Iterator[tuple[Any, Any]]:
    """The pod templates anywhere in a spec, each with the `replicas` beside it."""
    if isinstance(value, list):
        for part in value:
            yield from _search(part)
    elif isinstance(value, dict) and not {"apiVersion", "kind"} <= value.keys():
        replicas = value.get("replicas")
        for key, part in value.items():
            if isinstance(_mapping(_mapping(part).get("spec")).get("containers"), list):
                yield part, replicas if type(replicas) is int else 1
            elif key not in _NO_TEMPLATES_BELOW:
                yield from _search(part)


def _launcher(machine: dict[str, Any], name: str) -> dict[str, Any]:
    """The template of the pod in which KubeVirt runs a virtual machine."""
    spec = _mapping(machine.get("spec"))
    interfaces = _mapping(_mapping(spec.get("domain")).get("devices")).get("interfaces")
    ports = [
        port | {"containerPort": port.get("port")}
        for interface in _mappings(interfaces)
        for port in _mappings(interface.get("ports"))
    ]
    pod = {"nodeSelector": spec.get("nodeSelector"), "containers": [{"ports": ports}]}
    labels = {"kubevirt.io": "virt-launcher", "vm.kubevirt.io/name": name}
    return _labelled({"metadata": machine.get("metadata"), "spec": pod}, labels)


def _labelled(template: dict[str, Any], labels: dict[str, str]) -> dict[str, Any]:
    written = _mapping(_mapping(template.get("metadata")).get("labels"))
    return template | {"metadata": {"labels": written | labels}}


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [*map(_mapping, value)] if isinstance(value, list) else []
