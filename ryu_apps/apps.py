"""What another Ryu app in the controller's process may import: hooks, look-ups and events.

`hook` may be called in an app's `__init__`, and the rest from its handlers and threads.
"""

from __future__ import annotations

from typing import Any

from ryu_apps.openflow import framework  # first: it prepares eventlet for all that follows

# isort: split
from ryu_apps.control.apps import values
from ryu_apps.control.apps.values import (
    Binding,
    EventBinding,
    EventNodeReady,
    EventPod,
    EventTenant,
    Pod,
    Tenant,
)
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.intent import tenancy
from ryu_apps.openflow.app_line import app_name
from ryu_apps.pipelines.openshift.tables import BRIDGE, Table
from ryu_apps.resources.hooks import APP_TABLES, Hook, HookPoint
from ryu_apps.resources.kubernetes import pods as kubernetes
from ryu_apps.resources.openshift.net_namespaces import WITH_VNID, NetNamespace
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import AT_ADDRESS, Key, Metadata, every

__all__ = [
    "AFTER_POLICY",
    "AFTER_SOURCE",
    "CARRY_ON",
    "Binding",
    "EventBinding",
    "EventNodeReady",
    "EventPod",
    "EventTenant",
    "Pod",
    "Tenant",
    "bindings",
    "datapaths",
    "hook",
    "namespaces_of",
    "node_of",
    "pod",
    "pod_at",
    "pod_on",
    "pods",
    "tenants",
    "vnid_of",
]

AFTER_SOURCE, AFTER_POLICY = HookPoint.AFTER_SOURCE, HookPoint.AFTER_POLICY
CARRY_ON = int(Table.CARRY_ON)
"""The table that an app's flow goes to, if the packet is to continue on its way."""

_hooks: dict[int, Hook] = {}
_attached: list[ControlPlane] = []


def hook(app: object, point: HookPoint, table: int) -> None:
    """Have every node's br0 send packets through `table`, one of 200 to 249, at a point.

    A packet that matches no flow there carries on. One that matches does so if its flow goes to
    the table `CARRY_ON`, and is otherwise dropped.
    """
    if not isinstance(point, HookPoint):
        raise InvalidError(f"{point!r} is no hook: give apps.AFTER_SOURCE or apps.AFTER_POLICY")
    if not isinstance(table, int) or table not in APP_TABLES:
        raise InvalidError(f"table {table!r} is not for apps, which have 200 to 249")
    wanted = Hook(metadata=Metadata(name=f"{table:d}"), app=app_name(app), point=point)
    if (held := _hooks.setdefault(table, wanted)) != wanted:
        raise InvalidError(f"table {table} is already hooked in {held.point.value} by {held.app}")
    for plane in _attached:
        _install_hooks(plane)


def node_of(datapath: Any) -> str | None:
    """The node whose br0 this is. None for any other switch, and until its handshake is over."""
    channel = framework.channel_of(datapath)
    place = channel and _plane().switches.place_of(channel)
    return place[0] if place and place[1] == BRIDGE else None


def datapaths() -> dict[str, Any]:
    """Ryu's datapath for each node's br0 that this controller drives, by node."""
    bridges = _plane().switches.bridges()
    return {one.node: one.channel.datapath for one in bridges if one.target == BRIDGE}


def tenants() -> list[Tenant]:
    return sorted(map(values.tenant_value, _plane().cluster.find(every(NetNamespace))))


def vnid_of(namespace: str) -> int | None:
    return tenancy.vnid_of(_plane().cluster, namespace)


def namespaces_of(vnid: int) -> list[str]:
    """Several, if they are joined."""
    return sorted(tenant.name for tenant in _plane().cluster.find(WITH_VNID(vnid)))


def pods() -> list[Pod]:
    found = _plane().cluster.find(every(kubernetes.Pod))
    return sorted(filter(None, (values.pod_value(_plane(), one) for one in found)))


def pod(namespace: str, name: str) -> Pod | None:
    return values.pod_value(_plane(), _plane().cluster.at(Key("Pod", namespace, name)))


def pod_at(address: str) -> Pod | None:
    return values.pod_value(_plane(), _plane().cluster.first(AT_ADDRESS(address)))


def pod_on(datapath: Any, port: int) -> Pod | None:
    """The pod behind a port, such as a packet-in's `in_port`."""
    node = node_of(datapath) or ""
    for name, known in (_plane().ports(node, BRIDGE) or {}).items():
        if known.number == port:
            found = _plane().cluster.first(kubernetes.ON_PORT(node, name))
            return values.pod_value(_plane(), found)
    return None


def bindings() -> list[Binding]:
    return sorted(map(values.binding_value, _plane().cluster.find(every(MacBinding))))


def attach(plane: ControlPlane) -> None:
    """For the controller alone. Ryu may have made other apps before it."""
    _attached[:] = [plane]
    _install_hooks(plane)


def _install_hooks(plane: ControlPlane) -> None:
    if new := [one for one in _hooks.values() if not plane.cluster.at(one.key)]:
        plane.revisions.remember([Change(one.key, None, one) for one in new])


def _plane() -> ControlPlane:
    if not _attached:
        raise UnavailableError(
            "ryu_apps.controller is not running yet: load it beside this app, and ask from a"
            " handler, not from __init__"
        )
    return _attached[0]
