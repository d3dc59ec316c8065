"""Admits logical networks. Their kinds share addresses, keys and zones, so they go together."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ryu_apps.resources.ovn.acls import (
    ACL,
    GROUPS_WITH,
    GUARDING_GROUP,
    MAX_ACL_ID,
    NAMING_GROUP,
    WITH_ACL_ID,
    PortGroup,
    check_acl,
    check_port_group,
)
from ryu_apps.resources.ovn.load_balancers import LoadBalancer, check_load_balancer
from ryu_apps.resources.ovn.logical import MAX_DATAPATH_KEY, WITH_DATAPATH_KEY, Logical
from ryu_apps.resources.ovn.ports import (
    CHILDREN_OF,
    PORT_ANNOTATIONS,
    LogicalPort,
    check_logical_port,
)
from ryu_apps.resources.ovn.routers import LogicalRouter, check_logical_router
from ryu_apps.resources.ovn.switches import LogicalSwitch, check_logical_switch
from ryu_apps.sources.admission import acls, load_balancers
from ryu_apps.sources.admission import logical_ports as ports
from ryu_apps.sources.admission import logical_routers as routers
from ryu_apps.sources.admission import logical_switches as switches
from ryu_apps.sources.admission.ipam import Ipam
from ryu_apps.sources.admission.write import Group, Handler, Write, in_use
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key, Resource


def admit(write: Write) -> None:
    ipam = Ipam(write)
    _set_aside(write, ipam)
    keys = _datapath_keys(write, ipam)
    switches.admit(write, keys)
    changed_routers = [
        routers.make_way(write, router, keys.get(router.key, router.status.key))
        for router in write.given(LogicalRouter)
    ]
    changed_ports = ports.make_way(write)
    load_balancers.admit(write)
    for router in changed_routers:
        routers.hold(write, ipam, router)
    for port in changed_ports:
        ports.hold(write, ipam, port)
    for router in changed_routers:
        routers.put(write, ipam, router)
    ports.put(write, ipam, changed_ports)
    acls.admit(write, ipam)
    for key, gone in write.removed.items():
        if not write.draft.at(key) and (users := list(_users(write.draft, gone))):
            raise in_use(gone, users)


def _set_aside(write: Write, ipam: Ipam) -> None:
    """Reserve the keys and zones that new resources have in an export, where those are free."""
    for new in write.all_given():
        if not isinstance(new, Logical) or write.draft.at(new.key):
            continue
        if isinstance(new, LogicalRouter | LogicalSwitch):
            ipam.wish(new, new.status.key, MAX_DATAPATH_KEY, WITH_DATAPATH_KEY)
        if isinstance(new, LogicalRouter):
            routers.wish(ipam, new)
        elif isinstance(new, LogicalPort):
            ports.wish(ipam, new)
        elif isinstance(new, ACL):
            ipam.wish(new, new.status.id, MAX_ACL_ID, WITH_ACL_ID)


def _datapath_keys(write: Write, ipam: Ipam) -> dict[Key, int]:
    keys = {}
    for kind in (LogicalRouter, LogicalSwitch):
        for datapath in write.given(kind):
            old = write.old(kind, datapath.name)
            keys[datapath.key] = (
                old.status.key
                if isinstance(old, LogicalRouter | LogicalSwitch)
                else ipam.number(datapath, "datapath keys", MAX_DATAPATH_KEY, WITH_DATAPATH_KEY)
            )
    return keys


def _users(view: View, resource: Resource) -> Iterator[Resource]:
    name = resource.name
    if isinstance(resource, LogicalSwitch):
        yield from switches.users(view, name)
    elif isinstance(resource, LogicalPort):
        yield from chain(view.find(CHILDREN_OF(name)), view.find(GROUPS_WITH(name)))
    elif isinstance(resource, PortGroup):
        found = chain(view.find(GUARDING_GROUP(name)), view.find(NAMING_GROUP(name)))
        yield from {acl.name: acl for acl in found}.values()


GROUP = Group(
    admit,
    (
        Handler(LogicalSwitch, ("ls",), check=check_logical_switch, reads_status=True),
        Handler(LogicalRouter, ("lr",), check=check_logical_router, reads_status=True),
        Handler(
            LogicalPort,
            ("lsp", "lp"),
            check=check_logical_port,
            annotations=PORT_ANNOTATIONS,
            reads_status=True,
        ),
        Handler(PortGroup, ("pg",), check=check_port_group),
        Handler(ACL, check=check_acl, reads_status=True),
        Handler(LoadBalancer, ("lb",), check=check_load_balancer),
    ),
)
