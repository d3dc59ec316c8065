"""Findings: the nodes, pods and ports that a dump reveals. A fact that it lacks is None."""

from __future__ import annotations

from msgspec import Struct

from ryu_apps.openflow.spellings import PortId


class Node(Struct, rename="camel"):
    subnet: str | None
    ip: str | None = None
    local: bool = False
    """Whether this is the node whose flows were dumped."""


class Pod(Struct):
    ip: str
    port: PortId | None = None
    vnid: int | None = None
    mac: str | None = None


class Service(Struct):
    ip: str
    vnid: int | None
    ports: list[str]


class Datapath(Struct):
    key: int
    kind: str | None
    name: str | None = None


class LogicalPort(Struct):
    datapath: int
    key: int
    ips: list[str]
    mac: str | None = None
    port: PortId | None = None
    """The OVS port that it is plugged into."""
    tunnel: PortId | None = None
    """The OVS port that leads to its node."""
    node: str | None = None
    """The address of its node."""
    peer: str | None = None
    """The port of another datapath that it is patched to."""
    name: str | None = None


class Acl(Struct, frozen=True):
    switch: str | None
    direction: str
    tier: int | None
    priority: int
    match: str
    action: str
    name: str | None


class BridgePort(Struct):
    port: PortId
    """For what is on another node, the tunnel that leads there."""
    role: str
    mac: str | None = None
    ips: list[str] = []
    vlan: int | None = None


class Segment(Struct):
    """A Neutron network: its VLAN inside this node, and how it is carried between nodes."""

    vlan: int
    kind: str | None
    id: int | None
    """The provider's VLAN, or the tunnels' VNI."""
    ports: list[PortId]


class Binding(Struct):
    ip: str
    mac: str
    datapath: int | None
    port: int | None


class Findings(Struct, rename="camel", kw_only=True):
    mode: str | None = None
    rule_version: int | None = None
    cluster_networks: list[str] = []
    service_networks: list[str] = []
    gateway: str | None = None
    nodes: list[Node] = []
    pods: list[Pod] = []
    services: list[Service] = []
    datapaths: list[Datapath] = []
    logical_ports: list[LogicalPort] = []
    bindings: list[Binding] = []
    acls: list[Acl] = []
    ports: list[BridgePort] = []
    segments: list[Segment] = []
    masquerade_ips: list[str] = []
