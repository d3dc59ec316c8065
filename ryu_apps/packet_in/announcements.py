"""Tells hosts, by ARP and neighbour discovery, that an address has another MAC or another place."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import NamedTuple, Protocol

from ryu_apps.openflow.actions import actions_wire, load, resubmit
from ryu_apps.openflow.replies import Port
from ryu_apps.packet_in import frames
from ryu_apps.pipelines.ovn.tables import BRIDGE, DATAPATH, FLOOD_KEY, OUTPORT, Table
from ryu_apps.resources.kubernetes.pods import LEARN
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import PORTS_AT, LogicalPort
from ryu_apps.resources.ovn.routers import GATEWAYS_ON, LogicalRouter
from ryu_apps.resources.ovn.switches import EXTERNAL_SWITCHES, LogicalSwitch
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.resource import Key, Resource

PAUSES = (0.0, 0.2, 1.0, 2.0, 4.0)
"""Seconds before each time that an announcement is sent, since a frame may be lost."""
REMEMBERED_SECONDS = 300
"""How long a host may still trust the MAC of an address that was given up."""
FRAMES_PER_TICK = 500


class Bridge(Protocol):
    @property
    def node(self) -> str: ...

    @property
    def target(self) -> str: ...

    @property
    def ports(self) -> Mapping[str, Port]: ...

    def packet_out(self, frame: bytes, actions: bytes) -> None: ...


class _Address(NamedTuple):
    switch: str
    ip: str


@dataclass
class _Announcement:
    mac: str
    owner: Key
    gateway_node: str
    due: float
    sent: int = 0


class Announcements:
    """Each node tells its own ports. On the physical network, only the gateway's node speaks."""

    def __init__(
        self, cluster: View, bridges: Collection[Bridge], clock: Callable[[], float]
    ) -> None:
        """`bridges` is a live view of those that this controller drives."""
        self._cluster, self._bridges, self._clock = cluster, bridges, clock
        self._pending: dict[_Address, _Announcement] = {}
        self._former: dict[_Address, tuple[str, float]] = {}
        """Each given-up address's MAC, and when to forget it. Oldest first."""
        self._uplinks: set[tuple[Bridge, str, int]] = set()

    def notice(self, changes: Sequence[Change]) -> None:
        until = self._clock() + REMEMBERED_SECONDS
        for _, old, new in changes:
            for address, mac in _macs(old).items() - _macs(new).items() if old else ():
                self._pending.pop(address, None)
                self._former.pop(address, None)
                self._former[address] = mac, until
        for _, old, new in changes:
            if new and (self._former or _gateway_node(new)):
                had = _macs(old) if _gateway_node(old) == _gateway_node(new) else {}
                for address, mac in _macs(new).items() - had.items():
                    former, _ = self._former.get(address, (mac, 0))
                    if mac != LEARN and (former != mac or self._is_physical(address)):
                        self._schedule(address, mac, new)
        if self._pending:
            self._send_due(only_new=True)

    def tick(self) -> None:
        while (oldest := next(iter(self._former.items()), None)) and oldest[1][1] < self._clock():
            del self._former[oldest[0]]
        self._notice_uplinks()
        self._send_due()

    def _notice_uplinks(self) -> None:
        """A node that has just joined the physical network announces all its gateways there."""
        external = self._cluster.find(EXTERNAL_SWITCHES())
        before, self._uplinks = self._uplinks, {
            (bridge, switch.name, port.number)
            for bridge in self._bridges
            for switch in external
            if (port := bridge.ports.get(switch.uplink))
        }  # fmt: skip
        for bridge, switch, _ in self._uplinks - before:
            for router in self._cluster.find(GATEWAYS_ON(bridge.node)):
                for address, mac in _macs(router).items():
                    if address.switch == switch:
                        self._schedule(address, mac, router)

    def _schedule(self, address: _Address, mac: str, owner: Resource) -> None:
        self._pending[address] = _Announcement(mac, owner.key, _gateway_node(owner), self._clock())

    def _is_physical(self, address: _Address) -> bool:
        switch = self._cluster.get(LogicalSwitch, address.switch)
        return bool(switch and switch.spec.external)

    def _send_due(self, *, only_new: bool = False) -> None:
        now = self._clock()
        due = [
            (address, one)
            for address, one in self._pending.items()
            if one.due <= now and not (only_new and one.sent)
        ]
        for address, one in sorted(due, key=lambda pair: pair[1].sent)[:FRAMES_PER_TICK]:
            self._send(address, one)
            one.sent += 1
            if one.sent < len(PAUSES):
                one.due = now + PAUSES[one.sent]
            else:
                del self._pending[address]

    def _send(self, address: _Address, one: _Announcement) -> None:
        if not (switch := self._cluster.get(LogicalSwitch, address.switch)):
            return
        mac, is_router = bytes.fromhex(one.mac.replace(":", "")), LogicalRouter.__name__
        frame = frames.announcement(
            mac, ip_address(address.ip).packed, router=one.owner.kind == is_router
        )
        flood = load(DATAPATH, switch.status.key), load(OUTPORT, FLOOD_KEY)
        for bridge in self._speakers(switch, one.gateway_node):
            bridge.packet_out(frame, actions_wire((*flood, resubmit(Table.LOCAL_OUTPUT))))

    def _speakers(self, switch: LogicalSwitch, gateway_node: str) -> Iterable[Bridge]:
        bridges = (bridge for bridge in self._bridges if bridge.target == BRIDGE)
        if switch.spec.external:
            return [bridge for bridge in bridges if bridge.node == gateway_node]
        return [one for one in bridges if self._cluster.count(PORTS_AT(switch.name, one.node))]


def _gateway_node(resource: Resource | None) -> str:
    return resource.spec.node if isinstance(resource, LogicalRouter) else ""


def _macs(resource: Resource | None) -> dict[_Address, str]:
    """The addresses that a resource answers for."""
    match resource:
        case LogicalPort(spec=spec):
            return {_Address(spec.switch, ip): spec.mac for ip in resource.addresses}
        case LogicalRouter():
            return {
                _Address(port.switch, ip): port.mac
                for port in resource.spec.ports
                for ip in resource.addresses_on(port.switch)
            }
        case LoadBalancer():
            return {
                _Address(name, resource.spec.vip): resource.mac for name in resource.spec.switches
            }
    return {}
