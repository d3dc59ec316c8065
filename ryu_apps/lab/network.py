"""The Mininet network of a lab, kept in the shape of the cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ryu_apps.lab.hosts import LabHost
from ryu_apps.lab.members import Member
from ryu_apps.lab.protocol import Wire
from ryu_apps.lab.switches import NodeSwitch, Underlay
from ryu_apps.lab.vlans import Tagger
from ryu_apps.lab.wires import WiredNet
from ryu_apps.node import kernel
from ryu_apps.node.network import DEVICE
from ryu_apps.node.switch import Veth

T = TypeVar("T")


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Most of the work is waiting for programs. All of it ends before a failure is raised."""
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, items))


class ClusterNet(WiredNet):
    def __init__(self) -> None:
        super().__init__()
        self.underlay: Underlay = self.addSwitch(
            Underlay.NAME, Underlay, dpid="1", inNamespace=True
        )
        self.underlay.start()
        self._built: dict[str, Member] = {}
        self._taggers: dict[str, Tagger] = {}
        self._uplinks: defaultdict[str, dict[str, Wire]] = defaultdict(dict)

    def outdated(self, wanted: dict[str, Member]) -> set[str]:
        """The members that must go, or be made anew. So must any that a failure left half made."""
        return {
            name
            for name in self.nameToNode.keys() - {Underlay.NAME}
            if name not in wanted or self._built.get(name) != wanted[name]
        }

    def remove(self, names: Collection[str]) -> None:
        if not names:
            return
        for name in self._taggers.keys() & names:
            self._taggers.pop(name).stop()
        ports = defaultdict(list)
        for wire in [wire for wire in self.wires if wire.near in names]:
            self.forget_wire(wire)
            if wire.far not in names:
                ports[wire.far].append(wire.far_device)
        kernel.kill_neighbours({self[name].pid for name in names})
        try:
            in_parallel(lambda switch: self[switch].unplug(ports[switch]), ports)
        finally:
            for name in names:
                self._built.pop(name, None)
                self._uplinks.pop(name, None)
                self.forget(name)

    def add(self, new: Collection[Member]) -> None:
        in_parallel(self._create, new)

        outside = [member for member in new if not member.plug]
        self.underlay.plug([(self[member.name], member.ip) for member in outside])
        for member in outside:
            port = Underlay.port_for(self[member.name])
            self.add_wire(Wire(member.name, DEVICE, Underlay.NAME, port), member.ip)
        in_parallel(self._bring_up, outside)

        veths = defaultdict(list)
        for member in new:
            if plug := member.plug:
                pid = self[member.name].pid
                veth = Veth(plug.port, plug.bridge, plug.mac, pid)
                if plug.vlan:
                    veth = veth._replace(name=f"child+{pid}", in_bridge=False)
                veths[plug.node].append(veth)
                self.add_wire(Wire(member.name, DEVICE, plug.node, veth.name), member.ip)
        in_parallel(lambda node: self[node].plug(veths[node]), veths)
        in_parallel(self._bring_up, [member for member in new if member.plug])
        self._built.update({member.name: member for member in new})

    def adjust(self, member: Member) -> bool:
        """Change what needs no making anew. True if that gave a node another uplink."""
        made = self[member.name]
        made.ip(made.reroute(member.routes))
        made.resolve_by(member.resolv_conf)
        if member.kind != "node":
            return False
        wires = self._uplinks[member.name]
        for name in wires.keys() - member.uplinks:
            self.forget_wire(wires.pop(name))
            made.unplug([name])
        added = member.uplinks - wires.keys()
        for name in added:
            wires[name] = Wire(member.name, name, Underlay.NAME, self.underlay.uplink(made, name))
            self.add_wire(wires[name], member.ip)
            made.br_int.plug(name)
        made.br_int.require(member.has_br_int)
        return bool(added)

    def _create(self, member: Member) -> None:
        if member.tunnels:
            settings = {"subnet": member.resource, "vxlan_port": member.tunnels[1]}
            self.addSwitch(member.name, NodeSwitch, dpid="1", inNamespace=True, **settings)
        else:
            self.addHost(member.name, LabHost, ip=member.ip)

    def _bring_up(self, member: Member) -> None:
        made = self[member.name]
        if member.kind == "node":
            made.boot(member.routes)
        else:
            made.bring_up(member.addresses, member.routes)
        made.resolve_by(member.resolv_conf)
        if (plug := member.plug) and plug.vlan and member.carrier:
            own = self[plug.node].pid, f"child+{made.pid}"
            parent = self[member.carrier.name].pid, DEVICE
            self._taggers[member.name] = Tagger(own, parent, plug.vlan)
