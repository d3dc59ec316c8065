"""Pods: the part of them that concerns the network."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar, Literal

from msgspec import field
from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.owners import OWNED_BY, owner_keys
from ryu_apps.resources.links import check_bandwidth
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import AT_ADDRESS, Index, Lookup, Metadata, Resource, Value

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
WITH_HOST_PORTS: Index[Pod] = Index()
"""(node)"""
DISPLACED: Index[Pod] = Index()
"""(): the pods that have an invented address in place of the one that the input gave."""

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
    host_port: int = 0
    host_ip: str = field(name="hostIP", default="")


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


class PodCondition(Value, frozen=True):
    type: str
    status: str = "Unknown"


class PodStatus(Value, frozen=True):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    """Only `Ready` is kept."""
    pod_ip: str = field(name="podIP", default="")
    """For a `hostNetwork` pod, its node's address; for a finished one, empty."""
    host_ip: str = field(name="hostIP", default="")
    """Only read from exports, for the address of a node that nothing else tells of."""
    mac: str = ""
    """A MAC, or `learn`."""
    port: str = ""
    """The name of the OVS port; empty for `hostNetwork` and finished pods, which get none."""
    invented: tuple[str, ...] = ()
    """Which of `nodeName` and `podIP` the simulator chose, because the input did not say."""
    reported_ip: str = field(name="reportedIP", default="")
    """The address that the input gave, while no subnet of the pod's node holds it."""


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
    def real_ip(self) -> str:
        """The address that the input gave it, if any."""
        status = self.status
        return status.reported_ip or ("" if "podIP" in status.invented else status.pod_ip)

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
    def ready(self) -> bool:
        """Whether it passes its readiness checks. A pod whose status does not say is taken to."""
        if conditions := self.status.conditions:
            return any(one.type == "Ready" and one.status.lower() == "true" for one in conditions)
        return self.status.phase in ("", "Running")

    @property
    def terminating(self) -> bool:
        return bool(self.metadata.deletion_timestamp)

    @property
    def needs_port(self) -> bool:
        return not self.spec.host_network and not self.finished

    def port_named(self, name: str, protocol: str) -> int | None:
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
            for port in self.ports:
                if port.name:
                    yield PODS_SERVING(port.name)
                if port.host_port:
                    yield WITH_HOST_PORTS(node)
                    yield WITH_HOST_PORTS("")
            if MAC_ANNOTATION in self.metadata.annotations:
                yield WITH_DECLARED_MAC(status.mac)
            if status.reported_ip:
                yield DISPLACED()
        else:
            yield PORTLESS_ON(node)
            if self.spec.host_network and self.ip:
                yield HOST_PODS(namespace)
                yield HOST_PODS("")


def pods_on(view: View, node: str) -> list[Pod]:
    """Every pod of a node, with a port or without."""
    return [*view.find(PODS_IN(node, "")), *view.find(PORTLESS_ON(node))]


POD_ANNOTATIONS = (MAC_ANNOTATION, PORT_ANNOTATION, ROUTES_ANNOTATION, COMMAND_ANNOTATION)
_NODE_DEVICE = re.compile(
    r"br0|br-(int|phy)|tun0k?|vxlan0|genev0|ext-[0-9]+|eth0|lo|ovs-(system|netdev)"
)
_DEVICE_NAME = re.compile(r"[A-Za-z][-A-Za-z0-9_.]{0,14}")


def check_pod_name(field: str, name: str) -> None:
    # Hand-written samples have underscores here, which harm nothing.
    if not fields.is_dns_name(name.replace("_", "-")):
        fields.dns_name(field, name)


def check_pod(pod: Pod) -> Pod:
    check_template("", pod.metadata, pod.spec)
    for name, address in (("podIP", pod.ip), ("reportedIP", pod.status.reported_ip)):
        if address and not is_ipv6(address):
            fields.expect(fields.is_address(address), f"status.{name}", "an IP address", address)
    if not pod.status.conditions:
        return pod
    ready = PodCondition(type="Ready", status=str(pod.ready))
    return replace(pod, status=replace(pod.status, conditions=(ready,)))


def check_template(prefix: str, metadata: Metadata, spec: PodSpec) -> None:
    if metadata.annotations:
        check_annotations(f"{prefix}metadata.annotations", metadata.annotations)
    if spec.node_name:
        fields.dns_name(f"{prefix}spec.nodeName", spec.node_name)
    if spec.node_selector:
        fields.labels(f"{prefix}spec.nodeSelector", spec.node_selector)
    if spec.hostname:
        fields.dns_label(f"{prefix}spec.hostname", spec.hostname)
    if spec.subdomain:
        fields.dns_label(f"{prefix}spec.subdomain", spec.subdomain)
    _check_ports(prefix, "containers", spec.containers)
    if spec.init_containers:
        _check_ports(prefix, "initContainers", spec.init_containers)


@lru_cache(maxsize=1 << 10)  # a workload's pods have the same
def _check_ports(prefix: str, group: str, containers: tuple[Container, ...]) -> None:
    for outer, container in enumerate(containers):
        for inner, port in enumerate(container.ports):
            field = f"{prefix}spec.{group}[{outer}].ports[{inner}]"
            fields.port(f"{field}.containerPort", port.container_port)
            if port.name:
                fields.port(f"{field}.name", port.name)
            if port.host_port:
                fields.port(f"{field}.hostPort", port.host_port)


def check_port_name(field: str, name: str) -> None:
    wanted = "a letter, then at most 14 letters, digits, hyphens, underscores and dots"
    fields.expect(_DEVICE_NAME.fullmatch(name), field, wanted, name)
    if _NODE_DEVICE.fullmatch(name):
        raise FieldError(field, f"{name} is one of the node's devices")


def check_annotations(field: str, annotations: dict[str, str]) -> None:
    check_bandwidth(field, annotations)
    if (mac := annotations.get(MAC_ANNOTATION, LEARN)) != LEARN:
        fields.mac(f"{field}.{MAC_ANNOTATION}", mac)
    if (port := annotations.get(PORT_ANNOTATION)) is not None:
        check_port_name(f"{field}.{PORT_ANNOTATION}", port)
    routes = annotations.get(ROUTES_ANNOTATION, "gateway")
    fields.expect(routes == "gateway", f"{field}.{ROUTES_ANNOTATION}", '"gateway"', routes)
    if "\0" in annotations.get(COMMAND_ANNOTATION, ""):
        raise FieldError(f"{field}.{COMMAND_ANNOTATION}", "a command cannot hold a NUL character")
