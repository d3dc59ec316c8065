"""What decides whether a reply gets back: the request's way, and what conntrack kept of it.

OVS's tracer keeps no connections, so a reply's trace is cut wherever it asks conntrack, and taken
up again with the answer that the request's entries give.
"""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.intent.acls import acls_guarding
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.state.cluster import View


class Entry(NamedTuple):
    """A connection that conntrack committed."""

    node: str
    zone: int
    original: Packet
    translated: Packet
    mark: int


class Call(NamedTuple):
    """A connection's first packet as it was sent, and what it has met since."""

    first: Packet
    client: LogicalPort | None
    """None for a host outside."""
    entries: tuple[Entry, ...] = ()
    routers: tuple[LogicalRouter, ...] = ()

    def is_in_doubt(self, view: View, server: LogicalPort | None) -> bool:
        """Translation, one-way routes and stateless ACLs can each stop a reply."""
        if self.first.protocol == "arp":
            return False
        if not (self.client and server) or len(self.routers) > 1:
            return True
        if any(router.spec.routes or router.spec.nat for router in self.routers):
            return True
        if any(one.original.ends != one.translated.ends for one in self.entries):
            return True
        if self.routers and view.count(ROUTERS_AT(server.spec.switch)) > 1:
            return True
        acls = (acl for port in (self.client, server) for acl in acls_guarding(view, port))
        return not all(acl.spec.stateful for acl in acls)

    def look_up(
        self, node: str, zone: int, reply: Packet, *, translates: bool
    ) -> tuple[str, Packet] | None:
        """What conntrack says of a reply, and makes of it. None if it takes it for a new call."""
        for entry in self.entries:
            if (entry.node, entry.zone, entry.translated.reply().ends) == (node, zone, reply.ends):
                undone = entry.original.reply()._replace(ttl=reply.ttl)
                return f"ct_state=trk|est|rpl,ct_mark={entry.mark}", undone if translates else reply
        return ("ct_state=trk|inv", reply) if reply.protocol in ("tcp", "icmp") else None

    def refusal(self, reply: Packet, receiver: LogicalPort | None) -> str:
        """Why a reply that has arrived somewhere is of no use, if it is not."""
        if receiver != self.client or reply.destination != self.first.source:
            return f"it goes to {receiver.name if receiver else 'the physical network'}"
        if reply.ends != self.first.reply().ends:
            return f"it comes from {reply.source}, and {self.first.destination} was called"
        return ""
