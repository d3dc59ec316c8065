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
_MOST_SEARCHED = 20_000
"""Pods, for a name that was given without its namespace."""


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
    match text.split("/"):
        case ["svc", namespace, name]:
            return _service(view, namespace, name)
        case [namespace, name] if not _looks_numeric(namespace):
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
    """A workload's name stands for its first pod."""
    if not (pod := view.get(Pod, name, namespace)):
        pods = list(view.find(every(Pod, namespace or "/")))
        if not (
            replicas := [one for one in pods if one.ip and workload_of(view, one).name == name]
        ):
            if view.get(Service, name, namespace):
                raise NotFoundError(
                    f'there is no pod {namespace}/{name}; did you mean "svc/{namespace}/{name}"?'
                )
            raise _unknown(view, "pod", namespace, name, pods)
        pod = min(replicas, key=lambda one: one.name)
    if not pod.ip:
        raise InvalidError(f"{pod.key} has finished, and has no address")
    return Endpoint(pod.key.path, pod.ip, view.first(AT_ADDRESS(pod.ip)))


def _service(view: View, namespace: str, name: str) -> Endpoint:
    if not (service := view.get(Service, name, namespace)):
        services = view.find(every(Service, namespace or "/"))
        raise _unknown(view, "Service", namespace, name, services, prefix="svc/")
    if not service.ip:
        pods = sorted(pod.key.path for pod in selected_pods(view, service))
        instead = service.spec.external_name or next(iter(pods), "its backends")
        raise InvalidError(
            f"{service.key} has no address: its name resolves to others, such as {instead}"
        )
    return at_address(view, service.ip)


def _unknown(
    view: View, kind: str, namespace: str, name: str, others: Iterable[Resource], prefix: str = ""
) -> NotFoundError:
    if view.get(Namespace, namespace):
        near = [f"{namespace}/{one}" for one in _near(name, others)]
    else:
        near = [f"{one}/{name}" for one in _near(namespace, view.find(every(Namespace)))]
    hint = "".join(f'; did you mean "{prefix}{one}"?' for one in near)
    return NotFoundError(f"there is no {kind} {namespace}/{name}{hint}")


def _unknown_name(view: View, name: str) -> NotFoundError:
    near = _near(name, [*view.find(every(HostSubnet)), *view.find(every(ExternalHost))])
    if not near and view.count(every(Pod)) <= _MOST_SEARCHED:
        pods = view.find(every(Pod))
        near = sorted(
            pod.key.path for pod in pods if name in (pod.name, workload_of(view, pod).name)
        )
    hint = f'did you mean "{near[0]}"?' if near else f"give {FORMS}"
    return NotFoundError(f'there is no node or external host "{name}"; {hint}')


def _near(name: str, resources: Iterable[Resource]) -> list[str]:
    names = [resource.name for resource in islice(resources, _MOST_COMPARED)]
    return [near] if (near := near_miss(name, names)) else []
