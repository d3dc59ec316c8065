"""Traces one packet through a dump, and gives the result in the form that `trace` does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ryu_apps.analysis.explain import userdata
from ryu_apps.analysis.explain.layout import Layout, Start
from ryu_apps.analysis.explain.replay import Replay
from ryu_apps.analysis.explain.words import Words
from ryu_apps.analysis.sandbox.ofproto import Visit, Walk, read_walk
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.analysis.trace.packets import Packet, first_protocol
from ryu_apps.analysis.trace.result import Hop
from ryu_apps.analysis.trace.steps import Step, listed
from ryu_apps.analysis.trace.trace import Trace, Verdict
from ryu_apps.errors import InvalidError
from ryu_apps.openflow.fields import METADATA, REG, TUN_DST, TUN_ID
from ryu_apps.openflow.parser import Entry, options, read_flow
from ryu_apps.openflow.spellings import read_port
from ryu_apps.pipelines.openshift.tables import ASIDE

_RESERVED = {
    "NORMAL": "to the bridge's ordinary switching",
    "LOCAL": "to the bridge's own port",
    "FLOOD": "to every other port",
    "ALL": "to every other port",
}


class _Look(NamedTuple):
    visit: Visit
    entry: Entry | None
    step: Step


def start_of(packet: str, layout: Layout) -> Start:
    """For a packet that the user has written out."""
    port = _read(packet).in_port
    missing = "the packet has no in_port, so no flow that names a port can match it"
    if port is None:
        return Start(packet, "from no port", (missing,))
    return Start(packet, f"in by {layout.port(port)}")


def start_between(
    source: str, to: str, protocol: str | None, port: int | None, vnid: int | None, layout: Layout
) -> Start:
    if vnid is not None and not 0 <= vnid < 1 << 24:
        raise InvalidError(f"the VNID {vnid} does not fit in 24 bits")
    start = layout.start(Packet(source, to, first_protocol(protocol, port), port), vnid)
    if vnid is not None and f"tun_id={vnid}," not in start.flow:
        raise InvalidError("--vnid is for a sender on another OpenShift node")
    return start


def _read(packet: str) -> Entry:
    try:
        return read_flow(f"{packet} actions=")
    except ValueError as error:
        raise InvalidError(f"cannot read the packet {packet}: {error}") from None


def follow(layout: Layout, start: Start, states: Sequence[str] = ()) -> Trace:
    packet = _read(start.flow)
    with Sandbox() as sandbox:
        replay = Replay(sandbox, layout)
        printed = replay.trace(start.flow, states)
    walk, words = read_walk(printed), Words(layout)
    looks = [_look(visit, replay, layout, words) for visit in walk.visits]
    verdict, reason = _ending(walk, looks, replay, layout)
    if verdict == "dropped" and "decrement TTL exception" in printed:
        reason += "; its TTL ran out" + " (give it one, as in nw_ttl=64)" * (
            "nw_ttl" not in packet.match
        )
    steps = [look.step for look in looks]
    aside = ASIDE if layout.is_ovn else ()
    tables = [step.table for step in steps if step.table not in aside]
    hop = Hop("dump", layout.dump.bridge or layout.bridge, start.arrival, tables, steps)
    return Trace(
        packet.address("nw_src", "ipv6_src", "arp_spa", "dl_src") or "anywhere",
        packet.address("nw_dst", "ipv6_dst", "arp_tpa", "dl_dst") or "anywhere",
        packet.protocol or "ethernet",
        packet.exact("tcp_dst") or packet.exact("udp_dst") or packet.exact("sctp_dst"),
        verdict, reason, [hop], [], [*start.notices, *replay.notices], start.flow,
    )  # fmt: skip


def _look(visit: Visit, replay: Replay, layout: Layout, words: Words) -> _Look:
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
    place = f"{kind} {datapath}" if kind else ""
    return _Look(
        visit, entry, Step(visit.table, name, says, [], str(entry or ""), registers, place)
    )


def _ending(walk: Walk, looks: list[_Look], replay: Replay, layout: Layout) -> tuple[Verdict, str]:
    if walk.failure or not looks:
        why = walk.failure or "the packet reached no table"
        return "dropped", f"dropped by Open vSwitch, which gave up: {why}"
    done = [action for visit in walk.visits for action in visit.actions]
    entries = [look.entry for look in looks if look.entry]
    receivers = [
        layout.receiver(
            replay.port(one.port), one.values.get(TUN_ID, 0), one.values.get(TUN_DST, 0)
        )
        for one in walk.outputs
        if one.port
    ]
    # Which member a bundle picks depends on which are up, and a dump does not say.
    for members in (str(one).rpartition(":")[2] for e in entries for one in e.values("bundle")):
        ports = [layout.port(read_port(member)) for member in members.split(",") if member]
        receivers += [f"to one of {listed(ports)}"] if ports else []
    receivers += [_RESERVED[action] for action in done if action in _RESERVED]
    if receivers:
        return "delivered", f"delivered {listed(receivers)}"
    if absent := replay.absent_groups & {n for entry in entries for n in entry.values("group")}:
        return "unknown", (
            f"handed to group {min(absent)}, which the dump does not show;"
            " add what `ovs-ofctl dump-groups` prints to follow it"
        )
    if handed := _at_controller(done, layout):
        return handed
    deciding = [look for look in looks if not layout.is_look_up(look.step.table)] or looks
    _, entry, step = deciding[-1]
    where = f"table {step.table}" + (f" ({step.name})" if step.name else "")
    return "dropped", f"dropped in {where}: {_why(entry, walk) or step.says}"


def _why(last: Entry | None, walk: Walk) -> str:
    """What the last flow's own words would not say."""
    if last and not walk.outputs and (last.values("output") or last.values("output_to")):
        return "it would leave by the port that it came in by"
    if last and last.drops and not last.match_text:
        return f"no flow matches but the table's default, on line {last.line}"
    return ""


def _at_controller(done: list[str], layout: Layout) -> tuple[Verdict, str] | None:
    for action in reversed(done):
        if not action.lower().startswith("controller"):
            continue
        data = options(action.partition("(")[2][:-1]).get("userdata", "")
        if not (decoded := userdata.decode(data) if layout.is_ovn else None):
            return "delivered", "delivered to the controller"
        name, wish, _ = decoded.request
        if name in userdata.REFUSALS:
            return "dropped", f"dropped, and the controller is to {wish} ({name})"
        if name != "log":
            return "delivered", f"delivered to the controller, which is to {wish} ({name})"
    return None
