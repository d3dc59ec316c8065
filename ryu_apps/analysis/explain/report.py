"""A whole dump explained, as `-o json` prints it."""

from __future__ import annotations

from collections.abc import Collection

from msgspec import Struct

from ryu_apps.analysis.explain.findings import Findings
from ryu_apps.analysis.explain.layout import Layout
from ryu_apps.analysis.explain.openshift import OpenShift
from ryu_apps.analysis.explain.openshift_tables import is_openshift
from ryu_apps.analysis.explain.ovn import Ovn
from ryu_apps.analysis.explain.ovn_tables import is_ovn
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.explain.words import Words
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import bits_of

LAYOUTS: dict[str, type[Layout]] = {"openshift": OpenShift, "ovn": Ovn, "unknown": Layout}


class Register(Struct, frozen=True):
    name: str
    bits: str
    purpose: str


class Flow(Struct, frozen=True, gc=False):
    line: int
    table: TableId
    priority: int
    packets: int | None
    says: str
    flow: str


class Table(Struct, frozen=True):
    """A table that switches and routers both use has two names and two purposes."""

    table: TableId
    name: str | None
    purpose: str | None
    flows: list[Flow]


class Bridge(Struct, frozen=True):
    bridge: str | None
    layout: str
    description: str
    flows: int
    findings: Findings
    drops: list[Flow] | None
    """The drop rules that have counted packets, busiest first. None if the dump has no counts."""
    registers: list[Register]
    tables: list[Table]


def layout_of(dump: Dump, chosen: str | None = None) -> Layout:
    name = chosen or ("ovn" if is_ovn(dump) else "openshift" if is_openshift(dump) else "unknown")
    return LAYOUTS[name](dump)


def explained(layout: Layout, only: Collection[str] = ()) -> Bridge:
    dump, words = layout.dump, Words(layout)
    tables, drops = [], []
    for table, entries in dump.tables.items():
        if only and str(table) not in only:
            continue
        flows = [
            Flow(one.line, table, one.priority, one.packets, words.say(one), str(one))
            for one in entries
        ]
        drops += [
            flow for flow, entry in zip(flows, entries, strict=True) if _has_dropped(entry, layout)
        ]
        roles = layout.roles(table)
        names, purposes = (role.name for role in roles), (role.purpose for role in roles)
        tables.append(Table(table, " / ".join(names) or None, " ".join(purposes) or None, flows))
    drops.sort(key=lambda flow: -(flow.packets or 0))
    registers = [
        Register(one.name, str(bits_of(one.field.name, one.offset, one.width)), one.purpose)
        for one in words.registers()
    ]
    has_counts = any(entry.packets is not None for entry in dump.entries)
    return Bridge(
        dump.bridge or None, layout.name, layout.title, len(dump.entries), layout.findings,
        drops if has_counts else None, registers, tables,
    )  # fmt: skip


def _has_dropped(entry: Entry, layout: Layout) -> bool:
    """In a table that is only looked up, "drop" does nothing, and the packet goes on."""
    return bool(entry.packets) and entry.drops and not layout.is_look_up(entry.table)
