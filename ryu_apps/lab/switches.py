"""Nodes, each with an Open vSwitch of its own, and the Ethernet between them."""

from __future__ import annotations

import itertools
import os
import re
import signal
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from socket import AF_PACKET
from typing import Any, NamedTuple

from mininet.node import Switch

from ryu_apps.lab import machine, registry
from ryu_apps.lab.hosts import DEVICE, SHARED, UNDERLAY_MTU, Namespaced
from ryu_apps.lab.integration import IntegrationBridge
from ryu_apps.lab.protocol import OVS_FOLDER
from ryu_apps.model.addresses import derived_mac, ip_number, mac_text
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.pods import LEARN
from ryu_apps.node import bridges, kernel
from ryu_apps.node.bridges import BR_INT, BRIDGE, GATEWAY, GENEVE_PORT
from ryu_apps.pipelines.ovn import tables

_MTUS = {BRIDGE: UNDERLAY_MTU - bridges.VXLAN_OVERHEAD, BR_INT: tables.MTU}

_USERSPACE = "dummy"
"""OVS's userspace datapath under its other name, which needs no /dev/net/tun."""
_PHYSICAL = "br-phy"
_GATEWAY_PEER = f"{GATEWAY}k"
_NEXT_HOP = "169.254.0.1"


class Veth(NamedTuple):
    """From a node to a host's `eth0`."""

    name: str
    bridge: str
    mac: str
    pid: int
    """The host's."""
    in_bridge: bool = True
    """A child port's frames reach the bridge through its parent."""


@cache
def gateway_device() -> str:
    """A tap is one device, as on a real node. Without one, OVS and the kernel share a veth pair."""
    return GATEWAY if machine.on_kernel_datapath() or kernel.has_taps() else _GATEWAY_PEER


def _underlay_mac(address: str) -> str:
    return mac_text(0x0200 << 32 | ip_number(address))


def _switched_veth(name: str, peer: str, mtu: int) -> str:
    return f"link add name {name} {bridges.switched(mtu)} type veth peer name {peer} mtu {mtu}"


class Underlay(Namespaced, Switch):  # type: ignore[misc]
    """A Linux bridge. Its name has a capital, which no node's can have."""

    NAME, BRIDGE = "Underlay", "underlay"
    _uplinks = itertools.count(1)

    def start(self, controllers: Any = ()) -> None:
        self.ip([f"link add name {self.BRIDGE} up type bridge mcast_snooping 0"])

    def plug(self, members: Collection[tuple[Namespaced, str]]) -> None:
        """Give each node or host, which is to have that address, its `eth0`."""
        self.ip(
            f"link add name {self.port_for(member)} master {self.BRIDGE} up type veth "
            f"peer name {DEVICE} address {_underlay_mac(address)} netns {member.pid}"
            for member, address in members
        )

    def uplink(self, node: Namespaced, device: str) -> str:
        """Give a node one more device on the underlay, for OVS alone. Returns the port here."""
        port = f"uplink+{next(self._uplinks)}"
        node.ip([f"{_switched_veth(device, port, UNDERLAY_MTU)} netns {self.pid}"])
        self.ip([f"link set {port} master {self.BRIDGE} up"])
        return port

    def unplug(self, ports: Iterable[str]) -> None:
        self.ip(f"link delete dev {port}" for port in ports)

    @staticmethod
    def port_for(member: Namespaced) -> str:
        return f"wire{member.pid}"


