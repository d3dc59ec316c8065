"""`trace`: the question, and the answer as REST gives it."""

from __future__ import annotations

from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field

from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.logical_ends import ends
from ryu_apps.analysis.trace.packets import first_protocol
from ryu_apps.analysis.trace.result import Hop, Result
from ryu_apps.analysis.trace.tracer import Tracer
from ryu_apps.errors import InvalidError
from ryu_apps.intent.policy import unenforced_kinds
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import View

Verdict = Literal["delivered", "dropped", "unknown"]
"""Unknown only in a dump, when the packet reaches a group that the dump does not show."""


class Branch(Struct, frozen=True):
    """What becomes of the packet if this backend is chosen."""

    backend: str
    verdict: Verdict
    reason: str


class Trace(Struct, frozen=True):
    """For a Service or a load balancer, `hops` lead to the first backend that is reached."""

    source: str = field(name="from")
    to: str
    protocol: str
    port: int | None
    verdict: Verdict
    reason: str
    hops: list[Hop]
    backends: list[Branch]
    notices: list[str]
    packet: str | UnsetType = UNSET
    """For a dump: the packet, as it was given to `ofproto/trace`."""


def trace(
    shadows: ShadowBridges, source: str, to: str, protocol: str | None = None,
    port: int | None = None, *, ipv6: bool = False,
) -> Trace:  # fmt: skip
    """Follow a connection's first packet. One for a load balancer is, by default, for its port."""
    sender, target = ends(shadows.cluster, source, to, ipv6=ipv6)
    if isinstance(target.holder, LoadBalancer) and protocol not in ("icmp", "arp"):
        spec = target.holder.spec
        protocol, port = protocol or spec.protocol, spec.port if port is None else port
    protocol = first_protocol(protocol, port)
    if protocol == "arp" and is_ipv6(target.ip):
        raise InvalidError("ARP is for IPv4 alone")
    result = Tracer(shadows).follow(sender, target, protocol, port)
    branches = [Branch(name, _verdict(one), one.reason) for name, one in result.branches]
    notices = [] if isinstance(sender.holder, LogicalPort) else unenforced(shadows.cluster)
    if result.lost_reply:
        notices.append(f"no connection can be made, since the reply is {result.lost_reply}")
    return Trace(
        sender.name, target.name, protocol, port, _verdict(result), result.reason,
        list(result.hops), branches, notices,
    )  # fmt: skip


def unenforced(view: View) -> list[str]:
    """A notice for each kind of policy that is there to no effect."""
    why = f"not enforced in {cluster_network(view).mode.short} mode"
    return [f"{kind} is {why}, so it has no part in this result" for kind in unenforced_kinds(view)]


def _verdict(result: Result) -> Verdict:
    return "delivered" if result.delivered else "dropped"
