"""`trace`: the question, and the answer as REST gives it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

from ryu_apps.errors import InvalidError
from ryu_apps.model.cluster import View
from ryu_apps.model.load_balancers import LoadBalancer
from ryu_apps.model.logical import LogicalPort
from ryu_apps.model.network import Mode, cluster_network
from ryu_apps.model.policies import NetworkPolicy
from ryu_apps.model.resource import every
from ryu_apps.trace.endings import Ending, Hop
from ryu_apps.trace.journey import Journey
from ryu_apps.trace.logical_ends import ends
from ryu_apps.trace.mirrors import Mirrors
from ryu_apps.trace.packets import first_protocol

Verdict = Literal["delivered", "dropped"]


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


def trace(
    mirrors: Mirrors, source: str, to: str, protocol: str | None = None, port: int | None = None,
    *, ipv6: bool = False,
) -> Trace:  # fmt: skip
    """Follow a connection's first packet. One for a load balancer is, by default, for its port."""
    sender, target = ends(mirrors.cluster, source, to, ipv6=ipv6)
    if isinstance(target.holder, LoadBalancer) and protocol not in ("icmp", "arp"):
        spec = target.holder.spec
        protocol, port = protocol or spec.protocol, spec.port if port is None else port
    protocol = first_protocol(protocol, port)
    if protocol == "arp" and ":" in target.ip:
        raise InvalidError("ARP is for IPv4 alone")
    ending = Journey(mirrors).follow(sender, target, protocol, port)
    branches = [Branch(name, _verdict(one), one.reason) for name, one in ending.branches]
    notices = [] if isinstance(sender.holder, LogicalPort) else unenforced(mirrors.cluster)
    if ending.lost_reply:
        notices.append(f"no connection can be made, since the reply is {ending.lost_reply}")
    return Trace(
        sender.name, target.name, protocol, port, _verdict(ending), ending.reason,
        list(ending.hops), branches, notices,
    )  # fmt: skip


def unenforced(view: View) -> list[str]:
    """A notice, if there are NetworkPolicies to no effect."""
    mode = cluster_network(view).mode
    if mode is Mode.NETWORKPOLICY or not view.count(every(NetworkPolicy)):
        return []
    return [f"NetworkPolicy is not enforced in {mode.short} mode, so it has no part in this result"]


def _verdict(ending: Ending) -> Verdict:
    return "delivered" if ending.delivered else "dropped"
