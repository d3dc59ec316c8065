"""The pods and logical ports that a packet has to do with. A mirror is given no others' flows.

Every other flow is there, and rules still read the whole cluster. What is left out could match
only packets from or for somebody else.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from itertools import chain
from typing import Any

from ryu_apps.model.acls import ACL, GROUPS_WITH, GUARDING_GROUP, GUARDING_SWITCH
from ryu_apps.model.addresses import MULTICAST, contains, mac_text
from ryu_apps.model.cluster import View
from ryu_apps.model.logical import (
    HOLDING,
    PORTS_OF,
    PORTS_ON,
    WITH_DATAPATH_KEY,
    LogicalPort,
    LogicalRouter,
    LogicalSwitch,
)
from ryu_apps.model.pods import PODS_IN, Pod
from ryu_apps.model.resource import AT_ADDRESS, Key, Lookup, Resource, every
from ryu_apps.model.tenants import WITH_VNID, vnid_of
from ryu_apps.openflow.fields import ETH_DST, METADATA
from ryu_apps.pipelines.compiler import Compiler, _Run
from ryu_apps.pipelines.ovn.physical import takes_unknown
from ryu_apps.pipelines.ovn.tables import FLOOD_KEY, OUTPORT, UNKNOWN_KEY, Router, Switch, Table
from ryu_apps.trace.networks import next_hop
from ryu_apps.trace.ofproto import Visit
from ryu_apps.trace.packets import Packet, addresses

_NUMEROUS = (Pod.__name__, LogicalPort.__name__)
LOOK_UPS = {Router.IN_ARP_RESOLVE, Switch.IN_ARP_RSP, Switch.IN_L2_LKUP, Table.REMOTE_OUTPUT}


class CastCompiler(Compiler):
    """Runs an `Each` over pods or ports only for those that it has been asked to `include`."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._cast: set[Key] = set()

    def include(self, cast: Iterable[Resource]) -> bool:
        """Whether any of them is new."""
        new = [one for one in cast if one.key not in self._cast]
        for resource in new:
            self._cast.add(resource.key)
            self.notice({lookup: [resource.key] for lookup in resource.lookups()})
        return bool(new)

    def _follow(self, each: _Run, lookup: Lookup[Any], changed: Iterable[Key]) -> None:
        wanted = (key for key in changed if key.kind not in _NUMEROUS or key in self._cast)
        super()._follow(each, lookup, wanted)


def pods_for(view: View, packet: Packet) -> list[Pod]:
    """Its two ends or, for multicast, the sender's whole tenant."""
    holders = (view.first(AT_ADDRESS(end)) for end in (packet.source, packet.destination))
    pods = [holder for holder in holders if isinstance(holder, Pod)]
    if pods and contains(MULTICAST, packet.destination):
        tenants = view.find(WITH_VNID(vnid_of(view, pods[0].namespace)))
        pods += (pod for tenant in tenants for pod in view.find(PODS_IN("", tenant.name)))
    return pods


def ports_sought(view: View, visit: Visit, packet: Packet) -> list[LogicalPort]:
    """The ports whose flows could have matched in one of the LOOK_UPS."""
    return [port for port in _sought(view, visit, packet) if isinstance(port, LogicalPort)]


def _sought(view: View, visit: Visit, packet: Packet) -> Iterator[Resource]:
    values = visit.before
    datapath, outport = view.first(WITH_DATAPATH_KEY(values[METADATA])), values.get(OUTPORT.field)
    if isinstance(datapath, LogicalRouter) and visit.table == Router.IN_ARP_RESOLVE:
        yield from view.find(HOLDING(*next_hop(datapath, values, packet)))
    elif isinstance(datapath, LogicalSwitch) and visit.table == Table.REMOTE_OUTPUT:
        if outport in (FLOOD_KEY, UNKNOWN_KEY):
            ports = view.find(PORTS_OF(datapath.name))
            yield from (port for port in ports if outport == FLOOD_KEY or takes_unknown(port))
    elif isinstance(datapath, LogicalSwitch):
        for address in (mac_text(values[ETH_DST]), str(ip_address(addresses(values)[1]))):
            yield from view.find(HOLDING(datapath.name, address))


def guards(view: View, port: LogicalPort) -> list[ACL]:
    groups = (GUARDING_GROUP(group.name) for group in view.find(GROUPS_WITH(port.name)))
    return [acl for one in (GUARDING_SWITCH(port.spec.switch), *groups) for acl in view.find(one)]


def tracked_neighbour(view: View, port: LogicalPort) -> LogicalPort | None:
    """One port's stateful ACL sends all that its switch has on that node through conntrack."""
    if not view.count(every(ACL)):
        return None
    beside = (
        one for one in view.find(PORTS_ON(port.spec.node)) if one.spec.switch == port.spec.switch
    )
    grouped = (one for one in chain([port], beside) if view.count(GROUPS_WITH(one.name)))
    return next((one for one in grouped if any(a.spec.stateful for a in guards(view, one))), None)
