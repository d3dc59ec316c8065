"""Reads a node's ports from what `ovs-vsctl show` and `ovs-appctl dpif/show` print."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

_NAME = r'"?([^"\s]+)"?'
_BRIDGE, _PORT = re.compile(rf"Bridge {_NAME}"), re.compile(rf"(?:Port|Interface) {_NAME}")
_TAG = re.compile(r"tag: (\d{1,4})")
_DATAPATH, _DATAPATH_BRIDGE = re.compile(r"\w+@\S+: hit:.*"), re.compile(r"(\S+):")
_DATAPATH_PORT = re.compile(r"(\S+) (\d{1,5})/(?:\d+|none):(?: \((.*)\))?")
_OPTION = re.compile(r'\b(peer|remote_ip)="?([^\s",})]+)')
_UNUSED = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:Controller|Manager) \".*"
    r"|(?:type|options|is_connected|fail_mode|datapath_type|ovs_version|trunks|error|bfd_status"
    r"|n_tables|capabilities|config|state|speed|current|advertised|supported):.*"
)
"""The other lines of those commands, and of `ovs-ofctl show`."""


@dataclass
class Interface:
    number: int | None = None
    tag: int | None = None
    """The VLAN of an access port."""
    peer: str = ""
    """The other end of a patch."""
    remote_ip: str = ""


class Interfaces:
    """Takes a paste's lines in order."""

    def __init__(self) -> None:
        self._bridges: dict[str, dict[str, Interface]] = {}
        self._listings: Counter[tuple[str, bool]] = Counter()
        self._bridge: dict[str, Interface] | None = None
        self._port, self._in_datapath = Interface(), False

    def read(self, line: str) -> bool:
        """Whether the line is one of those commands'."""
        line = line.strip()
        if _DATAPATH.fullmatch(line):
            self._in_datapath = True
        elif found := _BRIDGE.fullmatch(line):
            self._begin(found[1], in_datapath=False)
        elif self._in_datapath and (found := _DATAPATH_BRIDGE.fullmatch(line)):
            self._begin(found[1], in_datapath=True)
        elif self._bridge is not None and (found := _PORT.fullmatch(line)):
            self._port = self._bridge.setdefault(found[1], Interface())
        elif self._bridge is not None and (found := _DATAPATH_PORT.fullmatch(line)):
            self._port = self._bridge.setdefault(found[1], Interface())
            self._port.number = int(found[2])
        elif found := _TAG.fullmatch(line):
            self._port.tag = int(found[1])
        elif not _UNUSED.fullmatch(line):
            return False
        options = dict(_OPTION.findall(line))
        self._port.peer = options.get("peer", self._port.peer)
        self._port.remote_ip = options.get("remote_ip", self._port.remote_ip)
        return True

    def _begin(self, bridge: str, *, in_datapath: bool) -> None:
        self._bridge, self._in_datapath = self._bridges.setdefault(bridge, {}), in_datapath
        self._listings[bridge, in_datapath] += 1

    def of(self, bridge: str) -> dict[str, Interface]:
        """Nothing if the bridge is listed twice, since those may be two nodes'."""
        is_single = max(self._listings[bridge, True], self._listings[bridge, False]) == 1
        return self._bridges[bridge] if is_single else {}
