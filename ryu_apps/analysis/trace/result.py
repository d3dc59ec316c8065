"""The result of a trace: its verdict, and the hops and steps that led to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ryu_apps.analysis.trace.steps import Step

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


class Result(NamedTuple):
    """The rest of a packet's way."""

    delivered: bool
    reason: str
    hops: tuple[Hop, ...] = ()
    receivers: tuple[str, ...] = ()
    """The pods or logical ports that it was handed to."""
    branches: tuple[tuple[str, Result], ...] = ()
    """For each backend that was followed, its name and what became of the packet."""
    lost_reply: str = ""
    """What becomes of the reply, if that is known not to arrive."""

    @property
    def connects(self) -> bool:
        return self.delivered and not self.lost_reply

    def after(self, hop: Hop) -> Result:
        return self._replace(hops=(hop, *self.hops))


def dropped(where: str, why: str) -> Result:
    return Result(False, f"dropped {where}: {why}")


def dropped_at(node: str, step: Step, why: str = "") -> Result:
    return dropped(f"on {node} in table {step.table} ({step.name})", why or step.says)


def lacks_port(node: str, port: str) -> Result:
    return dropped(f"on {node}", f"its bridge has no port {port}")


def balanced(branches: Sequence[tuple[str, Result]], backends: int) -> Result:
    """The way to the first backend that is reached, and word of those that are not."""
    failed = [(name, result) for name, result in branches if not result.delivered]
    shown = next((result for _, result in branches if result.delivered), branches[0][1])
    reason = shown.reason
    if shown.delivered and failed:
        name, result = failed[0]
        reason += (
            f"; but {len(failed)} of the {len(branches)} backends cannot be reached, so some"
            f" connections fail: one to {name} is {result.reason}"
        )
    if len(branches) < backends:
        reason += f"; {len(branches)} of {backends} backends were followed"
    return shown._replace(reason=reason, branches=tuple(branches))
