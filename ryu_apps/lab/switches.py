"""Nodes, each with an Open vSwitch of its own."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from mininet.node import Switch

from ryu_apps.lab import machine, registry
from ryu_apps.lab.hosts import SHARED, UNDERLAY_MTU, Namespaced
from ryu_apps.lab.protocol import OVS_FOLDER
from ryu_apps.node import bridges, kernel
from ryu_apps.node.bridges import BRIDGE, GATEWAY, KERNEL, PHYSICAL
from ryu_apps.node.network import DEVICE
from ryu_apps.node.switch import Fabric, OpenVswitch
from ryu_apps.node.vswitchd import Vswitchd
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import derived_mac

_USERSPACE = "dummy"
"""OVS's userspace datapath under its other name, which needs no /dev/net/tun."""
_GATEWAY_PEER = f"{GATEWAY}k"


@cache
def gateway_device() -> str:
    """A tap is one device, as on a real node. Without one, OVS and the kernel share a veth pair."""
    return GATEWAY if machine.on_kernel_datapath() or kernel.has_taps() else _GATEWAY_PEER


class OwnOpenVswitch(Namespaced, Vswitchd, Switch):  # type: ignore[misc]
    """A Mininet switch that starts Open vSwitch's daemons in its own namespaces."""

    def __init__(self, name: str, **params: Any) -> None:
        Switch.__init__(self, name, privateDirs=[OVS_FOLDER], **params)
        self._sockets = registry.relays(SHARED, registry.OPENFLOW_SOCKET)
        self.controller_targets = [f"unix:{OVS_FOLDER}/{socket.name}" for socket in self._sockets]
        self.datapath = KERNEL if machine.on_kernel_datapath() else _USERSPACE
        Vswitchd.__init__(self, self.datapath, Path(f"/proc/{self.pid}/root{OVS_FOLDER}"))

    def start_database(self, creation: Iterable[str]) -> None:
        """`creation` is the `ovs-vsctl` arguments that make its bridges."""
        # OVS dials only those Unix sockets that lie in its own folder.
        for socket in self._sockets:
            (self.run_folder / socket.name).symlink_to(socket)
        self.run("ovsdb-tool", "create", f"{OVS_FOLDER}/conf.db")
        self._daemon(
            "ovsdb-server", f"{OVS_FOLDER}/conf.db", f"--remote=punix:{OVS_FOLDER}/db.sock"
        )
        self.vsctl(
            *("--no-wait", "init", "--", "set", "Open_vSwitch", "."),
            *("other_config:n-handler-threads=1", "other_config:n-revalidator-threads=1"),
            *creation,
        )

    def start(self, controllers: Any = ()) -> None:
        if not self.running:
            self.start_vswitchd()

    def start_vswitchd(self) -> None:
        userspace = ("--enable-dummy", "--disable-system", "--disable-system-route")
        self._daemon("ovs-vswitchd", *userspace * self.in_userspace)

    def stop(self, deleteIntfs: bool = False) -> None:
        """Kill `ovs-vswitchd`, as a crash would."""
        if pid := self.running:
            os.kill(pid, signal.SIGKILL)
        while self.running:
            time.sleep(0.005)

    def _daemon(self, program: str, *arguments: str) -> None:
        log = SHARED / f"{self.name[:200]}.{program}.log"
        quiet = ("-vsyslog:off", "-vconsole:err", f"--log-file={log}")
        self.run(program, *arguments, *quiet, "--pidfile", "--detach", "--no-chdir")


class NodeSwitch(OwnOpenVswitch, OpenVswitch):
    """A node that also starts the Open vSwitch which a real machine would already have."""

    def __init__(self, name: str, subnet: HostSubnet, vxlan_port: int, **params: Any) -> None:
        OwnOpenVswitch.__init__(self, name, **params)
        self.subnet, self.vxlan_port = subnet, vxlan_port
        fabric = Fabric(
            name, subnet.host_ip, DEVICE, UNDERLAY_MTU, self.datapath, self.controller_targets
        )
        OpenVswitch.__init__(self, fabric, self.run_folder)

    def boot(self, routes: Iterable[str]) -> None:
        self.set_sysctls(bridges.SYSCTLS)
        self.guard_kernel(self.vxlan_port)
        self.bring_up([self.subnet.host_ip], [])
        if gateway_device() == _GATEWAY_PEER:
            # The controller takes the MAC of OVS's end for the gateway's.
            mac = f"address {derived_mac(self.subnet.gateway)}"
            veth = bridges.veth(GATEWAY, _GATEWAY_PEER, self.mtus[BRIDGE])
            self.ip([f"{veth} {mac}", f"link set {GATEWAY} {mac}"])
            with self.entered():
                kernel.stop_checksum_offload(_GATEWAY_PEER)
        # A dummy datapath's internal ports are not the kernel's devices.
        gateway = "tap" if gateway_device() == GATEWAY else "system"
        self.start_database(
            self.creation(self.vxlan_port, gateway if self.in_userspace else "internal")
        )
        self.start()
        address = bridges.gateway_address(gateway_device(), self.subnet, self.mtus[BRIDGE])
        self.ip([*address, *self.reroute(routes)])

    def start_vswitchd(self) -> None:
        super().start_vswitchd()
        if not self.in_userspace:
            return
        self.guard_flow_cache()
        # Newer releases route the address's whole prefix by it, ahead of the route that we add.
        self.appctl("netdev-dummy/ip4addr", PHYSICAL, f"{self.subnet.host_ip}/32")
        # At each change of any port, OVS forgets for a moment that tunnels end at a routed device.
        # A flow revalidated then drops them for good. A second such device keeps the address known.
        self.appctl("ovs/route/add", f"{self.subnet.host_ip}/32", DEVICE)
        # On the underlay, a MAC follows from its address.
        self.open_tunnels(self.vxlan_port, "move:ip_dst->eth_dst[0..31],output:1")
