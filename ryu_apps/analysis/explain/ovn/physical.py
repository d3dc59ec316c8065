"""Finds OVN's physical tables by their flows, since each release numbers them anew."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator

from ryu_apps.analysis.explain.layout import Role, neighbour
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.parser import Entry
from ryu_apps.pipelines.ovn.tables import Table

BINDINGS = Role(Table.BINDINGS.title, "Look up a neighbour's MAC.")

_USUAL_INGRESS = 8
"""Where ingress begins in an excerpt that does not show it."""
_SAMPLE = 50
"""The flows that are looked at, from each end of a table."""
_PATH_MTU = (
    Role("path mtu", "See whether the packet is too large for its tunnel."),
    Role("too large", "Answer a packet that is too large for its tunnel with ICMP."),
)


class Physical:
    """A table that the flows do not show is None."""

    def __init__(self, dump: Dump) -> None:
        self._dump = dump
        entering = (one for one in dump.within(Table.ENTRY) if _enters(one))
        onward = Counter(table for entry in entering for table in _onward(entry)[-1:])
        self.ingress = min(onward, default=_USUAL_INGRESS)
        self.loopback, self.egress = self._find(_begins_egress)
        self.local = self._leading_to(self.loopback, "reg15")
        self.remote = self._find(_tunnels)[0] or self._leading_to(self.local)
        self.save_in_port, delivery = self._find(_saves_in_port)
        self.delivery = delivery or self._find(_delivers)[0]
        after = self.delivery or self.egress or Table.DELIVERY
        self.bindings = self._find(_binds, after)[0]

    def _find(
        self, test: Callable[[Entry], object], after: int = 0
    ) -> tuple[int | None, int | None]:
        """The first table with such a flow, and the table that the flow leads to."""
        for table, entries in self._dump.tables.items():
            if isinstance(table, int) and table > max(after, self.ingress):
                for entry in filter(test, entries[:_SAMPLE] + entries[-_SAMPLE:]):
                    return table, next(iter(_onward(entry)), None)
        return None, None

    def _leading_to(self, target: int | None, field: str = "") -> int | None:
        """The table just before one, if its flows lead there."""
        before = self._dump.within(target - 1) if target else []
        leads = any(
            target in one.next_tables and (not field or field in one.match) for one in before
        )
        return target - 1 if target and leads else None

    def roles(self) -> Iterator[tuple[int, Role]]:
        entries = self._dump.within(Table.ENTRY)
        if any(one.sets("reg14") or one.moves("tun_id", "metadata") for one in entries):
            yield Table.ENTRY, Role.of(Table.ENTRY)
        found = (
            (self.remote, Role.of(Table.REMOTE_OUTPUT)),
            (self.local, Role.of(Table.LOCAL_OUTPUT)),
            (self.loopback, Role.of(Table.CHECK_LOOPBACK)),
            (self.save_in_port, Role.of(Table.SAVE_IN_PORT)),
            (self.delivery, Role.of(Table.DELIVERY)),
            (self.bindings, BINDINGS),
        )
        yield from ((table, role) for table, role in found if table)
        for table, role in enumerate(_PATH_MTU, self.remote - 2) if self.remote else ():
            if any(
                not one.match and self.remote in one.next_tables for one in self._dump.within(table)
            ):
                yield table, role


def _onward(entry: Entry) -> list[int]:
    return [table for table in entry.next_tables if isinstance(table, int)]


def _enters(entry: Entry) -> bool:
    return bool(entry.sets("metadata") and entry.sets("reg14"))


def _begins_egress(entry: Entry) -> bool:
    return not entry.match and all(entry.sets(f"reg{number}") == 0 for number in range(10))


def _tunnels(entry: Entry) -> object:
    return entry.exact("reg15") and entry.sets("tun_id") and entry.values("output")


def _saves_in_port(entry: Entry) -> bool:
    return "reg10" in entry.match and "push:NXM_OF_IN_PORT" in entry.actions_text


def _delivers(entry: Entry) -> bool:
    if entry.match.keys() != {"metadata", "reg15"} or entry.sets("tun_id"):
        return False
    return bool(entry.values("output")) or _enters(entry)


def _binds(entry: Entry) -> object:
    return (
        "reg15" in entry.match
        and not entry.next_tables
        and entry.sets("dl_dst")
        and neighbour(entry)
    )
