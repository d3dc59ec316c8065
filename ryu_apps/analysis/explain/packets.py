"""A packet as `ofproto/trace` reads it, and as it passes from one bridge to the next."""

from __future__ import annotations

import re

from ryu_apps.analysis.sandbox.ofproto import Values
from ryu_apps.errors import InvalidError
from ryu_apps.openflow.fields import ETH_DST, ETH_SRC, FIELDS, PKT_MARK, VLAN_VID
from ryu_apps.openflow.parser import Entry, read_flow
from ryu_apps.openflow.spellings import PortId, field_named, shown
from ryu_apps.state.addresses import derived_mac

UNDERLAY_STAND_IN = "192.0.2.1"
"""For this node's end of a tunnel, which a dump need not show."""

_STAYS_BEHIND = re.compile(r"in_port|tun_|x*reg\d|metadata|ct_|dl_vlan$|vlan_|dp_hash")
"""What a patch port does not carry. The VLAN is given anew."""
_VLAN_ID = 0xFFF


def read_packet(packet: str) -> Entry:
    try:
        return read_flow(f"{packet} actions=")
    except ValueError as error:
        raise InvalidError(f"cannot read the packet {packet}: {error}") from None


def vlan_in(values: Values) -> int:
    """0 if there is no tag."""
    return values.get(VLAN_VID, 0) & _VLAN_ID


def vlan_of(entry: Entry) -> int:
    """The VLAN that a flow matches or a packet has. 0 if there is none."""
    tags = (entry.match.get(name) for name in ("dl_vlan", "vlan_vid", "vlan_tci"))
    value = str(next((tag.value for tag in tags if tag), 0))
    return int(value) & _VLAN_ID if value.isdecimal() else 0


def vlan_set_by(entry: Entry) -> int:
    tags = [str(entry.sets("vlan_vid") or 0), *map(str, entry.values("mod_vlan_vid"))]
    return int(tags[-1]) & _VLAN_ID if tags[-1].isdecimal() else 0


def stand_in(address: str) -> str:
    """A MAC for an address that no flow gives one."""
    return derived_mac(address)


def in_port(port: PortId) -> str:
    return f'in_port="{port}"' if isinstance(port, str) and port != "LOCAL" else f"in_port={port}"


def arriving(packet: str, port: PortId, vlan: int, values: Values | None = None) -> str:
    """The packet as it comes in by another port, with the headers that a bridge left it with."""
    entry, values = read_packet(packet), values or {}
    terms = {field.name: "" for field in (ETH_SRC, ETH_DST, PKT_MARK) if values.get(field)}
    words = [in_port(port), *[f"dl_vlan={vlan}"] * bool(vlan)]
    for term in filter(None, entry.match_text.split(",")):
        name, is_set, _ = term.partition("=")
        if not is_set:
            words.append(term)
        elif not _STAYS_BEHIND.match(field_named(name)):
            terms.pop(field_named(name), None)
            words.append(_updated(name, values) or term)
    return ",".join([*words, *(_updated(name, values) for name in terms)])


def _updated(name: str, values: Values) -> str:
    """A trace prints the ports of every protocol under TCP's names."""
    own = field_named(name)
    for field in map(FIELDS.get, (own, re.sub("^(udp|sctp)_", "tcp_", own))):
        if field in values and field:
            return f"{name}={shown(field.name, values[field])}"
    return ""
