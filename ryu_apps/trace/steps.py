"""A packet's way through a bridge, in words. What is particular to a pipeline is passed in."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from ryu_apps.openflow import fields
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.pipelines.pipeline import Pipeline
from ryu_apps.trace.ofproto import Visit

Namer = Callable[[str, int], str]
"""Words for a value, given what holds it: a register's name, "source" or "destination"."""

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_MOST_LISTED = 5


class Step(Struct, frozen=True):
    """One look-up in one table."""

    table: int
    name: str
    says: str
    owners: list[str]
    """The resources that the flow was compiled for."""
    flow: str
    """As Open vSwitch has it; empty if none matched."""


def listed(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    *some, last = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(some)} and {last}" if some else last


def step(visit: Visit, claims: Sequence[Owned[Flow]], pipeline: Pipeline, name: Namer) -> Step:
    title = pipeline.tables(visit.table).title
    if not claims:
        return Step(visit.table, title, "no flow matches", [], "")
    says = claims[0].item.says
    owners = [str(claim.owner) for claim in claims if claim.item.says == says]

    def words(found: re.Match[str]) -> str:
        what = found[1]
        return listed(owners) if what == "owner" else name(what, _value(what, visit, pipeline))

    conditions = ",".join(filter(None, (f"priority={visit.priority}", visit.match)))
    flow = f"{conditions} actions={','.join(visit.actions)}"
    return Step(visit.table, title, _PLACEHOLDER.sub(words, says), owners, flow)


def _value(what: str, visit: Visit, pipeline: Pipeline) -> int:
    is_arp = fields.ARP_OP in visit.values
    if what == "source":
        return visit.values.get(fields.ARP_SPA if is_arp else fields.IP_SRC, 0)
    if what == "destination":
        return visit.values.get(fields.ARP_TPA if is_arp else fields.IP_DST, 0)
    register = next(register for register in pipeline.registers if register.name == what)
    return register.read(visit.values.get(register.field, 0))
