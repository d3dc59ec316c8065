"""Admitting PortGroups and ACLs."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.acls import (
    ACL,
    MAX_ACL_ID,
    MAX_PRIORITY,
    RANKED,
    WITH_ACL_ID,
    AclMatch,
    AclStatus,
    Addresses,
    PortGroup,
)
from ryu_apps.model.fields import FieldError
from ryu_apps.model.logical import LogicalPort, LogicalSwitch
from ryu_apps.model.rules.holdings import Holdings
from ryu_apps.model.rules.write import Write

MAX_MEMBERS = 100_000
MAX_CIDRS = 10_000
MAX_GROUPS = 256
MAX_PORT_RANGES = 1024


def check_group(group: PortGroup) -> None:
    fields.at_most("spec.ports", group.spec.ports, MAX_MEMBERS)
    fields.names("spec.ports", group.spec.ports)


def check(acl: ACL) -> ACL:
    spec = acl.spec
    if bool(spec.port_group) == bool(spec.switch):
        raise FieldError("spec", "expected exactly one of portGroup and switch")
    fields.dns_name(
        "spec.switch" if spec.switch else "spec.portGroup", spec.switch or spec.port_group
    )
    fields.within("spec.priority", spec.priority, 0, MAX_PRIORITY)
    _check_ports(spec.match)
    match = replace(
        spec.match,
        source=_check_end("spec.match.source", spec.match.source),
        destination=_check_end("spec.match.destination", spec.match.destination),
    )
    versions = {match.ip_version} if match.ip_version else {4, 6}
    if not versions & _versions(match.source) & _versions(match.destination):
        raise FieldError("spec.match", "it asks for IPv4 and IPv6 at once, so no packet meets it")
    return replace(acl, spec=replace(spec, match=match))


def _check_ports(match: AclMatch) -> None:
    if match.ports and match.protocol in (None, "ICMP"):
        raise FieldError("spec.match.ports", "they need a protocol of TCP, UDP or SCTP")
    fields.at_most("spec.match.ports", match.ports, MAX_PORT_RANGES)
    for number, ports in enumerate(match.ports):
        fields.port(f"spec.match.ports[{number}].port", ports.port)
        if ports.end_port is not None:
            fields.within(f"spec.match.ports[{number}].endPort", ports.end_port, ports.port, 65535)


def _check_end(field: str, end: Addresses | None) -> Addresses | None:
    if end is None:
        return None
    if not end.cidrs and not end.port_groups:
        raise FieldError(field, "it is empty; give cidrs or portGroups, or leave it out for any")
    fields.at_most(f"{field}.cidrs", end.cidrs, MAX_CIDRS)
    fields.at_most(f"{field}.portGroups", end.port_groups, MAX_GROUPS)
    fields.names(f"{field}.portGroups", end.port_groups)
    return replace(end, cidrs=fields.prefixes(f"{field}.cidrs", end.cidrs))


def _versions(end: Addresses | None) -> set[int]:
    if end is None or end.port_groups:
        return {4, 6}
    return {6 if ":" in cidr else 4 for cidr in end.cidrs}


def admit(write: Write, holdings: Holdings) -> None:
    draft = write.draft
    for group in write.given(PortGroup):
        for name in group.spec.ports:
            write.referent(group, "spec.ports", LogicalPort, name)
        draft.put(group)
    for acl in write.given(ACL):
        _check_references(write, acl)
        old = write.old(ACL, acl.name)
        number = old.status.id if old else holdings.number(acl, "ACL ids", MAX_ACL_ID, WITH_ACL_ID)
        draft.put(replace(acl, status=AclStatus(id=number)))
    for acl in write.given(ACL):
        others = {"allow", "drop", "reject"} - {acl.spec.action}
        if any(draft.count(RANKED(*acl.rank, action)) for action in others):
            what = "equal in priority and direction but not in action, so either may win"
            write.notice(what, acl.key)


def _check_references(write: Write, acl: ACL) -> None:
    spec = acl.spec
    if spec.port_group:
        write.referent(acl, "spec.portGroup", PortGroup, spec.port_group)
    elif (switch := write.referent(acl, "spec.switch", LogicalSwitch, spec.switch)).spec.external:
        raise write.conflict(acl, f"spec.switch: {switch.key} is external, so it has no ports")
    for field, end in (("source", spec.match.source), ("destination", spec.match.destination)):
        for name in end.port_groups if end else ():
            write.referent(acl, f"spec.match.{field}.portGroups", PortGroup, name)
