"""Mininet's own API, on a lab that is running."""

from __future__ import annotations

import signal
from typing import Any

from mininet.link import Intf
from mininet.log import output
from mininet.node import Host, Node, Switch

from ryu_apps.errors import InvalidError
from ryu_apps.lab import iperf, terminals
from ryu_apps.lab.handle import PROBE_SECONDS, Lab, Probe, Process
from ryu_apps.lab.protocol import Endpoint, Interface
from ryu_apps.lab.wires import MadeIntf, WiredNet

_NODE_BRIDGES = (("br0",), ("br-int",))


class Visitor(Node):  # type: ignore[misc]
    """Opens a shell of its own in an endpoint when first asked, so that prompts can coexist."""

    isSetup = True

    def __init__(self, name: str, lab: Lab, endpoint: Endpoint, **params: Any) -> None:
        self.lab, self.endpoint = lab, endpoint
        super().__init__(name, **{**params, "inNamespace": True})

    def startShell(self, mnopts: str | None = None) -> None:
        self.pid = self.endpoint.pid

    def _open_shell(self) -> None:
        if not self.shell:
            self.inNamespace = False  # it has one already
            super().startShell("-d")
            self.inNamespace = True

    def cmd(self, *args: Any, **kwargs: Any) -> Any:
        self._open_shell()
        return super().cmd(*args, **kwargs)

    def sendCmd(self, *args: Any, **kwargs: Any) -> Any:
        self._open_shell()
        return super().sendCmd(*args, **kwargs)

    def popen(self, *args: Any, **kwargs: Any) -> Any:
        return super().popen(*args, **{**kwargs, "mncmd": []})

    def _popen(self, cmd: list[str], **params: Any) -> Process:
        return Process([*self.lab.entrance(self.name), *cmd], start_new_session=True, **params)

    def terminate(self) -> None:
        if self.shell:
            self.shell.send_signal(signal.SIGHUP)
        self.cleanup()


class VisitedIntf(MadeIntf):
    """`config` takes the settings of Mininet's `TCIntf`, for what this end sends."""

    def config(self, address: str | None = None, **options: Any) -> dict[str, Any]:
        if address is not None:  # as it is made
            return super().config(address)
        own = {
            name: options.pop(name) for name in ("mac", "ip", "ifconfig", "up") if name in options
        }
        if options:
            self.node.lab.shape_interfaces([Interface(self.node.name, self.name)], options)
        return dict(Intf.config(self, **{"up": None, **own}))

    def status(self) -> str:
        shown = self.node.lab.run(self.node.name, "ip", "-brief", "link", "show", "dev", self.name)
        return "MISSING" if shown.returncode else "OK" if "LOWER_UP" in shown.stdout else "DOWN"


class VisitedHost(Visitor, Host):  # type: ignore[misc]
    pass


class VisitedSwitch(Visitor, Switch):  # type: ignore[misc]
    controlIntf = None

    def dpctl(self, command: str, *args: str) -> Any:
        if self.endpoint.kind == "underlay":
            return "a Linux bridge, with no OpenFlow\n"
        if self.endpoint.kind == "switch":
            if args[:1] in _NODE_BRIDGES:
                return f"a switch of the underlay, with no {args[0]}\n"
            return self.cmd("ovs-ofctl -O OpenFlow13", command, self.name, *args)
        bridge, *rest = args if args[:1] in _NODE_BRIDGES else ("br0", *args)
        return self.cmd("ovs-ofctl -O OpenFlow13", command, bridge, *rest)

    def start(self, controllers: Any) -> None:
        self.lab.start_switch(self.name)

    def stop(self, deleteIntfs: bool = False) -> None:
        self.lab.stop_switch(self.name)


