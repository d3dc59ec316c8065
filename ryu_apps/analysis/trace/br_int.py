"""Describes one node's br-int to the tracer: its ports, and what its registers stand for."""

from __future__ import annotations

from collections.abc import Sequence
from ipaddress import ip_address

from ryu_apps.analysis.sandbox.ofproto import Values, Visit
from ryu_apps.analysis.sandbox.shadow_bridges import Ports
from ryu_apps.analysis.trace.networks import next_hop
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.analysis.trace.result import Hop
from ryu_apps.analysis.trace.steps import Step, step
from ryu_apps.openflow.fields import ETH_DST, ETH_SRC, METADATA, REG
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.pipelines.ovn.physical import ASSUMED_TUNNEL, assumed_port, assumed_uplink
from ryu_apps.pipelines.ovn.tables import INPORT, OUTPORT, TUNNEL_PORT, Table
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.logical import WITH_DATAPATH_KEY, WITH_PORT_KEY
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import mac_text
from ryu_apps.state.cluster import Cluster

_ASIDE = (Table.AFTER_CONNTRACK, Table.BINDINGS)
_SHOWN = (*REG[:2], METADATA, INPORT.field, OUTPORT.field)


class BrInt:
    def __init__(self, cluster: Cluster, node: HostSubnet, ports: Ports) -> None:
        self.node, self.name = node, node.name
        self._cluster, self._site = cluster, Site(cluster, node.name, ports)
        self._titles = {0: ""}
        self.tunnel = self._number(TUNNEL_PORT, ASSUMED_TUNNEL)

    def port_of(self, port: LogicalPort) -> int | None:
        parent = self._site.get(LogicalPort, port.spec.parent) or port
        return self._number(port.spec.port, assumed_port(parent))

    def uplink_to(self, switch: LogicalSwitch) -> int | None:
        return self._number(switch.uplink, assumed_uplink(switch))

    def _number(self, name: str, assumed: int) -> int | None:
        port = self._site.port(name, assumed)
        return port.number if port else None

    def datapath(self, values: Values) -> LogicalSwitch | LogicalRouter | None:
        return self._cluster.first(WITH_DATAPATH_KEY(values.get(METADATA, 0)))

    def outport(self, switch: LogicalSwitch, values: Values) -> LogicalPort | None:
        found = self._cluster.first(WITH_PORT_KEY(switch.name, values[OUTPORT.field]))
        return found if isinstance(found, LogicalPort) else None

    def next_hop(self, values: Values, packet: Packet) -> tuple[str, str]:
        router = self.datapath(values)
        return next_hop(router, values, packet) if isinstance(router, LogicalRouter) else ("", "")

    def step(self, visit: Visit, claims: Sequence[Owned[Flow]]) -> Step:
        if (key := visit.before.get(METADATA, 0)) not in self._titles:
            datapath = self.datapath(visit.before)
            self._titles[key] = str(datapath.key) if datapath else f"datapath {key}"
        return step(visit, claims, BR_INT, _address, _SHOWN, self._titles[key])

    def hop(self, arrival: str, steps: Sequence[Step]) -> Hop:
        tables = [one.table for one in steps if one.table not in _ASIDE]
        return Hop(self.name, BR_INT.bridge, arrival, tables, list(steps))


def _address(_: str, value: int) -> str:
    return str(ip_address(value))


def headers(packet: Packet, values: Values) -> str:
    """Those of a packet, as it is at some point on its way."""
    return packet.rewritten(values).headers(mac_text(values[ETH_SRC]), mac_text(values[ETH_DST]))


def with_registers(packet: Packet, values: Values) -> str:
    """The same, for taking up its way from that point."""
    return in_place_of(packet.rewritten(values), values)


def in_place_of(packet: Packet, values: Values) -> str:
    """Another packet, with the registers and MACs that one has at some point on its way."""
    registers = (f"{one.name}={values[one]}" for one in (METADATA, *REG) if one in values)
    macs = mac_text(values[ETH_SRC]), mac_text(values[ETH_DST])
    return ",".join((*registers, packet.headers(*macs)))
