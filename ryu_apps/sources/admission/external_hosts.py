"""Admits ExternalHosts, and any other address that lies outside the cluster."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.resources.external_hosts import ExternalHost, check_external_host
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.links import LINK_ANNOTATION
from ryu_apps.resources.openshift.host_subnets import HOSTING
from ryu_apps.resources.openshift.net_namespaces import CLAIMING
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.sources.admission.cluster_network import check_outside
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.state.pools import free_addresses, host_numbers
from ryu_apps.state.resource import AT_ADDRESS, Resource, every

EXTERNAL_RANGE = "203.0.113.0/24"


def admit(write: Write) -> None:
    draft = write.draft
    if write.network_changed:
        write.give_again(draft.find(every(ExternalHost)))
    if not write.given(ExternalHost):
        return
    hosts = [_keeping_address(write, host) for host in write.given(ExternalHost)]
    write.make_way(hosts)
    free = free_addresses(draft, host_numbers(EXTERNAL_RANGE, skip=9))
    for host in sorted(hosts, key=lambda host: not host.spec.ip):
        if not (address := host.spec.ip or next(free, "")):
            raise write.conflict(host, f"spec.ip: {EXTERNAL_RANGE} is full; give an address")
        claim_name(write, host)
        claim_outside(write, host, "spec.ip", address)
        draft.put(replace(host, spec=replace(host.spec, ip=address)))


def _keeping_address(write: Write, host: ExternalHost) -> ExternalHost:
    old = write.old(ExternalHost, host.name)
    return (
        host if host.spec.ip or not old else replace(host, spec=replace(host.spec, ip=old.spec.ip))
    )


def claim_name(write: Write, resource: Resource) -> None:
    """Nodes, external hosts and logical ports are all endpoints that go by their bare names."""
    for kind in (Node, ExternalHost, LogicalPort):
        if not isinstance(resource, kind) and (other := write.draft.get(kind, resource.name)):
            raise write.conflict(resource, f"metadata.name: already used by {other.key}")


def claim_outside(write: Write, resource: Resource, field: str, address: str) -> None:
    """Refuse an address of the cluster's ranges, another host's, or an egress IP."""
    check_outside(write, resource, field, address)
    for index in (AT_ADDRESS, CLAIMING, HOSTING):
        write.claim(resource, field, address, index(address))


GROUP = Group(
    admit, (Handler(ExternalHost, check=check_external_host, annotations=(LINK_ANNOTATION,)),)
)
