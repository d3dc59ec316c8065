"""The life of a MAC binding: asked for, learned, probed and forgotten."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import actions_wire, set_field
from ryu_apps.openflow.fields import Bits, Field
from ryu_apps.openflow.flow import is_cookie_of
from ryu_apps.openflow.match import IPV6
from ryu_apps.openflow.replies import LiveFlow, field_values
from ryu_apps.packet_in import frames
from ryu_apps.packet_in.decoding import PacketIn
from ryu_apps.pipelines.neighbours import (
    BINDING_PRIORITY,
    BINDINGS_TABLE,
    LINK_IN,
    LINK_OUT,
    NEIGHBOUR,
    NEIGHBOUR6,
    Opcode,
)
from ryu_apps.pipelines.pipeline import Link, Place
from ryu_apps.resources.ovn.mac_bindings import BINDINGS_OF, MacBinding
from ryu_apps.state.addresses import mac_number
from ryu_apps.state.cluster import Change, Cluster
from ryu_apps.state.resource import Key, Metadata

HELD_PER_DESTINATION = 64
HELD_IN_ALL = 16384
TRIES = 3
RETRY_SECONDS = 1.0


class Switch(Protocol):
    @property
    def node(self) -> str: ...

    @property
    def target(self) -> str: ...

    def link(self, datapath: int, port: int, address: str) -> Link | None: ...

    def packet_out(self, frame: bytes, actions: bytes) -> None:
        """Must not block."""


class _Neighbour(NamedTuple):
    """An address on a link, and the switch and keys by which we came to it."""

    switch: Switch
    datapath: int
    port: int
    address: str
    link: Link
    key: Key
    """That of its binding."""

    def stands(self) -> bool:
        """Whether the keys still lead to the same owner. Another tenant may have them now."""
        now = self.switch.link(self.datapath, self.port, self.address)
        return now is not None and (now.name, now.owner) == (self.link.name, self.link.owner)

    def send(self, frame: bytes | None, actions: bytes) -> None:
        if frame and self.stands():
            self.switch.packet_out(frame, actions)


@dataclass
class _Query:
    """An unanswered request, and the packets, from whichever switches, that wait for its answer."""

    neighbour: _Neighbour
    request: bytes
    actions: bytes
    due: float = 0.0
    tries: int = 0
    held: list[tuple[_Neighbour, PacketIn]] = field(default_factory=list)


class Neighbours:
    """Answers `arp`, `put_arp` and their kin. Bindings reach table 66 through the cluster."""

    def __init__(
        self, cluster: Cluster, keep: Callable[[Key, MacBinding | None], None],
        clock: Callable[[], float], count: Callable[[str], None], age: float,
    ) -> None:  # fmt: skip
        """`count` hears how each packet that waited ended: delivered, unreachable or dropped."""
        self._cluster, self._keep, self._clock = cluster, keep, clock
        self._count, self._age = count, age
        self._learned: dict[Key, _Neighbour] = {}
        self._fresh_until: dict[Key, float] = {}  # oldest first
        self._queries: dict[Key, _Query] = {}
        self._held = 0

    def resolve(self, switch: Switch, packet: PacketIn) -> None:
        """`arp` and `nd_ns`: hold the packet, and ask who has its next hop."""
        if not (
            neighbour := _locate(switch, packet.fields, LINK_OUT, packet.opcode is Opcode.ND_NS)
        ):
            return
        if isinstance(binding := self._cluster.at(neighbour.key), MacBinding):
            self._deliver(neighbour, packet, binding.mac)  # it came in before the flow went out
            return
        if not (query := self._queries.get(neighbour.key)):
            sender, target = frames.parse(packet.frame), ip_address(neighbour.address).packed
            request = frames.request(sender.macs, sender.source, target)
            query = self._ask(_Query(neighbour, request, packet.restoring() + packet.nested))
        if len(query.held) < HELD_PER_DESTINATION and self._held < HELD_IN_ALL:
            query.held.append((neighbour, packet))
            self._held += 1
        else:
            self._count("dropped")

    def learn(self, switch: Switch, packet: PacketIn) -> None:
        """`put_arp` and `put_nd`: bind the address in the register to the frame's source MAC."""
        if neighbour := _locate(switch, packet.fields, LINK_IN, packet.opcode is Opcode.PUT_ND):
            self._bind(neighbour, frames.source_mac(packet.frame))

    def read_back(self, switch: Switch, flows: Iterable[LiveFlow]) -> None:
        """Take up again what a switch that has just connected had learned."""
        for flow in flows:
            if (flow.table, flow.priority) == (BINDINGS_TABLE, BINDING_PRIORITY):
                keys = field_values(flow.match)
                found = _locate(switch, keys, LINK_OUT, keys.get(fields.ETH_TYPE) == IPV6)
                # The flow's one action, set_field, ends in the MAC and two bytes of padding.
                mac = flow.instructions[-8:-2].rjust(6, b"\0").hex(":")
                if found and is_cookie_of(flow.cookie, found.link.owner):
                    self._take_up(found, mac)

    def heard(self, binding: MacBinding) -> None:
        """Another controller has learned a binding, and is its owner from now on."""
        self._learned.pop(binding.key, None)
        self._fresh_until.pop(binding.key, None)
        for held in self._release(binding.key):
            self._deliver(*held, binding.mac)

    def tick(self) -> None:
        """Probe bindings that have grown old, and repeat or give up unanswered requests."""
        now = self._clock()
        for key, query in list(self._queries.items()):
            if query.due <= now and query.tries < TRIES:
                self._ask(query)
            elif query.due <= now:
                for neighbour, packet in self._forget(key):
                    self._count("unreachable")
                    refuse = packet.restoring() + actions_wire(neighbour.link.refuse)
                    neighbour.send(frames.unreachable(frames.parse(packet.frame)), refuse)
        while (oldest := next(iter(self._fresh_until.items()), None)) and oldest[1] <= now:
            self._probe(self._learned[oldest[0]])

    def notice(self, changes: Sequence[Change]) -> None:
        """Forget what was learned of, or held for, resources that are no longer what they were."""
        if not (self._learned or self._queries):
            return
        owners = {key for key, old, _ in changes if old and not isinstance(old, MacBinding)}
        bound = (
            self._learned[key]
            for owner in owners
            for key in self._cluster.members(BINDINGS_OF(owner))
            if key in self._learned
        )
        asked = (
            query.neighbour
            for query in self._queries.values()
            if query.neighbour.link.owner in owners
        )
        for neighbour in (*bound, *asked) if owners else ():
            if not neighbour.stands():
                self._forget(neighbour.key)

    def unplugged(self, port: Place) -> None:
        self._forget_all(lambda neighbour: neighbour.link.plug == port)

    def disconnected(self, switch: Switch) -> None:
        """The switch keeps its bindings, and we read them back when it returns."""
        self._forget_all(lambda neighbour: neighbour.switch is switch)

    def _take_up(self, neighbour: _Neighbour, mac: str) -> None:
        """What another controller keeps comes to us only along with the node that it is on."""
        known, node = self._cluster.at(neighbour.key), neighbour.switch.node
        if neighbour.key not in self._learned and (
            not isinstance(known, MacBinding) or (known.mac, known.node) == (mac, node)
        ):
            self._bind(neighbour, mac)

    def _bind(self, neighbour: _Neighbour, mac: str) -> None:
        key, link, switch = neighbour.key, neighbour.link, neighbour.switch
        room = self._cluster.at(key) or self._cluster.count(BINDINGS_OF(link.owner)) < link.capacity
        if not room or not frames.is_unicast(mac):
            return
        self._learned[key] = neighbour
        self._fresh_until.pop(key, None)
        self._fresh_until[key] = self._clock() + self._age
        # The held packets go first, or the flow would let later ones overtake them.
        for held in self._release(key):
            self._deliver(*held, mac)
        metadata = Metadata(name=key.name, namespace=key.namespace)
        node = link.plug.node if link.plug else switch.node
        self._keep(
            key,
            MacBinding(
                metadata=metadata, owner=link.owner, mac=mac, node=node, bridge=switch.target
            ),
        )

    def _deliver(self, neighbour: _Neighbour, packet: PacketIn, mac: str) -> None:
        # A packet that had the right MAC all along was only a copy.
        if frames.destination_mac(packet.frame) != mac:
            self._count("delivered")
            onward = actions_wire((set_field(fields.ETH_DST, mac), *neighbour.link.resume))
            neighbour.send(packet.frame, packet.restoring() + onward)

    def _probe(self, neighbour: _Neighbour) -> None:
        key, target = neighbour.key, ip_address(neighbour.address).packed
        del self._fresh_until[key]
        binding = self._cluster.require(MacBinding, key.name, key.namespace)
        macs = mac_number(binding.mac).to_bytes(6, "big") + bytes(6)
        request = frames.request(macs, bytes(len(target)), target)
        # Its first request waits a tick, for the switch to stop treating the answer as known.
        self._queries[key] = _Query(neighbour, request, actions_wire(neighbour.link.probe))
        self._keep(key, replace(binding, stale=True))

    def _ask(self, query: _Query) -> _Query:
        self._queries[query.neighbour.key] = query
        query.tries += 1
        query.due = self._clock() + RETRY_SECONDS
        query.neighbour.send(query.request, query.actions)
        return query

    def _release(self, key: Key) -> list[tuple[_Neighbour, PacketIn]]:
        query = self._queries.pop(key, None)
        held = query.held if query else []
        self._held -= len(held)
        return held

    def _forget(self, key: Key) -> list[tuple[_Neighbour, PacketIn]]:
        self._learned.pop(key, None)
        self._fresh_until.pop(key, None)
        self._keep(key, None)
        return self._release(key)

    def _forget_all(self, chosen: Callable[[_Neighbour], bool]) -> None:
        asked = [query.neighbour for query in self._queries.values()]
        for neighbour in filter(chosen, [*self._learned.values(), *asked]):
            self._forget(neighbour.key)


def _locate(switch: Switch, values: dict[Field, int], port: Bits, ipv6: bool) -> _Neighbour | None:
    """The neighbour that a packet's registers, or a flow's match, name."""
    register, family = (NEIGHBOUR6, fields.IPV6_DST) if ipv6 else (NEIGHBOUR, fields.IP_DST)
    address = family.show(values.get(register.field, 0))
    keys = values.get(fields.METADATA, 0), values.get(port.field, 0)
    if not (link := switch.link(*keys, address)):
        return None
    return _Neighbour(switch, *keys, address, link, Key(MacBinding.__name__, link.name, address))
