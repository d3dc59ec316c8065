"""The Open vSwitch daemons of one network namespace, whatever bridges they have."""

from __future__ import annotations

import os
import re
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from ryu_apps.node import kernel
from ryu_apps.node.bridges import KERNEL
from ryu_apps.node.network import NetworkNamespace

_OUR_ROW = "external_ids:owner=ryushift"
_WAKINGS, _WAKING_SECONDS = 60, 0.05
_SOUND_MEGAFLOWS = (3, 2, 1)
"""From this release on, the userspace datapath always updates the right cached flow."""


def keep_awake(control_socket: Path) -> None:
    """Wake an `ovs-vswitchd` often, for three seconds, so that it reconnects sooner.

    It takes each step toward a controller only when something else wakes it, and an idle one wakes
    twice a second. A call at its control socket is enough, with nothing said.
    """
    with suppress(OSError):  # it has stopped
        for _ in range(_WAKINGS):
            time.sleep(_WAKING_SECONDS)
            with socket.socket(socket.AF_UNIX) as call:
                call.settimeout(_WAKING_SECONDS)
                call.connect(str(control_socket))


class Vswitchd(NetworkNamespace):
    """In userspace, OVS reads and writes its ports by packet sockets, beside the kernel."""

    def __init__(self, datapath: str, run_folder: Path) -> None:
        self.run_folder, self.in_userspace = run_folder, datapath != KERNEL

    @property
    def running(self) -> int | None:
        """The id of its `ovs-vswitchd`, if that is alive."""
        with suppress(OSError, ValueError):
            pid = int((self.run_folder / "ovs-vswitchd.pid").read_text())
            os.kill(pid, 0)
            return pid
        return None

    def hasten_reconnection(self) -> None:
        """For when a controller has just gone or come back. Returns at once."""
        control_socket = self.run_folder / f"ovs-vswitchd.{self.running}.ctl"
        Thread(target=keep_awake, args=[control_socket], daemon=True).start()

    def guard_flow_cache(self, *, on: bool = True) -> None:
        """Have an older userspace OVS cache exact matches only, until it restarts.

        Of two cached wildcard flows that overlap, it may update the wrong one after a change. The
        other then keeps its old actions for as long as packets use it.
        """
        if self.in_userspace and self.running:
            version = tuple(map(int, re.findall(r"\d+", self.appctl("version"))[:3]))
            if version < _SOUND_MEGAFLOWS:
                self.appctl(f"upcall/{'disable' if on else 'enable'}-megaflows")

    def configure(self, arguments: Sequence[str]) -> None:
        if arguments:
            self.vsctl(*([] if self.running else ["--no-wait"]), *arguments)
            self.deepen_queues()

    def vsctl(self, *arguments: str) -> str:
        return self.run("ovs-vsctl", "--timeout=60", "-vsyslog:off", *arguments)

    def appctl(self, *arguments: str) -> str:
        return self.run("ovs-appctl", "--timeout=60", *arguments)

    def keep_qdiscs(self, port: str) -> None:
        """Tell OVS to leave a port's qdiscs alone. It would remove them whenever it starts."""
        rows = (
            self.own_qos()
            or self.vsctl("--no-wait", "create", "QoS", "type=linux-noop", _OUR_ROW).split()
        )
        self.configure(["--if-exists", "set", "Port", port, f"qos={rows[0]}"])

    def own_qos(self) -> list[str]:
        """The id of the QoS row that such ports share, if there is one."""
        return self.vsctl("--bare", "--columns=_uuid", "find", "QoS", _OUR_ROW).split()

    def open_sender(self, bridge: str, port: str, mtu: int) -> None:
        """Have a userspace OVS make its sending socket now, so that its buffer can be enlarged.

        It does so at its first frame. This one is too long to leave.
        """
        if self.in_userspace and self.running:
            too_long = f"packet={'00' * (mtu + 100)} actions={port}"
            self.run(
                "ovs-ofctl", "-OOpenFlow13", "packet-out", bridge, f"in_port=controller {too_long}"
            )
            self.deepen_queues()

    def deepen_queues(self) -> None:
        """OVS leaves its packet sockets room for 250 frames, and loses the rest of a burst.

        All ports send by one socket, whose buffer also holds what waits in their qdiscs.
        """
        if self.in_userspace and (pid := self.running):
            with suppress(OSError):  # it has just been killed
                for theirs in kernel.sockets_of(pid):
                    if theirs.family == socket.AF_PACKET:
                        kernel.deepen_queue(theirs)
                        kernel.enlarge_send_buffer(theirs)
