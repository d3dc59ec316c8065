"""Resolves names inside the lab: Kubernetes' DNS records, and pods, nodes and hosts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ryu_apps.intent.services import backends, endpoints_of
from ryu_apps.resources.external_hosts import HOSTS_NAMED, ExternalHost
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS

DOMAIN = "cluster.local"
_SERVICES, _PODS, _REVERSE = f".svc.{DOMAIN}", f".pod.{DOMAIN}", ".in-addr.arpa"


class DnsRecord(NamedTuple):
    type: str
    data: str
    """As a zone file has it."""


def resolv_conf(gateway: str, namespace: str) -> str:
    """A pod's resolv.conf, as Kubernetes writes it."""
    search = f"{namespace}{_SERVICES} svc.{DOMAIN} {DOMAIN}"
    return f"nameserver {gateway}\nsearch {search}\noptions ndots:5\n"


def records(view: View, name: str, asker: str) -> list[DnsRecord]:
    """The records of a name in lower case with no final dot; none if there is no such name.

    Short names are completed here too, in the namespace of the pod at the address `asker`. So they
    work whatever the asker's search list, and for pods, which Kubernetes does not name.
    """
    pod = view.first(AT_ADDRESS(asker))
    namespace = pod.namespace if isinstance(pod, Pod) else "default"
    results = ["", f".{namespace}{_SERVICES}", _SERVICES, f".{DOMAIN}"]
    results += [f".{namespace}{_PODS}", _PODS]
    for result in results:
        if found := sorted(set(_exactly(view, name + result))):
            return found
    return []


def _exactly(view: View, name: str) -> Iterator[DnsRecord]:
    if name.endswith(_SERVICES):
        yield from _in_service(view, name.removesuffix(_SERVICES).split("."))
    elif name.endswith(_PODS):
        host, _, namespace = name.removesuffix(_PODS).rpartition(".")
        pod = view.get(Pod, host, namespace) or view.first(AT_ADDRESS(host.replace("-", ".")))
        if isinstance(pod, Pod) and pod.namespace == namespace and pod.ip:
            yield DnsRecord("A", pod.ip)
    elif name.endswith(_REVERSE):
        yield from _reverse(view, ".".join(reversed(name.removesuffix(_REVERSE).split("."))))
    elif node := view.get(HostSubnet, name):
        yield DnsRecord("A", node.host_ip)
    else:
        yield from (DnsRecord("A", host.spec.ip) for host in view.find(HOSTS_NAMED(name)))


def _in_service(view: View, labels: list[str]) -> Iterator[DnsRecord]:
    """`[HOST. | _PORT._PROTOCOL.]SERVICE.NAMESPACE`"""
    if len(labels) < 2 or (service := view.get(Service, *labels[-2:])) is None:
        return
    prefix = labels[:-2]
    if service.spec.type == "ExternalName":
        if not prefix:
            yield DnsRecord("CNAME", service.spec.external_name.removesuffix(".") + ".")
    elif len(prefix) == 2:
        yield from _ports(view, service, prefix)
    elif service.ip and not prefix:
        yield DnsRecord("A", service.ip)
    else:
        for host, address in _members(view, service):
            if prefix in ([], [host], [address.replace(".", "-")]):
                yield DnsRecord("A", address)


def _ports(view: View, service: Service, prefix: list[str]) -> Iterator[DnsRecord]:
    name = f"{service.name}.{service.namespace}{_SERVICES}."
    for port in service.spec.ports:
        if prefix != [f"_{port.name}", f"_{port.protocol.lower()}"]:
            continue
        if service.ip:
            yield DnsRecord("SRV", f"0 100 {port.port} {name}")
        else:
            hosts = {address: host for host, address in _members(view, service)}
            for address, number in backends(view, service, port):
                if address in hosts:
                    yield DnsRecord("SRV", f"0 100 {number} {hosts[address]}.{name}")


def _members(view: View, service: Service) -> Iterator[tuple[str, str]]:
    """The host name and address of each ready backend."""
    for endpoint in endpoints_of(view, service):
        if endpoint.ready:
            yield endpoint.hostname or endpoint.ip.replace(".", "-"), endpoint.ip


def _reverse(view: View, address: str) -> Iterator[DnsRecord]:
    holder = view.first(AT_ADDRESS(address))
    if isinstance(holder, Service | Pod):
        result = _SERVICES if isinstance(holder, Service) else _PODS
        yield DnsRecord("PTR", f"{holder.name}.{holder.namespace}{result}.")
    elif isinstance(holder, HostSubnet | ExternalHost):
        yield DnsRecord("PTR", f"{holder.name}.")
