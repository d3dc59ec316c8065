"""Recognises OVN's flows, and whether their tables are those of OVN 2.7 or a later release."""

from __future__ import annotations

from enum import Enum

from ryu_apps.analysis.explain import userdata
from ryu_apps.analysis.explain.layout import Role
from ryu_apps.analysis.explain.lflows import ROUTER, SWITCH
from ryu_apps.analysis.explain.ovn.physical import BINDINGS
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.pipelines.ovn.tables import FIRST_EGRESS, FIRST_INGRESS, Router, Switch, Table

EITHER = ""

Roles = dict[TableId, dict[str, Role]]
"""For each table, its role by the kind of datapath."""

_IN_2_7 = {*Table, *Switch, *Router} - {Table.AFTER_CONNTRACK}

# Where a stage of OVN's own does another job than ours of that name.
_UPSTREAM: dict[str, dict[int, str]] = {
    SWITCH: {
        Switch.IN_QOS_MARK: "Set the DSCP that a QoS rule gives.",
        Switch.IN_LB: "Mark established connections for a load balancer's translation.",
        Switch.IN_STATEFUL: "Commit the connection, or pass it through a load balancer.",
        Switch.IN_DHCP_RESPONSE: "Send the DHCP answer back to the port.",
        Switch.OUT_PRE_STATEFUL: "Look up the connection.",
        Switch.OUT_LB: "Mark established connections for a load balancer's translation.",
        Switch.OUT_QOS_MARK: "Set the DSCP that a QoS rule gives.",
    },
    ROUTER: {
        Router.IN_ADMISSION: "Admit frames for the router's MAC.",
        Router.IN_IP_INPUT: "Answer for the router's own addresses, and learn from ARP and ND.",
        Router.IN_DEFRAG: "Reassemble fragments for load balancers.",
        Router.IN_GW_REDIRECT: "Send to the gateway's node what only it can handle.",
        Router.OUT_UNDNAT: "Undo DNAT on replies.",
        Router.OUT_EGR_LOOP: "Loop back what is for one of the router's own NAT addresses.",
    },
}


class Release(Enum):
    OURS = "ryushift's br-int"
    CLASSIC = "OVN, with the tables of release 2.7"
    OTHER = "OVN"


def is_ovn(dump: Dump) -> bool:
    """OVN never uses `goto_table`, and keeps a packet's datapath in the whole of metadata."""
    foreign = sum("goto_table" in entry.actions_text for entry in dump.entries)
    return foreign <= len(dump.entries) // 20 and any(map(_is_typical, dump.entries))


def _is_typical(entry: Entry) -> bool:
    if entry.moves("tun_id", "metadata"):
        return entry.moves("tun_metadata0", "reg14") or bool(entry.sets("reg14"))
    if not (entry.exact("metadata") or entry.sets("metadata")):
        return False
    has_port = any(entry.exact(name) or entry.sets(name) for name in ("reg14", "reg15"))
    is_stage = (entry.continues or "reg8" in entry.match) and 0 < entry.cookie < 1 << 32
    return has_port or is_stage or bool(userdata.requests(entry))


def release(dump: Dump) -> Release:
    if any(entry.cookie >> 32 for entry in dump.entries):
        return Release.OURS
    elsewhere = any(finds_port(one) and one.table != Switch.IN_L2_LKUP for one in dump.entries)
    if elsewhere or not any(map(_is_classic, dump.entries)):
        return Release.OTHER
    if (beyond := dump.reached - _IN_2_7) == {Table.AFTER_CONNTRACK}:
        return Release.OURS
    return Release.OTHER if beyond else Release.CLASSIC


def finds_port(entry: Entry) -> bool:
    """Whether it is a switch's look-up of an output port by MAC, and nothing else."""
    is_plain = entry.match.keys() == {"metadata", "dl_dst"} and not entry.protocol
    return is_plain and bool(entry.exact("dl_dst") and entry.sets("reg15"))


def _is_classic(entry: Entry) -> bool:
    """Whether no later release would have this flow in this table."""
    table, onward = entry.table, entry.next_tables
    if table in (Table.ENTRY, Table.DELIVERY):
        return FIRST_INGRESS in onward
    if table == Switch.IN_PORT_SEC_L2:
        return entry.priority == 50 and "reg14" in entry.match
    if table == Router.IN_IP_INPUT:
        return entry.priority == 90 and entry.protocol == "arp"
    if table == Table.CHECK_LOOPBACK:
        return FIRST_EGRESS in onward
    return table == Switch.IN_L2_LKUP and finds_port(entry) and Table.REMOTE_OUTPUT in onward


def fixed_roles(which: Release) -> Roles:
    """For the two layouts whose tables have fixed numbers."""
    found: Roles = {table: {EITHER: Role.of(table)} for table in Table}
    for kind, stages in ((SWITCH, Switch), (ROUTER, Router)):
        for stage in stages:
            theirs = _UPSTREAM[kind].get(stage) if which is Release.CLASSIC else None
            found.setdefault(stage, {})[kind] = Role(stage.title, theirs or stage.purpose)
    if which is Release.CLASSIC:
        found[Table.BINDINGS] = {EITHER: BINDINGS}
    return found
