"""A sandbox's veth and its port on br0: making, checking and removing them."""

from __future__ import annotations

import json
import re
import socket
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from ryu_apps.errors import SwitchError
from ryu_apps.node import bridges, connections, kernel, shaping
from ryu_apps.node.bridges import BRIDGE, GATEWAY
from ryu_apps.node.cni import netlink, ovsdb
from ryu_apps.node.cni.protocol import CniError, Code
from ryu_apps.node.host.namespaces import OpenedNamespace
from ryu_apps.node.host.switch import HostSwitch, delete_veth, devices, make_inert
from ryu_apps.node.network import DEVICE
from ryu_apps.node.port_plan import cluster_routes
from ryu_apps.node.vswitchd import Vswitchd
from ryu_apps.resources.kubernetes.sandboxes import sandbox_port
from ryu_apps.resources.links import Bandwidth, Shape
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import derived_mac, network

_NO_IPV6 = {f"ipv6/conf/{DEVICE}/disable_ipv6": 1}
"""br0 carries none, and each solicitation would cost the switch an upcall and a datapath flow."""
_SANDBOX_PORT = re.compile(r"veth[0-9a-f]{8}")


class PodNetwork(NamedTuple):
    """A switch that is set up, and what it was set up for."""

    switch: HostSwitch
    node: HostSubnet
    cluster: ClusterNetwork

    @property
    def prefix_length(self) -> int:
        return network(self.node.subnet).prefixlen

    @property
    def routes(self) -> dict[str, str]:
        return {"0.0.0.0/0": self.node.gateway, **cluster_routes(self.node, self.cluster)}


def is_plugged(address: str) -> bool:
    """Whether its veth exists. That goes with the pod's network namespace."""
    with suppress(OSError):
        return bool(socket.if_nametoindex(sandbox_port(address)))
    return False


def plug(pods: PodNetwork, inside: OpenedNamespace, address: str, limits: Bandwidth) -> None:
    """The port passes nothing until the controller has given it flows."""
    switch, port = pods.switch, sandbox_port(address)
    try:
        netlink.add_veth(port, DEVICE, derived_mac(address), inside.descriptor, switch.mtus[BRIDGE])
    except FileExistsError:
        problem = f"the network namespace has a CNI_IFNAME {DEVICE} already"
        raise CniError(Code.INVALID_VARIABLE, problem) from None
    make_inert(port)
    with inside.entered():
        kernel.set_sysctls(_NO_IPV6)
        if switch.in_userspace:
            kernel.stop_checksum_offload(DEVICE)
        netlink.bring_up(DEVICE, address, pods.prefix_length, pods.routes)
    ovsdb.add_port(switch.run_folder, BRIDGE, port)
    if limits.ingress:
        shaping.shape(switch, port, Shape(bw=limits.ingress), Shape())
    if limits.egress:
        shaping.shape(inside, DEVICE, Shape(bw=limits.egress), Shape())


def unplug(switch: Vswitchd, address: str) -> None:
    """Remove as much as there is of a port and its connections. It needs no controller."""
    port = sandbox_port(address)
    if switch.running:  # or else `mend` removes the port, and the connections have gone with OVS
        switch.vsctl(*bridges.without_ports([port]))
    delete_veth(port)
    kernel.forget_neighbour(GATEWAY, address)
    connections.forget(address)
    for end in ("ct_nw_src", "ct_nw_dst"):
        with suppress(SwitchError):  # there is no bridge, or OVS is older than 3.1
            switch.run("ovs-ofctl", "--timeout=10", "ct-flush", BRIDGE, f"{end}={address}")


def mend(switch: Vswitchd, addresses: Collection[str]) -> None:
    """Give br0 the ports of these addresses, and take out those whose veth has gone."""
    names, present = ovsdb.column(switch.run_folder, "Port", "name"), devices()
    stale = filter(_SANDBOX_PORT.fullmatch, names - present)
    missing = present.intersection(map(sandbox_port, addresses)) - names
    added = (word for port in missing for word in bridges.port(BRIDGE, port))
    switch.configure([*bridges.without_ports(stale), *added])


def faults(pods: PodNetwork, inside: OpenedNamespace, address: str) -> Iterator[str]:
    """What is no longer as `plug` left it. A later plugin of a chain may change the routes."""
    port, held = sandbox_port(address), f"{address}/{pods.prefix_length}"
    links = {one["ifname"]: one for one in json.loads(inside.run("ip", "-json", "address"))}
    if not is_plugged(address) or not (link := links.get(DEVICE)):
        yield f"{DEVICE} is gone"
        return
    if "LOWER_UP" not in link["flags"]:
        yield f"{DEVICE} is down"
    if link["address"] != derived_mac(address):
        yield f"{DEVICE} has the MAC {link['address']}, and not {derived_mac(address)}"
    if held not in (f"{one['local']}/{one['prefixlen']}" for one in link["addr_info"]):
        yield f"{DEVICE} lacks the address {held}"
    if not inside.run("ip", "-4", "route", "show", "default"):
        yield "the default route is gone"
    if port not in pods.switch.admitted_ports(BRIDGE):
        yield f"{BRIDGE} has no flows for {port}"
