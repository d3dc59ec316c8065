"""The chains of a node's table. They are the same on every node, whatever the cluster holds."""

from __future__ import annotations

from enum import Enum

from ryu_apps.intent.frontends import ANY_NODE
from ryu_apps.pipelines.netfilter.elements import NEEDS_DNAT, NEEDS_EGRESS_IP

TABLE = "ip ryushift"
AFFINITY = "affinity"
"""The map that the kernel fills itself, from an address, port and client to a backend."""

MAX_BACKENDS = 1 << 14
MAX_AFFINITIES = 1 << 18
_SIZES = [1 << bits for bits in range(MAX_BACKENDS.bit_length())]
_DRAWS = 8

_PORTED = "meta l4proto { tcp, udp, sctp }"
_SERVICE = "ip daddr . meta l4proto . th dport"
_NODE_PORT = f"ip daddr & {ANY_NODE} . meta l4proto . th dport"
_CALLED_SERVICE = "ct original ip daddr . meta l4proto . ct original proto-dst"
_CALLED_NODE_PORT = f"ct original ip daddr & {ANY_NODE} . meta l4proto . ct original proto-dst"
_FRONTEND = "ipv4_addr . inet_proto . inet_service"

_SETS = f"""
set cluster_network {{ type ipv4_addr; flags interval; }}
set service_network {{ type ipv4_addr; flags interval; }}
set local_subnet {{ type ipv4_addr; flags interval; }}
set tunnel_ports {{ type inet_service; }}
set nodes {{ type ipv4_addr; }}
map frontends {{ type {_FRONTEND} : verdict; }}
map outside_frontends {{ type {_FRONTEND} : verdict; }}
map backends {{ typeof {_SERVICE} . numgen random mod 1 : ip daddr . th dport; }}
set claimed {{ type {_FRONTEND}; }}
set unmasqueraded {{ type {_FRONTEND}; }}
set restricted {{ type {_FRONTEND}; }}
set source_ranges {{ type {_FRONTEND} . ipv4_addr; flags interval; }}
set hairpins {{ type ipv4_addr . ipv4_addr; }}
map sticky {{ type {_FRONTEND} : verdict; }}
map {AFFINITY} {{
    type {_FRONTEND} . ipv4_addr : ipv4_addr . inet_service
    flags dynamic, timeout; size {MAX_AFFINITIES}
}}
set egress_ips {{ type ipv4_addr; }}
set egress_pods {{ type ipv4_addr; }}
map egress_sources {{ type ipv4_addr : ipv4_addr; }}
"""

_TRANSLATION = f"""
chain admit_client {{
    # nft 1.0.6 cannot look `meta l4proto` up among intervals.
    {_SERVICE} @restricted ip daddr . ip protocol . th dport . ip saddr != @source_ranges drop
    {_PORTED} dnat ip to {_SERVICE} . ip saddr map @{AFFINITY}
}}
chain translate {{
    {_SERVICE} vmap @frontends
    ip daddr @nodes {_NODE_PORT} vmap @frontends
}}
chain remember {{
    {_PORTED} {_CALLED_SERVICE} vmap @sticky
    {_PORTED} {_CALLED_SERVICE} @claimed return
    {_PORTED} ct original ip daddr @nodes {_CALLED_NODE_PORT} vmap @sticky
}}
chain nat_prerouting {{
    type nat hook prerouting priority -100
    # Every node translates every frontend itself. What another node sends to one is therefore a
    # masqueraded pod, which would enter with neither its address nor its VNID.
    ip saddr @nodes return
    jump admit_client
    iifname != "tun0*" {_SERVICE} vmap @outside_frontends
    jump translate
}}
chain nat_output {{
    type nat hook output priority -100
    jump admit_client
    jump translate
}}
chain nat_input {{
    type nat hook input priority 100
    ct status dnat jump remember
}}
chain nat_postrouting {{
    type nat hook postrouting priority 100
    ct status dnat jump remember
    ct status dnat goto to_backend
    iifname != "tun0*" return
    ip daddr != @nodes snat to ip saddr map @egress_sources
    # The table may have changed since this packet was filtered.
    jump guard_egress
    masquerade
}}
chain guard_egress {{
    ether saddr {NEEDS_EGRESS_IP} drop
    ip saddr != @local_subnet drop
}}
chain to_backend {{
    # A backend outside the cluster must answer by way of this node.
    oifname != "tun0*" masquerade
    ip saddr . ip daddr @hairpins masquerade
    # Below the ephemeral ports, lest br0 mistake it for a direct connection from the same port.
    iifname "tun0*" {_PORTED} snat to ip saddr : 10000-32767 fully-random
    # A pod has kept its address by now. Any other client takes the node's, as in kube-proxy.
    iifname "tun0*" return
    ct original ip daddr @service_network return
    {_PORTED} {_CALLED_SERVICE} @unmasqueraded return
    {_PORTED} {_CALLED_SERVICE} @claimed masquerade
    ct original ip daddr @nodes masquerade
}}
"""

