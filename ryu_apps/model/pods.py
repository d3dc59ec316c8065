"""Pods: the part of them that concerns the network."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec import field

from ryu_apps.model.cluster import View
from ryu_apps.model.owners import OWNED_BY, owner_keys
from ryu_apps.model.resource import AT_ADDRESS, Index, Lookup, Resource, Value

Protocol = Literal["TCP", "UDP", "SCTP"]

LEARN = "learn"
MAC_ANNOTATION = "ryushift.io/mac"
PORT_ANNOTATION = "ryushift.io/port"
ROUTES_ANNOTATION = "ryushift.io/routes"
COMMAND_ANNOTATION = "ryushift.io/command"

# These find only pods that have a port. An empty node or namespace stands for any.
PODS_IN: Index[Pod] = Index()
"""(node, namespace)"""
PODS_LABELLED: Index[Pod] = Index()
"""(namespace, label, value)"""
PODS_SERVING: Index[Pod] = Index()
"""(name of a container port)"""
ON_PORT: Index[Pod] = Index()
"""(node, name of the OVS port)"""
WITH_DECLARED_MAC: Index[Pod] = Index("mac")
"""(MAC)"""

PORTLESS_ON: Index[Pod] = Index()
"""(node): its `hostNetwork` and finished pods."""
HOST_PODS: Index[Pod] = Index()
"""(namespace): running pods that share their node's network."""


class ContainerPort(Value, frozen=True):
    void_without: ClassVar[str] = "containerPort"
    """An entry that lacks this opens nothing, so it is worth a notice and no more."""

    container_port: int
    name: str = ""
    protocol: Protocol = "TCP"


class Container(Value, frozen=True):
    name: str = ""
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    """`Always` makes an init container a sidecar, which runs beside the others."""


class PodSpec(Value, frozen=True):
    node_name: str = ""
    node_selector: dict[str, str] = {}
    host_network: bool = False
    hostname: str = ""
    subdomain: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()


class PodStatus(Value, frozen=True):
    phase: str = ""
    pod_ip: str = field(name="podIP", default="")
    """For a `hostNetwork` pod, its node's address; for a finished one, empty."""
    host_ip: str = field(name="hostIP", default="")
    """Only read from exports, for the address of a node that nothing else tells of."""
    mac: str = ""
    """A MAC, or `learn`."""
    port: str = ""
    """The name of the OVS port; empty for `hostNetwork` and finished pods, which get none."""


class Pod(Resource, frozen=True):
    plural: ClassVar[str] = "pods"
    namespaced: ClassVar[bool] = True

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def node(self) -> str:
        return self.spec.node_name

    @property
    def ip(self) -> str:
        return self.status.pod_ip

    @property
    def ports(self) -> list[ContainerPort]:
        containers = self.spec.containers
        if self.spec.init_containers:
            containers += tuple(
                c for c in self.spec.init_containers if c.restart_policy == "Always"
            )
        return [port for container in containers for port in container.ports]

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def needs_port(self) -> bool:
        return not self.spec.host_network and not self.finished

    def port_named(self, name: str, protocol: Protocol) -> int | None:
        named = (port for port in self.ports if port.name == name and port.protocol == protocol)
        return next((port.container_port for port in named), None)

    def identifiers(self) -> Iterator[Lookup[Any]]:
        if self.status.port:
            yield AT_ADDRESS(self.status.pod_ip)
            if MAC_ANNOTATION in self.metadata.annotations and self.status.mac != LEARN:
                yield WITH_DECLARED_MAC(self.status.mac)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if self.metadata.owner_references:
            yield from map(OWNED_BY, owner_keys(self))
        node, namespace, status = self.spec.node_name, self.metadata.namespace, self.status
        if status.port:
            yield AT_ADDRESS(status.pod_ip)
            yield ON_PORT(node, status.port)
            yield PODS_IN(node, "")
            yield PODS_IN(node, namespace)
            yield PODS_IN("", namespace)
            for label, value in self.metadata.labels.items():
                yield PODS_LABELLED(namespace, label, value)
                yield PODS_LABELLED("", label, value)
            yield from [PODS_SERVING(port.name) for port in self.ports if port.name]
            if MAC_ANNOTATION in self.metadata.annotations:
                yield WITH_DECLARED_MAC(status.mac)
        else:
            yield PORTLESS_ON(node)
            if self.spec.host_network and self.ip:
                yield HOST_PODS(namespace)
                yield HOST_PODS("")


def pods_on(view: View, node: str) -> list[Pod]:
    """Every pod of a node, with a port or without."""
    return [*view.find(PODS_IN(node, "")), *view.find(PORTLESS_ON(node))]
