"""Connections: looking them up, describing them to policy, and committing them.

Policy matches registers that hold a connection's original tuple, never the packet's headers. So
one set of flows judges both directions, and withdrawing permission stops the replies too.
"""

from __future__ import annotations

from collections.abc import Iterator

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import Action, ct, goto, load, move, resubmit
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import Match, icmp, ip, match, sctp, tcp, udp
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.tables import (
    ADMITTED, CARRIED_VNID, CLIENT, CLIENT_VNID, COMMITTED, DESCRIBED, DNATED, EGRESS_PASSED,
    INGRESS_PASSED, OPENED_BY, PROTOCOL, RECHECKED, RESOLVED, SERVER, SERVER_PORT, SRC_VNID,
    TO_NODE, VIA_NODE, VIA_TUNNEL, ZONE, Table,
)

IP_ZONE = 64000
"""Apart from br-int, and from the node's netfilter, which may share the conntrack table."""
COMMIT_SCTP_PRIORITY = 701
OWN_ZONE = load(ZONE, IP_ZONE)

_VNID_BITS = SRC_VNID.field.bits(0, CLIENT_VNID.width)
_PORT_FIELDS = ((tcp, fields.TCP_DST), (udp, fields.UDP_DST), (sctp, fields.SCTP_DST))


def entering(priority: int, conditions: Match, *actions: Action, says: str) -> Iterator[Flow]:
    """Flows of table 0 for IP packets, which also choose the conntrack zone.

    Userspace OVS tracks SCTP without its ports, so one association would open them all. An
    association is therefore committed in its server port's zone, where only replies look.
    """
    yield Flow(Table.ENTRY, priority, ip(*conditions), OWN_ZONE, *actions, says=says)
    by_port = move(fields.SCTP_SRC, ZONE)
    yield Flow(Table.ENTRY, priority + 1, sctp(*conditions), by_port, *actions, says=says)


def track(then: Table = Table.ROUTE) -> tuple[Action, ...]:
    return move(SRC_VNID, CARRIED_VNID), ct(zone=ZONE, table=then)


def describing(
    table: Table, priority: int, conditions: Match, then: Table, says: str
) -> Iterator[Flow]:
    """Flows that describe a connection from the headers of its client's packet."""
    ends = move(fields.IP_SRC, CLIENT), move(fields.IP_DST, SERVER), move(_VNID_BITS, CLIENT_VNID)
    common = *ends, move(fields.IP_PROTO, PROTOCOL), load(DESCRIBED, 1), goto(then)
    yield Flow(table, priority, ip(*conditions), *common, says=says)
    for protocol, port in _PORT_FIELDS:
        yield Flow(
            table, priority + 1, protocol(*conditions), move(port, SERVER_PORT), *common, says=says
        )


def conntrack_flows(layout: Layout) -> Iterator[Flow]:
    yield from _distrust(layout, Table.ROUTE)
    yield from _distrust(layout, Table.OUTPUT)
    yield Flow(
        Table.ROUTE, 960, icmp(RECHECKED.equals(0), icmp_type=0, nw_frag="no", ct_state="+trk+inv"),
        load(RECHECKED, 1), resubmit(Table.ROUTE),
        says="an answer to a multicast ping belongs to no connection, so it is judged as a new one",
    )
    # Linux follows SCTP's handshake, and a client's packet finds none in its own port's zone.
    yield Flow(
        Table.ROUTE, 960, sctp(RECHECKED.equals(0), nw_frag="no", ct_state="+trk+inv"),
        load(RECHECKED, 1), resubmit(Table.ROUTE),
        says="it may be an SCTP client's, so it is judged as new and checked as it is committed",
    )
    yield from _commit()
    if layout.has_policy:
        yield from _describe()
        yield from _judge_replies()


def _distrust(layout: Layout, table: Table) -> Iterator[Flow]:
    """Check what comes out of `ct`.

    Userspace OVS holds fragments, and releases those that expired or overflowed a batch among
    whatever packets pass next, with *those* packets' registers. So a fragment starts again from
    its own headers, and from the VNID that travelled with it in `pkt_mark`.
    """
    unchecked = ip(RECHECKED.equals(0))
    yield Flow(
        table, 1000, ip(ct_state="-trk"), says="a fragment of a datagram that never completed"
    )
    yield Flow(
        table, 950, match(*unchecked, ct_state="+trk+inv"),
        says="conntrack finds the packet invalid",
    )
    fragment = match(*unchecked, nw_frag="yes")
    yield Flow(table, 890, fragment, says="a fragment that another zone's conntrack let go")
    yield Flow(
        table, 900, match(*fragment, ct_zone=IP_ZONE),
        move(CARRIED_VNID, SRC_VNID),
        *(load(flag, 0) for flag in (ADMITTED, RESOLVED, TO_NODE, EGRESS_PASSED, INGRESS_PASSED)),
        load(RECHECKED, 1),
        resubmit(Table.CONNECTION if layout.has_policy else Table.ROUTE),
        says="a fragment is judged afresh after conntrack",
    )


def _commit() -> Iterator[Flow]:
    remember = move(DNATED, VIA_NODE), move(fields.TUN_SRC, VIA_TUNNEL), move(_VNID_BITS, OPENED_BY)
    commit = (
        load(COMMITTED, 1),
        load(RECHECKED, 0),
        ct(*remember, zone=ZONE, table=Table.OUTPUT, commit=True),
    )
    says = "commit the connection, so that its replies are known"
    yield Flow(Table.OUTPUT, 700, ip(COMMITTED.equals(0), ct_state="+trk+new"), *commit, says=says)
    association = sctp(COMMITTED.equals(0), ct_state="+trk-rpl")
    yield Flow(
        Table.OUTPUT, COMMIT_SCTP_PRIORITY, association, move(fields.SCTP_DST, ZONE), *commit,
        says=says,
    )


def _describe() -> Iterator[Flow]:
    table, then = Table.CONNECTION, Table.EGRESS_POLICY
    yield from describing(table, 100, match(), then, "a connection from {source} to {destination}")

    ends = move(fields.CT_SRC, CLIENT), move(fields.CT_DST, SERVER), move(fields.CT_PROTO, PROTOCOL)
    original = *ends, load(DESCRIBED, 1), goto(then)
    port, opener = move(fields.CT_DST_PORT, SERVER_PORT), move(OPENED_BY, CLIENT_VNID)
    says = "part of the connection from {client} to {server}"
    yield Flow(table, 200, ip(ct_state="+trk+rel"), port, opener, *original, says=says)
    yield Flow(table, 201, ip(ct_state="+trk+rpl"), port, opener, *original, says=says)
    replier = move(fields.SCTP_SRC, SERVER_PORT)
    yield Flow(table, 202, sctp(ct_state="+trk+rpl"), replier, opener, *original, says=says)


def _judge_replies() -> Iterator[Flow]:
    """Before it is routed, a reply visits 26, 27 and 80 as if it were opening its connection."""
    for priority, state in ((800, "+trk+rel"), (801, "+trk+rpl")):
        yield Flow(
            Table.ROUTE, priority, ip(DESCRIBED.equals(0), ct_state=state),
            resubmit(Table.CONNECTION), says="it belongs to a known connection",
        )
    unjudged = ip(ADMITTED.equals(0), ct_state="+trk+rpl")
    yield Flow(
        Table.ROUTE, 700, unjudged, goto(Table.POLICY),
        says="a reply: is its connection still allowed?",
    )
    yield Flow(
        Table.OUTPUT, 800, unjudged, load(ADMITTED, 1), resubmit(Table.ROUTE),
        says="the connection is still allowed, so route the reply",
    )
