"""Finds which bridges of one paste are joined, and by which of their patch ports."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ryu_apps.analysis.explain.layout import Layout, Side
from ryu_apps.analysis.explain.paste import LONGEST_PORT_NAME
from ryu_apps.openflow.spellings import PortId

HOW_TO_SHOW = "add what `ovs-appctl dpif/show` prints"

_CONVENTIONS = (
    (re.compile(r"patch-(.+)-to-(.+)"), r"patch-\2-to-\1"),
    (re.compile(r"int-(.+)"), r"phy-\1"),
    (re.compile(r"phy-(.+)"), r"int-\1"),
    (re.compile("patch-tun"), "patch-int"),
    (re.compile("patch-int"), "patch-tun"),
)
"""How OVN and Neutron name the two ends of a patch."""


class End(NamedTuple):
    layout: Layout
    port: PortId
    """As `Layout.number` gives it."""


class Patches:
    """The listed peers and the ports' names are tried first, and then what the flows do."""

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._layouts = layouts
        self._peers: dict[End, End] = {}
        self._guessed: set[End] = set()
        self._holders: dict[str, dict[Layout, str]] = {}
        """The bridges that have a port of some name, by as much of it as OpenFlow keeps."""
        for layout in layouts:
            for name in sorted(layout.dump.port_names, key=len):
                self._holders.setdefault(name[:LONGEST_PORT_NAME], {})[layout] = name
        for one, other in self._by_name():
            self._join(one, other)
        for side in (Side.TUNNEL, Side.PROVIDER):
            inner, outer = self._loose(Side.INTEGRATION, side), self._loose(side, Side.INTEGRATION)
            if len(inner) == len(outer) == 1:
                self._join(*inner, *outer)
                self._guessed |= {*inner, *outer} if side is Side.PROVIDER else set()
        for one, other in self._peers.items():
            one.layout.meet(other.layout)

    def _join(self, one: End, other: End) -> None:
        if one not in self._peers and other not in self._peers:
            self._peers[one], self._peers[other] = other, one

    def _by_name(self) -> Iterator[tuple[End, End]]:
        for layout in self._layouts:
            for name in sorted(layout.dump.port_names):
                wanted = _peer_name(layout, name)
                holders = self._holders.get(wanted[:LONGEST_PORT_NAME], {})
                others = [one for one in holders if one is not layout]
                rivals = self._holders[name[:LONGEST_PORT_NAME]].keys() - others
                if len(others) == len(rivals) == 1:
                    (other,) = others
                    ports = _port(layout, name, other.side), _port(other, wanted, layout.side)
                    if ports[0] and ports[1]:
                        yield End(layout, ports[0]), End(other, ports[1])

    def _loose(self, side: Side, towards: Side) -> list[End]:
        """The ends that are not yet joined, unless they are known to lead to another bridge."""
        ends = {
            End(layout, layout.number(port))
            for layout in self._layouts
            if layout.side is side
            for port, far in layout.patches().items()
            if far is towards and not layout.interface(port).peer
        }
        return [end for end in ends if end not in self._peers]

    def of(self, layout: Layout) -> dict[PortId, End]:
        """Where each of a bridge's patch ports leads."""
        return {one.port: other for one, other in self._peers.items() if one.layout is layout}

    def doubts(self, layout: Layout, port: PortId) -> list[str]:
        """What a reader must know of a packet's leaving by this port."""
        end, here = End(layout, port), f"{layout.port(port)} of {layout.called}"
        if end in self._guessed:
            other, its_port = self._peers[end]
            there = f"{other.port(its_port)} of {other.called}"
            return [f"{here} is taken to be patched to {there}; to be sure, {HOW_TO_SHOW}"]
        is_patch = layout.interface(port).peer or port in map(layout.number, layout.patches())
        if end not in self._peers and is_patch and len(self._layouts) > 1:
            return [
                f"{here} leads to a bridge that is not known; if its dump is here, {HOW_TO_SHOW}"
            ]
        return []


def _peer_name(layout: Layout, name: str) -> str:
    if name in layout.dump.interfaces and (peer := layout.dump.interfaces[name].peer):
        return peer
    found = (match.expand(peer) for own, peer in _CONVENTIONS if (match := own.fullmatch(name)))
    return next(found, "")


def _port(layout: Layout, name: str, towards: Side) -> PortId | None:
    """The port as the flows know it, which may be by a number that no listing gives."""
    dump, short = layout.dump, name[:LONGEST_PORT_NAME]
    if number := layout.ports.get(name) or layout.ports.get(short):
        return number
    if used := dump.used_ports & {name, short}:
        return used.pop()
    if alike := [port for port, far in layout.patches().items() if far is towards]:
        return layout.number(alike[0]) if len(alike) == 1 else None
    return None if any(isinstance(port, int) for port in dump.used_ports) else name
