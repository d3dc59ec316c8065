"""`trace`: the question, and the answer as REST gives it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

from ryu_apps.errors import InvalidError
from ryu_apps.model.cluster import View
from ryu_apps.model.network import Mode, cluster_network
from ryu_apps.model.policies import NetworkPolicy
from ryu_apps.model.resource import every
from ryu_apps.trace.endpoints import endpoint
from ryu_apps.trace.journey import Ending, Hop, Journey
from ryu_apps.trace.mirrors import Mirrors
from ryu_apps.trace.packets import PORTED, checked_protocol

Verdict = Literal["delivered", "dropped"]


class Branch(Struct, frozen=True):
    """What becomes of the packet if the node chooses this backend."""

    backend: str
    verdict: Verdict
    reason: str


class Trace(Struct, frozen=True):
    """For a Service, `hops` lead to the first backend that is reached, if any is."""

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
    mirrors: Mirrors, source: str, to: str, protocol: str | None = None, port: int | None = None
) -> Trace:
    """Follow a connection's first packet: TCP if only a port is given, and with neither, a ping."""
    protocol = protocol or ("icmp" if port is None else "tcp")
    protocol = checked_protocol(protocol, (*PORTED, "icmp", "arp"), () if port is None else (port,))
    if protocol in PORTED and port is None:
        raise InvalidError(f"{protocol} needs a port")
    sender, target = endpoint(mirrors.cluster, source), endpoint(mirrors.cluster, to)
    ending = Journey(mirrors).follow(sender, target, protocol, port)
    branches = [Branch(name, _verdict(one), one.reason) for name, one in ending.branches]
    return Trace(
        sender.name, target.name, protocol, port, _verdict(ending), ending.reason,
        list(ending.hops), branches, unenforced(mirrors.cluster),
    )  # fmt: skip


def unenforced(view: View) -> list[str]:
    """A notice, if there are NetworkPolicies to no effect."""
    mode = cluster_network(view).mode
    if mode is Mode.NETWORKPOLICY or not view.count(every(NetworkPolicy)):
        return []
    return [f"NetworkPolicy is not enforced in {mode.short} mode, so it has no part in this result"]


def _verdict(ending: Ending) -> Verdict:
    return "delivered" if ending.delivered else "dropped"
