"""Node. Every node has both a Node and a HostSubnet."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.implied import (
    DECLARED_NODES,
    adopt,
    is_implied,
)
from ryu_apps.resources.links import declared_link
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import (
    Lookup,
    Resource,
    Value,
)


class NodeAddress(Value, frozen=True):
    type: str
    address: str


class NodeSpec(Value, frozen=True):
    pod_cidr: str = field(name="podCIDR", default="")
    unschedulable: bool = False


class NodeStatus(Value, frozen=True):
    addresses: tuple[NodeAddress, ...] = ()


class Node(Resource, frozen=True):
    plural: ClassVar[str] = "nodes"

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def internal_ip(self) -> str:
        internal = (entry.address for entry in self.status.addresses if entry.type == "InternalIP")
        return next((address for address in internal if not is_ipv6(address)), "")

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if not is_implied(self):
            yield DECLARED_NODES()


def tidy_node(document: dict[str, Any], notices: list[str]) -> None:
    adopt(document, "spec", "status")


def check_node(node: Node) -> None:
    declared_link(node)
    if (cidr := node.spec.pod_cidr) and fields.ip_version(cidr) != 6:
        fields.subnet("spec.podCIDR", cidr)
    for index, entry in enumerate(node.status.addresses):
        if entry.type == "InternalIP" and not is_ipv6(entry.address):
            fields.address(f"status.addresses[{index}].address", entry.address)
