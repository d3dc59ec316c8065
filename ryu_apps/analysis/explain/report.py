"""A whole dump explained, as `-o json` prints it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import astuple

from ryu_apps.analysis.explain.findings import Findings
from ryu_apps.analysis.explain.layout import Layout
from ryu_apps.analysis.explain.lflows import Datapath, LogicalFlow
from ryu_apps.analysis.explain.neutron.br_int import Integration, is_neutron_br_int
from ryu_apps.analysis.explain.neutron.br_tun import Tunnels, is_neutron_br_tun
from ryu_apps.analysis.explain.neutron.provider import Provider, is_neutron_provider
from ryu_apps.analysis.explain.openshift import OpenShift
from ryu_apps.analysis.explain.openshift_tables import is_openshift
from ryu_apps.analysis.explain.ovn import listing, releases
from ryu_apps.analysis.explain.ovn.acls import acls_of
from ryu_apps.analysis.explain.ovn.br_int import Ovn
from ryu_apps.analysis.explain.ovn.tables import is_ovn
from ryu_apps.analysis.explain.ovn_kubernetes import GatewayBridge, is_gateway_bridge
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.analysis.explain.words import Words
from ryu_apps.openflow.parser import Entry, TableId
from ryu_apps.openflow.spellings import bits_of

LAYOUTS: dict[str, tuple[type[Layout], Callable[[Dump], bool]]] = {
    "ovn": (Ovn, is_ovn),
    "ovn-kubernetes": (GatewayBridge, is_gateway_bridge),
    "neutron-br-int": (Integration, is_neutron_br_int),
    "neutron-br-tun": (Tunnels, is_neutron_br_tun),
    "openshift": (OpenShift, is_openshift),
    "neutron-provider": (Provider, is_neutron_provider),
    "unknown": (Layout, lambda dump: True),
}
"""Each with the test that recognises it, in the order in which they are tried."""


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
    stage: str | None = None
    """Its table's name or, where switches and routers share the table, its own stage's."""
    logical: str | None = None


class Drop(Flow, frozen=True, kw_only=True, rename="camel"):
    routine: str | None
    """Why a healthy network has this drop too, if it does."""
    decided_by: list[Flow]
    """The flows whose verdict it carries out, of those that have counted packets."""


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
    drops: list[Drop] | None
    """The drop rules that have counted packets, busiest first. None if the dump has no counts."""
    registers: list[Register]
    tables: list[Table]


def layout_of(dump: Dump, chosen: str | None = None) -> Layout:
    name = chosen or next(name for name, (_, fits) in LAYOUTS.items() if fits(dump))
    return LAYOUTS[name][0](dump)


def explained(layout: Layout, only: Collection[str] = ()) -> Bridge:
    dump, words = layout.dump, Words(layout)
    tables, drops = [], []
    for table, entries in dump.tables.items():
        roles = layout.roles(table)
        if only and str(table) not in only and not any(role.name in only for role in roles):
            continue
        flows = [_flow(entry, layout, words) for entry in entries]
        drops += [_drop(one, layout, words) for one in entries if one.packets and layout.drops(one)]
        names, purposes = (role.name for role in roles), (role.purpose for role in roles)
        tables.append(
            Table(table, " / ".join(names) or None, " ".join(purposes).strip() or None, flows)
        )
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


def _flow(entry: Entry, layout: Layout, words: Words) -> Flow:
    return Flow(
        entry.line, entry.table, entry.priority, entry.packets, words.say(entry), str(entry),
        layout.name_of(entry) or None, layout.logical(entry) or None,
    )  # fmt: skip


def _drop(entry: Entry, layout: Layout, words: Words) -> Drop:
    deciders = [_flow(one, layout, words) for one in layout.deciders(entry) if one.packets]
    deciders.sort(key=lambda flow: -(flow.packets or 0))
    routine = layout.routine(entry) or None
    return Drop(*astuple(_flow(entry, layout, words)), routine=routine, decided_by=deciders)


def explained_logical(flows: Iterable[LogicalFlow], only: Collection[str] = ()) -> Iterator[Bridge]:
    """Logical flows that came without a dump, a datapath at a time."""
    datapaths: dict[tuple[Datapath, str], list[LogicalFlow]] = {}
    for flow in flows:
        datapaths.setdefault((flow.datapath, flow.kind), []).append(flow)
    for (datapath, kind), own in datapaths.items():
        stages: dict[tuple[int, str], list[Flow]] = {}
        for one in sorted(own, key=lambda one: (one.is_egress, one.place, -one.priority)):
            if not only or str(one.place) in only or one.stage in only:
                text = str(one)
                said = Flow(
                    one.line, one.place, one.priority, None, listing.say(one), text, one.stage
                )
                stages.setdefault((one.place, one.stage), []).append(said)
        tables = [
            Table(index, name, releases.purpose(name) or None, said)
            for (index, name), said in stages.items()
        ]
        yield Bridge(
            datapath.name or None, "ovn-logical", f"an OVN logical {kind}", len(own),
            Findings(acls=acls_of(own)), None, [], tables,
        )  # fmt: skip
