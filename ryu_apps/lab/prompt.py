"""Mininet's own API and prompt, on a lab that is running."""

from __future__ import annotations

import os
import re
import signal
import sys
from typing import Any, TextIO

from mininet.cli import CLI
from mininet.log import error, lg, output, setLogLevel
from mininet.node import Host, Node, Switch

from ryu_apps.errors import RyushiftError
from ryu_apps.lab.handle import PROBE_SECONDS, Lab, Probe, Process
from ryu_apps.lab.protocol import Endpoint
from ryu_apps.lab.wires import MadeIntf, WiredNet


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


class VisitedHost(Visitor, Host):  # type: ignore[misc]
    pass


class VisitedSwitch(Visitor, Switch):  # type: ignore[misc]
    controlIntf = None

    def dpctl(self, command: str, *args: str) -> Any:
        if self.endpoint.kind != "node":
            return "a Linux bridge, with no OpenFlow\n"
        bridge, *rest = args if args[:1] in (("br0",), ("br-int",)) else ("br0", *args)
        return self.cmd("ovs-ofctl -O OpenFlow13", command, bridge, *rest)

    def start(self, controllers: Any) -> None:
        self.lab.start_switch(self.name)

    def stop(self, deleteIntfs: bool = False) -> None:
        self.lab.stop_switch(self.name)


class LabNet(WiredNet):
    """A `Mininet` whose switches are a lab's nodes, and whose hosts its other endpoints."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        self.refresh()

    def refresh(self) -> None:
        """Take in the pods and nodes that have come and gone."""
        inventory = self.lab.inventory()
        endpoints = {endpoint.name: endpoint for endpoint in inventory.endpoints}
        gone = {name for name in self if self[name].endpoint != endpoints.get(name)}
        kept = {wire for wire in inventory.wires if not {wire.near, wire.far} & gone}
        for wire in self.wires.keys() - kept:
            self.forget_wire(wire)
        for name in gone:
            self.forget(name)
        for name, endpoint in endpoints.items():
            if name not in self and endpoint.kind in ("node", "underlay"):
                self.addSwitch(name, VisitedSwitch, dpid="1", lab=self.lab, endpoint=endpoint)
            elif name not in self:
                self.addHost(name, VisitedHost, ip=endpoint.ip, lab=self.lab, endpoint=endpoint)
        for wire in inventory.wires:
            if wire not in self.wires:
                self.add_wire(wire, endpoints[wire.near].ip)
        for host in self.hosts:
            if not host.intfs:  # a server, or a pod that shares its node's
                MadeIntf("eth0", host, moveIntfFn=lambda *_: None, address=host.endpoint.ip)

    def ping(self, hosts: list[Node] | None = None, timeout: str | None = None) -> float:
        """Mininet's pings one pair at a time, and would wait ten seconds on each closed one."""
        if not hosts:
            output("*** Ping: testing ping reachability\n")
        names = [host.name for host in hosts or self.hosts if host.endpoint.ip]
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

    def configLinkStatus(self, src: str, dst: str, status: str) -> None:
        """Only the switch's end is set: the other would lose its routes."""
        links = [link for wire, link in self.wires.items() if {wire.near, wire.far} == {src, dst}]
        if not links:
            error(f"no link joins {src} and {dst}\n")
        for link in links:
            link.intf2.ifconfig(status)

    def start(self) -> None:
        """The lab is running already."""

    def stop(self) -> None:
        """Close our shells. The lab runs on."""
        for member in self.values():
            member.terminate()


class Prompt(CLI):  # type: ignore[misc]
    identchars = CLI.identchars + "/-."

    def __init__(self, net: LabNet, script: str | None = None) -> None:
        if sys.stdin.isatty():
            super().__init__(net, stdin=sys.stdin, script=script)
            return
        # Mininet hands its input to the command that is running, and so would eat a piped script.
        silence, unused = os.pipe()
        with os.fdopen(silence) as stdin, os.fdopen(unused, "w"):
            super().__init__(net, stdin=stdin, script=script or os.devnull)
            if not script:
                self._obey(sys.stdin)

    def _obey(self, lines: TextIO) -> None:
        for line in lines:
            if self.onecmd(self.precmd(line.strip())):
                return

    def do_ports(self, _: str) -> None:
        """Display each node's ports, with their OpenFlow numbers."""
        for node in self.mn.switches:
            if node.endpoint.kind == "node":
                for bridge, title in (("br0", node), ("br-int", f"{node}/br-int")):
                    ports = re.findall(r"(\d+)\((\S+)\):", node.dpctl("dump-ports-desc", bridge))
                    if ports:
                        output(f"{title} {' '.join(f'{name}:{at}' for at, name in ports)}\n")

    def onecmd(self, line: str) -> Any:
        try:
            self.mn.refresh()
            return super().onecmd(line)
        except (RyushiftError, OSError, ValueError) as failure:
            error(f"*** {failure}\n")
            return line in ("exit", "quit", "EOF")
        finally:
            self.mn.lab.show_app_errors()


def open_prompt(lab: Lab) -> None:
    setLogLevel("output")
    lg.handlers[0].setStream(sys.stdout)
    net = LabNet(lab)
    try:
        Prompt(net)
    finally:
        net.stop()
