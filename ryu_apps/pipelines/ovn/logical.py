"""Logical flows, the datapaths that they belong to, and the names of logical ports."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from ipaddress import IPv6Address
from typing import NamedTuple

from msgspec import Struct

from ryu_apps.pipelines.ovn.tables import FLOOD_KEY, UNKNOWN_KEY, LogicalStage
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import EXTERNAL_KEY, LogicalSwitch
from ryu_apps.state.addresses import is_ipv6, mac_number
from ryu_apps.state.cluster import View

FLOOD, UNKNOWN, EXTERNAL = "_MC_flood", "_MC_unknown", "_external"
_FIXED_KEYS = {FLOOD: FLOOD_KEY, UNKNOWN: UNKNOWN_KEY, EXTERNAL: EXTERNAL_KEY}


class LogicalFlow(Struct, frozen=True, gc=False):
    """In OVN's notation. `says` tells a trace's reader what it means, as a `Flow`'s does."""

    stage: LogicalStage
    priority: int
    match: str
    actions: str
    says: str = ""

    def __str__(self) -> str:
        return f"match=({self.match}), action=({self.actions})"


LogicalFlows = Iterator[LogicalFlow]


class Datapath(NamedTuple):
    name: str
    key: int


def datapath_of(resource: LogicalSwitch | LogicalRouter) -> Datapath:
    return Datapath(resource.name, resource.status.key)


def router_end(router: str, switch: str) -> str:
    """The router's end of a patch. No resource's name holds `>` or `<`."""
    return f"{router}>{switch}"


def switch_end(router: str, switch: str) -> str:
    return f"{switch}<{router}"


def bound(view: View, port: str) -> tuple[int, str]:
    """A logical port's tunnel key, and its node unless it is on every node."""
    if port in _FIXED_KEYS:
        return _FIXED_KEYS[port], ""
    if ">" in port:
        name, _, switch = port.partition(">")
        return view.require(LogicalRouter, name).status.ports[switch].router, ""
    if "<" in port:
        switch, _, name = port.partition("<")
        router = view.require(LogicalRouter, name)
        return router.status.ports[switch].switch, router.spec.node
    found = view.require(LogicalPort, port)
    return found.status.key, found.spec.node


def any_of(values: Iterable[object]) -> str:
    """A value, or a set of several."""
    texts = list(map(str, values))
    return texts[0] if len(texts) == 1 else f"{{{', '.join(texts)}}}"


def family(address: str) -> str:
    """`ip4` or `ip6`, for an address or a CIDR."""
    return "ip6" if is_ipv6(address) else "ip4"


def link_local(mac: str) -> str:
    """The IPv6 address that a host derives from its MAC."""
    number = mac_number(mac) ^ 1 << 41
    return str(IPv6Address(0xFE80 << 112 | number >> 24 << 40 | 0xFFFE << 24 | number & 0xFFFFFF))
