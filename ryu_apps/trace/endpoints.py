"""What users call the two ends of a packet, and what we call an address."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.model.addresses import ip_number
from ryu_apps.model.cluster import View
from ryu_apps.model.fields import near_miss
from ryu_apps.model.nodes import ExternalHost, HostSubnet
from ryu_apps.model.pods import Pod
from ryu_apps.model.resource import AT_ADDRESS, Resource, every
from ryu_apps.model.services import Service, selected_pods
from ryu_apps.model.tenants import Namespace
from ryu_apps.model.workloads import workload_of

FORMS = "NAMESPACE/POD, a node, an external host, svc/NAMESPACE/NAME or an IPv4 address"
_MOST_COMPARED = 2000


class Endpoint(NamedTuple):
    name: str
    ip: str
    holder: Resource | None = None
    """What holds the address: for a `hostNetwork` pod, its node."""


def at_address(view: View, address: str) -> Endpoint:
    holder = view.first(AT_ADDRESS(address))
    name = holder.key.path if holder else address
    return Endpoint(f"svc/{name}" if isinstance(holder, Service) else name, address, holder)


def endpoint(view: View, text: str) -> Endpoint:
    """A workload's name stands for its first pod."""
    match text.split("/"):
        case ["svc", namespace, name] if namespace:
            return _service(view, namespace, name)
        case [namespace, name] if namespace and not _looks_numeric(namespace):
            return _pod(view, namespace, name)
        case [name] if node := view.get(HostSubnet, name):
            return Endpoint(name, node.host_ip, node)
        case [name] if host := view.get(ExternalHost, name):
            return Endpoint(name, host.spec.ip, host)
        case [name] if name and not _looks_numeric(name):
            raise _unknown_name(view, name)
    try:
        ip_number(text)
    except ValueError:
        raise InvalidError(f'"{text}" is no endpoint; give {FORMS}') from None
    return at_address(view, text)


def _looks_numeric(text: str) -> bool:
    return bool(re.fullmatch(r"\d+\.[\d.]*|.*:.*", text))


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
        raise InvalidError(f"{pod.key} has finished, and has no address")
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
    hosts = (host.name for host in (*view.find(every(HostSubnet)), *view.find(every(ExternalHost))))
    pods = islice(view.find(every(Pod)), _MOST_COMPARED)
    namesakes = (pod.key.path for pod in pods if name in (pod.name, workload_of(view, pod).name))
    meant = min(namesakes, default="") or _near(name, hosts)
    hint = f'did you mean "{meant}"?' if meant else f"give {FORMS}"
    return NotFoundError(f'there is no node or external host "{name}"; {hint}')


def _near(name: str, names: Iterable[str]) -> str:
    return near_miss(name, islice(names, _MOST_COMPARED)) or ""
