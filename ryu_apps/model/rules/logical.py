"""Admitting logical networks. Their kinds share addresses, keys and zones, so they go together."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ryu_apps.model.acls import (
    ACL,
    GROUPS_WITH,
    GUARDING_GROUP,
    MAX_ACL_ID,
    NAMING_GROUP,
    WITH_ACL_ID,
    PortGroup,
)
from ryu_apps.model.cluster import View
from ryu_apps.model.load_balancers import LoadBalancer
from ryu_apps.model.logical import (
    CHILDREN_OF,
    MAX_DATAPATH_KEY,
    WITH_DATAPATH_KEY,
    Logical,
    LogicalPort,
    LogicalRouter,
    LogicalSwitch,
)
from ryu_apps.model.resource import Key, Resource
from ryu_apps.model.rules import acls, load_balancers
from ryu_apps.model.rules import logical_ports as ports
from ryu_apps.model.rules import logical_routers as routers
from ryu_apps.model.rules import logical_switches as switches
from ryu_apps.model.rules.holdings import Holdings
from ryu_apps.model.rules.write import Group, Rules, Write, in_use


def admit(write: Write) -> None:
    holdings = Holdings(write)
    _set_aside(write, holdings)
    keys = _datapath_keys(write, holdings)
    switches.admit(write, keys)
    changed_routers = [
        routers.make_way(write, router, keys.get(router.key, router.status.key))
        for router in write.given(LogicalRouter)
    ]
    changed_ports = ports.make_way(write)
    load_balancers.admit(write)
    for router in changed_routers:
        routers.hold(write, holdings, router)
    for port in changed_ports:
        ports.hold(write, holdings, port)
    for router in changed_routers:
        routers.put(write, holdings, router)
    ports.put(write, holdings, changed_ports)
    acls.admit(write, holdings)
    for key, gone in write.removed.items():
        if not write.draft.at(key) and (users := list(_users(write.draft, gone))):
            raise in_use(gone, users)


def _set_aside(write: Write, holdings: Holdings) -> None:
    """Reserve the keys and zones that new resources have in an export, where those are free."""
    for new in write.all_given():
        if not isinstance(new, Logical) or write.draft.at(new.key):
            continue
        if isinstance(new, LogicalRouter | LogicalSwitch):
            holdings.wish(new, new.status.key, MAX_DATAPATH_KEY, WITH_DATAPATH_KEY)
        if isinstance(new, LogicalRouter):
            routers.wish(holdings, new)
        elif isinstance(new, LogicalPort):
            ports.wish(holdings, new)
        elif isinstance(new, ACL):
            holdings.wish(new, new.status.id, MAX_ACL_ID, WITH_ACL_ID)


def _datapath_keys(write: Write, holdings: Holdings) -> dict[Key, int]:
    keys = {}
    for kind in (LogicalRouter, LogicalSwitch):
        for datapath in write.given(kind):
            old = write.old(kind, datapath.name)
            keys[datapath.key] = (
                old.status.key
                if isinstance(old, LogicalRouter | LogicalSwitch)
                else holdings.number(datapath, "datapath keys", MAX_DATAPATH_KEY, WITH_DATAPATH_KEY)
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
        Rules(LogicalSwitch, ("ls",), check=switches.check, reads_status=True),
        Rules(LogicalRouter, ("lr",), check=routers.check, reads_status=True),
        Rules(
            LogicalPort,
            ("lsp", "lp"),
            check=ports.check,
            annotations=ports.ANNOTATIONS,
            reads_status=True,
        ),
        Rules(PortGroup, ("pg",), check=acls.check_group),
        Rules(ACL, check=acls.check, reads_status=True),
        Rules(LoadBalancer, ("lb",), check=load_balancers.check),
    ),
)
