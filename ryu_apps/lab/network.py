"""The Mininet network of a lab, kept in the shape of the cluster."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.lab.hosts import UNDERLAY_MTU, LabHost
from ryu_apps.lab.layout import Layout
from ryu_apps.lab.links import Shaper
from ryu_apps.lab.members import Member
from ryu_apps.lab.protocol import Wire
from ryu_apps.lab.switches import NodeSwitch
from ryu_apps.lab.underlay import Underlay
from ryu_apps.lab.vlans import Tagger
from ryu_apps.lab.wires import WiredNet, in_parallel
from ryu_apps.node import bridges, kernel
from ryu_apps.node.network import DEVICE
from ryu_apps.node.switch import Veth, underlay_mac
from ryu_apps.resources.links import Shape


class ClusterNet(WiredNet):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.shaper = Shaper(self.nameToNode)
        self.underlay = Underlay(self, layout)
        self.underlay.build()
        self._built: dict[str, Member] = {}
        self._taggers: dict[str, Tagger] = {}
        self._uplinks: defaultdict[str, dict[str, Wire]] = defaultdict(dict)

    def outdated(self, wanted: dict[str, Member]) -> set[str]:
        """The members that must go, or be made anew. So must any that a failure left half made."""
        return {
            name
            for name in self.nameToNode.keys() - set(self.underlay.switches)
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
                self.underlay.unseat(name)
                self.forget(name)

    def add(self, new: Collection[Member]) -> None:
        if taken := {member.name for member in new}.intersection(self.underlay.switches):
            raise InvalidError(f"{min(taken)} is the name of one of the underlay's switches")
        in_parallel(self._create, new)

        outside = [member for member in new if not member.plug]
        self.underlay.seat([member.name for member in outside if member.kind == "node"])
        self.underlay.plug(
            [(self[member.name], DEVICE, underlay_mac(member.ip), member.ip) for member in outside]
        )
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
            self.forget_wire(wire := wires.pop(name))
            self[wire.far].release([wire.far_device])
            made.unplug([name])
        added = member.uplinks - wires.keys()
        for name in added:
            [wires[name]] = self.underlay.plug([(made, name, "", member.ip)])
            made.ip([f"link set {name} {bridges.switched(UNDERLAY_MTU)}"])
            made.br_int.plug(name)
        made.br_int.require(member.has_br_int)
        return bool(added)

    def shape_links(self, members: Mapping[str, Member]) -> RyushiftError | None:
        """Shape every link as the layout and the manifests ask. Returns the first failure."""
        wanted = {}
        for wire in self.wires:
            (near, far), member = wire.ends, members.get(wire.near)
            if member and member.plug:
                ingress, egress = member.plug.bandwidth
                # A userspace switch has read a frame before a qdisc on its own end could hold it.
                wanted[near], wanted[far] = Shape(bw=egress), Shape(bw=ingress)
            else:
                settings = self.underlay.links[wire] | (member.link if member else {})
                wanted[near] = wanted[far] = Shape(**settings)
        return self.shaper.declare(wanted)

    def forget_wire(self, wire: Wire) -> None:
        super().forget_wire(wire)
        self.shaper.forget(wire)
        self.underlay.links.pop(wire, None)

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
