"""Names the logical stages of a dump from OVN 22.03 or later.

Some stages have a flow that no other has. Those are the anchors, and a stage between them gets a
name if every release that fits the anchors has the same stage there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, groupby, islice, pairwise, takewhile
from typing import NamedTuple

from ryu_apps.analysis.explain import userdata
from ryu_apps.analysis.explain.layout import Role
from ryu_apps.analysis.explain.lflows import ROUTER, SWITCH, LogicalFlow, kind_of, stem_of
from ryu_apps.analysis.explain.ovn.physical import Physical
from ryu_apps.analysis.explain.ovn.releases import RELEASES, orders, purpose
from ryu_apps.analysis.explain.ovn.tables import finds_port
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.fields import REG, Bits
from ryu_apps.openflow.parser import Entry, flattened
from ryu_apps.openflow.spellings import Slice
from ryu_apps.pipelines.ovn.tables import Table

ACL_ALLOW = REG[8].bits(16, 1, name="acl_allow", purpose="An ACL's verdict is to allow.")
ACL_DROP = REG[8].bits(17, 1, name="acl_drop", purpose="An ACL's verdict is to drop.")
ACL_REJECT = REG[8].bits(18, 1, name="acl_reject", purpose="An ACL's verdict is to reject.")
VERDICTS = (ACL_ALLOW, ACL_DROP, ACL_REJECT)
INSECURE = REG[0].bits(15, 1, name="port_sec_drop", purpose="Port security refuses the packet.")
CHECK_FAILED = REG[10].bits(12, 1, name="port_sec_failed", purpose="The port's check failed.")
_TRACK = REG[0].bits(0, 1, name="track", purpose="The ACLs need conntrack.")
_COMMIT = REG[0].bits(1, 1, name="commit", purpose="The connection is to be committed.")
_TRACK_NAT = REG[0].bits(2, 1, name="track_nat", purpose="Load balancers need conntrack.")
_HAIRPIN = REG[0].bits(6, 1, name="hairpin", purpose="A backend is calling itself.")
_MAY_ALLOW_NEW = REG[0].bits(7, 1, name="may_allow_new", purpose="An ACL that allows must commit.")
_MAY_DROP = REG[0].bits(9, 1, name="may_drop", purpose="An ACL that drops need only drop.")
SWITCH_REGISTERS = (
    *(_TRACK, _COMMIT, _TRACK_NAT, _HAIRPIN, _MAY_ALLOW_NEW),
    REG[0].bits(8, 1, name="may_allow", purpose="An ACL that allows need not commit."),
    _MAY_DROP,
    REG[0].bits(10, 1, name="may_block", purpose="An ACL that drops must block the connection."),
    *(INSECURE, *VERDICTS),
    REG[8].bits(30, 2, name="acl_tier", purpose="The tier of ACLs that is being tried."),
    CHECK_FAILED,
)


def tests(entry: Entry, flag: Bits) -> bool:
    """Whether a flow wants a flag set."""
    _, value, mask = entry.match.get(flag.field.name) or ("", 0, 0)
    return isinstance(value, int) and bool(flag.read(value & (mask or 0)))


def writes(entry: Entry, flag: Bits, value: int = 1) -> bool:
    wanted = "set", value, Slice(flag.field.name, flag.offset, flag.width)
    return any((one.verb, one.value, one.target) == wanted for one in flattened(entry.actions))


def _copies(entry: Entry, bit: int) -> bool:
    """Whether a flow takes a look-up's result, which is a bit of reg10."""
    return any(one.verb == "move" and one.source == ("reg10", bit, 1) for one in entry.actions)


def _asks(entry: Entry, request: str) -> bool:
    return request in userdata.requests(entry)


def _gives_verdict(entry: Entry) -> bool:
    return any(writes(entry, verdict) for verdict in VERDICTS)


class _Sign(NamedTuple):
    """A flow that only these stages have."""

    kind: str
    stages: str
    priority: int | None
    test: Callable[[Entry], object]


