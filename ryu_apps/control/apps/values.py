"""Pods, tenants and MAC bindings as apps see them, and the Ryu events that tell of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from ryu_apps.control.plane import ControlPlane
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.openflow.framework import Event
from ryu_apps.pipelines.openshift.tables import BRIDGE
from ryu_apps.resources.kubernetes import pods
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.resource import Resource


class Pod(NamedTuple):
    namespace: str
    name: str
    node: str
    ip: str
    mac: str | None
    """None if it is learned, and so is told by a `Binding`."""
    vnid: int | None
    port: int | None
    """Its OpenFlow port on its node's br0. None until that is plugged in."""


class Tenant(NamedTuple):
    namespace: str
    vnid: int


class Binding(NamedTuple):
    """A MAC that `put_arp` or `put_nd` has learned."""

    ip: str
    mac: str
    node: str
    bridge: str
    owner: str
    """The resource that has the address, as in `Pod red/vm`."""


@dataclass
class EventNodeReady(Event):  # type: ignore[misc]
    """A node's br0 has connected and holds our flows. It may have lost an app's: send them now."""

    node: str
    datapath: Any


@dataclass
class EventPod(Event):  # type: ignore[misc]
    """A pod came (`old` is None), changed, or went (`new` is None)."""

    old: Pod | None
    new: Pod | None


@dataclass
class EventTenant(Event):  # type: ignore[misc]
    """A namespace came, got another VNID, or went."""

    old: Tenant | None
    new: Tenant | None


@dataclass
class EventBinding(Event):  # type: ignore[misc]
    """A MAC was learned, changed, or was forgotten."""

    old: Binding | None
    new: Binding | None


def pod_value(plane: ControlPlane, pod: Resource | None) -> Pod | None:
    """None for what is no pod, and for one that has no port, such as a `hostNetwork` pod."""
    if not isinstance(pod, pods.Pod) or not pod.status.port:
        return None
    port = (plane.ports(pod.node, BRIDGE) or {}).get(pod.status.port)
    return Pod(
        pod.namespace, pod.name, pod.node, pod.ip,
        None if pod.status.mac == pods.LEARN else pod.status.mac,
        vnid_of(plane.cluster, pod.namespace), port.number if port else None,
    )  # fmt: skip


def tenant_value(tenant: NetNamespace) -> Tenant:
    return Tenant(tenant.name, tenant.vnid)


def binding_value(binding: MacBinding) -> Binding:
    return Binding(binding.ip, binding.mac, binding.node, binding.bridge, str(binding.owner))
