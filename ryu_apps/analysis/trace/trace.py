"""`trace`: the question, and the answer as REST gives it."""

from __future__ import annotations

from contextlib import ExitStack, closing
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import replace

from ryu_apps.analysis.reach.names import API_SERVER, INTERNET, NODES
from ryu_apps.analysis.reach.reduced_cluster import unenforced
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.absent_ends import Played, items_between, played
from ryu_apps.analysis.trace.endpoints import Endpoint
from ryu_apps.analysis.trace.logical_ends import ends
from ryu_apps.analysis.trace.packets import first_protocol
from ryu_apps.analysis.trace.result import Hop, Result
from ryu_apps.analysis.trace.tracer import Tracer
from ryu_apps.errors import InvalidError
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.addresses import is_ipv6

Verdict = Literal["delivered", "dropped", "unknown"]
"""Unknown only in a dump, when the packet reaches a group that the dump does not show."""


class Branch(Struct, frozen=True):
    """What becomes of the packet if this backend is chosen."""

    backend: str
    verdict: Verdict
    reason: str
    reply: str | UnsetType = UNSET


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
    depends: str | UnsetType = UNSET
    """What the verdict rests on that the input does not say."""
    reply: str | UnsetType = UNSET
    """What becomes of the reply, if it is known not to arrive. No connection is then made."""


def trace(
    shadows: ShadowBridges, source: str, to: str, protocol: str | None = None,
    port: int | None = None, *, ipv6: bool = False, from_files: bool = False,
) -> Trace:  # fmt: skip
    """Follow a connection's first packet. An end that files do not hold is played by a stand-in."""
    play = played(shadows.cluster, source, to, protocol, port, from_files=from_files)
    if play.refusal:
        protocol, reason = first_protocol(play.protocol, play.port), f"dropped: {play.refusal}"
        return Trace(source, play.to, protocol, play.port, "dropped", reason, [], [], [])
    with ExitStack() as opened:
        if play.cluster is not shadows.cluster:
            shadows = opened.enter_context(closing(ShadowBridges(play.cluster)))
        found = _follow(shadows, play.source, play.to, play.protocol, play.port, ipv6=ipv6)
    for name, actor in zip(play.names, (found.source, found.to), strict=True):
        if name and name != actor:
            found.notices.append(f"{actor} stands for {name}")
    depends = _depends(play, found, from_files=from_files) or UNSET
    source, to = play.names[0] or found.source, play.names[1] or found.to
    reason = found.reason.replace(f"delivered to {found.to}", f"delivered to {to}", 1)
    return replace(found, source=source, to=to, reason=reason, depends=depends)


def _follow(
    shadows: ShadowBridges, source: str, to: str, protocol: str | None, port: int | None,
    *, ipv6: bool,
) -> Trace:  # fmt: skip
    """A packet for a load balancer is, by default, for its port."""
    sender, target = ends(shadows.cluster, source, to, ipv6=ipv6)
    if isinstance(target.holder, LoadBalancer) and protocol not in ("icmp", "arp"):
        spec = target.holder.spec
        protocol, port = protocol or spec.protocol, spec.port if port is None else port
    protocol = first_protocol(protocol, port)
    if protocol == "arp" and is_ipv6(target.ip):
        raise InvalidError("ARP is for IPv4 alone")
    result = Tracer(shadows).follow(sender, target, protocol, port)
    branches = [
        Branch(name, _verdict(one), one.reason, one.lost_reply or UNSET)
        for name, one in result.branches
    ]
    notices = [] if isinstance(sender.holder, LogicalPort) else unenforced(shadows.cluster)
    notices += _displaced(sender, target)
    if result.lost_reply:
        notices.append(f"no connection can be made, since the reply is {result.lost_reply}")
    return Trace(
        sender.name, target.name, protocol, port, _verdict(result), result.reason,
        list(result.hops), branches, notices, reply=result.lost_reply or UNSET,
    )  # fmt: skip


def _depends(play: Played, found: Trace, *, from_files: bool) -> str:
    """What the verdict rests on that the input does not say, as `reach` finds it."""
    source = play.names[0] if play.names[0] in (NODES, API_SERVER, INTERNET) else found.source
    targets = [(play.names[1] if play.names[1] in (NODES, API_SERVER) else found.to, found.port)]
    if found.backends:
        parts = (one.backend.rpartition(":") for one in found.backends)
        targets = [(name, int(port)) for name, _, port in parts if port.isdigit()]
    is_logical = any(hop.bridge != BR0.bridge for hop in found.hops)
    if is_logical or found.protocol == "arp" or not (from_files or any(play.names)):
        return ""
    items = (
        items_between(play.cluster, source, to, found.protocol, port, from_files=from_files)
        for to, port in targets
    )
    doubts = (min((item.depends for item in own), default="") for own in items)
    return ", and ".join(dict.fromkeys(filter(None, doubts)))


def _displaced(*ends: Endpoint) -> list[str]:
    return [
        f"{pod.key.path} is traced as {pod.ip}, since no subnet of its node holds {pod.real_ip};"
        " `reach` judges by the real address"
        for pod in (end.holder for end in ends)
        if isinstance(pod, Pod) and pod.status.reported_ip
    ]


def _verdict(result: Result) -> Verdict:
    return "delivered" if result.delivered else "dropped"
