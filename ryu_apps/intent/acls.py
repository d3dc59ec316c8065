"""Which ACLs guard a logical port, and which ports a write could leave unguarded for a moment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ryu_apps.resources.ovn.acls import (
    ACL,
    GROUPS_WITH,
    GUARDING_GROUP,
    GUARDING_SWITCH,
    AclSpec,
    Addresses,
    PortGroup,
)
from ryu_apps.resources.ovn.ports import PORTS_OF, LogicalPort
from ryu_apps.state.cluster import Change, Draft, View
from ryu_apps.state.resource import Key


def acls_guarding(view: View, port: LogicalPort) -> list[ACL]:
    groups = (GUARDING_GROUP(group.name) for group in view.find(GROUPS_WITH(port.name)))
    return [acl for one in (GUARDING_SWITCH(port.spec.switch), *groups) for acl in view.find(one)]


def ports_to_close(after: Draft, changes: Sequence[Change]) -> set[Key]:
    """The ports that must stay closed until every node has a write.

    `from-lport` ACLs act on the sender's node and `to-lport` ones on the receiver's. If a write
    loosens the one kind and tightens the other, the loosened ports wait for the tightening.
    """
    before = after.base
    directions = {
        one.spec.direction for _, *both in changes for one in both if isinstance(one, ACL)
    }
    if len(directions) < 2 and not any(key.kind == PortGroup.__name__ for key, _, _ in changes):
        return set()
    loosened: dict[str, set[Key]] = {"from-lport": set(), "to-lport": set()}
    tightened: set[str] = set()
    for name in {name for change in changes for name in _ports_concerned(before, change)}:
        old, new = before.get(LogicalPort, name), after.get(LogicalPort, name)
        if not (old and new):
            continue
        for direction in loosened:
            (allowed, denied), (allows, denies) = (
                _acls(before, old, direction),
                _acls(after, new, direction),
            )
            if denied - denies or (denied and allows - allowed):
                loosened[direction].add(new.key)
            if denies - denied or (denies and allowed - allows):
                tightened.add(direction)
    return {key for direction, keys in loosened.items() if tightened - {direction} for key in keys}


def _ports_concerned(view: View, change: Change) -> Iterator[str]:
    _, old, new = change
    if isinstance(old, PortGroup) and isinstance(new, PortGroup):
        yield from set(old.spec.ports) ^ set(new.spec.ports)
    elif isinstance(group := old or new, PortGroup):
        yield from group.spec.ports
    for acl in (one for one in (old, new) if isinstance(one, ACL)):
        yield from (port.name for port in view.find(PORTS_OF(acl.spec.switch)))
        if guarded := view.get(PortGroup, acl.spec.port_group):
            yield from guarded.spec.ports


def _acls(view: View, port: LogicalPort, direction: str) -> tuple[set[AclSpec], set[AclSpec]]:
    """The ACLs of one direction that guard a port: those that allow, and those that do not."""
    own = {acl.spec for acl in acls_guarding(view, port) if acl.spec.direction == direction}
    allowing = {spec for spec in own if spec.action == "allow"}
    return allowing, own - allowing


def with_missing_groups_closed(view: View, acl: ACL) -> ACL:
    """Widen a deny that names a PortGroup which has yet to arrive, so that it denies anybody."""

    def known(end: Addresses | None) -> Addresses | None:
        return end if end and all(view.get(PortGroup, name) for name in end.port_groups) else None

    if acl.spec.action == "allow":
        return acl
    match = acl.spec.match
    match = replace(match, source=known(match.source), destination=known(match.destination))
    return replace(acl, spec=replace(acl.spec, match=match))
