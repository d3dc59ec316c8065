"""Turns the cluster's changes into Ryu events for other apps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakSet

from ryu_apps.control.apps import values
from ryu_apps.control.bridge import Bridge
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.signal import Signal, give_way, spawn
from ryu_apps.pipelines.openshift.tables import BRIDGE
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.state.resource import Key, Resource, every

_EVENTS_BETWEEN_PAUSES = 200
_EVENTS: dict[str, Callable[[Any, Any], object]] = {
    NetNamespace.__name__: values.EventTenant,
    Pod.__name__: values.EventPod,
    MacBinding.__name__: values.EventBinding,
}


class Feed:
    """Begins with what exists. Changes that come while an app is busy are merged into one event."""

    def __init__(self, plane: ControlPlane, publish: Callable[[object], None]) -> None:
        self._plane, self._publish = plane, publish
        self._told: dict[Key, object] = {}
        self._due: dict[Key | Bridge, None] = {}
        self._greeted: WeakSet[Bridge] = WeakSet()
        self._woken = Signal()
        for kind in (NetNamespace, Pod, MacBinding):
            self._look_at(plane.cluster.find(every(kind)))
        plane.revisions.listeners.append(self._notice)
        plane.switches.on_served = self._served
        spawn("apps' events", self._run)

    def _notice(self, changes: Sequence[Change], _: Delta) -> None:
        self._due |= {key: None for key, *_ in changes if key.kind in _EVENTS}
        for key in (key for key, *_ in changes if key.kind == NetNamespace.__name__):
            self._look_at(self._plane.cluster.find(PODS_IN("", key.name)))
        self._woken.notify()

    def _served(self, bridge: Bridge) -> None:
        if bridge.target == BRIDGE:
            if bridge not in self._greeted:
                self._greeted.add(bridge)
                self._due[bridge] = None
            self._look_at(self._plane.cluster.find(PODS_IN(bridge.node, "")))
            self._woken.notify()

    def _look_at(self, resources: Iterable[Resource]) -> None:
        self._due |= {resource.key: None for resource in resources}

    def _run(self) -> None:
        while self._woken.wait_for(lambda: self._due):
            due, self._due = self._due, {}
            for number, subject in enumerate(due, 1):
                if not number % _EVENTS_BETWEEN_PAUSES:
                    give_way()
                if isinstance(subject, Key):
                    self._tell(subject)
                elif not subject.gone:
                    self._publish(values.EventNodeReady(subject.node, subject.channel.datapath))

    def _tell(self, key: Key) -> None:
        old, new = self._told.pop(key, None), self._value(self._plane.cluster.at(key))
        if new:
            self._told[key] = new
        if old != new:
            self._publish(_EVENTS[key.kind](old, new))

    def _value(self, resource: Resource | None) -> object:
        if isinstance(resource, NetNamespace):
            return values.tenant_value(resource)
        if isinstance(resource, MacBinding):
            return values.binding_value(resource)
        return values.pod_value(self._plane, resource)