_FILTER = f"""
chain refuse {{
    meta l4proto tcp reject with tcp reset
    reject
}}
chain guard_tunnels {{
    # A pod or a Service that reached a tunnel port could forge any VNID.
    iifname "tun0*" drop
    ct status dnat drop
}}
chain guard_dnat {{
    ct state invalid drop
    ct status dnat return
    goto refuse
}}
chain filter_prerouting {{
    type filter hook prerouting priority -300
    # br0 believes the source address of whatever comes from tun0.
    iifname != "tun0*" iif != lo ip saddr @cluster_network drop
}}
chain filter_input {{
    type filter hook input priority 0
    udp dport @tunnel_ports jump guard_tunnels
    iifname "tun0*" ether saddr {NEEDS_DNAT} jump guard_dnat
    ct state new ip daddr @egress_ips goto refuse
    # The kernel ends tunnels at every address, but other nodes keep their pods from only this one.
    udp dport @tunnel_ports ip daddr != @nodes drop
}}
chain filter_forward {{
    type filter hook forward priority 0
    udp dport @tunnel_ports ip daddr @nodes jump guard_tunnels
    iifname "tun0*" ether saddr {NEEDS_EGRESS_IP} ip saddr != @egress_pods drop
    iifname "tun0*" ether saddr {NEEDS_DNAT} jump guard_dnat
    ct state established, related accept
    ip daddr @service_network goto refuse
    ct state new ip daddr != @nodes {_SERVICE} @claimed goto refuse
    iifname != "tun0*" accept
    # NAT passes over these, so they would leave with a pod's address.
    ct state invalid drop
    # Another node's pod comes here only for its egress IP, and must leave with no other.
    ip saddr != @local_subnet ip saddr != @egress_pods drop
    ip saddr != @local_subnet ct status dnat drop
}}
chain filter_output {{
    type filter hook output priority 0
    ct state new ip daddr @service_network goto refuse
    ct state new ip daddr != @nodes {_SERVICE} @claimed goto refuse
}}
"""


class Picker(Enum):
    """The families of chains that choose a backend, by the key under which they look it up."""

    SERVICE = _SERVICE, 0
    NODE_PORT = _NODE_PORT, 0
    OUTSIDE = _SERVICE, MAX_BACKENDS

    def __init__(self, frontend: str, first: int) -> None:
        self.frontend = frontend
        self.first = first
        """The number of a frontend's first backend."""

    def chain(self, backends: int) -> str:
        """The chain that chooses among so many backends."""
        return f"{self.name.lower()}_of_{1 << (backends - 1).bit_length()}"


def recorder(seconds: int | str) -> str:
    """The chain that remembers a client's backend for so long."""
    return f"remember_for_{seconds}"


def recorder_chain(seconds: int | str) -> str:
    entry = f"timeout {seconds}s : ip daddr . th dport"
    update = f"update @{AFFINITY} {{ {_CALLED_SERVICE} . ip saddr {entry} }}"
    return _chain(recorder(seconds), f"{_PORTED} {update}")


def _picker_chain(picker: Picker, size: int) -> str:
    """nft draws only below a constant, so draw below a power of two until a backend is hit.

    Over half of the numbers have one. After `_DRAWS` misses, the lower half is sure to.
    """
    limits = [size] * _DRAWS + [size // 2] if size > 2 else [size]
    draws = (f"numgen random mod {limit} offset {picker.first}" for limit in limits)
    rules = (f"dnat ip to {picker.frontend} . {draw} map @backends" for draw in draws)
    return _chain(picker.chain(size), *rules)


def _chain(name: str, *rules: str) -> str:
    return f"chain {name} {{\n" + "".join(f"    {rule}\n" for rule in rules) + "}\n"


def skeleton() -> str:
    """The table with its sets empty, as `nft -f` reads it."""
    pickers = (_picker_chain(picker, size) for picker in Picker for size in _SIZES)
    return f"table {TABLE} {{{_SETS}{''.join(pickers)}{_TRANSLATION}{_FILTER}}}\n"
