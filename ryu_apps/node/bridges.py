"""What makes a Linux host with Open vSwitch a node, as `ovs-vsctl` arguments and `ip` commands."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence

from ryu_apps.pipelines.ovn import tables
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import network

BRIDGE, TUNNEL, GATEWAY = "br0", "vxlan0", "tun0"
BR_INT, GENEVE_PORT = tables.BRIDGE, 6081
PHYSICAL = "br-phy"
KERNEL = "system"
"""The kernel's datapath, as OVS names it."""
VXLAN_OVERHEAD = 50
SWITCHED_GROUP = 4789
"""The device group of OVS's ports. A userspace switch leaves their frames to the kernel too."""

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

Settings = Iterable[str]
"""Of an OVS interface."""

_TUNNEL = ("ofport_request=1", "options:remote_ip=flow", "options:key=flow")
# OVS queues 100 packet-ins unless told otherwise, and 512 at most.
_CONNECTION = ("max_backoff=1000", "connection_mode=out-of-band", "controller_queue_size=512")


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


def without_ports(names: Iterable[str]) -> list[str]:
    return [word for name in names for word in ("--", "--if-exists", "del-port", name)]


def controlled_bridge(
    bridge: str, datapath: str, description: str, controllers: Sequence[str], datapath_id: str = ""
) -> list[str]:
    """A bridge that its controllers know by its description."""
    datapath_id = datapath_id or hashlib.sha256(description.encode()).hexdigest()[:16]
    rows = {f"@{bridge}-{number}": target for number, target in enumerate(controllers)}
    created = (
        ("--", f"--id={row}", "create", "Controller", f"target={json.dumps(target)}", *_CONNECTION)
        for row, target in rows.items()
    )
    return [
        *(word for command in created for word in command),
        *closed_bridge(bridge, datapath, f"controller=[{','.join(rows)}]"),
        f"other_config:dp-desc={json.dumps(description)}",
        f"other_config:datapath-id={datapath_id}",
    ]


def br0(
    node: str, datapath: str, controllers: Sequence[str], tunnel: Settings, gateway: Settings
) -> list[str]:
    """OpenShift's bridge."""
    return [
        *controlled_bridge(BRIDGE, datapath, node, controllers),
        *port(BRIDGE, TUNNEL, "type=vxlan", *_TUNNEL, *tunnel),
        *port(BRIDGE, GATEWAY, "ofport_request=2", *gateway),
    ]


def br_int(node: str, datapath: str, controllers: Sequence[str], tunnel: Settings) -> list[str]:
    """OVN's bridge. The controller maps Geneve's option."""
    return [
        *controlled_bridge(BR_INT, datapath, f"{node}/{BR_INT}", controllers),
        *port(BR_INT, tables.TUNNEL_PORT, "type=geneve", *_TUNNEL, *tunnel),
    ]


def br_phy(datapath: str, uplink: str, mac: str) -> list[str]:
    """The bridge at which a userspace datapath's tunnels end."""
    return [
        *closed_bridge(PHYSICAL, datapath, f'other_config:hwaddr="{mac}"'),
        *port(PHYSICAL, uplink, "ofport_request=1"),
    ]


def switched(mtu: int) -> str:
    """The `ip link` settings of a device that belongs to OVS."""
    return f"group {SWITCHED_GROUP} mtu {mtu} arp off up"


def veth(name: str, peer: str, mtu: int) -> str:
    """The `ip` command that makes a pair, of which `name` belongs to OVS."""
    return f"link add name {name} {switched(mtu)} type veth peer name {peer} mtu {mtu}"


def gateway_address(device: str, node: HostSubnet, mtu: int) -> Iterable[str]:
    yield f"address replace {node.gateway}/{network(node.subnet).prefixlen} dev {device}"
    yield f"link set {device} mtu {mtu} up"


def gateway_routes(device: str, cluster: ClusterNetwork) -> Iterable[str]:
    return (f"{network(cidr)} dev {device}" for cidr in (*cluster.cidrs, cluster.service_network))