_SIGNS = (
    _Sign(SWITCH, "check_port_sec", None, lambda e: _copies(e, CHECK_FAILED.offset)),
    _Sign(SWITCH, "apply_port_sec", 50, lambda e: tests(e, INSECURE) and e.drops),
    _Sign(SWITCH, "pre_acl", 100, lambda e: writes(e, _TRACK)),
    _Sign(SWITCH, "pre_lb", 100, lambda e: writes(e, _TRACK_NAT)),
    _Sign(SWITCH, "pre_stateful", 100, lambda e: tests(e, _TRACK) and e.values("ct")),
    _Sign(SWITCH, "acl_hint", 7, lambda e: writes(e, _MAY_ALLOW_NEW)),
    _Sign(SWITCH, "acl", 65532, lambda e: "ct_state" in e.match and e.drops),
    _Sign(SWITCH, "acl acl_after_lb", None, lambda e: tests(e, _MAY_DROP) and e.drops),
    _Sign(SWITCH, "acl_eval acl_after_lb_eval", None, _gives_verdict),
    _Sign(SWITCH, "acl_action acl_after_lb_action", None, lambda e: writes(e, ACL_DROP, 0)),
    _Sign(SWITCH, "pre_hairpin", 100, lambda e: _copies(e, 7) and "ct_state" in e.match),
    _Sign(SWITCH, "hairpin", 1, lambda e: tests(e, _HAIRPIN)),
    _Sign(SWITCH, "stateful", 100, lambda e: tests(e, _COMMIT) and e.values("ct")),
    _Sign(SWITCH, "arp_rsp", 50, lambda e: e.exact("arp_tpa") and e.sets("arp_sha")),
    _Sign(SWITCH, "dhcp_options", 100, lambda e: _asks(e, "put_dhcp_opts")),
    _Sign(SWITCH, "l2_lkup", 50, finds_port),
    _Sign(SWITCH, "l2_unknown", 50, lambda e: e.exact("reg15") == 0),
    _Sign(ROUTER, "lookup_neighbor", 100, lambda e: e.protocol == "arp" and _copies(e, 6)),
    _Sign(ROUTER, "learn_neighbor", 90, lambda e: _asks(e, "put_arp")),
    _Sign(ROUTER, "ip_input", 100, lambda e: e.address("nw_dst") == "127.0.0.0/8" and e.drops),
    _Sign(ROUTER, "dnat", None, lambda e: "nat(dst=" in e.actions_text),
    _Sign(ROUTER, "ip_routing", None, lambda e: e.values("dec_ttl") and e.sets("reg15")),
    _Sign(ROUTER, "policy", 0, lambda e: writes(e, REG[8].bits(0, 16), 0)),
    _Sign(ROUTER, "arp_resolve", None, lambda e: e.sets("dl_dst") == 0 and len(e.next_tables) > 1),
    _Sign(ROUTER, "arp_request", 100, lambda e: e.exact("dl_dst") == 0 and _asks(e, "arp")),
    _Sign(ROUTER, "chk_dnat_local", 0, lambda e: writes(e, REG[9].bits(4, 1), 0)),
    _Sign(
        ROUTER, "egr_loop", 100, lambda e: "reg15" in e.match and "clone(ct_clear,move" in str(e)
    ),
)

PORT_SECURITY = Role("port security", "Note whether the addresses are not the port's own.")
_LOOK_UPS = {
    "check_port_sec": PORT_SECURITY,
    "lookup_fdb": Role("lookup fdb", "See whether a MAC has been learned on a port."),
    "l2_lkup": Role("get fdb", "Look up the port on which a MAC was learned."),
    "pre_hairpin": Role("check hairpin", "See whether a backend and its client are one."),
    "nat_hairpin": Role("snat hairpin", "Translate the source to the load balancer's address."),
    "lb_aff_check": Role("affinity", "Look up the backend that a client is tied to."),
    "lookup_neighbor": Role("lookup binding", "See whether a neighbour's MAC is known."),
    "learn_neighbor": Role("binding in use", "Count the use of a binding, so that it is kept."),
}
"""Tables that are only consulted, by the stage that consults them."""

_PREFIXES = {SWITCH: "ls", ROUTER: "lr"}
_START = "^"
"""Stands for the table before a pipeline's first."""
_SAMPLE = 40
"""The flows of one table and priority that are looked at."""
_LONGEST = max(len(stages) for release in RELEASES.values() for stages in release.values())

_Anchors = dict[int, set[str]]
"""The stages that each of some tables may be."""


