"""Makes, and undoes, a node's changes to its machine's Open vSwitch and kernel."""

from __future__ import annotations

import json
import os
import socket
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from ryu_apps import settings
from ryu_apps.errors import SwitchError, UnavailableError
from ryu_apps.node import bridges, egress_ips, kernel, programs
from ryu_apps.node.bridges import BR_INT, BRIDGE, GATEWAY, PHYSICAL, TUNNEL
from ryu_apps.node.switch import GUARD, Fabric, OpenVswitch, underlay_mac
from ryu_apps.pipelines.netfilter.skeleton import TABLE
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork
from ryu_apps.resources.openshift.host_subnets import HostSubnet

_SYSCTL_FOLDER = Path("/proc/sys/net")
_PHYSICAL_SYSCTLS = {
    # The kernel routes what OVS has wrapped, and so does the ARP. Its source is the node's own.
    f"ipv4/conf/{PHYSICAL}/accept_local": 1,
    f"ipv4/conf/{PHYSICAL}/rp_filter": 2,
    f"ipv4/conf/{PHYSICAL}/forwarding": 1,
    f"ipv6/conf/{PHYSICAL}/disable_ipv6": 1,
}
_INERT = {"ipv6/conf/{}/disable_ipv6": 1, "ipv4/conf/{}/forwarding": 0, "ipv4/conf/{}/rp_filter": 1}
_REFRESH_SECONDS = 10
"""How often it renews what ages out, or what a firewall's reload removes."""


def devices() -> set[str]:
    return {name for _, name in socket.if_nameindex()}


def delete_veth(name: str) -> None:
    """It may have gone already, with its peer's network namespace."""
    try:
        programs.run("ip", "link", "delete", "dev", name)
    except SwitchError:
        if name in devices():
            raise


def make_inert(port: str) -> None:
    """Have the node's end of a veth lead nowhere, even if a firewall removes our guard."""
    kernel.set_sysctls({key.format(port): value for key, value in _INERT.items()})


def present_sysctls() -> dict[str, str]:
    """Those that a node sets, and then those that the kernel changes along with `ip_forward`."""
    paths = [_SYSCTL_FOLDER / name for name in (*bridges.SYSCTLS, "ipv4/conf/all/accept_redirects")]
    paths += sorted(
        _SYSCTL_FOLDER.glob("ipv4/conf/*/forwarding"), key=lambda p: "all" not in p.parts
    )
    return {str(path.relative_to(_SYSCTL_FOLDER)): path.read_text().strip() for path in paths}


class HostSwitch(OpenVswitch):
    """The uplink keeps its addresses, so that joining cuts off no session on the machine."""

    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric, Path(os.environ.get("OVS_RUNDIR") or "/var/run/openvswitch"))
        self.uses_tls = any(target.startswith("ssl:") for target in fabric.controllers)
        self.own_bridges = [BRIDGE, BR_INT, *[PHYSICAL] * self.in_userspace]
        self._built: object = None
        self._refreshed = 0.0

    def require_running(self) -> None:
        if not self.running:
            raise UnavailableError(
                f"no ovs-vswitchd has its pid file in {self.run_folder}; start Open vSwitch"
                " (`systemctl start openvswitch-switch`), or set OVS_RUNDIR"
            )

    def bridges(self) -> list[str]:
        return self.vsctl("list-br").split()

    def keep_up(self, node: HostSubnet, cluster: ClusterNetwork) -> bool:
        """To be called often. Returns whether it had to set up, as after a restart of OVS."""
        if (wanted := (node.subnet, cluster, self.running)) != self._built:
            self._set_up(node, cluster)
            self._built = wanted
            return True
        if time.monotonic() > self._refreshed + _REFRESH_SECONDS:
            self._refreshed = time.monotonic()
            self.guard_kernel(cluster.vxlan_port)
            self.seed_next_hop()
        return False

    def _set_up(self, node: HostSubnet, cluster: ClusterNetwork) -> None:
        """Make what is missing. Traffic flows meanwhile."""
        self.require_running()
        self.set_sysctls(bridges.SYSCTLS)
        self.guard_kernel(cluster.vxlan_port)
        self.guard_flow_cache()
        if self.uses_tls:
            self.configure(["set-ssl", *(one.text for one in settings.CLIENT_TLS)])
        self.configure(self.creation(cluster.vxlan_port))
        for port in (TUNNEL, GATEWAY, *[self.fabric.uplink] * self.in_userspace):
            if (error := self.vsctl("get", "Interface", port, "error").strip()) != "[]":
                raise SwitchError(f"Open vSwitch cannot use {port}: {error}")
        if self.in_userspace:
            self.set_sysctls(_PHYSICAL_SYSCTLS)
            # From 3.2 on, OVS lets a tap leave checksums unfinished, and tunnels them like that.
            kernel.stop_checksum_offload(GATEWAY)
            own = f"address replace {self.fabric.address}/32 dev {PHYSICAL} scope link"
            # At any change of the machine's routes or devices, OVS forgets for a moment that
            # tunnels end at each device that the kernel has a route by. So br-phy has none.
            self.ip([own, f"link set {PHYSICAL} up", f"route flush table local dev {PHYSICAL}"])
            to_kernel = f"mod_dl_dst:{underlay_mac(self.fabric.address)},in_port"
            self.open_tunnels(cluster.vxlan_port, to_kernel)
        self._address_gateway(node, cluster)

    def _address_gateway(self, node: HostSubnet, cluster: ClusterNetwork) -> None:
        [link] = json.loads(self.run("ip", "-json", "address", "show", "dev", GATEWAY))
        held = {one["local"] for one in link["addr_info"] if one["family"] == "inet"}
        # The routes go with the last address, and with a device that OVS has made anew.
        if held != {node.gateway}:
            self.routes = frozenset()
            self.run("ip", "-4", "address", "flush", "dev", GATEWAY)
        self.ip(bridges.gateway_address(GATEWAY, node, self.mtus[BRIDGE]))
        self.routes -= (wanted := set(bridges.gateway_routes(GATEWAY, cluster)))
        self.ip(self.reroute(wanted))

    def unplug(self, ports: Collection[str]) -> None:
        self.release(ports)
        for port in ports:
            delete_veth(port)

    def tear_down(self, sysctls: Mapping[str, str]) -> None:
        """Remove as much as there is, and give the sysctls these values."""
        gone = [word for name in self.own_bridges for word in ("--", "--if-exists", "del-br", name)]
        gone += [word for row in self.own_qos() for word in ("--", "destroy", "QoS", row)]
        self.configure([*gone, *("--", "del-ssl") * self.uses_tls])
        self.guard_flow_cache(on=False)
        egress_ips.hold((), beside=self.fabric.address)
        self.run("nft", "; ".join(f"add table {one}; delete table {one}" for one in (TABLE, GUARD)))
        for name, value in sysctls.items():
            with suppress(FileNotFoundError):  # its device is gone
                kernel.set_sysctls({name: value})
