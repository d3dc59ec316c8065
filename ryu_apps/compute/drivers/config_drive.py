"""The config drive: what a guest is told about itself, laid out as cloud-init expects."""

from __future__ import annotations

import json
import re
import tempfile
from ipaddress import ip_interface
from pathlib import Path

from ryu_apps.compute.protocol import Guest
from ryu_apps.node.programs import run
from ryu_apps.pipelines.ovn.tables import MTU


def hostname(guest: Guest) -> str:
    label = re.sub("[^a-z0-9]+", "-", guest.name.lower()).strip("-")[:63].rstrip("-")
    return label or f"server-{guest.id}"


def contents(guest: Guest) -> dict[str, bytes]:
    keys = {guest.key_name: guest.public_key} if guest.public_key else {}
    meta_data = {
        "uuid": guest.id,
        "name": guest.name,
        "hostname": hostname(guest),
        "launch_index": 0,
        "meta": guest.properties,
        "public_keys": keys,
        "keys": [{"name": name, "type": "ssh", "data": key} for name, key in keys.items()],
    }
    return {
        "openstack/latest/meta_data.json": json.dumps(meta_data).encode(),
        "openstack/latest/network_data.json": json.dumps(_network_data(guest)).encode(),
        **({"openstack/latest/user_data": guest.user_data} if guest.user_data else {}),
        # The tiny guest has nothing that reads JSON.
        "tiny/hostname": f"{hostname(guest)}\n".encode(),
        "tiny/authorized_keys": "".join(f"{key.strip()}\n" for key in keys.values()).encode(),
    }


def _network_data(guest: Guest) -> dict[str, list[object]]:
    links: list[object] = []
    networks: list[object] = []
    for one in guest.interfaces:
        links.append({"id": one.port, "type": "ovs", "ethernet_mac_address": one.mac, "mtu": MTU})
        networks.append({"id": f"{one.port}-4", "link": one.port, "type": "ipv4_dhcp"})
        if one.address6:
            address = ip_interface(one.address6)
            default = {"network": "::", "netmask": "::", "gateway": one.gateway6}
            networks.append(
                {
                    "id": f"{one.port}-6",
                    "link": one.port,
                    "type": "ipv6",
                    "ip_address": str(address.ip),
                    "netmask": str(address.netmask),
                    "routes": [default] if one.gateway6 else [],
                }
            )
    return {"links": links, "networks": networks, "services": []}


def write(guest: Guest, drive: Path) -> None:
    with tempfile.TemporaryDirectory(dir=drive.parent) as scratch:
        for name, data in contents(guest).items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(data)
        options = ("-quiet", "-rational-rock", "-joliet", "-volid", "config-2")
        run("genisoimage", *options, "-o", str(drive), ".", folder=Path(scratch))
