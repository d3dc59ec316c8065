"""One router, and a switch for every 250 ports. `node-1` holds the first; each other has a node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.clusters import Manifest, peer, pod, policy
from benchmarks.rig import NODE
from ryu_apps.state.addresses import derived_mac
from tests.support import logical
from tests.support.manifests import resource

PER_SWITCH = 250
GROUP = 100
"""The ports that the ACL guards, and those that it admits."""
UNKNOWN_HOSTS = "10.0.16.0/20"
"""Further addresses of the first port, which only ARP can place."""


class Host(NamedTuple):
    name: str
    switch: int
    ip: str

    @property
    def node(self) -> str:
        return f"node-{self.switch + 1}"

    @property
    def mac(self) -> str:
        return derived_mac(self.ip)


def _prefix(switch: int) -> str:
    """The first three bytes of its /17."""
    return f"10.{switch % 256}.{switch // 256 * 128}"


def host(number: int) -> Host:
    switch, index = divmod(number, PER_SWITCH)
    return Host(f"p{number}", switch, f"{_prefix(switch)}.{index + 2}")


GATEWAY = Host("router", 0, "10.0.0.1")


def new_host(number: int) -> Host:
    """A host of the first switch, with a name and an address that no other number has."""
    return Host(f"new-{number}", 0, f"10.0.{1 + number // 250}.{1 + number % 250}")


def new_acl(number: int) -> Manifest:
    match = {"source": {"portGroups": ["peers"]}, "ports": [{"port": 1024 + number}]}
    return logical.acl(
        f"wide-{number}", "targets", "to-lport", "allow", ipVersion=4, protocol="TCP", **match
    )


def new_policy(number: int) -> Manifest:
    peers = [{**peer("", peer="yes"), "namespaceSelector": {}}]
    return policy("ns-0", f"wide-{number}", {"target": "yes"}, peers, 1024 + number)


def logical_port(one: Host, **spec: object) -> Manifest:
    addresses = {"ip": one.ip, "mac": one.mac, "port": one.name}
    return logical.port(one.name, f"ls{one.switch}", one.node, **addresses | spec)


def pod_for(one: Host) -> Manifest:
    return pod(f"ns-{one.switch}", one.name, one.node, "app", one.name)


class Workload:
    def __init__(self, ports: int) -> None:
        self.hosts = [host(number) for number in range(ports)]
        self.local = [one.name for one in self.hosts if one.node == NODE]
        switches = range(self.hosts[-1].switch + 1)
        self.switches = [f"ls{number}" for number in switches]
        self.nodes = {f"node-{n + 1}": f"198.18.{n // 250}.{n % 250 + 1}" for n in switches}

    def node_manifests(self) -> Iterator[Manifest]:
        for name, address in self.nodes.items():
            addresses = [{"type": "InternalIP", "address": address}]
            yield resource("v1", "Node", name, status={"addresses": addresses})

    def logical_manifests(self) -> Iterator[Manifest]:
        for number, name in enumerate(self.switches):
            yield logical.switch(name, f"{_prefix(number)}.0/17", dhcp={"enabled": False})
        yield logical.router(GATEWAY.name, *self.switches)
        yield logical_port(self.hosts[0], allowedAddresses=[UNKNOWN_HOSTS])
        yield from map(logical_port, self.hosts[1:])
        yield logical.group("targets", *(one.name for one in self.hosts[:GROUP]))
        yield logical.group("peers", *(one.name for one in self.hosts[-GROUP:]))

    def pod_manifests(self) -> Iterator[Manifest]:
        """The nearest thing on br0: a namespace for each switch."""
        pods = list(map(pod_for, self.hosts))
        for label, members in (("target", pods[:GROUP]), ("peer", pods[-GROUP:])):
            for one in members:
                one["metadata"]["labels"][label] = "yes"
        yield from pods
