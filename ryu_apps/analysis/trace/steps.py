"""Describes a packet's steps through a bridge in words, for any pipeline."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from ipaddress import IPv6Address

from msgspec import Struct

from ryu_apps.analysis.sandbox.ofproto import Values, Visit, value_of
from ryu_apps.analysis.trace.packets import addresses
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.openflow.fields import IPV6_SRC, XXREG, Field
from ryu_apps.openflow.flow import Flow, Owned
from ryu_apps.pipelines.pipeline import Pipeline
from ryu_apps.resources.hooks import APP_TABLES

Namer = Callable[[str, int], str]
"""Words for a value, given what holds it: a register's name, "source" or "destination"."""

_LEAST_ADDRESS = 1 << 120
"""No host has an address in ::/8, so a smaller value is made of narrow registers' flags."""
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Step(Struct, frozen=True):
    """One look-up in one table."""

    table: int
    name: str
    says: str
    """Empty for a step that only continues."""
    owners: list[str]
    """The resources that the flow was compiled for."""
    flow: str
    """As Open vSwitch has it; empty if none matched."""
    registers: dict[str, int] = {}
    """As the flow left them."""
    datapath: str = ""
    """On br-int, the logical switch or router that the packet is in."""
    logical: str = ""
    """The logical flow that the flow was translated from, if any."""
    addresses: dict[str, str] = {}
    """For an IPv6 packet, the wide registers that hold an address."""


def ipv6_registers(values: Values) -> dict[str, str]:
    if IPV6_SRC not in values:
        return {}
    held = ((one.name, value_of(values, one)) for one in XXREG)
    return {name: str(IPv6Address(value)) for name, value in held if value >= _LEAST_ADDRESS}


def step(
    visit: Visit, claims: Sequence[Owned[Flow]], pipeline: Pipeline, name: Namer,
    shown: Sequence[Field], datapath: str = "",
) -> Step:  # fmt: skip
    registers = {register.name: visit.values.get(register, 0) for register in shown}
    wide = ipv6_registers(visit.values)
    if not claims:
        known = visit.table in set(pipeline.tables) or visit.table in APP_TABLES
        title = pipeline.stage(visit.table).title if known else "logical stage"
        return Step(visit.table, title, "no flow matches", [], "", registers, datapath, "", wide)
    flow = claims[0].item
    owners = [str(claim.owner) for claim in claims if claim.item.says == flow.says]

    def words(found: re.Match[str]) -> str:
        what = found[1]
        return listed(owners) if what == "owner" else name(what, _value(what, visit, pipeline))

    conditions = f"priority={visit.priority},{visit.match}".rstrip(",")
    text = f"{conditions} actions={','.join(visit.actions)}"
    says = flow.says and _PLACEHOLDER.sub(words, flow.says)
    return Step(
        visit.table, flow.table.title, says, owners, text, registers, datapath, flow.logical, wide
    )


def _value(what: str, visit: Visit, pipeline: Pipeline) -> int:
    if what in ("source", "destination"):
        return addresses(visit.values)[what == "destination"]
    register = next(register for register in pipeline.registers if register.name == what)
    return register.read(value_of(visit.values, register.field))
