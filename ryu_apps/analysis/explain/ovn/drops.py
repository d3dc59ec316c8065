"""Says which of OVN's flows drop, which drops are routine, and which flow decided a drop."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache

from ryu_apps.analysis.explain import userdata
from ryu_apps.analysis.explain.lflows import LogicalFlow, stem_of
from ryu_apps.analysis.explain.ovn import acls
from ryu_apps.analysis.explain.ovn.releases import direction
from ryu_apps.analysis.explain.ovn.stages import (
    ACL_DROP,
    ACL_REJECT,
    CHECK_FAILED,
    INSECURE,
    PORT_SECURITY,
    tests,
    writes,
)
from ryu_apps.analysis.explain.paste import Dump
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.parser import Entry
from ryu_apps.pipelines.ovn.tables import Table

_LEAVE_NO_WAY_ON = ("set", "move", "push", "pop", "ct", "sample", "note", "meter", "drop")
_GROUP_BIT = 1 << 40
_NEIGHBOUR_DISCOVERY = range(133, 137)
_EVAL_TO_ACTION = 2
"""At most a stage of sampling lies between."""


def is_dead_end(entry: Entry) -> bool:
    """Whether a stage's flow hands the packet to nothing, or only has it refused."""
    if "resubmit" in entry.actions_text or entry.next_tables:
        return False
    asked = userdata.requests(entry) if "controller" in entry.actions_text else []
    ending = ("controller",) * bool(asked and {*asked} <= {"log", "reject"})
    return all(action.verb in _LEAVE_NO_WAY_ON + ending for action in entry.actions)


class Drops:
    def __init__(
        self,
        dump: Dump,
        name: Callable[[Entry], str],
        origins: Callable[[Entry], list[LogicalFlow]],
    ) -> None:
        """`name` gives that of a flow's stage or physical table."""
        self._dump, self._name, self._origins = dump, name, origins
        self._setters = cache(self._find_setters)

    def routine(self, entry: Entry) -> str:
        name = self._name(entry)
        if name == Table.CHECK_LOOPBACK.title:
            return "a flooded copy is not sent back to its port, or off its node"
        if name == Table.LOCAL_OUTPUT.title and not entry.match:
            return "the output port is on another node, so nothing is left to do here"
        if not name.startswith("lr_") or stem_of(name) == "policy":
            return ""
        is_nd = entry.protocol == "icmp6" and entry.exact("icmp_type") in _NEIGHBOUR_DISCOVERY
        if entry.protocol == "arp" or is_nd:
            return "a router does not forward ARP or neighbour discovery"
        mac = entry.match.get("dl_dst")
        is_group = mac and isinstance(mac.value, int) and mac.value & _GROUP_BIT
        if is_group or entry.address("nw_dst", "ipv6_dst").startswith(("224.", "ff0")):
            return "a router does not forward broadcast or multicast"
        return ""

    def deciders(self, entry: Entry) -> list[Entry]:
        """The flows that set the flag on which this one drops."""
        if not isinstance(table := entry.table, int):
            return []
        datapath = entry.exact("metadata")
        for verdict in (ACL_DROP, ACL_REJECT):
            if tests(entry, verdict):
                before = tuple(range(table - _EVAL_TO_ACTION, table))
                return self._setters(before, verdict).get(datapath, [])
        if not tests(entry, INSECURE):
            return []
        port = "reg15" if self._name(entry).startswith("ls_out") else "reg14"
        failing = self._setters(tuple(self._port_security()), CHECK_FAILED).get(datapath, [])
        disabled = self._setters((table - 1,), INSECURE).get(datapath, [])
        return [*disabled, *(one for one in failing if port in one.match)]

    def _port_security(self) -> Iterable[int]:
        for table, entries in self._dump.tables.items():
            if isinstance(table, int) and self._name(entries[0]) == PORT_SECURITY.name:
                yield table

    def _find_setters(self, tables: tuple[int, ...], flag: Bits) -> dict[int | None, list[Entry]]:
        setters: dict[int | None, list[Entry]] = {}
        for entry in self._dump.within(*tables):
            if writes(entry, flag):
                setters.setdefault(entry.exact("metadata"), []).append(entry)
        return setters

    def cause(self, entry: Entry) -> str:
        """What a flow stands for, in the terms of those who configure OVN."""
        name = self._name(entry)
        stem, refuses = stem_of(name), is_dead_end(entry)
        if (priority := acls.priority_of(name, entry.priority)) is not None:
            return self._acl(entry, f"{direction(name)} ACL of priority {priority}")
        if acls.judges(name) and "ct_state" in entry.match and (refuses or writes(entry, ACL_DROP)):
            is_invalid = "+inv" in str(entry.match["ct_state"].value)
            return (
                "conntrack's verdict, invalid" if is_invalid else "an ACL's block on the connection"
            )
        if stem.startswith("acl") and refuses:
            has_verdict = tests(entry, ACL_DROP) or tests(entry, ACL_REJECT)
            return "an ACL's verdict" if has_verdict else "the default where no ACL matches"
        if stem == "check_port_sec" and writes(entry, INSECURE):
            return "a disabled port"
        if name == PORT_SECURITY.name and writes(entry, CHECK_FAILED):
            return "port security"
        if not refuses:
            return ""
        if "port_sec" in stem and (
            "reg0" in entry.match or {"reg14", "reg15"} & entry.match.keys()
        ):
            return "port security"
        if stem == "policy":
            return f"the router's policy of priority {entry.priority}"
        if stem == "ip_routing" and not entry.priority:
            return "the lack of a route"
        return "the lack of a port with that MAC" if stem == "l2_unknown" else ""

    def _acl(self, entry: Entry, what: str) -> str:
        found = acls.acls_of(self._origins(entry))
        if len(found) != 1:
            return f"a {what}"
        (acl,) = found
        named = f' "{acl.name}"' if acl.name else ""
        return f"the {what}{named}: {acl.match}"
