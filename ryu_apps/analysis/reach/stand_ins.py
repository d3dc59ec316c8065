"""Pods and namespaces that stand for those which a cluster has and its input does not."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ryu_apps.intent.platform import Platform, namespace_on
from ryu_apps.intent.services import backends, selected_pods
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE, Namespace
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Metadata, every

API_SERVICE = "svc/default/kubernetes"
API_PORTS = (443, 6443)
"""The API server listens on one of these, unless the input says otherwise."""


def podless_services(view: View) -> Iterator[Service]:
    """The Services whose pods are not in the input, as when an operator makes them."""
    for service in view.find(every(Service)):
        spec = service.spec
        if spec.selector and spec.type != "ExternalName" and not selected_pods(view, service):
            yield service


def has_ends(view: View) -> bool:
    """Whether a cluster has a running pod or a logical port, or tells of pods by a Service."""
    pods = (pod for pod in view.find(every(Pod)) if pod.ip)
    return bool(view.count(every(LogicalPort))) or any(pods) or any(podless_services(view))


def pod_behind(service: Service) -> Pod:
    """A pod with the labels that a Service selects."""
    labels = service.spec.selector
    return Pod(metadata=Metadata(name=service.name, namespace=service.namespace, labels=labels))


def renamed(pod: Pod, name: str) -> Pod:
    return replace(pod, metadata=replace(pod.metadata, name=name))


def platform_namespaces(view: View, platform: Platform, *, from_files: bool) -> list[Namespace]:
    """Those to add or to label. A controller's cluster is whole, but that its DNS is no pod."""
    if from_files:
        found = (namespace_on(view, platform, one.name) for one in platform.namespaces)
        return [one for one in found if one and one is not view.get(Namespace, one.name)]
    needed = {pod.namespace for pod in (platform.dns, platform.router) if pod}
    return [n for n in platform.namespaces if n.name in needed and not view.get(Namespace, n.name)]


def api_server(view: View) -> tuple[list[str], list[int]]:
    """The API server's addresses and ports, as far as its Service and Endpoints give them."""
    if not (service := view.get(Service, "kubernetes", DEFAULT_NAMESPACE)):
        return [], []
    found = [one for port in service.spec.ports for one in backends(view, service, port)]
    targets = (port.target_port for port in service.spec.ports)
    ports = {one.port for one in found} or {one for one in targets if isinstance(one, int) and one}
    return sorted({one.ip for one in found}), sorted(ports)
