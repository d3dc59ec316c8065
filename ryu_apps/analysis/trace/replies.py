"""Checks that a reply gets back. Stateless ACLs and one-way routes can stop it."""

from __future__ import annotations

from collections.abc import Sequence

from ryu_apps.analysis.trace.hops import NEW
from ryu_apps.analysis.trace.result import Hop
from ryu_apps.intent.acls import acls_guarding
from ryu_apps.pipelines.ovn.tables import Switch
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.state.cluster import View

_KNOWN, _INVALID = "trk,est,rpl", "trk,inv"


def is_in_doubt(view: View, client: LogicalPort, server: LogicalPort, hops: Sequence[Hop]) -> bool:
    """What was translated is not judged, since OVS's tracer cannot undo a translation."""
    steps = [step for hop in hops for step in hop.steps]
    if any("nat(src=" in step.flow or "nat(dst=" in step.flow for step in steps):
        return False
    routers = {step.datapath for step in steps if step.datapath.startswith(LogicalRouter.__name__)}
    if len(routers) > 1 or (routers and view.count(ROUTERS_AT(server.spec.switch)) > 1):
        return True
    return not all(
        acl.spec.stateful for port in (client, server) for acl in acls_guarding(view, port)
    )


def reply_states(hops: Sequence[Hop], protocol: str) -> dict[int, str]:
    """What conntrack says of the reply to a packet that took this way, by the table that asks."""
    committed = {step.table for hop in hops for step in hop.steps if "ct(commit" in step.flow}
    unknown = _INVALID if protocol in ("tcp", "icmp") else NEW
    return {
        asking: _KNOWN if committing in committed else unknown
        for asking, committing in (
            (Switch.IN_PRE_STATEFUL, Switch.OUT_STATEFUL),
            (Switch.OUT_PRE_STATEFUL, Switch.IN_STATEFUL),
        )
    }
