"""The few facts about a node that most of its flows depend on."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.openflow.actions import Action, load, move, resubmit, set_field
from ryu_apps.openflow.fields import TUN_DST, TUN_ID, Bits
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.openshift.tables import NODE_PORT, OUT_PORT, SRC_VNID, TUNNEL_PORT, Table
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import derived_mac

# A bridge may lack either port. Its flows then name a number that OVS never assigns by itself.
_NO_TUNNEL_PORT, _NO_NODE_PORT = 65001, 65002

VNID_TO_TUNNEL = move(SRC_VNID, TUN_ID.bits(0, 32))


class Layout(NamedTuple):
    mode: Mode
    cidrs: tuple[str, ...]
    service_network: str
    tunnel_udp_ports: tuple[int, ...]
    subnet: str
    host_ip: str
    gateway: str
    gateway_mac: str
    vxlan0: int
    tun0: int

    @property
    def has_policy(self) -> bool:
        return self.mode is Mode.NETWORKPOLICY

    @property
    def to_node(self) -> tuple[Action, ...]:
        """Leave by tun0. A resubmit, since tables 100 and 101 cannot go back to 81 otherwise."""
        return load(OUT_PORT, self.tun0), resubmit(Table.OUTPUT)


def to_tunnel(vxlan0: int, peer: str | Bits) -> tuple[Action, ...]:
    """Leave, under the source's VNID, for the node at an address or at that in a register."""
    aim = set_field(TUN_DST, peer) if isinstance(peer, str) else move(peer, TUN_DST)
    return aim, VNID_TO_TUNNEL, load(OUT_PORT, vxlan0), resubmit(Table.OUTPUT)


def layout_of(site: Site, node: HostSubnet) -> Layout:
    network = cluster_network(site)
    vxlan0 = site.port(TUNNEL_PORT, 1)
    tun0 = site.port(NODE_PORT, 2, node.gateway) or Port(_NO_NODE_PORT, derived_mac(node.gateway))
    return Layout(
        network.mode, tuple(network.cidrs), network.service_network,
        tuple(sorted(network.tunnel_ports)), node.subnet, node.host_ip, node.gateway, tun0.mac,
        vxlan0.number if vxlan0 else _NO_TUNNEL_PORT, tun0.number,
    )
