"""What both tracers do between nodes: cross one tunnel, and follow the copies of a flood."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from ryu_apps.analysis.sandbox.ofproto import Values
from ryu_apps.analysis.trace.result import MAX_BRANCHES, Result, dropped, lacks_port
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.openflow.fields import TUN_DST, TUN_ID
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import ip_text
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS

T = TypeVar("T")


def cross(
    view: View, sender: HostSubnet, values: Values, port: str,
    number_on: Callable[[HostSubnet], int | None], arrive: Callable[[HostSubnet, str], Result],
) -> Result:  # fmt: skip
    """Carry a packet to the node that it is tunnelled to, if both nodes have the tunnel's `port`.

    `arrive` follows it there, given the node and the tunnel's fields for `ofproto/trace`.
    """
    address = ip_text(values.get(TUN_DST, 0))
    if not isinstance(peer := view.first(AT_ADDRESS(address)), HostSubnet):
        return dropped("in the tunnel", f"no node has the address {address} any more")
    for end in (sender, peer):
        if (number := number_on(end)) is None:
            return lacks_port(end.name, port)
    tunnel = f"tun_id={values.get(TUN_ID, 0)},tun_src={sender.host_ip},tun_dst={address}"
    return arrive(peer, f"in_port={number},{tunnel}")


def flood(local: Iterable[Result], remote: Sequence[T], follow: Callable[[T], Result]) -> Result:
    """What becomes of a packet's copies, as one result. Only the first few nodes are followed."""
    results = [*local, *map(follow, remote[:MAX_BRANCHES])]
    hops = tuple(hop for result in results for hop in result.hops)
    if not (receivers := tuple(sorted(name for one in results for name in one.receivers))):
        return results[0]._replace(hops=hops)
    unfollowed = len(remote) - MAX_BRANCHES
    rest = f"; copies to {unfollowed} more nodes were not followed" if unfollowed > 0 else ""
    return Result(True, f"delivered to {listed(receivers)}{rest}", hops, receivers)
