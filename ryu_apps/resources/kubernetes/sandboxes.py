"""Sandboxes: the network namespaces that a node's CNI plugin has given to the kubelet's pods."""

from __future__ import annotations

from msgspec import Struct

from ryu_apps.state.addresses import ip_number


class Sandbox(Struct, frozen=True):
    container: str
    namespace: str
    name: str
    uid: str
    """The pod's, which tells it from an earlier pod of the same name."""
    address: str


class SandboxList(Struct, frozen=True):
    """All of one node's sandboxes, oldest first, as its agent reports them."""

    sandboxes: tuple[Sandbox, ...]
    serial: int
    """Grows with each list, so that one that was overtaken can be ignored."""
    awaited: str = ""
    """The container whose flows must be confirmed before the controller replies."""


class SandboxReply(Struct, frozen=True):
    gone: tuple[str, ...]
    """The containers whose pod has left the API, or has finished."""


def sandbox_port(address: str) -> str:
    """The name of a sandbox's port. It follows from the address, so nobody has to store it."""
    return f"veth{ip_number(address):08x}"