class LabNet(WiredNet):
    """A `Mininet` whose switches are a lab's nodes and underlay, and whose hosts are the rest."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(VisitedIntf)
        self.lab = lab
        self._aliases: dict[str, str] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in the pods and nodes that have come and gone."""
        inventory = self.lab.inventory()
        endpoints = {endpoint.name: endpoint for endpoint in inventory.endpoints}
        self._aliases = {}
        gone = {name for name in self if self[name].endpoint != endpoints.get(name)}
        kept = {wire for wire in inventory.wires if not {wire.near, wire.far} & gone}
        for wire in self.wires.keys() - kept:
            self.forget_wire(wire)
        for name in gone:
            self.forget(name)
        for name, endpoint in endpoints.items():
            if name not in self and endpoint.kind in ("node", "switch", "underlay"):
                self.addSwitch(name, VisitedSwitch, dpid="1", lab=self.lab, endpoint=endpoint)
            elif name not in self:
                self.addHost(name, VisitedHost, ip=endpoint.ip, lab=self.lab, endpoint=endpoint)
        self._aliases = {one.id: name for name, one in endpoints.items() if one.id}
        for wire in inventory.wires:
            if wire not in self.wires:
                self.add_wire(wire, endpoints[wire.near].ip)
        for host in self.hosts:
            if not host.intfs:  # a server, or a pod that shares its node's
                MadeIntf("eth0", host, moveIntfFn=lambda *_: None, address=host.endpoint.ip)

    def __getitem__(self, name: str) -> Any:
        """A node also goes by the name of the Topo's host whose place it has."""
        return self.nameToNode[self._aliases.get(name, name)]

    def __contains__(self, name: str) -> bool:
        return name in self.nameToNode or name in self._aliases

    def getNodeByName(self, *names: str) -> Any:
        return super().getNodeByName(*(self._aliases.get(name, name) for name in names))

    def ping(self, hosts: list[Node] | None = None, timeout: str | None = None) -> float:
        """Mininet's pings one pair at a time, and would wait ten seconds on each closed one."""
        if not hosts:
            output("*** Ping: testing ping reachability\n")
        names = [host.name for host in hosts or self._addressed() if host.endpoint.ip]
        sources = [name for name in names if self[name].endpoint.pid]  # not virtual machines
        pairs = [Probe(source, name) for source in sources for name in names if name != source]
        answers = self.lab.probe_all(pairs, float(timeout or PROBE_SECONDS))
        passed = {pair for pair, answer in zip(pairs, answers, strict=True) if answer.answered}
        for source in sources:
            row = (one if Probe(source, one) in passed else "X" for one in names if one != source)
            output(f"{source} -> {' '.join(row)} \n")
        lost = 100 * (len(pairs) - len(passed)) / max(len(pairs), 1)
        output(f"*** Results: {int(lost)}% dropped ({len(passed)}/{len(pairs)} received)\n")
        return lost

    def pingFull(self, hosts: list[Node] | None = None, timeout: str | None = None) -> Any:
        """A virtual machine can send no ping for us, and a closed pair costs only `timeout`."""
        entered = [host for host in hosts or self._addressed() if host.endpoint.pid]
        return super().pingFull(entered, timeout or str(PROBE_SECONDS))

    def pingPair(self) -> float:
        return self.ping(self._two(0, 1))

    def pingPairFull(self) -> Any:
        return self.pingFull(self._two(0, 1))

    def iperf(
        self,
        hosts: list[Node] | None = None,
        l4Type: str = "TCP",
        udpBw: str = "10M",
        fmt: str | None = None,
        seconds: float = 5,
        port: int = iperf.PORT,
    ) -> list[str]:
        """Mininet's waits for ever on a closed pair, and kills every other iperf."""
        client, server = hosts or self._two(0, -1)
        output(f"*** Iperf: testing {l4Type} bandwidth between {client} and {server}\n")
        udp = str(udpBw) if l4Type == "UDP" else ""
        rates = iperf.measure(
            self.lab, client.name, server.name, seconds=seconds, udp=udp, port=port
        )
        results = [*filter(None, [udp]), *map(iperf.spelled, rates)]
        output(f"*** Results: {results}\n")
        return results

    def configLinkStatus(self, src: str, dst: str, status: str) -> None:
        self.lab.change_link(src, dst, status)

    def startTerms(self) -> None:
        self.terms += [terminals.open_terminal(self.lab, one.name) for one in self._addressed()]

    def _addressed(self) -> list[Node]:
        """The hosts; or in a lab that has none, as one made of a Topo alone, the nodes."""
        return [one for one in self.hosts or self.switches if one.endpoint.ip]

    def _two(self, first: int, second: int) -> list[Node]:
        if len(hosts := self._addressed()) < 2:
            raise InvalidError("this needs two hosts, and the lab has fewer")
        return [hosts[first], hosts[second]]

    def start(self) -> None:
        """The lab is running already."""

    def stop(self) -> None:
        """Close our shells and terminals. The lab runs on."""
        for terminal in self.terms:
            terminal.terminate()
        for member in self.values():
            member.terminate()
