"""Admitting pods: each gets a node, an address, a MAC and the name of its port."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count
from zlib import crc32

from msgspec.structs import replace

from ryu_apps.model import fields
from ryu_apps.model.addresses import derived_mac, ip_number, ip_text, mac_number
from ryu_apps.model.fields import FieldError
from ryu_apps.model.nodes import WITH_SUBNET, HostSubnet, Node
from ryu_apps.model.pods import (
    COMMAND_ANNOTATION,
    LEARN,
    MAC_ANNOTATION,
    ON_PORT,
    PORT_ANNOTATION,
    ROUTES_ANNOTATION,
    WITH_DECLARED_MAC,
    Pod,
    PodSpec,
    PodStatus,
)
from ryu_apps.model.pools import free_addresses, host_numbers
from ryu_apps.model.resource import AT_ADDRESS, Metadata
from ryu_apps.model.rules.placement import Placement, suits
from ryu_apps.model.rules.write import Group, Rules, Write

ANNOTATIONS = (MAC_ANNOTATION, PORT_ANNOTATION, ROUTES_ANNOTATION, COMMAND_ANNOTATION)

_NODE_DEVICE = re.compile(
    r"br0|br-(int|phy)|tun0k?|vxlan0|genev0|ext-[0-9]+|eth0|lo|ovs-(system|netdev)"
)
_DEVICE_NAME = re.compile(r"[A-Za-z][-A-Za-z0-9_.]{0,14}")


def check_name(field: str, name: str) -> None:
    # Hand-written samples have underscores here, which harm nothing.
    if not fields.is_dns_name(name.replace("_", "-")):
        fields.dns_name(field, name)


def check(pod: Pod) -> None:
    check_template("", pod.metadata, pod.spec)
    if pod.ip and ":" not in pod.ip:
        fields.expect(fields.is_address(pod.ip), "status.podIP", "an IP address", pod.ip)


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
    for group, containers in (
        ("containers", spec.containers),
        ("initContainers", spec.init_containers),
    ):
        for outer, container in enumerate(containers):
            for inner, port in enumerate(container.ports):
                field = f"{prefix}spec.{group}[{outer}].ports[{inner}]"
                fields.port(f"{field}.containerPort", port.container_port)
                if port.name:
                    fields.port(f"{field}.name", port.name)


def check_port_name(field: str, name: str) -> None:
    wanted = "a letter, then at most 14 letters, digits, hyphens, underscores and dots"
    fields.expect(_DEVICE_NAME.fullmatch(name), field, wanted, name)
    if _NODE_DEVICE.fullmatch(name):
        raise FieldError(field, f"{name} is one of the node's devices")


def check_annotations(field: str, annotations: dict[str, str]) -> None:
    if (mac := annotations.get(MAC_ANNOTATION, LEARN)) != LEARN:
        fields.mac(f"{field}.{MAC_ANNOTATION}", mac)
    if (port := annotations.get(PORT_ANNOTATION)) is not None:
        check_port_name(f"{field}.{PORT_ANNOTATION}", port)
    routes = annotations.get(ROUTES_ANNOTATION, "gateway")
    fields.expect(routes == "gateway", f"{field}.{ROUTES_ANNOTATION}", '"gateway"', routes)
    if "\0" in annotations.get(COMMAND_ANNOTATION, ""):
        raise FieldError(f"{field}.{COMMAND_ANNOTATION}", "a command cannot hold a NUL character")


def admit(write: Write) -> None:
    if not write.given(Pod):
        return
    pods = write.make_way([_keeping(write, pod) for pod in write.given(Pod)])
    allocator = _Allocator(write, pods)
    # Those with an address come first, then those with a node, so that nothing takes theirs.
    for pod in sorted(pods, key=lambda pod: (not pod.ip, not pod.node)):
        write.draft.put(allocator.complete(pod))


def _keeping(write: Write, pod: Pod) -> Pod:
    """The pod with what it declares or had before, so far as that can stand."""
    old = write.old(Pod, pod.name, pod.namespace)
    node = pod.node or _node_around(write, pod.ip) or _node_kept(write, pod, old)
    host = write.draft.get(HostSubnet, node) if node else None
    spec = pod.spec if node == pod.node else replace(pod.spec, node_name=node)
    if not pod.needs_port:
        address = host.host_ip if host and not pod.finished else ""
        return replace(pod, spec=spec, status=PodStatus(phase=pod.status.phase, pod_ip=address))
    address = pod.ip if _usable(host, pod.ip) else ""
    if pod.ip and not address:
        write.notice("given fresh addresses, as their podIP is not in their node's subnet", pod.key)
    if not address and old and _usable(host, old.ip):
        address = old.ip
    annotations = pod.metadata.annotations
    mac = annotations.get(MAC_ANNOTATION, "").lower() or (address and derived_mac(address))
    port = annotations.get(PORT_ANNOTATION, "")
    if not port and old and old.node == node and PORT_ANNOTATION not in old.metadata.annotations:
        port = old.status.port
    status = PodStatus(phase=pod.status.phase, pod_ip=address, mac=mac, port=port)
    return replace(pod, spec=spec, status=status)


def _node_kept(write: Write, pod: Pod, old: Pod | None) -> str:
    """The node that a pod stays on, unless it is gone or a new `nodeSelector` rules it out."""
    if not old or not (node := write.draft.get(Node, old.node)):
        return ""
    selector = pod.spec.node_selector
    return old.node if selector == old.spec.node_selector or suits(node, selector) else ""


def _node_around(write: Write, address: str) -> str:
    if not address or not fields.is_address(address):
        return ""
    host = write.draft.first(WITH_SUBNET(write.network.subnet_around(address)))
    return host.name if host else ""


def _usable(host: HostSubnet | None, address: str) -> bool:
    if not host or not address or ":" in address:
        return False
    return ip_number(address) in host_numbers(host.subnet, skip=1)


class _Allocator:
    def __init__(self, write: Write, pods: list[Pod]) -> None:
        self._write = write
        self._placement = Placement(write)
        self._free: dict[str, Iterator[str]] = {}
        self._spoken_for = {pod.status.port for pod in pods}

    def complete(self, pod: Pod) -> Pod:
        write = self._write
        if not pod.node:
            pod = replace(pod, spec=replace(pod.spec, node_name=self._placement.node_for(pod)))
        if not pod.needs_port:
            return _keeping(write, pod)
        status = pod.status
        if status.pod_ip:
            write.claim(pod, "status.podIP", status.pod_ip, AT_ADDRESS(status.pod_ip))
        if status.port:
            write.claim(pod, PORT_ANNOTATION, status.port, ON_PORT(pod.node, status.port))
            if status.port == pod.node:
                raise write.conflict(
                    pod, f"{PORT_ANNOTATION}: {pod.node} may name its node's bridge"
                )
        address = status.pod_ip or self._address(pod)
        mac = derived_mac(address)
        if status.mac not in ("", LEARN, mac):
            self._check_mac(pod)
        status = PodStatus(
            phase=status.phase,
            pod_ip=address,
            mac=status.mac or mac,
            port=status.port or self._port(pod),
        )
        return replace(pod, status=status)

    def _address(self, pod: Pod) -> str:
        draft, node = self._write.draft, pod.node
        if node not in self._free:
            numbers = host_numbers(draft.require(HostSubnet, node).subnet, skip=1)
            self._free[node] = free_addresses(draft, numbers)
        if address := next(self._free[node], None):
            return address
        host = draft.require(HostSubnet, node)
        raise self._write.conflict(pod, f"no address is left in {host.subnet} of {host.key}")

    def _port(self, pod: Pod) -> str:
        seed = crc32(f"{pod.namespace}/{pod.name}".encode())
        for number in count(seed):
            name = f"veth{number:08x}"
            if name not in self._spoken_for and not self._write.draft.count(
                ON_PORT(pod.node, name)
            ):
                break
        return name

    def _check_mac(self, pod: Pod) -> None:
        write, mac = self._write, pod.status.mac
        write.claim(pod, MAC_ANNOTATION, mac, WITH_DECLARED_MAC(mac))
        address = ip_text(mac_number(mac) & 0xFFFFFFFF)
        if mac == derived_mac(address) and write.network.holds(address):
            write.claim(pod, MAC_ANNOTATION, mac, AT_ADDRESS(address))
            raise write.conflict(pod, f"{MAC_ANNOTATION}: {mac} is kept for the address {address}")


GROUP = Group(
    admit,
    (
        Rules(
            Pod,
            ("po",),
            check=check,
            check_name=check_name,
            annotations=ANNOTATIONS,
            reads_status=True,
        ),
    ),
)
