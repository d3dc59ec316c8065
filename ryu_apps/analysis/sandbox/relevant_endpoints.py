"""Finds the pods and logical ports that a packet concerns. A shadow bridge gets only their flows.

Every other flow is there, and rules still read the whole cluster. What is left out could match
only packets from or for somebody else.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from ipaddress import ip_address
from itertools import chain
from typing import Any

from ryu_apps.analysis.sandbox.ofproto import Visit
from ryu_apps.analysis.trace.networks import next_hop
from ryu_apps.analysis.trace.packets import Packet, addresses
from ryu_apps.intent.acls import acls_guarding
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.openflow.fields import ETH_DST, METADATA
from ryu_apps.pipelines.compiler import Compiler, _Run
from ryu_apps.pipelines.ovn.physical import takes_unknown
from ryu_apps.pipelines.ovn.tables import FLOOD_KEY, OUTPORT, UNKNOWN_KEY, Router, Switch, Table
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.net_namespaces import WITH_VNID
from ryu_apps.resources.ovn.acls import ACL, GROUPS_WITH
from ryu_apps.resources.ovn.logical import HOLDING, WITH_DATAPATH_KEY
from ryu_apps.resources.ovn.ports import PORTS_OF, PORTS_ON, LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import MULTICAST, contains, mac_text
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, Key, Lookup, Resource, every

_NUMEROUS = (Pod.__name__, LogicalPort.__name__)
LOOK_UPS = {Router.IN_ARP_RESOLVE, Switch.IN_ARP_RSP, Switch.IN_L2_LKUP, Table.REMOTE_OUTPUT}


class RelevantCompiler(Compiler):
    """Runs an `Each` over pods or ports only for those that it has been asked to `include`."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._relevant: set[Key] = set()

    def include(self, relevant: Iterable[Resource]) -> bool:
        """Whether any of them is new."""
        new = [one for one in relevant if one.key not in self._relevant]
        for resource in new:
            self._relevant.add(resource.key)
            self.notice({lookup: [resource.key] for lookup in resource.lookups()})
        return bool(new)

    def _follow(self, each: _Run, lookup: Lookup[Any], changed: Iterable[Key]) -> None:
        wanted = (key for key in changed if key.kind not in _NUMEROUS or key in self._relevant)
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


def tracked_neighbour(view: View, port: LogicalPort) -> LogicalPort | None:
    """One port's stateful ACL sends all that its switch has on that node through conntrack."""
    if not view.count(every(ACL)):
        return None
    beside = (
        one for one in view.find(PORTS_ON(port.spec.node)) if one.spec.switch == port.spec.switch
    )
    grouped = (one for one in chain([port], beside) if view.count(GROUPS_WITH(one.name)))
    return next(
        (one for one in grouped if any(a.spec.stateful for a in acls_guarding(view, one))), None
    )
