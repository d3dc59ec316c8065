"""Leads from a flow to the logical flow that it was made from, and names datapaths and ports.

With `lflow-list --uuid` the cookie says which it is. Otherwise it is found among those of the same
datapath, stage and priority, by its match.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from ryu_apps.analysis.explain.findings import Findings
from ryu_apps.analysis.explain.lflows import Datapath, LogicalFlow, stem_of
from ryu_apps.analysis.explain.ovn import expressions
from ryu_apps.analysis.explain.ovn.expressions import Conditions, Expression
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.parser import Entry, TableId

MAX_CANDIDATES = 500
"""With more logical flows alike than this, only cookies can tell them apart."""

_MAC = re.compile(r"\b(?:[0-9a-f]{2}:){5}[0-9a-f]{2}\b")
_PORT = re.compile(r'(?:outport =|inport ==) "([^"]+)"')
_TELLING = re.compile(r"dl_|nw_[sd]|ipv6_|arp_[st]pa|nd_target|reg(?:0|14|15)$|tcp_dst")
"""The fields by which the logical flows of one stage are indexed."""

_Id = tuple[TableId, int | None]
"""A conjunction: its table and its number."""
_Index = dict[tuple[str, int] | None, list[tuple[LogicalFlow, Expression]]]


class Origins:
    def __init__(self, dump: Dump, findings: Findings, stage: Callable[[Entry], str]) -> None:
        """`findings` gains the names of its datapaths and ports."""
        self._dump, self._stage = dump, stage
        self._by_cookie = {flow.cookie: flow for flow in dump.logical if flow.cookie}
        self.datapaths: dict[int, Datapath] = {}
        self._ports: dict[int, dict[str, int]] = {}
        self._indexes: dict[tuple[int, str, int], _Index] = {}
        self._found: dict[object, list[LogicalFlow]] = {}
        if dump.logical:
            self._name(findings)

    def _name(self, findings: Findings) -> None:
        """A datapath is the listed one that has most of its ports' MACs."""
        listed: dict[tuple[str | None, str | None], dict[Datapath, str]] = {}
        for flow in self._dump.logical:
            if (
                flow.priority == 50
                and stem_of(flow.stage) in ("l2_lkup", "admission")
                and (port := _PORT.search(f"{flow.match} {flow.actions}"))
            ):
                for mac in _MAC.findall(flow.match.lower()):
                    listed.setdefault((flow.kind, mac), {})[flow.datapath] = port[1]
        kinds = {one.key: one.kind for one in findings.datapaths}
        votes: dict[int, Counter[Datapath]] = {key: Counter() for key in kinds}
        for one in findings.logical_ports:
            votes[one.datapath].update(listed.get((kinds[one.datapath], one.mac), {}).keys())
        for datapath in findings.datapaths:
            best = votes[datapath.key].most_common(2)
            if best and (len(best) == 1 or best[0][1] > best[1][1]):
                self.datapaths[datapath.key] = best[0][0]
                datapath.name = best[0][0].name or None
        for one in findings.logical_ports:
            names = listed.get((kinds[one.datapath], one.mac), {})
            if one.datapath in self.datapaths and (name := names.get(self.datapaths[one.datapath])):
                one.name = name
                self._ports.setdefault(one.datapath, {})[name] = one.key

    def of(self, entry: Entry) -> list[LogicalFlow]:
        """Several if the flow serves several, or if nothing but their cookies tells them apart."""
        if not self._dump.logical or not (stage := self._stage(entry)):
            return []
        if clauses := entry.values("conjunction"):
            wholes = (self._conjunctions[0].get(_conjunction(entry, one)) for one in clauses)
            if found := _distinct(flow for one in wholes if one for flow in self.of(one)):
                return found
        if self._by_cookie and entry.cookie:
            flow = self._by_cookie.get(entry.cookie)
            return [flow] if flow and flow.stage == stage else []
        key = (entry.cookie, entry.exact("metadata")) if entry.cookie else entry.slot
        if key not in self._found and not clauses:
            self._found[key] = self._by_match(entry, stage)
        return self._found.get(key, [])

    def _by_match(self, entry: Entry, stage: str) -> list[LogicalFlow]:
        datapath = entry.exact("metadata") or 0
        clauses = self._conjunctions[1].get((entry.table, entry.exact("conj_id")), {})
        conditions = expressions.conditions_of([*clauses.values(), entry])
        index, ports = self._index(datapath, stage, entry.priority), self._port_keys(datapath)
        candidates = [one for key in _keys(conditions) for one in index.get(key, ())]
        if len(candidates) > MAX_CANDIDATES:
            return []
        fits = [(expressions.fit(match, conditions, ports), flow) for flow, match in candidates]
        best = max((fit for fit, _ in fits if fit is not None), default=-1)
        return _distinct(flow for fit, flow in fits if fit == best)

    def _port_keys(self, datapath: int) -> dict[str, int]:
        ports = self._ports.setdefault(datapath, {})
        ports.setdefault("none", 0)
        return ports

    def _index(self, datapath: int, stage: str, priority: int) -> _Index:
        if (datapath, stage, priority) not in self._indexes:
            index = self._indexes[datapath, stage, priority] = {}
            alike, ports = self._alike.get((stage, priority), {}), self._port_keys(datapath)
            own = self.datapaths.get(datapath)
            named = set() if own else {*self.datapaths.values()}
            for one in [own] if own else alike.keys() - named:
                for flow in alike.get(one, ()):
                    with suppress(ValueError):
                        match = expressions.parse(flow.match)
                        index.setdefault(_key(match, ports), []).append((flow, match))
        return self._indexes[datapath, stage, priority]

    @cached_property
    def _alike(self) -> dict[tuple[str, int], dict[Datapath, list[LogicalFlow]]]:
        alike: dict[tuple[str, int], dict[Datapath, list[LogicalFlow]]] = {}
        for flow in self._dump.logical:
            stage = alike.setdefault((flow.stage, flow.priority), {})
            stage.setdefault(flow.datapath, []).append(flow)
        return alike

    @cached_property
    def _conjunctions(self) -> tuple[dict[_Id, Entry], dict[_Id, dict[str, Entry]]]:
        """Each conjunction's own flow, and one flow for each of its clauses."""
        wholes: dict[_Id, Entry] = {}
        clauses: dict[_Id, dict[str, Entry]] = {}
        for entry in self._dump.entries:
            if "conj_id" in entry.match:
                wholes[entry.table, entry.exact("conj_id")] = entry
            for one in entry.values("conjunction"):
                clauses.setdefault(_conjunction(entry, one), {}).setdefault(str(one), entry)
        return wholes, clauses


def _conjunction(entry: Entry, arguments: int | str) -> _Id:
    number = str(arguments).partition(",")[0]
    return entry.table, int(number) if number.isdecimal() else -1


def _key(match: Expression, ports: dict[str, int]) -> tuple[str, int] | None:
    """A field that must hold one value. Addresses tell more flows apart than ports do."""
    keys = []
    for field, mask, values in expressions.required(match):
        if values and len(values) == 1 and field != "dl_type" and _TELLING.match(field):
            (value,) = values
            if isinstance(value, str):
                keys += [(field, ports[value])] if value in ports else []
            elif value[1] == mask and mask & 0xFFFF == 0xFFFF:
                keys.append((field, value[0]))
    return min(keys, key=lambda key: key[0] in ("reg14", "reg15", "tcp_dst"), default=None)


def _keys(conditions: Conditions) -> list[tuple[str, int] | None]:
    return [None, *((field, value) for field, (value, _) in conditions.items())]


def _distinct(flows: Iterator[LogicalFlow]) -> list[LogicalFlow]:
    return sorted({(flow.match, flow.actions): flow for flow in flows}.values())
