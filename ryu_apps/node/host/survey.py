"""Checks a machine before it joins: its name and address, and anything that stands in the way."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from ryu_apps import settings
from ryu_apps.api.client import Client
from ryu_apps.client.pool import CONNECT_SECONDS
from ryu_apps.compute.images import TINY_VM, image_folder
from ryu_apps.errors import ConflictError, InvalidError, SwitchError, UnavailableError
from ryu_apps.node import kernel, programs
from ryu_apps.node.bridges import GATEWAY, KERNEL, PHYSICAL, TUNNEL
from ryu_apps.node.host.record import NodeRecord, folder
from ryu_apps.node.host.switch import HostSwitch, devices, present_sysctls
from ryu_apps.node.switch import Fabric
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork
from ryu_apps.state.addresses import contains, is_ipv6
from ryu_apps.tls import client_context, is_loopback

DATAPATHS = {"kernel": KERNEL, "userspace": "netdev"}
_PROGRAMS = ("ovs-vsctl", "ovs-appctl", "ovs-ofctl", "ip", "nft", "conntrack")
_LARGEST_MTU = 1500
"""Nodes then agree on their pods' MTU, whichever of them have jumbo frames."""
_GIVE_CERTIFICATES = "give --cacert, --cert and --key; docs/operations.md shows how to make them"


class Wishes(NamedTuple):
    """What is empty is worked out."""

    url: str
    name: str = ""
    address: str = ""
    datapath: str = ""
    servers: bool = False


def survey(wishes: Wishes, token: str | None, old: NodeRecord | None) -> NodeRecord:
    """Changes nothing but this process's environment."""
    require_programs()
    environment = {**(old.environment if old else {}), **_environment()}
    os.environ.update(environment)
    urls = [url.strip() for url in wishes.url.split(",")]
    certified, controllers = zip(*(meet(url, token) for url in urls), strict=True)
    if certified[0] and wishes.name not in ("", certified[0]):
        raise InvalidError(f"the certificate names {certified[0]}, and not {wishes.name}")
    name = wishes.name or certified[0] or (old.fabric.node if old else _host_name())
    address = wishes.address or (old.fabric.address if old else _address_towards(controllers[0]))
    datapath = DATAPATHS.get(wishes.datapath) or (old.fabric.datapath if old else _best_datapath())
    switch = switch_of(name, address, datapath, controllers)
    kept = None if all(certified) else token
    if not all(certified) and not token:
        raise InvalidError("without TLS the agent needs the controller's token; set RYUSHIFT_TOKEN")
    record = NodeRecord(
        ",".join(urls), switch.fabric, environment, kept, wishes.servers, present_sysctls()
    )
    if old:
        return _continuing(record, old)
    _check_vacant(switch)
    return record


def require_programs() -> None:
    for program in _PROGRAMS:
        programs.require(program)


def switch_of(node: str, address: str, datapath: str, controllers: Sequence[str]) -> HostSwitch:
    """This machine's running switch, if it can end tunnels at `address` on that datapath."""
    link = _link_with(address)
    mtu = min(link["mtu"], _LARGEST_MTU)
    switch = HostSwitch(Fabric(node, address, link["ifname"], mtu, datapath, controllers))
    switch.require_running()
    _check_datapath(switch, link)
    return switch


def check_ranges(cluster: ClusterNetwork) -> None:
    """The cluster's routes would cut the machine off from a network of its own."""
    for link, address in _addresses():
        for cidr in (*cluster.cidrs, cluster.service_network):
            if link["ifname"] != GATEWAY and contains(cidr, address):
                raise ConflictError(
                    f"{address} of {link['ifname']} lies in the cluster's range {cidr};"
                    " give the ClusterNetwork other ranges"
                )


def _environment() -> dict[str, str]:
    paths = {
        name: os.environ.get(name)
        for name in (*(one.name for one in settings.CLIENT_TLS), "OVS_RUNDIR")
    }
    paths["RYUSHIFT_IMAGES"] = str(image_folder(TINY_VM).parent)
    return {name: str(Path(path).absolute()) for name, path in paths.items() if path}


def meet(url: str, token: str | None) -> tuple[str, str]:
    """The node that a controller takes us for, and its target for `ovs-vsctl set-controller`."""
    try:
        scheme, host = urlsplit(url).scheme, urlsplit(url).hostname
    except ValueError:
        scheme, host = "", None
    if not host or not (scheme == "https" or (scheme == "http" and is_loopback(host))):
        raise InvalidError(f'"{url}" is not of the form https://HOST:PORT; http is for loopback')
    has_certificates = all(one.text for one in settings.CLIENT_TLS)
    if scheme == "https" and not has_certificates:
        raise InvalidError(f"a node needs a certificate: {_GIVE_CERTIFICATES}")
    with closing(Client(url, token, timeout=30)) as api:
        seen = api.get("/v1/connection")
    protocol, port = seen["openflowProtocol"], seen["openflowPort"]
    if scheme == "https" and not seen["node"]:
        raise InvalidError(f"{url} finds no node in the certificate; its common name must be one")
    if protocol == "ssl" and not has_certificates:
        raise InvalidError(f"{url} speaks OpenFlow over TLS: {_GIVE_CERTIFICATES}")
    return seen["node"], f"{protocol}:{_openflow_address(host, port, protocol)}:{port}"