class Stages:
    def __init__(self, dump: Dump, physical: Physical, kinds: dict[int, str]) -> None:
        """`kinds` gains the datapaths whose flows show what they are."""
        self._dump, self._physical = dump, physical
        self._firsts = {"in": physical.ingress, "out": physical.egress}
        self.names: dict[tuple[int, str], str] = {}
        """By table and kind of datapath."""
        anchors = self._anchors(kinds)
        self.releases = [
            name
            for name in RELEASES
            if anchors
            and all(any(_fits(found, orders(name, one))) for one, found in anchors.items())
        ]
        for prefix, found in anchors.items():
            known = [one for name in self.releases or RELEASES for one in orders(name, prefix)]
            for table, stem in _named(found, known).items():
                self.names[table, kind_of(prefix)] = f"{prefix}_{stem}"
        self.is_misfit = self._contradicts(dump.logical, anchors)
        """Whether the paste's logical flows cannot be those of this dump."""
        if not self.is_misfit:
            self._take_listed(dump.logical)

    def _contradicts(self, logical: Sequence[LogicalFlow], anchors: dict[str, _Anchors]) -> bool:
        for stage, place in {flow.stage: flow.place for flow in logical}.items():
            prefix, stem = stage.removesuffix(f"_{stem_of(stage)}"), stem_of(stage)
            first, known = self._firsts[prefix[3:]], anchors.get(prefix, {})
            # A stage that is not known here may well have the flows of one that is.
            if first and purpose(stage) and stem not in (known.get(first + place) or {stem}):
                return True
        return False

    def _anchors(self, kinds: dict[int, str]) -> dict[str, _Anchors]:
        anchors: dict[str, _Anchors] = {}
        egress = self._physical.egress or self._physical.ingress + _LONGEST
        for table, entry in self._samples():
            datapath = entry.exact("metadata") or 0
            for kind, stages, priority, test in _SIGNS:
                if (
                    priority in (None, entry.priority)
                    and kinds.get(datapath, kind) == kind
                    and test(entry)
                ):
                    kinds[datapath] = kind
                    prefix = f"{_PREFIXES[kind]}_{'out' if table >= egress else 'in'}"
                    known = {one for release in RELEASES.values() for one in release[prefix]}
                    found = anchors.setdefault(prefix, {})
                    found[table] = found.get(table, known) & {*stages.split()}
        for prefix, found in anchors.items():
            if first := self._firsts[prefix[3:]]:
                found[first - 1] = {_START}
        return anchors

    def _samples(self) -> Iterator[tuple[int, Entry]]:
        end = self._physical.delivery or 255
        for table, entries in self._dump.tables.items():
            if isinstance(table, int) and self._physical.ingress <= table < end:
                for _, alike in groupby(entries, lambda entry: entry.priority):
                    logical = (entry for entry in alike if entry.exact("metadata"))
                    yield from ((table, entry) for entry in islice(logical, _SAMPLE))

    def _take_listed(self, logical: Sequence[LogicalFlow]) -> None:
        """A listing is exact. In an excerpt, cookies or the anchors say where a pipeline begins."""
        by_cookie = {flow.cookie: flow for flow in logical if flow.cookie}
        by_stage = {flow.stage: flow for flow in logical}
        placed = [(table, by_stage.get(name)) for (table, _), name in self.names.items()]
        if by_cookie:
            placed = [(table, by_cookie.get(one.cookie)) for table, one in self._samples()] + placed
        for table, flow in placed:
            if flow and flow.is_egress and not self._firsts["out"]:
                self._firsts["out"] = table - flow.place
        for flow in by_stage.values():
            if first := self._firsts["out" if flow.is_egress else "in"]:
                self.names[first + flow.place, flow.kind] = flow.stage

    def numbered(self) -> Iterator[tuple[int, Role]]:
        """Each pipeline's tables by their places, for the stages that have no name."""

        def is_logical(table: int) -> bool:
            entries = self._dump.within(table)
            return bool(entries) and all("metadata" in entry.match for entry in entries)

        for pipeline, first in zip(("ingress", "egress"), self._firsts.values(), strict=True):
            for index, table in enumerate(takewhile(is_logical, count(first)) if first else ()):
                purpose = f"Logical table {index} of the {pipeline} pipeline."
                yield table, Role(f"{pipeline} {index}", purpose)

    def is_look_up(self, table: int) -> bool:
        """Look-ups come after delivery, which an excerpt may not show."""
        if self._physical.delivery:
            return table > self._physical.delivery
        is_stage = (table, SWITCH) in self.names or (table, ROUTER) in self.names
        return table > Table.DELIVERY and not is_stage

    def look_ups(self) -> Iterator[tuple[int, Role]]:
        for (table, _), name in self.names.items():
            if role := _LOOK_UPS.get(stem_of(name)):
                yield from ((one, role) for one in self.consulted(table))

    def consulted(self, table: int) -> set[int]:
        """The tables that a stage's flows run and come back from, and those that these run."""
        distinct = {one.actions_text: one for one in self._dump.within(table)}.values()
        called = {one for entry in distinct for one in entry.next_tables[:-1]}
        first = {one for one in called if isinstance(one, int) and self.is_look_up(one)}
        second = (one for entry in self._dump.within(*first) for one in entry.next_tables)
        return first | {one for one in second if isinstance(one, int) and one - 1 in first}


def _fits(anchors: _Anchors, known: Iterable[list[str]]) -> Iterator[dict[int, str]]:
    """Each way to lay a known order over the tables so that it agrees with the anchors."""
    lowest = min(anchors)
    for order in known:
        for place, stem in enumerate(stems := [_START, *order]):
            if stem in anchors[lowest]:
                laid = dict(enumerate(stems, lowest - place))
                if all(laid.get(table) in wanted for table, wanted in anchors.items()):
                    yield laid


def _agreed(ways: Sequence[dict[int, str]]) -> dict[int, str]:
    first = ways[0] if ways else {}
    return {at: stem for at, stem in first.items() if all(way.get(at) == stem for way in ways)}


def _named(anchors: _Anchors, known: Sequence[list[str]]) -> dict[int, str]:
    """A release that is not known still shares the runs between most of its anchors."""
    named = _agreed(list(_fits(anchors, known)))
    for low, high in () if named else pairwise(sorted(anchors)):
        run = _agreed(list(_fits({low: anchors[low], high: anchors[high]}, known)))
        named |= {table: stem for table, stem in run.items() if low <= table <= high}
    if named or _START not in anchors[min(anchors)]:
        named |= {table: min(stems) for table, stems in anchors.items() if len(stems) == 1}
    return {table: stem for table, stem in named.items() if stem != _START}
