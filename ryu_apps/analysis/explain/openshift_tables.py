"""Recognises OpenShift SDN's flows, and the release that their tables belong to."""

from __future__ import annotations

from ryu_apps.analysis.explain.layout import Role
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.pipelines.openshift.tables import ASIDE, NODE_PORT, Table

LATE_ROUTE, REMOTE_IP, NODE_DNS = 31, 90, 99
"""The tables that only upstream has."""

_ONLY_OURS = {Table.CONNECTION, *ASIDE}
_KNOWN = {*Table, LATE_ROUTE, REMOTE_IP, NODE_DNS}
_EARLY = set(range(1, 10))
_UPSTREAM: dict[TableId, Role] = {
    Table.CONNTRACK: Role(Table.CONNTRACK.title, "With NetworkPolicy, commit the connection."),
    Table.REMOTE_NODE: Role("remote arp", "Tunnel ARP to the node that holds the address."),
    Table.SERVICE: Role(Table.SERVICE.title, "Hand Service addresses to the node, or to table 80."),
    REMOTE_IP: Role.of(Table.REMOTE_NODE),
    NODE_DNS: Role("node dns", "Let DNS to the node itself bypass the firewall."),
}


def is_openshift(dump: Dump) -> bool:
    """It takes a flow that only OpenShift writes, among tables that are nearly all OpenShift's."""
    strangers = dump.reached - _KNOWN - (_EARLY if is_early(dump) else set())
    return len(strangers) <= len(dump.reached) // 6 and any(map(_is_typical, dump.entries))


def is_early(dump: Dump) -> bool:
    """The first releases numbered their tables 0, 1, 2 and so on."""
    return bool(dump.within(Table.VERSION) and dump.reached & _EARLY and 30 not in dump.reached)


def is_ours(dump: Dump) -> bool:
    """Upstream's cookies have 32 bits at most, and it uses no register past reg2."""
    return bool(dump.reached & _ONLY_OURS) or any(
        entry.cookie >> 32 or "reg4" in entry.match for entry in dump.entries
    )


def _is_typical(entry: Entry) -> bool:
    table, onward, match = entry.table, set(entry.next_tables), entry.match
    if table == Table.ENTRY:
        return entry.moves("tun_id", "reg0") and Table.TUNNEL_SOURCE in onward
    if table == Table.TUNNEL_SOURCE:
        return "tun_src" in match and Table.ROUTE in onward
    if table in (Table.POD_SOURCE, Table.SERVICE_RETURN):
        is_pod = entry.address("nw_src", "arp_spa") and entry.sets("reg0") is not None
        return bool(is_pod and onward & {Table.CONNTRACK, Table.EGRESS_POLICY, Table.ROUTE})
    if table in (Table.ROUTE, LATE_ROUTE):
        return "arp_tpa" in match and bool(onward & {Table.LOCAL_ARP, Table.REMOTE_NODE})
    if table in (Table.REMOTE_NODE, REMOTE_IP, Table.MULTICAST_REMOTE):
        return entry.moves("reg0", "tun_id")
    if table in (Table.SERVICE, Table.POD_DESTINATION):
        return None not in (entry.sets("reg1"), entry.sets("reg2")) and Table.POLICY in onward
    if table in (Table.POLICY, Table.OUTPUT):
        by_reg2 = any(action.source.field == "reg2" for action in entry.actions)
        return by_reg2 or (Table.OUTPUT in onward and bool({"reg1", "reg4"} & match.keys()))
    if table in (Table.EGRESS_POLICY, Table.WAY_OUT, Table.FIREWALL):
        leaves = onward & {Table.ROUTE, Table.FIREWALL} or {2, NODE_PORT} & {
            *entry.values("output")
        }
        return entry.exact("reg0") is not None and bool(leaves)
    return table == Table.VERSION and bool(entry.values("note"))


def roles(dump: Dump) -> dict[TableId, Role]:
    ours: dict[TableId, Role] = {table: Role.of(table) for table in Table}
    if is_early(dump):
        return {Table.VERSION: ours[Table.VERSION]}
    if is_ours(dump):
        return ours
    found = {table: role for table, role in ours.items() if table not in _ONLY_OURS} | _UPSTREAM
    if LATE_ROUTE in dump.reached:
        found[Table.ROUTE], found[LATE_ROUTE] = found[Table.CONNTRACK], ours[Table.ROUTE]
    if _firewall_comes_first(dump):
        found[Table.WAY_OUT], found[Table.FIREWALL] = ours[Table.FIREWALL], ours[Table.WAY_OUT]
    return found


def _firewall_comes_first(dump: Dump) -> bool:
    """Table 100 was the firewall until egress IPs came, and is again since table 99 did."""
    first, second = dump.within(Table.WAY_OUT), dump.within(Table.FIREWALL)
    return (
        NODE_DNS in dump.reached
        or any(entry.priority == 0 and entry.values("output") for entry in first)
        or any("reg0" in entry.match and "nw_dst" in entry.match for entry in first)
        or any(
            entry.values("group") or entry.sets("tun_dst") or entry.sets("pkt_mark")
            for entry in second
        )
    )
