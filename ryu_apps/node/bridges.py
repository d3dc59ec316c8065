"""What makes a Linux host with Open vSwitch a node, as `ovs-vsctl` arguments and `ip` commands."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable

from ryu_apps.model.addresses import network
from ryu_apps.model.network import ClusterNetwork
from ryu_apps.model.nodes import HostSubnet

BRIDGE, TUNNEL, GATEWAY = "br0", "vxlan0", "tun0"
VXLAN_OVERHEAD = 50

SYSCTLS = {
    "ipv4/ip_forward": 1,
    "ipv4/conf/all/arp_ignore": 1,
    # br0 admits the node's ARP only from the gateway's address.
    "ipv4/conf/all/arp_announce": 2,
    # Service traffic leaves by the interface that it came in by, which would draw redirects.
    "ipv4/conf/all/send_redirects": 0,
    "ipv4/conf/default/send_redirects": 0,
}
"""Under /proc/sys/net."""


def closed_bridge(bridge: str, datapath: str, *settings: str) -> list[str]:
    """A bridge that passes nothing but what its flows say."""
    closed = (f"datapath_type={datapath}", "fail_mode=secure", "other_config:disable-in-band=true")
    return [
        "--",
        "--may-exist",
        "add-br",
        bridge,
        "--",
        "set",
        "Bridge",
        bridge,
        *closed,
        *settings,
    ]


def port(bridge: str, name: str, *settings: str) -> list[str]:
    added = ["--", "--may-exist", "add-port", bridge, name]
    return [*added, "--", "set", "Interface", name, *settings] if settings else added


def controlled_bridge(bridge: str, datapath: str, description: str, controller: str) -> list[str]:
    """A bridge that the controller knows by its description."""
    datapath_id = hashlib.sha256(description.encode()).hexdigest()[:16]
    return [
        *("--", f"--id=@{bridge}", "create", "Controller", f"target={json.dumps(controller)}"),
        *("max_backoff=1000", "connection_mode=out-of-band"),
        *closed_bridge(bridge, datapath, f"controller=@{bridge}"),
        f"other_config:dp-desc={json.dumps(description)}",
        f"other_config:datapath-id={datapath_id}",
    ]


def br0(node: str, datapath: str, controller: str, vxlan_port: int, gateway: str) -> list[str]:
    """OpenShift's bridge. `gateway` is the OVS type of `tun0`."""
    per_flow = ("options:remote_ip=flow", "options:key=flow", f"options:dst_port={vxlan_port}")
    return [
        *controlled_bridge(BRIDGE, datapath, node, controller),
        *port(BRIDGE, TUNNEL, "type=vxlan", "ofport_request=1", *per_flow),
        *port(BRIDGE, GATEWAY, f"type={gateway}", "ofport_request=2"),
    ]


def gateway_address(device: str, node: HostSubnet, mtu: int) -> Iterable[str]:
    yield f"address replace {node.gateway}/{network(node.subnet).prefixlen} dev {device}"
    yield f"link set {device} mtu {mtu} up"


def gateway_routes(device: str, cluster: ClusterNetwork) -> Iterable[str]:
    return (f"{network(cidr)} dev {device}" for cidr in (*cluster.cidrs, cluster.service_network))
