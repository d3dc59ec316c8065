"""A node wakes its Open vSwitch when the controller goes, and when it comes back."""

import os
import socket
from types import SimpleNamespace

from ryu_apps.errors import ConflictError, UnavailableError
from ryu_apps.node.agent import Agent
from ryu_apps.node.bridges import KERNEL
from ryu_apps.node.vswitchd import Vswitchd


def test_the_daemon_is_woken_again_and_again_at_its_control_socket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "ovs-vswitchd.pid").write_text(f"{os.getpid()}\n")
    with socket.socket(socket.AF_UNIX) as control:
        control.bind(str(folder / f"ovs-vswitchd.{os.getpid()}.ctl"))
        control.listen()
        control.settimeout(30)
        Vswitchd(KERNEL, folder).hasten_reconnection()
        for _ in range(3):
            with control.accept()[0] as call:
                assert call.recv(1) == b""


def test_an_agent_tells_of_an_outage_at_its_start_and_at_its_end():
    down, idle = UnavailableError("down"), {"number": 0}
    replies, told = [idle, down, down, idle, idle, ConflictError("replaced")], []

    def post(path, body):
        if isinstance(reply := replies.pop(0), Exception):
            raise reply
        return reply

    Agent(SimpleNamespace(post=post), "node-1", lambda: told.append(len(replies))).run()
    assert told == [4, 2]
