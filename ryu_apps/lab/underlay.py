"""The network between a lab's nodes: one Linux bridge, or the switches of a Mininet `Topo`."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from mininet.node import Switch
from mininet.util import natural

from ryu_apps.lab.hosts import UNDERLAY_MTU, Namespaced
from ryu_apps.lab.layout import HostPort, Layout, SwitchPort, Trunk
from ryu_apps.lab.protocol import OVS_FOLDER, Wire
from ryu_apps.lab.switches import OwnOpenVswitch
from ryu_apps.lab.wires import WiredNet, in_parallel
from ryu_apps.node import bridges
from ryu_apps.node.network import DEVICE
from ryu_apps.node.readiness import await_until
from ryu_apps.resources.links import Settings

_indexes = itertools.count(1 << 24)


class Cable(NamedTuple):
    """A veth pair to be made, from a switch's port to another's device."""

    port: SwitchPort
    member: Namespaced
    device: str
    mac: str = ""

    def command(self, name: str, settings: str) -> str:
        # A pair whose ends have the same index gets its carrier up to a second late.
        near = f"name {name} index {next(_indexes)} {settings}"
        far = f"name {self.device} netns {self.member.pid}" + f" address {self.mac}" * bool(
            self.mac
        )
        return f"link add {near} type veth peer {far}"


class LinuxBridge(Namespaced, Switch):  # type: ignore[misc]
    """The underlay of a lab that was given none. Its name has a capital, as no node's can."""

    NAME, BRIDGE = "Underlay", "underlay"

    def start(self, controllers: Any = ()) -> None:
        self.ip([f"link add name {self.BRIDGE} up type bridge mcast_snooping 0"])

    def plug(self, cables: Collection[Cable]) -> None:
        self.ip(cable.command(cable.port.device, f"master {self.BRIDGE} up") for cable in cables)

    def release(self, ports: Iterable[str]) -> None:
        """A port leaves a Linux bridge as it is deleted."""

    def unplug(self, ports: Iterable[str]) -> None:
        self.ip(f"link delete dev {port}" for port in ports)


class UnderlaySwitch(OwnOpenVswitch):
    """A switch of a Topo. Unless it is `bare`, it learns MACs until an app takes over."""

    def boot(self, layout: Layout) -> None:
        self._learns = not layout.bare
        self._controllers = self.controller_targets if layout.controlled else []
        # RSTP's max age bounds the hops from the root, and also the wait after a lost agreement.
        age = min(max(6, len(layout.switches)), 40)
        tree = (
            f"rstp_enable={str(layout.needs_spanning_tree).lower()}",
            f"other_config:rstp-max-age={age}",
            f"other_config:rstp-forward-delay={(age + 1) // 2 + 1}",
        )
        self.start_database([*self._dialling(self._controllers), *tree])
        self.start()

    def start_vswitchd(self) -> None:
        # An app's table-miss flow is to replace ours, so the controller is dialled only after it.
        # Until then it dials nobody, since OVS empties a bridge that gets its first controller.
        self.configure(self._dialling([f"unix:{OVS_FOLDER}/nobody"] if self._controllers else []))
        super().start_vswitchd()
        if self._learns:
            self.run(
                "ovs-ofctl", "-OOpenFlow13", "add-flow", self.name, "priority=0,actions=NORMAL"
            )
        self.configure(self._dialling(self._controllers))
        self.open_sender(self.name, "all", UNDERLAY_MTU)

    def _dialling(self, controllers: list[str]) -> list[str]:
        return bridges.controlled_bridge(
            self.name, self.datapath, self.name, controllers, self.dpid
        )

    def plug(self, cables: Collection[Cable]) -> None:
        self.wire(cables)
        self.add_ports([cable.port for cable in cables], edge=True)

    def wire(self, cables: Collection[Cable]) -> None:
        self.ip(
            cable.command(cable.port.device, bridges.switched(UNDERLAY_MTU)) for cable in cables
        )

    def add_ports(self, ports: Collection[SwitchPort], *, edge: bool) -> None:
        """An edge port leads to no switch, so a spanning tree opens it without an agreement.

        It must still be in the tree: OVS floods to no port that is left out.
        """
        is_edge = str(edge).lower()
        words = []
        for port in ports:
            tree = {"num": port.number, "admin-edge": is_edge, "auto-edge": is_edge}
            words += bridges.port(self.name, port.device, f"ofport_request={port.number}")
            words += ["--", "set", "Port", port.device]
            words += [f"other_config:rstp-port-{name}={value}" for name, value in tree.items()]
        self.configure(words)
        self.open_sender(self.name, "all", UNDERLAY_MTU)

    def release(self, ports: Iterable[str]) -> None:
        self.configure(bridges.without_ports(ports))

    def unplug(self, ports: Collection[str]) -> None:
        self.release(ports)
        self.ip(f"link delete dev {port}" for port in ports)

    @property
    def awaits_controller(self) -> bool:
        return bool(self._controllers and self.running) and "ofconns:" not in self.appctl(
            "memory/show"
        )

    def forwarding_ports(self) -> set[int]:
        """The numbers of those that the spanning tree has opened."""
        shown = self.appctl("rstp/show") if self.running else ""
        return set(map(int, re.findall(r"Forwarding +\d+ +\d+\.(\d+)", shown)))

    def carriers(self) -> set[str]:
        """Its devices that are up, and whose other end is."""
        links = json.loads(self.run("ip", "-json", "link")) if self.running else []
        return {link["ifname"] for link in links if "LOWER_UP" in link["flags"]}


