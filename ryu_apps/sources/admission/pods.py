"""Admits pods: each gets a node, an address, a MAC and the name of its port."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from zlib import crc32

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import (
    LEARN,
    MAC_ANNOTATION,
    ON_PORT,
    POD_ANNOTATIONS,
    PORT_ANNOTATION,
    WITH_DECLARED_MAC,
    Pod,
    PodStatus,
    check_pod,
    check_pod_name,
)
from ryu_apps.resources.openshift.host_subnets import WITH_SUBNET, HostSubnet
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.sources.simulator.scheduler import Placement, suits
from ryu_apps.state.addresses import derived_mac, ip_number, ip_text, is_ipv6, mac_number
from ryu_apps.state.pools import free_addresses, host_numbers
from ryu_apps.state.resource import AT_ADDRESS


def admit(write: Write) -> None:
    if not write.given(Pod):
        return
    pods = write.make_way([_keeping(write, pod) for pod in write.given(Pod)])
    allocator = _Allocator(write, pods)
    # Those with an address come first, then those with a node, so that nothing takes theirs.
    for pod in sorted(pods, key=lambda pod: (not pod.ip, not pod.node)):
        write.draft.put(allocator.complete(pod))


def _keeping(write: Write, pod: Pod) -> Pod:
    """The pod with the node and address that it declares or had before, where they can stand.

    What the input says comes before anything that was invented for the pod earlier.
    """
    old, real = write.old(Pod, pod.name, pod.namespace), pod.real_ip
    declared = "" if "nodeName" in pod.status.invented else pod.node
    node = declared or _node_around(write, real) or pod.node or _node_kept(write, pod, old)
    host = write.draft.get(HostSubnet, node) if node else None
    spec = pod.spec if node == pod.node else replace(pod.spec, node_name=node)
    was_declared = old and old.node == node and "nodeName" not in old.status.invented
    invented: tuple[str, ...] = () if declared or was_declared else ("nodeName",)
    if not pod.needs_port:
        address = host.host_ip if host and not pod.finished else ""
        status = PodStatus(
            phase=pod.status.phase, conditions=pod.status.conditions, pod_ip=address,
            invented=invented,
        )  # fmt: skip
        return replace(pod, spec=spec, status=status)
    address = next((a for a in (real, pod.ip, old.ip if old else "") if is_usable(host, a)), "")
    if real and real != address and not pod.status.reported_ip:
        write.notice("given fresh addresses, as their podIP is not in their node's subnet", pod.key)
    if not address or address != (real or (old and old.real_ip)):
        invented += ("podIP",)
    annotations = pod.metadata.annotations
    mac = annotations.get(MAC_ANNOTATION, "").lower() or (address and derived_mac(address))
    port = annotations.get(PORT_ANNOTATION, "")
    if not port and old and old.node == node and PORT_ANNOTATION not in old.metadata.annotations:
        port = old.status.port
    status = PodStatus(
        phase=pod.status.phase, pod_ip=address, mac=mac, port=port, invented=invented,
        reported_ip="" if real == address else real, conditions=pod.status.conditions,
    )  # fmt: skip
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


def is_usable(host: HostSubnet | None, address: str) -> bool:
    if not host or not address or is_ipv6(address):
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
        port = status.port or self._port(pod)
        return replace(
            pod, status=replace(status, pod_ip=address, mac=status.mac or mac, port=port)
        )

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
        Handler(
            Pod,
            ("po",),
            check=check_pod,
            check_name=check_pod_name,
            annotations=POD_ANNOTATIONS,
            reads_status=True,
        ),
    ),
)
