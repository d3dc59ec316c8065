"""Admits PortGroups and ACLs."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.resources.ovn.acls import (
    ACL,
    MAX_ACL_ID,
    RANKED,
    WITH_ACL_ID,
    AclStatus,
    PortGroup,
)
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.ipam import Ipam
from ryu_apps.sources.admission.write import Write


def admit(write: Write, ipam: Ipam) -> None:
    draft = write.draft
    for group in write.given(PortGroup):
        for name in group.spec.ports:
            write.referent(group, "spec.ports", LogicalPort, name)
        draft.put(group)
    for acl in write.given(ACL):
        _check_references(write, acl)
        old = write.old(ACL, acl.name)
        number = old.status.id if old else ipam.number(acl, "ACL ids", MAX_ACL_ID, WITH_ACL_ID)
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