class Underlay:
    """Builds the switches of a layout, and finds each node and external host a port."""

    def __init__(self, net: WiredNet, layout: Layout) -> None:
        self._net, self._layout = net, layout
        self.switches = list(layout.switches or [LinuxBridge.NAME])
        self.links: dict[Wire, Settings] = {}
        """The settings that the layout has for each of the underlay's wires."""
        self._places: dict[str, HostPort] = {}
        self._taken = {end for trunk in layout.trunks for end in trunk.ends}
        self._taken |= {place.port for place in layout.hosts}

    def build(self) -> None:
        net, layout = self._net, self._layout
        if not layout.switches:
            net.addSwitch(LinuxBridge.NAME, LinuxBridge, dpid="1", inNamespace=True).start()
            return

        def boot(name: str) -> None:
            switch = net.addSwitch(
                name, UnderlaySwitch, dpid=layout.switches[name], inNamespace=True
            )
            switch.boot(layout)

        def wire(name: str) -> None:
            own = [trunk for trunk in layout.trunks if trunk.near.switch == name]
            net[name].wire([Cable(near, net[far.switch], far.device) for near, far, _ in own])

        def add_ports(name: str) -> None:
            ports = [end for trunk in layout.trunks for end in trunk.ends if end.switch == name]
            net[name].ip(f"link set {one.device} {bridges.switched(UNDERLAY_MTU)}" for one in ports)
            net[name].add_ports(ports, edge=False)

        for step in (boot, wire, add_ports):
            in_parallel(step, self.switches)
        for near, far, link in layout.trunks:
            trunk = Wire(near.switch, near.device, far.switch, far.device)
            self._add(trunk, "", link)

    def await_ready(self) -> None:
        """Return once the switches are with their controller, and any spanning tree has formed."""

        def lack() -> str:
            if waiting := [
                name for name in self._layout.switches if self._net[name].awaits_controller
            ]:
                return f"the underlay's switch {waiting[0]} has not reached the controller"
            if self._layout.needs_spanning_tree and not self._tree_spans():
                return "the underlay's spanning tree has not formed"
            return ""

        await_until(lack, "see the switches' logs, in the lab's folder")

    def _tree_spans(self) -> bool:
        """Whether the tree has opened the nodes' ports, and joins all that the live links can."""
        up = {(name, device) for name in self.switches for device in self._net[name].carriers()}
        opened = {
            (name, SwitchPort(name, number).device)
            for name in self.switches
            for number in self._net[name].forwarding_ports()
        }
        if any(
            wire.ends[1] in up - opened for wire in self.links if wire.near not in self.switches
        ):
            return False

        def among(ports: set[tuple[str, str]]) -> list[Trunk]:
            trunks = self._layout.trunks
            return [
                one for one in trunks if all((end.switch, end.device) in ports for end in one.ends)
            ]

        return self._layout.islands(among(up & opened)) == self._layout.islands(among(up))

    def seat(self, nodes: Collection[str]) -> None:
        """Give each new node a host's place: that of its own name, or else the first free one."""
        free = {one.host: one for one in self._layout.hosts if one not in self._places.values()}
        self._places.update({name: free.pop(name) for name in nodes if name in free})
        others = sorted(set(nodes) - self._places.keys(), key=natural)
        self._places.update(zip(others, free.values(), strict=False))

    def unseat(self, node: str) -> None:
        self._places.pop(node, None)

    def host_of(self, node: str) -> str:
        """The Topo's name for the host whose place a node has."""
        return self._places[node].host if node in self._places else ""

    def plug(self, devices: Iterable[tuple[Namespaced, str, str, str]]) -> list[Wire]:
        """Give members a device each. The tuples are: member, device, its MAC, its address."""
        cables, wires = {name: list[Cable]() for name in self.switches}, []
        spare = {name: self._spare_ports(name) for name in self.switches}
        for member, device, mac, address in devices:
            place = self._places.get(member.name)
            if place and device == DEVICE:
                port = place.port
            else:  # a node's second device goes to its first one's switch
                port = next(spare[place.port.switch if place else self.switches[0]])
            cables[port.switch].append(Cable(port, member, device, mac))
            wires.append((Wire(member.name, device, port.switch, port.device), address, place))
        in_parallel(lambda name: self._net[name].plug(cables[name]), filter(cables.get, cables))
        for wire, address, place in wires:
            self._add(wire, address, place.link if place else {})
        return [wire for wire, _, _ in wires]

    def _spare_ports(self, switch: str) -> Iterator[SwitchPort]:
        used = {wire.far_device for wire in self._net.wires if wire.far == switch}
        ports = (SwitchPort(switch, number) for number in itertools.count(1))
        yield from (port for port in ports if port not in self._taken and port.device not in used)

    def _add(self, wire: Wire, address: str, link: Settings) -> None:
        self._net.add_wire(wire, address)
        self.links[wire] = self._layout.link | link
