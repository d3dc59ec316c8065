"""Mininet's prompt, on a lab that is running."""

from __future__ import annotations

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any, TextIO

from mininet.cli import CLI
from mininet.log import error, lg, output, setLogLevel

from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.lab import terminals
from ryu_apps.lab.handle import Lab
from ryu_apps.lab.mininet_api import LabNet

__all__ = ["LabNet", "Prompt", "open_prompt"]

_DEEPEST_SOURCE = 16


class Prompt(CLI):  # type: ignore[misc]
    identchars = CLI.identchars + "/-."
    _sourcing = 0

    def __init__(self, net: LabNet, script: str | None = None) -> None:
        script = script and shlex.quote(script)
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
            if node.endpoint.kind == "switch":
                _print_ports(node.name, node.dpctl("dump-ports-desc"))
            elif node.endpoint.kind == "node":
                for bridge, title in (("br0", node), ("br-int", f"{node}/br-int")):
                    _print_ports(title, node.dpctl("dump-ports-desc", bridge))

    def do_link(self, line: str) -> None:
        """Bring a link up or down, or shape both its directions.
        Usage: link end1 end2 up|down|plain|bw=10,delay=5ms,loss=1"""
        if len(words := line.split(maxsplit=2)) != 3:
            raise InvalidError("usage: link end1 end2 up|down|plain|bw=10,delay=5ms,loss=1")
        self.mn.configLinkStatus(*words)

    def do_links(self, _: str) -> None:
        """Report on links: whether they are up, and how each end is shaped."""
        shapes = dict(self.mn.lab.inventory().shapes)
        for wire, link in self.mn.wires.items():
            shaped = (f"from {end.owner}: {shapes[end]}" for end in wire.ends if end in shapes)
            status = link.intf2.status()  # a veth's two ends are up together
            ends = "<->".join(map(":".join, wire.ends))
            output(f"{ends} ({status} {status}) {'; '.join(shaped)}\n")

    def do_source(self, line: str) -> None:
        """Read commands from a file.
        Usage: source <file>"""
        if len(words := shlex.split(line)) != 1:
            raise InvalidError("usage: source <file>")
        if self._sourcing > _DEEPEST_SOURCE:
            raise InvalidError(f"{words[0]} is sourced from over {_DEEPEST_SOURCE} nested files")
        self._sourcing += 1
        try:
            with Path(words[0]).open(encoding="utf-8-sig") as lines:
                self._obey(lines)
        finally:
            self._sourcing -= 1

    def do_xterm(self, line: str, term: str = "xterm") -> None:
        """Open a terminal in each of the given endpoints.
        Usage: xterm node1 node2 ..."""
        if not line.split():
            raise InvalidError(f"usage: {term} node1 node2 ...")
        for name in line.split():
            self.mn.terms.append(terminals.open_terminal(self.mn.lab, name, term))

    def do_x(self, line: str) -> None:
        """Start an X program in an endpoint.
        Usage: x node cmd [args]"""
        if len(words := shlex.split(line)) < 2:
            raise InvalidError("usage: x node cmd [args]")
        self.mn.terms.append(terminals.run_x_client(self.mn.lab, words[0], words[1:]))

    def do_py(self, line: str) -> None:
        """Evaluate a Python expression. red/web is red_web or net['red/web']; `lab` is the lab.
        Usage: py red_web.IP()"""
        super().do_py(self._pythonic(line))

    def do_px(self, line: str) -> None:
        """Execute a Python statement, with the names that `py` has.
        Usage: px address = red_web.IP()"""
        super().do_px(self._pythonic(line))

    def _pythonic(self, line: str) -> str:
        """Refuse a name such as red/web outside quotes, which Python would take for a division."""
        for word in re.findall(r"[\w/-]+", re.sub(r"'[^']*'|\"[^\"]*\"", "", line)):
            if word in self.mn and not word.isidentifier():
                raise InvalidError(
                    f"in Python, write {word} as {_identifier(word)} or net['{word}']"
                )
        return line

    def getLocals(self) -> dict[str, Any]:
        self.locals.setdefault("lab", self.mn.lab)
        self.locals.update({_identifier(name): node for name, node in self.mn.items()})
        names: dict[str, Any] = super().getLocals()
        return names

    def onecmd(self, line: str) -> Any:
        try:
            self.mn.refresh()
            return super().onecmd(line)
        except (RyushiftError, OSError, ValueError) as failure:
            error(f"*** {failure}\n")
            return line in ("exit", "quit", "EOF")
        finally:
            self.mn.lab.show_app_errors()


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _print_ports(title: str, description: str) -> None:
    if ports := re.findall(r"(\d+)\((\S+)\):", description):
        output(f"{title} {' '.join(f'{name}:{number}' for number, name in ports)}\n")


def open_prompt(lab: Lab) -> None:
    setLogLevel("output")
    lg.handlers[0].setStream(sys.stdout)
    net = LabNet(lab)
    try:
        Prompt(net)
    finally:
        net.stop()