class NodeSwitch(Namespaced, Switch):  # type: ignore[misc]
    """In userspace, OVS reads `eth0` and the hosts' veths by packet sockets, beside the kernel."""

    def __init__(self, name: str, subnet: HostSubnet, vxlan_port: int, **params: Any) -> None:
        super().__init__(name, privateDirs=[OVS_FOLDER], **params)
        self.subnet, self.vxlan_port = subnet, vxlan_port
        self._run_folder = Path(f"/proc/{self.pid}/root{OVS_FOLDER}")
        self._sockets = registry.relays(SHARED, registry.OPENFLOW_SOCKET)
        self._controllers = [f"unix:{OVS_FOLDER}/{socket.name}" for socket in self._sockets]
        self._pod_ports: set[str] = set()
        self._in_userspace = not machine.on_kernel_datapath()
        self._datapath = _USERSPACE if self._in_userspace else "system"
        self.br_int = IntegrationBridge(
            bridges.br_int(name, self._datapath, self._controllers), self._configure
        )

    @property
    def running(self) -> int | None:
        """The id of its `ovs-vswitchd`, if that is alive."""
        with suppress(OSError):
            pid = int((self._run_folder / "ovs-vswitchd.pid").read_text())
            os.kill(pid, 0)
            return pid
        return None

    def boot(self, routes: Iterable[str]) -> None:
        with kernel.network_of(self.pid):
            kernel.set_sysctls(bridges.SYSCTLS)
        if self._in_userspace:
            self._guard_kernel()
        self.bring_up([self.subnet.host_ip], [])
        if gateway_device() == _GATEWAY_PEER:
            # The controller takes the MAC of OVS's end for the gateway's.
            mac = f"address {derived_mac(self.subnet.gateway)}"
            veth = _switched_veth(GATEWAY, _GATEWAY_PEER, _MTUS[BRIDGE])
            self.ip([f"{veth} {mac}", f"link set {GATEWAY} {mac}"])
            with kernel.network_of(self.pid):
                kernel.stop_checksum_offload(_GATEWAY_PEER)
        self._start_database()
        self.start()
        address = bridges.gateway_address(gateway_device(), self.subnet, _MTUS[BRIDGE])
        self.ip([*address, *self.reroute(routes)])

    def _guard_kernel(self) -> None:
        """The kernel receives all that OVS does, and would answer or route it behind OVS's back."""
        ports = f"{self.vxlan_port}, {GENEVE_PORT}"
        rules = f"""table inet lab {{ chain switched {{
            type filter hook prerouting priority -500
            iifgroup {bridges.SWITCHED_GROUP} drop
            iifname {DEVICE} ip daddr {self.subnet.host_ip} udp dport {{ {ports} }} drop
        }}; }}"""
        self.run("nft", "-f", "-", text=rules)

    def _start_database(self) -> None:
        # OVS dials only those Unix sockets that lie in its own folder.
        for socket in self._sockets:
            (self._run_folder / socket.name).symlink_to(socket)
        self.run("ovsdb-tool", "create", f"{OVS_FOLDER}/conf.db")
        self._daemon(
            "ovsdb-server", f"{OVS_FOLDER}/conf.db", f"--remote=punix:{OVS_FOLDER}/db.sock"
        )
        self._vsctl(
            *("--no-wait", "init", "--", "set", "Open_vSwitch", "."),
            *("other_config:n-handler-threads=1", "other_config:n-revalidator-threads=1"),
            *self._bridges(),
        )

    def _bridges(self) -> list[str]:
        br0 = partial(bridges.br0, self.name, self._datapath, self._controllers, self.vxlan_port)
        if not self._in_userspace:
            # OVS overrides the MTU that `ip` gives an internal port.
            mtu = f"mtu_request={_MTUS[BRIDGE]}"
            return [*br0("internal"), "--", "set", "Interface", GATEWAY, mtu]
        mac = _underlay_mac(self.subnet.host_ip)
        return [
            *bridges.closed_bridge(_PHYSICAL, _USERSPACE, f'other_config:hwaddr="{mac}"'),
            *bridges.port(_PHYSICAL, DEVICE, "ofport_request=1"),
            *br0("tap" if gateway_device() == GATEWAY else "system"),
        ]

    def start(self, controllers: Any = ()) -> None:
        if self.running:
            return
        if self._in_userspace:
            self._start_in_userspace()
        else:
            self._daemon("ovs-vswitchd")

    def _start_in_userspace(self) -> None:
        """Start `ovs-vswitchd`, and tell it what its database does not hold."""
        self._daemon("ovs-vswitchd", "--enable-dummy", "--disable-system", "--disable-system-route")
        self._appctl("netdev-dummy/ip4addr", _PHYSICAL, f"{self.subnet.host_ip}/0")
        self._appctl("ovs/route/add", "0.0.0.0/0", _PHYSICAL, _NEXT_HOP)
        # At each change of any port, OVS forgets for a moment that tunnels end at a routed device.
        # A flow revalidated then drops them for good. A second such device keeps the address known.
        self._appctl("ovs/route/add", f"{self.subnet.host_ip}/32", DEVICE)
        self._appctl("tnl/neigh/aging", "3600")
        self._appctl("dpctl/ipf-set-min-frag", "v4", "400")
        self._appctl("dpctl/ipf-set-max-nfrags", "5000")
        self.seed_next_hop()
        # No other address of the node, such as an egress IP, ends a tunnel.
        tunnelled = f"in_port=1,udp,nw_dst={self.subnet.host_ip}"
        flows = (
            f"{tunnelled},tp_dst={self.vxlan_port},actions=LOCAL\n"
            f"{tunnelled},tp_dst={GENEVE_PORT},actions=LOCAL\n"
            "in_port=LOCAL,ip,actions=move:ip_dst->eth_dst[0..31],output:1\n"
        )
        self.run("ovs-ofctl", "--no-names", "add-flows", _PHYSICAL, "-", text=flows)
        self._deepen_queues()

    def seed_next_hop(self) -> None:
        """OVS loses a tunnel packet to ask for a MAC, and forgets the answer within an hour.

        So every tunnel leaves for one made-up neighbour, and a flow completes the peer's MAC from
        its address. A new node then costs the others nothing.
        """
        if self._in_userspace and self.running:
            self._appctl("tnl/neigh/set", _PHYSICAL, _NEXT_HOP, _underlay_mac("0.0.0.0"))

    def stop(self, deleteIntfs: bool = False) -> None:
        """Kill `ovs-vswitchd`, as a crash would."""
        if pid := self.running:
            os.kill(pid, signal.SIGKILL)
        while self.running:
            time.sleep(0.005)

    def plug(self, veths: Collection[Veth]) -> None:
        self.ip(
            f"{_switched_veth(veth.name, DEVICE, _MTUS[veth.bridge])} netns {veth.pid}"
            + ("" if veth.mac == LEARN else f" address {veth.mac}")
            for veth in veths
        )
        ports = {veth.name: veth.bridge for veth in veths if veth.in_bridge}
        pods = [name for name, bridge in ports.items() if bridge == BRIDGE]
        self._configure([word for name in pods for word in bridges.port(BRIDGE, name)])
        self._pod_ports.update(pods)
        self.br_int.plug_all(dict.fromkeys((name for name in ports if ports[name] == BR_INT), ()))

    def unplug(self, ports: Collection[str]) -> None:
        self._configure(bridges.without_ports(BRIDGE, self._pod_ports.intersection(ports)))
        self._pod_ports.difference_update(ports)
        self.br_int.unplug_all(ports)
        self.ip(f"link delete dev {port}" for port in ports)

    def admitted_ports(self, bridge: str) -> set[str]:
        """The ports that the controller has given flows."""
        flows = self.run("ovs-ofctl", "-OOpenFlow13", "--names", "--no-stats", "dump-flows", bridge)
        return set(re.findall(r'in_port="?([^", ]+)', flows))

    def _daemon(self, program: str, *arguments: str) -> None:
        log = SHARED / f"{self.name[:200]}.{program}.log"
        quiet = ("-vsyslog:off", "-vconsole:err", f"--log-file={log}")
        self.run(program, *arguments, *quiet, "--pidfile", "--detach", "--no-chdir")

    def _configure(self, arguments: Sequence[str]) -> None:
        if arguments:
            self._vsctl(*([] if self.running else ["--no-wait"]), *arguments)
            self._deepen_queues()

    def _deepen_queues(self) -> None:
        """OVS leaves its packet sockets room for 250 frames, and loses the rest of a burst."""
        if pid := self.running:
            with suppress(OSError):  # it has just been killed
                for socket in kernel.sockets_of(pid):
                    if socket.family == AF_PACKET:
                        kernel.deepen_queue(socket)

    def _vsctl(self, *arguments: str) -> None:
        self.run("ovs-vsctl", "--timeout=60", "-vsyslog:off", *arguments)

    def _appctl(self, *arguments: str) -> None:
        self.run("ovs-appctl", "--timeout=60", *arguments)
