"""Looking into a sandbox's bridges with OVS's own tools."""

import socket
import subprocess
import sys


def ofctl(ovs, *arguments, input=None):
    command = ["ovs-ofctl", "-O", "OpenFlow13", *arguments]
    done = subprocess.run(command, env=ovs.environment, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def dump(ovs, bridge):
    return sorted(ofctl(ovs, "--no-stats", "dump-flows", bridge).splitlines())


def vswitchd(ovs):
    """Its process id."""
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(ovs.folder / "control.sock"))
        return int.from_bytes(
            control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4), sys.byteorder
        )
