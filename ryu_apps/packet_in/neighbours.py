"""The life of a MAC binding: asked for, learned, probed and forgotten."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from ryu_apps.model.addresses import ip_number, ip_text, mac_number
from ryu_apps.model.bindings import BINDINGS_OF, MacBinding
from ryu_apps.model.cluster import Change, Cluster
from ryu_apps.model.resource import Key, Metadata
from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import actions_wire, set_field
from ryu_apps.openflow.flow import is_cookie_of
from ryu_apps.openflow.replies import LiveFlow, field_values
from ryu_apps.packet_in import frames
from ryu_apps.packet_in.decoding import PacketIn
from ryu_apps.pipelines.neighbours import BINDINGS_TABLE, LINK_IN, LINK_OUT, NEIGHBOUR
from ryu_apps.pipelines.pipeline import Link

HELD_PER_DESTINATION = 64
HELD_IN_ALL = 16384
TRIES = 3
RETRY_SECONDS = 1.0
DEFAULT_AGE_SECONDS = 60.0


class Switch(Protocol):
    @property
    def node(self) -> str: ...

    @property
    def target(self) -> str: ...

    def link(self, datapath: int, port: int) -> Link | None: ...

    def packet_out(self, frame: bytes, actions: bytes) -> None:
        """Must not block."""


@dataclass(frozen=True)
class _Where:
    """A link, and the switch and keys by which it was reached."""

    switch: Switch
    datapath: int
    port: int
    link: Link

    def key(self, address: str) -> Key:
        return Key(MacBinding.__name__, self.link.name, address)

    def still_admits(self, address: str) -> bool:
        now = self.switch.link(self.datapath, self.port)
        return now is not None and now.owner == self.link.owner and now.admits(address)


@dataclass
class _Query:
    """An unanswered ARP request, and the packets that wait for its answer."""

    where: _Where
    request: bytes
    actions: bytes
    due: float = 0.0
    tries: int = 0
    held: list[PacketIn] = field(default_factory=list)


class Neighbours:
    """Answers `arp` and `put_arp`. Bindings reach table 66 through the cluster, like all else."""

    def __init__(
        self, cluster: Cluster, remember: Callable[[Sequence[Change]], None],
        clock: Callable[[], float], count: Callable[[str], None], age: float,
    ) -> None:  # fmt: skip
        """`count` hears how each packet that waited ended: delivered, unreachable or dropped."""
        self._cluster, self._remember, self._clock = cluster, remember, clock
        self._count, self._age = count, age
        self._learned: dict[Key, _Where] = {}
        self._fresh_until: dict[Key, float] = {}  # oldest first
        self._queries: dict[Key, _Query] = {}
        self._held = 0

    def resolve(self, switch: Switch, packet: PacketIn) -> None:
        """`arp`: hold the packet, and ask who has its next hop."""
        address = ip_text(packet(NEIGHBOUR))
        if not (where := _locate(switch, packet(fields.METADATA), packet(LINK_OUT))):
            return
        key = where.key(address)
        if isinstance(binding := self._cluster.at(key), MacBinding):
            self._deliver(where, packet, binding.mac)  # it came in before the flow went out
            return
        if not (query := self._queries.get(key)):
            request = frames.arp_request_for(packet.frame)
            query = self._ask(key, _Query(where, request, packet.restoring() + packet.nested))
        if len(query.held) < HELD_PER_DESTINATION and self._held < HELD_IN_ALL:
            query.held.append(packet)
            self._held += 1
        else:
            self._count("dropped")

    def learn(self, switch: Switch, packet: PacketIn) -> None:
        """`put_arp`: bind the address in reg0 to the frame's source MAC."""
        if where := _locate(switch, packet(fields.METADATA), packet(LINK_IN)):
            self._bind(where, ip_text(packet(NEIGHBOUR)), frames.source_mac(packet.frame))

    def read_back(self, switch: Switch, flows: Iterable[LiveFlow]) -> None:
        """Take up again what a switch that has just connected had learned."""
        for flow in flows:
            if flow.table == BINDINGS_TABLE and flow.instructions:
                keys = field_values(flow.match)
                where = _locate(switch, keys.get(fields.METADATA, 0), keys.get(LINK_OUT.field, 0))
                if where and is_cookie_of(flow.cookie, where.link.owner):
                    # The flow's one action, set_field, ends in the MAC and two bytes of padding.
                    mac = flow.instructions[-8:-2].hex(":")
                    self._bind(where, ip_text(keys.get(NEIGHBOUR.field, 0)), mac)

    def tick(self) -> None:
        """Probe bindings that have grown old, and repeat or give up unanswered requests."""
        now = self._clock()
        for key, query in list(self._queries.items()):
            if query.due > now:
                continue
            if query.tries < TRIES:
                self._ask(key, query)
                continue
            for packet in self._forget(key):
                self._count("unreachable")
                if error := frames.host_unreachable(packet.frame):
                    refuse = packet.restoring() + actions_wire(query.where.link.refuse)
                    query.where.switch.packet_out(error, refuse)
        while (oldest := next(iter(self._fresh_until.items()), None)) and oldest[1] <= now:
            self._probe(oldest[0])

    def notice(self, changes: Sequence[Change]) -> None:
        """Forget what was learned of, or held for, resources that are no longer what they were."""
        if self._learned or self._queries:
            owners = {
                change.key
                for change in changes
                if change.old and change.key.kind != MacBinding.__name__
            }
            bound = (key for owner in owners for key in self._cluster.members(BINDINGS_OF(owner)))
            places = {key: self._learned[key] for key in bound}
            if owners:
                places |= {key: query.where for key, query in self._queries.items()}
            for key, where in places.items():
                if not where.still_admits(key.name):
                    self._forget(key)

    def unplugged(self, switch: Switch, port: int | None = None) -> None:
        """Forget what lay behind a port or, with none given, behind the whole switch."""
        places = self._learned | {key: query.where for key, query in self._queries.items()}
        for key, where in places.items():
            if where.switch is switch and port in (None, where.port):
                self._forget(key)

    def _bind(self, where: _Where, address: str, mac: str) -> None:
        key, link = where.key(address), where.link
        full = (
            key not in self._learned
            and self._cluster.count(BINDINGS_OF(link.owner)) >= link.capacity
        )
        if full or not link.admits(address) or not frames.is_unicast(mac):
            return
        self._learned[key] = where
        self._fresh_until.pop(key, None)
        self._fresh_until[key] = self._clock() + self._age
        query = self._queries.get(key)
        held = self._release(key)
        metadata = Metadata(name=address, namespace=link.name)
        binding = MacBinding(
            metadata=metadata,
            owner=link.owner,
            mac=mac,
            node=where.switch.node,
            bridge=where.switch.target,
        )
        # The held packets go first, or the flow would let later ones overtake them.
        for packet in held:
            self._deliver(query.where if query else where, packet, mac)
        self._store(key, binding)

    def _deliver(self, where: _Where, packet: PacketIn, mac: str) -> None:
        # A packet that had the right MAC all along was only a copy.
        if frames.destination_mac(packet.frame) != mac:
            self._count("delivered")
            onward = actions_wire((set_field(fields.ETH_DST, mac), *where.link.resume))
            where.switch.packet_out(packet.frame, packet.restoring() + onward)

    def _probe(self, key: Key) -> None:
        del self._fresh_until[key]
        binding, where = (
            self._cluster.require(MacBinding, key.name, key.namespace),
            self._learned[key],
        )
        macs = mac_number(binding.mac).to_bytes(6, "big") + bytes(6)
        request = frames.arp_request(macs, bytes(4), ip_number(binding.ip).to_bytes(4, "big"))
        # Its first request waits a tick, for the switch to stop treating the answer as known.
        self._queries[key] = _Query(where, request, actions_wire(where.link.probe))
        self._store(key, replace(binding, stale=True))

    def _ask(self, key: Key, query: _Query) -> _Query:
        self._queries[key] = query
        query.tries += 1
        query.due = self._clock() + RETRY_SECONDS
        query.where.switch.packet_out(query.request, query.actions)
        return query

    def _release(self, key: Key) -> list[PacketIn]:
        query = self._queries.pop(key, None)
        held = query.held if query else []
        self._held -= len(held)
        return held

    def _forget(self, key: Key) -> list[PacketIn]:
        self._learned.pop(key, None)
        self._fresh_until.pop(key, None)
        self._store(key, None)
        return self._release(key)

    def _store(self, key: Key, binding: MacBinding | None) -> None:
        if (old := self._cluster.at(key)) != binding:
            self._remember([Change(key, old, binding)])


def _locate(switch: Switch, datapath: int, port: int) -> _Where | None:
    link = switch.link(datapath, port)
    return _Where(switch, datapath, port, link) if link else None
