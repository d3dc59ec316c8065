"""What becomes of a packet, whichever bridges it passes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ryu_apps.trace.steps import Step, listed

MAX_BRANCHES = 16
"""The backends of a Service or load balancer, or the nodes of a flood, that one trace follows."""


class Hop(Struct, frozen=True):
    """One passage through a bridge."""

    node: str
    bridge: str
    arrival: str
    """How the packet came here."""
    tables: list[int]
    """The path in OpenShift's or OVN's terms, which leaves out look-ups and tables of our own."""
    steps: list[Step]


class Ending(NamedTuple):
    """The rest of a packet's way."""

    delivered: bool
    reason: str
    hops: tuple[Hop, ...] = ()
    receivers: tuple[str, ...] = ()
    """The pods or logical ports that it was handed to."""
    branches: tuple[tuple[str, Ending], ...] = ()
    """For each backend that was followed, its name and what became of the packet."""
    lost_reply: str = ""
    """What becomes of the reply, if that is known not to arrive."""

    @property
    def connects(self) -> bool:
        return self.delivered and not self.lost_reply

    def after(self, hop: Hop) -> Ending:
        return self._replace(hops=(hop, *self.hops))


def dropped(where: str, why: str) -> Ending:
    return Ending(False, f"dropped {where}: {why}")


def dropped_at(node: str, step: Step, why: str = "") -> Ending:
    return dropped(f"on {node} in table {step.table} ({step.name})", why or step.says)


def lacks_port(node: str, port: str) -> Ending:
    return dropped(f"on {node}", f"its bridge has no port {port}")


def balanced(branches: Sequence[tuple[str, Ending]], backends: int) -> Ending:
    """The way to the first backend that is reached, and word of those that are not."""
    failed = [(name, ending) for name, ending in branches if not ending.delivered]
    shown = next((ending for _, ending in branches if ending.delivered), branches[0][1])
    reason = shown.reason
    if shown.delivered and failed:
        name, ending = failed[0]
        reason += (
            f"; but {len(failed)} of the {len(branches)} backends cannot be reached, so some"
            f" connections fail: one to {name} is {ending.reason}"
        )
    if len(branches) < backends:
        reason += f"; {len(branches)} of {backends} backends were followed"
    return shown._replace(reason=reason, branches=tuple(branches))


def copied(endings: Sequence[Ending], unfollowed: int) -> Ending:
    """What became of each copy of a packet, as one ending. `unfollowed` counts nodes."""
    hops = tuple(hop for ending in endings for hop in ending.hops)
    if not (receivers := tuple(sorted(name for one in endings for name in one.receivers))):
        return endings[0]._replace(hops=hops)
    rest = f"; copies to {unfollowed} more nodes were not followed" if unfollowed > 0 else ""
    return Ending(True, f"delivered to {listed(receivers)}{rest}", hops, receivers)
