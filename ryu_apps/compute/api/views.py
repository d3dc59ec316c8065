"""A server as Nova shows it."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from webob import Request

from ryu_apps.compute.api import calls
from ryu_apps.compute.api.boot import ZONE
from ryu_apps.compute.api.calls import PROJECT, Json
from ryu_apps.compute.resources.servers import Server, Step, ports_of, volumes_of
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import View

NO_STATE, RUNNING, SHUT_DOWN = 0, 1, 4


class State(NamedTuple):
    status: str
    vm: str
    task: str | None = None
    progress: int = 0
    power: int = NO_STATE


_STATES: dict[Step, State] = {
    "scheduling": State("BUILD", "building", "scheduling", 0),
    "networking": State("BUILD", "building", "networking", 20),
    "preparing": State("BUILD", "building", "block_device_mapping", 40),
    "plugged": State("BUILD", "building", "spawning", 60),
    "starting": State("BUILD", "building", "spawning", 80),
    "active": State("ACTIVE", "active", progress=100, power=RUNNING),
    "stopped": State("SHUTOFF", "stopped", power=SHUT_DOWN),
    "error": State("ERROR", "error"),
}


def state(server: Server) -> State:
    if server.status.step == "deleting":
        before = _STATES["active" if server.status.launched else "scheduling"]
        return before._replace(task="deleting")
    return _STATES[server.status.step]


def brief(request: Request, server: Server) -> Json:
    links = calls.links(request, "servers", server.id)
    return {"id": server.id, "name": server.display_name, "links": links}


def detail(view: View, request: Request, server: Server) -> Json:
    spec, status, now, version = server.spec, server.status, state(server), calls.version(request)
    shown = brief(request, server) | {
        "status": now.status,
        "created": status.created,
        "updated": status.updated,
        "tenant_id": PROJECT,
        "user_id": PROJECT,
        "hostId": status.node and hashlib.sha224(status.node.encode()).hexdigest(),
        "key_name": spec.key_name or None,
        "metadata": spec.properties,
        "image": {"id": spec.image} if spec.image else "",
        "flavor": _flavor(server) if version >= 47 else {"id": status.flavor.id},
        "addresses": addresses(view, server),
        "accessIPv4": "",
        "accessIPv6": "",
        "config_drive": "True" if status.image.driver == "qemu" else "",
        "OS-DCF:diskConfig": "MANUAL",
        "OS-EXT-AZ:availability_zone": ZONE,
        "OS-EXT-STS:vm_state": now.vm,
        "OS-EXT-STS:task_state": now.task,
        "OS-EXT-STS:power_state": now.power,
        "OS-EXT-SRV-ATTR:host": status.node or None,
        "OS-EXT-SRV-ATTR:hypervisor_hostname": status.node or None,
        "OS-EXT-SRV-ATTR:instance_name": server.name,
        "OS-SRV-USG:launched_at": status.launched or None,
        "OS-SRV-USG:terminated_at": None,
        "os-extended-volumes:volumes_attached": [
            {"id": volume.id, "delete_on_termination": attached.delete_on_termination}
            for attached, volume in zip(spec.volumes, volumes_of(view, server), strict=True)
        ],
    }
    later: list[tuple[int, str, object]] = [
        (3, "OS-EXT-SRV-ATTR:hostname", server.name),
        (9, "locked", False),
        (19, "description", spec.description or None),
        (26, "tags", []),
    ]
    shown |= {name: value for since, name, value in later if version >= since}
    if now.status in ("BUILD", "ACTIVE"):
        shown["progress"] = now.progress
    if now.status == "ERROR":
        shown["fault"] = {"code": 500, "message": status.fault, "created": status.updated}
    return shown


def addresses(view: View, server: Server) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for port in ports_of(view, server):
        found.setdefault(port.spec.switch, []).extend(
            {
                "addr": address,
                "version": 6 if is_ipv6(address) else 4,
                "OS-EXT-IPS:type": "fixed",
                "OS-EXT-IPS-MAC:mac_addr": port.spec.mac,
            }
            for address in port.addresses
        )
    return found


def _flavor(server: Server) -> Json:
    kept = ("vcpus", "ram", "disk", "ephemeral", "swap", "extra_specs")
    sizes = {name: getattr(server.status.flavor, name) for name in kept}
    return {"original_name": server.spec.flavor} | sizes
