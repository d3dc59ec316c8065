"""The backends that a Service leads to."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.resources.kubernetes.pods import HOST_PODS, Pod
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.kubernetes.services import Endpoints, Service, ServicePort
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.cluster import View


class Backend(NamedTuple):
    ip: str
    port: int


def selected_pods(view: View, service: Service) -> list[Pod]:
    """The running pods that a Service selects, `hostNetwork` ones included."""
    if not service.spec.selector:
        return []
    selector = Selector(match_labels=service.spec.selector)
    lookups = [*selector.pod_lookups(service.namespace, view), HOST_PODS(service.namespace)]
    pods = (pod for lookup in lookups for pod in view.find(lookup))
    return [pod for pod in pods if selector.matches(pod.metadata.labels)]


def backends(view: View, service: Service, port: ServicePort) -> list[Backend]:
    """Where a connection to one port of a Service may end, in a fixed order."""
    found = set()
    target = port.target_port or port.port
    for pod in selected_pods(view, service):
        if number := target if isinstance(target, int) else pod.port_named(target, port.protocol):
            found.add(Backend(pod.ip, number))
    if not service.spec.selector and (
        endpoints := view.get(Endpoints, service.name, service.namespace)
    ):
        found.update(
            Backend(address.ip, listed.port)
            for subset in endpoints.subsets
            for listed in subset.ports
            if (listed.name, listed.protocol) == (port.name, port.protocol)
            for address in subset.addresses
        )
    if port.protocol == "UDP":
        # A `hostNetwork` pod on a tunnel's port would let any client forge a VNID.
        cluster = cluster_network(view)
        found = {
            b for b in found if b.port not in cluster.tunnel_ports or cluster.is_for_pods(b.ip)
        }
    return sorted(found)
