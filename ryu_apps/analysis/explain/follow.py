"""Traces one packet through the bridges of a paste, and gives the result in `trace`'s form.

Each bridge is traced alone, and the packet is then put in at the patch's other end. Joining the
bridges in Open vSwitch would not do: after conntrack, `ofproto/trace` resumes on the first bridge.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ryu_apps.analysis.explain.ending import Look, ending
from ryu_apps.analysis.explain.layout import Layout, Side, Start
from ryu_apps.analysis.explain.packets import arriving, read_packet, vlan_in
from ryu_apps.analysis.explain.patches import Patches
from ryu_apps.analysis.explain.replay import Replay
from ryu_apps.analysis.explain.words import Words
from ryu_apps.analysis.sandbox.ofproto import Values, Visit, Walk, read_walk
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.analysis.trace.result import Hop
from ryu_apps.analysis.trace.steps import Step, ipv6_registers
from ryu_apps.analysis.trace.trace import Trace, Verdict
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.openflow.fields import ETH_DST, METADATA, REG, TUN_DST, TUN_ID
from ryu_apps.openflow.spellings import PortId, read_port
from ryu_apps.pipelines.openshift.tables import ASIDE
from ryu_apps.state.addresses import mac_text

MAX_HOPS = 16
"""The passages through a bridge that one trace may have."""

_FLOODS = {"NORMAL": "to {}'s ordinary switching", "FLOOD": "to every other port"}
_FLOODS["ALL"] = _FLOODS["FLOOD"]
_DELIVERED = "delivered "


class _Outcome(NamedTuple):
    verdict: Verdict
    reason: str
    hops: list[Hop]
    notices: list[str]


class _Copy(NamedTuple):
    """The packet as it leaves by a port."""

    port: PortId
    vlan: int
    values: Values


def follow(layout: Layout, start: Start, patches: Patches, states: Sequence[str] = ()) -> Trace:
    packet = read_packet(start.flow)
    with Sandbox() as sandbox:
        verdict, reason, hops, notices = _Follower(sandbox, patches).through(layout, start, states)
    return Trace(
        packet.address("nw_src", "ipv6_src", "arp_spa", "dl_src") or "anywhere",
        packet.address("nw_dst", "ipv6_dst", "arp_tpa", "dl_dst") or "anywhere",
        packet.protocol or "ethernet",
        packet.exact("tcp_dst") or packet.exact("udp_dst") or packet.exact("sctp_dst"),
        verdict, reason, hops, [], list(dict.fromkeys(notices)), start.flow,
    )  # fmt: skip


class _Follower:
    def __init__(self, sandbox: Sandbox, patches: Patches) -> None:
        self._sandbox, self._patches = sandbox, patches
        self._replays: dict[Layout, Replay] = {}
        self._hops = 0

    def through(self, layout: Layout, start: Start, states: Sequence[str]) -> _Outcome:
        """What becomes of a packet on this bridge and on those that it passes to."""
        self._hops += 1
        if self._hops > MAX_HOPS:
            why = f"it was still passing between bridges after {MAX_HOPS} hops, as in a loop"
            return _Outcome("unknown", f"followed no further: {why}", [], [])
        is_first, peers = self._hops == 1, self._patches.of(layout)
        if layout not in self._replays:
            self._replays[layout] = Replay(
                self._sandbox, layout, f"dump{len(self._replays)}", peers
            )
        replay = self._replays[layout]
        printed = replay.trace(start.flow, states)
        walk, words = read_walk(printed), Words(layout)
        looks = [_look(visit, replay, layout, words) for visit in walk.visits]
        came_by = layout.number(read_packet(start.flow).in_port or 0)
        bridge = "the bridge" if is_first and not peers else layout.called
        exits = _Exits(layout, self._patches, came_by, bridge)
        if not walk.failure:
            exits.take(walk, looks, replay)
        hops = [_hop(layout, start, looks)]
        notices = [*start.notices, *replay.notices, *layout.notices, *exits.notices]

        unused = states[printed.count("resume conntrack with") :]
        outcomes = [self._across(layout, start, one, unused) for one in exits.crossings]
        if exits.receivers:
            outcomes.insert(0, _Outcome("delivered", _DELIVERED + listed(exits.receivers), [], []))
        if not outcomes:
            of = "" if is_first else f" of {layout.called}"
            verdict, reason = ending(walk, looks, layout, replay.absent_groups, of)
            if verdict == "dropped" and "decrement TTL exception" in printed:
                hint = "" if "nw_ttl" in start.flow else " (give it one, as in nw_ttl=64)"
                reason += f"; its TTL ran out{hint}"
            return _Outcome(verdict, reason, hops, notices)
        verdict, reason, later, more = _together(outcomes)
        if verdict == "dropped" and exits.is_flooded:
            more.append(
                f"{layout.called} floods the packet, so a port that the paste does not show may"
                " also get it"
            )
        return _Outcome(verdict, reason, hops + later, notices + more)

    def _across(self, layout: Layout, start: Start, copy: _Copy, states: Sequence[str]) -> _Outcome:
        other, port = self._patches.of(layout)[copy.port]
        arrival = f"in by {other.port(port)}, from {layout.called}"
        arrival += f", on VLAN {copy.vlan}" * bool(copy.vlan)
        flow = arriving(start.flow, port, copy.vlan, copy.values)
        doubts = self._patches.doubts(layout, copy.port)
        return self.through(other, Start(flow, arrival, tuple(doubts)), states)


def _together(outcomes: list[_Outcome]) -> _Outcome:
    """Of a packet's copies, those that got furthest count. A flood's other copies are routine."""
    verdict = min((one.verdict for one in outcomes), key=("delivered", "unknown", "dropped").index)
    best = [one for one in outcomes if one.verdict == verdict]
    reasons = list(dict.fromkeys(one.reason for one in best))
    if verdict == "delivered":
        reasons = [_DELIVERED + listed([one.removeprefix(_DELIVERED) for one in reasons])]
    hops, notices = [h for one in best for h in one.hops], [n for one in best for n in one.notices]
    return _Outcome(verdict, "; another copy is ".join(reasons), hops, notices)


class _Exits:
    """Sorts the copies that leave a bridge into those that are delivered and those that go on."""

    def __init__(self, layout: Layout, patches: Patches, came_by: PortId, bridge: str) -> None:
        self._layout, self._patches, self._came_by, self._bridge = layout, patches, came_by, bridge
        self._peers = patches.of(layout)
        self.receivers: list[str] = []
        self.crossings: list[_Copy] = []
        self.notices: list[str] = []
        self.is_flooded = False

    def take(self, walk: Walk, looks: list[Look], replay: Replay) -> None:
        for port, values in walk.outputs:
            if port:
                self._leave(_Copy(replay.port(port), vlan_in(values), values))
        # Which member a bundle picks depends on which are up, and a dump does not say.
        for members in _bundles(looks):
            ports = [self._layout.port(read_port(one)) for one in members.split(",") if one]
            self.receivers += [f"to one of {listed(ports)}"] if ports else []
        for visit in walk.visits:
            for action in visit.actions:
                if action == "LOCAL":
                    self._leave(_Copy(action, 0, visit.values))
                elif action in _FLOODS:
                    self._switch(action, visit.values)

    def _leave(self, copy: _Copy) -> None:
        port, _, values = copy
        if port in self._peers:
            self.crossings.append(copy)
            return
        self.notices += self._patches.doubts(self._layout, port)
        tunnel = values.get(TUN_ID, 0), values.get(TUN_DST, 0)
        self.receivers.append(self._layout.receiver(port, *tunnel))

    def _switch(self, action: str, values: Values) -> None:
        """What a bridge has learned is not in a dump, so an unknown MAC is flooded."""
        layout, mac, is_normal = self._layout, mac_text(values.get(ETH_DST, 0)), action == "NORMAL"
        vlan: int | None = vlan_in(values)
        if is_normal:
            vlan = vlan or layout.access_vlan(self._came_by, mac)
            if (port := layout.port_with(mac, vlan)) and layout.number(port) != self._came_by:
                self._leave(_Copy(layout.number(port), 0, values))
                return
        copies = []
        for port in self._peers if vlan is not None else ():
            tag = layout.interface(port).tag if is_normal else None
            if port != self._came_by and tag in (None, vlan):
                copies.append(_Copy(port, 0 if tag else vlan or 0, values))
        self.crossings += copies
        self.is_flooded = True
        if (
            not copies
            or self._came_by in self._peers
            or layout.floods_beyond(self._came_by, vlan, self._peers)
        ):
            self.receivers.append(_FLOODS[action].format(self._bridge))


def _bundles(looks: list[Look]) -> Iterator[str]:
    for look in looks:
        for arguments in look.entry.values("bundle") if look.entry else ():
            yield str(arguments).rpartition(":")[2]


def _hop(layout: Layout, start: Start, looks: list[Look]) -> Hop:
    steps = [look.step for look in looks]
    aside = ASIDE if layout.is_ovn and layout.side is Side.ALONE else ()
    tables = [
        one.table for one in steps if one.table not in aside and not layout.is_look_up(one.table)
    ]
    return Hop("dump", layout.dump.bridge or layout.bridge, start.arrival, tables, steps)


def _look(visit: Visit, replay: Replay, layout: Layout, words: Words) -> Look:
    entry, table = replay.entry(visit.cookie), replay.table(visit.table)
    datapath = (entry and entry.exact("metadata")) or visit.before.get(METADATA)
    kind = layout.kind(datapath)
    roles = layout.roles(table, kind)
    name = table if isinstance(table, str) else " / ".join(role.name for role in roles)
    if not entry:
        says = "no flow matches" if table in layout.dump.tables else "the dump has no flow here"
    elif kind and entry.continues:
        says = ""
    else:
        says = f"{words.say(entry)} [line {entry.line}]"
    registers = {one.name: visit.values[one] for one in REG if visit.values.get(one)}
    place, logical = layout.datapath(datapath), layout.logical(entry) if entry else ""
    step = Step(
        visit.table,
        name,
        says,
        [],
        str(entry or ""),
        registers,
        place,
        logical,
        ipv6_registers(visit.values),
    )
    return Look(visit, entry, step)
