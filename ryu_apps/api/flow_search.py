"""Searches flows for words, for an owner, or for a match as `ovs-ofctl dump-flows` prints it."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from ipaddress import IPv6Address

from ryu_apps.kinds import KINDS
from ryu_apps.openflow.parser import PROTOCOLS, Condition, Entry, read_flow

_ALL_BITS, _VLAN_BITS = 0xFFFFFFFF, 0x1FFF
_HEADINGS = ("cookie", "table", "priority")
_NUMBER_OR_ADDRESS = re.compile(r"0x[0-9a-f]+|\d+|\d+(\.\d+){3}")


class FlowSearch:
    """A flow is found if it has all that the search gives.

    `KIND PATH` at the start is the owner. `FIELD=VALUE` is compared by its meaning, however either
    side spells it. A number or an address is found only whole, and any other word anywhere. A whole
    flow, with its `actions=`, finds the flow that has exactly its match. `ports` numbers names.
    """

    def __init__(self, search: str, ports: Mapping[str, int]) -> None:
        self._ports = ports
        words = search.split()
        self._owner = " ".join(words[:2]) if words[1:] and words[0] in KINDS else ""
        rest = " ".join(words[2:] if self._owner else words)
        head, has_actions, _ = rest.partition("actions=")
        self._is_whole = bool(has_actions) and "priority=" in head
        terms = re.findall(r"[^\s,]+", head if self._is_whole else rest)
        fields = [term for term in terms if _is_field(term)]
        if all(term in PROTOCOLS for term in fields):
            fields = []
        self._wanted = _read(",".join(fields)) if fields else None
        given = {term.partition("=")[0] for term in fields}
        self._headings = [name for name in _HEADINGS if name in given]
        self._words = [_pattern(term) for term in terms if term not in fields]

    def finds(self, owner: str, line: str, logical: str = "") -> bool:
        if self._owner not in ("", owner):
            return False
        text = f"{owner} {line} {logical}"
        return all(word.search(text) for word in self._words) and self._has_fields(line)

    def _has_fields(self, line: str) -> bool:
        if not (wanted := self._wanted):
            return True
        if not (flow := _read(line.partition("actions=")[0])):
            return False
        if any(getattr(wanted, name) != getattr(flow, name) for name in self._headings):
            return False
        asked, held = self._meaning(wanted), self._meaning(flow)
        return asked == held if self._is_whole else asked <= held

    def _meaning(self, flow: Entry) -> set[Hashable]:
        parts = {part for one in flow.match.values() for part in self._canonical(one)}
        return parts | {flow.protocol} if flow.protocol else parts

    def _canonical(self, condition: Condition) -> Iterator[Hashable]:
        """As a dump has it: with one name for every protocol's port, and no wide registers."""
        field, value, mask = condition
        if isinstance(value, str) and field == "in_port":
            yield field, self._ports.get(value, value), None
        elif isinstance(value, str):
            yield field, frozenset(re.findall(r"[+-]?\w+", value))
        elif field == "vlan_vid":
            yield "vlan_tci", value, _VLAN_BITS if mask is None else mask
        elif field.startswith("xxreg"):
            for at, shift in enumerate((96, 64, 32, 0), 4 * int(field[-1])):
                if bits := (_ALL_BITS if mask is None else mask >> shift & _ALL_BITS):
                    yield f"reg{at}", value >> shift & bits, None if bits == _ALL_BITS else bits
        else:
            yield re.sub("^(udp|sctp)_", "tcp_", field).replace("icmpv6", "icmp"), value, mask


def _is_field(term: str) -> bool:
    return _read(term) is not None


def _read(match: str) -> Entry | None:
    with suppress(ValueError):
        return None if "actions=" in match else read_flow(f"{match} actions=drop")
    return None


def _pattern(word: str) -> re.Pattern[str]:
    with suppress(ValueError):
        return re.compile(rf"(?<![\w:]){IPv6Address(word)}(?![\w:])", re.IGNORECASE)
    text = re.escape(word)
    if _NUMBER_OR_ADDRESS.fullmatch(word.lower()):
        text = rf"(?<!\w)(?<!\d\.){text}(?!\w|\.\d)"
    return re.compile(text, re.IGNORECASE)
