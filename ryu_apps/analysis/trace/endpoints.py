"""Resolves the names that users give a packet's ends, and names addresses in return."""

from __future__ import annotations

import re
from collections.abc import Iterable
from ipaddress import ip_address
from itertools import islice
from typing import NamedTuple

from ryu_apps.compute.resources.servers import Server
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.intent.services import selected_pods
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.fields import near_miss
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, Resource, every

FORMS = (
    "NAMESPACE/POD, svc/NAMESPACE/NAME, an address, or the name of a node, external host,"
    " logical port, server, router or load balancer"
)
_NAMED = (HostSubnet, ExternalHost, LogicalPort, LogicalRouter, LoadBalancer)
_MOST_COMPARED = 2000


class Endpoint(NamedTuple):
    name: str
    ip: str
    holder: Resource | None = None
    """What holds the address: for a `hostNetwork` pod, its node."""


def at_address(view: View, address: str) -> Endpoint:
    holder = view.first(AT_ADDRESS(address))
    is_translated = isinstance(holder, LogicalRouter) and address in holder.status.translating
    name = holder.key.path if holder and not is_translated else address
    return Endpoint(f"svc/{name}" if isinstance(holder, Service) else name, address, holder)


def is_internal(view: View, address: str) -> bool:
    """Whether it lies in the pods' or the Services' ranges."""
    network = cluster_network(view)
    return network.holds(address) or contains(network.service_network, address)


def endpoint(view: View, text: str) -> Endpoint:
    """A workload's name stands for its first pod."""
    match text.split("/"):
        case ["svc", namespace, name] if namespace:
            return _service(view, namespace, name)
        case [namespace, name] if namespace and not is_address(namespace):
            return _pod(view, namespace, name)
        case [name] if node := view.get(HostSubnet, name):
            return Endpoint(name, node.host_ip, node)
        case [name] if host := view.get(ExternalHost, name):
            return Endpoint(name, host.spec.ip, host)
        case [name] if name and not is_address(name):
            return _logical(view, name)
    try:
        address = ip_address(text.replace("%", " "))  # which would begin an IPv6 scope
    except ValueError:
        raise InvalidError(f'"{text}" is no endpoint; give {FORMS}') from None
    return at_address(view, str(address))


def is_address(text: str) -> bool:
    """Or is meant as one."""
    return bool(re.fullmatch(r"\d+\.[\d.]*|.*:.*", text))


def _logical(view: View, name: str) -> Endpoint:
    """A server's first port has the server's name."""
    if port := view.get(LogicalPort, name):
        return Endpoint(name, port.spec.ip, port)
    if (router := view.get(LogicalRouter, name)) and router.spec.ports:
        return Endpoint(name, router.spec.ports[0].ip, router)
    if balancer := view.get(LoadBalancer, name):
        return Endpoint(name, balancer.spec.vip, balancer)
    if portless := router or view.get(Server, name):
        raise InvalidError(f"{portless.key} has no port, and so no address")
    raise _unknown_name(view, name)


def _pod(view: View, namespace: str, name: str) -> Endpoint:
    if not (pod := view.get(Pod, name, namespace) or _first_replica(view, namespace, name)):
        if view.get(Service, name, namespace):
            meant = f"svc/{namespace}/{name}"
            raise NotFoundError(f'there is no pod {namespace}/{name}; did you mean "{meant}"?')
        pods = view.find(every(Pod, namespace))
        names = (one for pod in pods for one in (pod.name, workload_of(view, pod).name))
        raise NotFoundError(
            f"there is no pod {namespace}/{name}{_hint(view, namespace, name, names)}"
        )
    if not pod.ip:
        why = "has finished, and has no address" if pod.finished else "has no address yet"
        raise InvalidError(f"{pod.key} {why}")
    return Endpoint(pod.key.path, pod.ip, view.first(AT_ADDRESS(pod.ip)))


def _first_replica(view: View, namespace: str, workload: str) -> Pod | None:
    pods = view.find(every(Pod, namespace))
    replicas = (pod for pod in pods if pod.ip and workload_of(view, pod).name == workload)
    return min(replicas, key=lambda pod: pod.name, default=None)


def _service(view: View, namespace: str, name: str) -> Endpoint:
    if not (service := view.get(Service, name, namespace)):
        names = (one.name for one in view.find(every(Service, namespace)))
        hint = _hint(view, namespace, name, names, prefix="svc/")
        raise NotFoundError(f"there is no Service {namespace}/{name}{hint}")
    if not service.ip:
        pods = (pod.key.path for pod in selected_pods(view, service))
        instead = service.spec.external_name or min(pods, default="its Endpoints")
        raise InvalidError(
            f"{service.key} has no address; its name leads to others, such as {instead}"
        )
    return at_address(view, service.ip)


def _hint(view: View, namespace: str, name: str, names: Iterable[str], prefix: str = "") -> str:
    """Mends the namespace if that is unknown, and otherwise the name."""
    if view.get(Namespace, namespace):
        name = _near(name, names)
    else:
        namespace = _near(namespace, (one.name for one in view.find(every(Namespace))))
    return f'; did you mean "{prefix}{namespace}/{name}"?' if namespace and name else ""


def _unknown_name(view: View, name: str) -> NotFoundError:
    """It may be a pod's name without its namespace."""
    hosts = (host.name for kind in _NAMED for host in view.find(every(kind)))
    pods = islice(view.find(every(Pod)), _MOST_COMPARED)
    namesakes = (pod.key.path for pod in pods if name in (pod.name, workload_of(view, pod).name))
    meant = min(namesakes, default="") or _near(name, hosts)
    hint = f'did you mean "{meant}"?' if meant else f"give {FORMS}"
    return NotFoundError(f'there is no node, external host or logical port "{name}"; {hint}')


def _near(name: str, names: Iterable[str]) -> str:
    return near_miss(name, islice(names, _MOST_COMPARED)) or ""
