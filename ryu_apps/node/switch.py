"""A node's Open vSwitch, in the lab or on a real machine: its bridges, tunnels and ports."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ryu_apps.node import bridges
from ryu_apps.node.bridges import BR_INT, BRIDGE, GENEVE_PORT, PHYSICAL
from ryu_apps.node.integration import IntegrationBridge
from ryu_apps.node.network import DEVICE
from ryu_apps.node.vswitchd import Vswitchd
from ryu_apps.pipelines.ovn import tables
from ryu_apps.resources.kubernetes.pods import LEARN
from ryu_apps.state.addresses import ip_number, mac_text

GUARD = "inet ryushift_guard"


class Fabric(NamedTuple):
    """How a node meets its controllers and the other nodes."""

    node: str
    address: str
    """Where its tunnels end."""
    uplink: str
    """The device that has the address."""
    mtu: int
    """The uplink's."""
    datapath: str
    """As OVS names it."""
    controllers: Sequence[str]


class Veth(NamedTuple):
    """From a node to a host's `eth0`."""

    name: str
    bridge: str
    mac: str
    network: int | str
    """The host's: a process in it, or its path."""
    in_bridge: bool = True
    """A child port's frames reach the bridge through its parent."""


def underlay_mac(address: str) -> str:
    return mac_text(0x0200 << 32 | ip_number(address))


class OpenVswitch(Vswitchd):
    def __init__(self, fabric: Fabric, run_folder: Path) -> None:
        Vswitchd.__init__(self, fabric.datapath, run_folder)
        self.fabric = fabric
        self.mtus = {BRIDGE: fabric.mtu - bridges.VXLAN_OVERHEAD, BR_INT: tables.MTU}
        # A userspace tunnel has only br-phy's address. The kernel's would take its route's.
        self._source = () if self.in_userspace else (f"options:local_ip={fabric.address}",)
        creation = bridges.br_int(fabric.node, fabric.datapath, fabric.controllers, self._source)
        self.br_int = IntegrationBridge(creation, self.configure)

    def creation(self, vxlan_port: int, gateway: str = "internal") -> list[str]:
        """The `ovs-vsctl` arguments that make br0 and what it needs. `gateway` is tun0's type."""
        node, address, uplink, _, datapath, controllers = self.fabric
        tunnel = (f"options:dst_port={vxlan_port}", *self._source)
        # OVS overrides the MTU that `ip` gives an internal port.
        tun0 = (f"type={gateway}", f"mtu_request={self.mtus[BRIDGE]}")
        physical = bridges.br_phy(datapath, uplink, underlay_mac(address))
        br0 = bridges.br0(node, datapath, controllers, tunnel, tun0)
        return [*physical, *br0] if self.in_userspace else br0

    def guard_kernel(self, vxlan_port: int) -> None:
        """The kernel receives all that a userspace OVS does, and would answer or route it."""
        tunnelled = f"ip daddr {self.fabric.address} udp dport {{ {vxlan_port}, {GENEVE_PORT} }}"
        rules = f"""add table {GUARD}; delete table {GUARD}
        table {GUARD} {{ chain switched {{
            type filter hook prerouting priority -500
            iifgroup {bridges.SWITCHED_GROUP} drop
            iifname {{ "{self.fabric.uplink}", "{PHYSICAL}" }} {tunnelled} drop
        }}; }}"""
        if self.in_userspace:
            self.run("nft", "-f", "-", text=rules)

    def open_tunnels(self, vxlan_port: int, way_out: str) -> None:
        """Tell a userspace `ovs-vswitchd` what its database does not hold.

        br-phy must have the node's address. `way_out` is the actions for a packet to another node.
        """
        address = self.fabric.address
        self.appctl("tnl/neigh/aging", "3600")
        datapath = f"{self.fabric.datapath}@ovs-{self.fabric.datapath}"
        self.appctl("dpctl/ipf-set-min-frag", datapath, "v4", "400")
        self.appctl("dpctl/ipf-set-max-nfrags", datapath, "5000")
        # After those calls, by which OVS has surely noticed br-phy's address.
        self.appctl("ovs/route/add", "0.0.0.0/0", PHYSICAL, address)
        self.seed_next_hop()
        # No other address of the node, such as an egress IP, ends a tunnel.
        tunnelled = f"in_port=1,udp,nw_dst={address}"
        way_in = f"mod_dl_dst:{underlay_mac(address)},LOCAL"
        flows = (
            f"{tunnelled},tp_dst={vxlan_port},actions={way_in}\n"
            f"{tunnelled},tp_dst={GENEVE_PORT},actions={way_in}\n"
            f"in_port=LOCAL,ip,actions={way_out}\n"
        )
        self.run("ovs-ofctl", "--no-names", "add-flows", PHYSICAL, "-", text=flows)
        self.open_sender(PHYSICAL, "output:1", self.fabric.mtu)

    def seed_next_hop(self) -> None:
        """OVS loses a tunnel packet to ask for a MAC, and forgets the answer within an hour.

        So every tunnel's next hop is the node itself, and br-phy's flow finds the real way. A
        new node then costs the others nothing.
        """
        if self.in_userspace and self.running:
            self.appctl("tnl/neigh/set", PHYSICAL, self.fabric.address, underlay_mac("0.0.0.0"))

    def plug(self, veths: Collection[Veth]) -> None:
        self.ip(
            f"{bridges.veth(veth.name, DEVICE, self.mtus[veth.bridge])} netns {veth.network}"
            + ("" if veth.mac == LEARN else f" address {veth.mac}")
            for veth in veths
        )
        ports = {veth.name: veth.bridge for veth in veths if veth.in_bridge}
        pods = [name for name, bridge in ports.items() if bridge == BRIDGE]
        self.configure([word for name in pods for word in bridges.port(BRIDGE, name)])
        self.br_int.plug_all(dict.fromkeys((name for name in ports if ports[name] == BR_INT), ()))

    def unplug(self, ports: Collection[str]) -> None:
        """Take veths out of their bridges, and delete them."""
        self.release(ports)
        self.ip(f"link delete dev {port}" for port in ports)

    def release(self, ports: Iterable[str]) -> None:
        """Take ports out of whatever bridges they are in."""
        wanted = set(ports)
        logical = wanted & self.br_int.ports
        self.configure(bridges.without_ports(wanted - logical))
        self.br_int.unplug_all(logical)

    def admitted_ports(self, bridge: str) -> set[str]:
        """The ports that the controller has given flows."""
        flows = self.run("ovs-ofctl", "-OOpenFlow13", "--names", "--no-stats", "dump-flows", bridge)
        return set(re.findall(r'in_port="?([^", ]+)', flows))
