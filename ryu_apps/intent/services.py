"""The backends that a Service leads to, chosen as kube-proxy chooses them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ryu_apps.resources.kubernetes.endpoints import (
    LISTINGS_OF,
    MANAGER_LABEL,
    MIRROR_MANAGER,
    SELECTOR_MANAGER,
    Endpoint,
    EndpointGroup,
    EndpointPort,
    Endpoints,
    Listing,
)
from ryu_apps.resources.kubernetes.pods import HOST_PODS, Pod
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.kubernetes.services import Service, ServicePort
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Lookup

Source = Pod | Listing
"""A resource that may give a Service endpoints."""


class Backend(NamedTuple):
    ip: str
    port: int


class Selection(NamedTuple):
    """The part of a Service that decides its endpoints. Unlike a Service, it can be hashed."""

    namespace: str
    name: str
    selector: Selector
    ports: tuple[ServicePort, ...]
    publishes_unready: bool

    @classmethod
    def of(cls, service: Service) -> Selection:
        spec = service.spec
        selector, publishes = Selector(match_labels=spec.selector), spec.publish_not_ready_addresses
        return cls(service.namespace, service.name, selector, spec.ports, publishes)

    def pod_lookups(self, view: View) -> list[Lookup[Pod]]:
        if self.selector.selects_all:
            return []
        return [*self.selector.pod_lookups(self.namespace, view), HOST_PODS(self.namespace)]

    def lookups(self, view: View) -> list[Lookup[Any]]:
        """Look-ups that find all of its sources."""
        return [*self.pod_lookups(view), LISTINGS_OF(self.namespace, self.name)]

    def groups(self, view: View, source: Source) -> Iterable[EndpointGroup]:
        """The endpoints that one source gives it."""
        if not isinstance(source, Pod):
            return source.groups() if self.heeds(view, source) else ()
        if self.selector.selects_all or not self.selector.matches(source.metadata.labels):
            return ()
        return (self._of_pod(source),)

    def heeds(self, view: View, listing: Listing) -> bool:
        """A listing that Kubernetes derived from pods or Endpoints gives way to those."""
        if isinstance(listing, Endpoints):
            return self.selector.selects_all
        manager = listing.metadata.labels.get(MANAGER_LABEL)
        if manager == MIRROR_MANAGER:
            return self.selector.selects_all and not view.get(Endpoints, self.name, self.namespace)
        return manager != SELECTOR_MANAGER or self.selector.selects_all

    def _of_pod(self, pod: Pod) -> EndpointGroup:
        ready = self.publishes_unready or (pod.ready and not pod.terminating)
        hostname = pod.spec.hostname if pod.spec.subdomain == self.name else ""
        endpoint = Endpoint(
            pod.ip, ready, pod.ready and pod.terminating, pod.node,
            hostname or pod.name.replace(".", "-"),
        )  # fmt: skip
        ports = (EndpointPort(_target(pod, port), port.name, port.protocol) for port in self.ports)
        return EndpointGroup((endpoint,), tuple(ports))


def _target(pod: Pod, port: ServicePort) -> int:
    target = port.target_port or port.port
    return target if isinstance(target, int) else pod.port_named(target, port.protocol) or 0


def selected_pods(view: View, service: Service) -> list[Pod]:
    """The running pods that a Service selects, ready or not, `hostNetwork` ones included."""
    selection = Selection.of(service)
    pods = (pod for lookup in selection.pod_lookups(view) for pod in view.find(lookup))
    return [pod for pod in pods if selection.selector.matches(pod.metadata.labels)]


def _groups(view: View, selection: Selection) -> Iterator[EndpointGroup]:
    for lookup in selection.lookups(view):
        for source in view.find(lookup):
            yield from selection.groups(view, source)


def endpoints_of(view: View, service: Service) -> list[Endpoint]:
    """All of a Service's endpoints, ready or not."""
    return [one for group in _groups(view, Selection.of(service)) for one in group.endpoints]


def candidates(
    view: View, group: EndpointGroup, port: ServicePort
) -> Iterator[tuple[Endpoint, Backend]]:
    """Those of a group that a port of its Service may use: the ready, and the draining."""
    for listed in group.ports:
        if not listed.port or (listed.name, listed.protocol) != (port.name, port.protocol):
            continue
        # A `hostNetwork` pod on a tunnel's port would let any client forge a VNID.
        pods_only = port.protocol == "UDP" and listed.port in cluster_network(view).tunnel_ports
        for endpoint in group.endpoints:
            if pods_only and not cluster_network(view).is_for_pods(endpoint.ip):
                continue
            if endpoint.ready or endpoint.draining:
                yield endpoint, Backend(endpoint.ip, listed.port)


def backends(view: View, service: Service, port: ServicePort, node: str = "") -> list[Backend]:
    """Where a new connection to one port of a Service may end, in a fixed order.

    These are the ready backends or, with none, the draining ones. `node` counts only its own.
    """
    ready: set[Backend] = set()
    draining: set[Backend] = set()
    for group in _groups(view, Selection.of(service)._replace(ports=(port,))):
        for endpoint, backend in candidates(view, group, port):
            if node in ("", endpoint.node):
                (ready if endpoint.ready else draining).add(backend)
    return sorted(ready or draining)
