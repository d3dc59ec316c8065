"""Admitting ExternalHosts, and any other address that lies outside the cluster."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.logical import LogicalPort
from ryu_apps.model.nodes import HOSTING, ExternalHost, Node
from ryu_apps.model.pools import free_addresses, host_numbers
from ryu_apps.model.resource import AT_ADDRESS, Resource, every
from ryu_apps.model.rules.network import check_outside
from ryu_apps.model.rules.write import Group, Rules, Write
from ryu_apps.model.tenants import CLAIMING

EXTERNAL_RANGE = "203.0.113.0/24"


def check(host: ExternalHost) -> None:
    if host.spec.ip:
        fields.address("spec.ip", host.spec.ip)
    for index, port in enumerate(host.spec.ports):
        fields.port(f"spec.ports[{index}]", port)
    fields.distinct("spec.ports", host.spec.ports)
    for index, name in enumerate(host.spec.dns_names):
        fields.dns_name(f"spec.dnsNames[{index}]", name)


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


GROUP = Group(admit, (Rules(ExternalHost, check=check),))
