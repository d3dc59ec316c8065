"""Mininet's links, for veth pairs that are made in batches and so already exist."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from mininet.link import Intf, Link
from mininet.net import Mininet

from ryu_apps.lab.protocol import Wire

T = TypeVar("T")

# Or else Mininet would demand root, and raise limits for the whole machine.
Mininet.inited = True


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Most of the work is waiting for programs. All of it ends before a failure is raised."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, items))


class MadeIntf(Intf):  # type: ignore[misc]
    def config(self, address: str | None = None, **_: Any) -> dict[str, Any]:
        self.ip = address
        return {}

    def MAC(self) -> Any:
        return self.updateMAC()


class MadeLink(Link):  # type: ignore[misc]
    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:
        pass


class WiredNet(Mininet):  # type: ignore[misc]
    def __init__(self, intf: type[MadeIntf] = MadeIntf) -> None:
        super().__init__(controller=None, link=MadeLink, intf=intf, build=False)
        self.built = True
        self.wires: dict[Wire, Link] = {}

    def add_wire(self, wire: Wire, address: str) -> None:
        """Record a veth pair, whose near end has `address`."""
        self.wires[wire] = self.addLink(
            wire.near,
            wire.far,
            intfName1=wire.near_device,
            intfName2=wire.far_device,
            addr1=None,
            addr2=None,
            params1={"address": address},
        )

    def forget_wire(self, wire: Wire) -> None:
        link = self.wires.pop(wire)
        self.links.remove(link)
        for end in (link.intf1, link.intf2):
            end.node.delIntf(end)

    def forget(self, name: str) -> None:
        """End a host or a switch whose wires are forgotten."""
        member = self.nameToNode.pop(name)
        (self.hosts if member in self.hosts else self.switches).remove(member)
        member.terminate()