def _openflow_address(host: str, port: int, protocol: str) -> str:
    """An address at which it answers, since OVS may be unable to resolve a name."""
    try:
        with socket.create_connection((host, port), CONNECT_SECONDS) as connection:
            address: str = connection.getpeername()[0]
            if protocol == "ssl":
                context = client_context(settings.CLIENT_TLS)
                context.check_hostname = False
                with context.wrap_socket(connection) as secured:
                    secured.recv(1)
    except OSError as error:
        raise UnavailableError(
            f"no OpenFlow at {host}:{port}: {error.strerror or error}; see to the controller's"
            " --ofp-listen-host, and to any firewall"
        ) from error
    return f"[{address}]" if is_ipv6(address) else address


def _host_name() -> str:
    return socket.gethostname().partition(".")[0].lower()


def _ip(*arguments: str) -> Any:
    return json.loads(programs.run("ip", "-4", "-json", *arguments) or "[]")


def _addresses() -> Iterator[tuple[dict[str, Any], str]]:
    return ((link, one["local"]) for link in _ip("address") for one in link.get("addr_info", ()))


def _address_towards(controller: str) -> str:
    """That by which it reaches the controller or, if that is here, its default gateway."""
    host = controller.partition(":")[2].rpartition(":")[0]
    if is_ipv6(host) or is_loopback(host):
        host = next((route.get("gateway") for route in _ip("route", "show", "default")), "")
    if not host:
        raise InvalidError("give --address, the IPv4 address at which other nodes reach this one")
    return str(_ip("route", "get", host)[0]["prefsrc"])


def _link_with(address: str) -> dict[str, Any]:
    holders = (link for link, held in _addresses() if held == address)
    if not (link := next((one for one in holders if one["ifname"] != PHYSICAL), None)):
        known = ", ".join(dict.fromkeys(one for _, one in _addresses() if not is_loopback(one)))
        raise InvalidError(f"no interface has the address {address}; this machine has {known}")
    [details] = json.loads(programs.run("ip", "-json", "link", "show", "dev", link["ifname"]))
    return dict(details)


def has_kernel_datapath() -> bool:
    """Asking loads the module, if there is one."""
    try:
        return bool(programs.run("genl", "ctrl", "get", "name", "ovs_datapath"))
    except SwitchError:
        return False


def _best_datapath() -> str:
    return DATAPATHS["kernel" if has_kernel_datapath() else "userspace"]


def _check_datapath(switch: HostSwitch, uplink: dict[str, Any]) -> None:
    if not switch.in_userspace:
        if not has_kernel_datapath():
            raise UnavailableError("the kernel has no openvswitch module; try --datapath userspace")
    elif not kernel.has_taps():
        raise UnavailableError("the userspace datapath needs /dev/net/tun; try `modprobe tun`")
    elif uplink["link_type"] != "ether":
        raise InvalidError(
            f"the userspace datapath needs Ethernet, which {uplink['ifname']} is not;"
            " give another --address"
        )


def _check_vacant(switch: HostSwitch) -> None:
    """Leaving removes all of these, so none may be somebody else's."""
    present = {*devices(), *switch.vsctl("--bare", "--columns=name", "list", "Port").split()}
    if taken := [name for name in (*switch.own_bridges, GATEWAY, TUNNEL) if name in present]:
        raise ConflictError(f"this machine already has {', '.join(taken)}, which a node must make")
    if any(folder().glob("*")):
        raise ConflictError(f"{folder()} is not empty, and a node keeps its state there")
    if switch.uses_tls and switch.vsctl("get-ssl").strip():
        raise ConflictError(
            "Open vSwitch has one certificate for all its bridges, and that is already set;"
            " `ovs-vsctl del-ssl` clears it"
        )


def _continuing(record: NodeRecord, old: NodeRecord) -> NodeRecord:
    """Joining again may change the controllers and the certificates, but not the node."""
    before, now = old.fabric, record.fabric
    if now._replace(mtu=before.mtu, controllers=before.controllers) != before:
        raise ConflictError(
            f"this machine is already {before.node}, at {before.address} on {before.uplink};"
            " to change that or its datapath, run `ryushift node leave` first"
        )
    return replace(
        old, url=record.url, fabric=now, environment=record.environment, token=record.token,
        runs_servers=record.runs_servers or old.runs_servers,
    )  # fmt: skip
